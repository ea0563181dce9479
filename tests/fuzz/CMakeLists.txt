# libFuzzer comes with Clang, and finds little without the address sanitizer.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  return()
endif()

pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
dormouse_program(fuzz AS_ONE
  SOURCES disk_targets.cc fuzz.cc line_targets.cc
  PRIVATE dormouse::cli dormouse::json dormouse::test_durability PkgConfig::xxhash)
set_target_properties(fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
# The code whose coverage guides it. In other programs, the sanitizer's runtime ignores the counters.
foreach(target fuzz dormouse_cli dormouse_format dormouse_journal dormouse_json dormouse_ops)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

function(fuzz_test target runs)
  add_test(NAME Fuzz.${target}
           COMMAND sh -c "rm -rf ${target} && exec \"$0\" \"$@\"" $<TARGET_FILE:fuzz>
                   --target=${target} -seed=1 -runs=${runs} -max_len=16384 -malloc_limit_mb=64
                   ${target})
endfunction()
fuzz_test(journal 10000)
fuzz_test(records 50000)
fuzz_test(gzip 5000)
fuzz_test(batch 2000)
fuzz_test(dump 300)
