# Defines a program in C99 that links libdormouse.so alone.
function(dormouse_c_program name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -UNDEBUG)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE dormouse::c Threads::Threads)
  # A sanitizer's C++ runtime, which the library needs, comes only with the C++ linker.
  set_target_properties(${name} PROPERTIES C_STANDARD 99 LINKER_LANGUAGE CXX
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

# Runs a command in a new directory, which it then removes.
function(dormouse_c_test name)
  add_test(NAME C.${name} COMMAND sh -c
           [[d=$(mktemp -d) && cd "$d" && "$@"; s=$?; rm -rf "$d"; exit $s]] sh ${ARGN})
  set_tests_properties(C.${name} PROPERTIES ENVIRONMENT "TSAN_OPTIONS=${rocksdb_tsan_options}")
endfunction()

dormouse_c_program(c_test arguments_test.c async_test.c calls_test.c main.c)
dormouse_c_test(FromC $<TARGET_FILE:c_test>)

extract_code(docs/c.md "" guide.c)
dormouse_c_program(c_guide ${CMAKE_CURRENT_BINARY_DIR}/guide.c)
dormouse_c_test(TheGuidesProgramWakesItsOrder $<TARGET_FILE:c_guide>)

# Python cannot load a library that was built with a sanitizer.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  find_package(Python3 REQUIRED)
  set(python env LD_LIBRARY_PATH=$<TARGET_FILE_DIR:dormouse_c> ${Python3_EXECUTABLE} -B)
  dormouse_c_test(FromPython ${python} ${CMAKE_CURRENT_SOURCE_DIR}/ctypes_test.py
                  $<TARGET_FILE:dormouse_c>)
  extract_code(docs/c.md "" guide.py)
  dormouse_c_test(TheGuidesPythonCounts ${python} ${CMAKE_CURRENT_BINARY_DIR}/guide.py)
  set_tests_properties(C.TheGuidesPythonCounts PROPERTIES PASS_REGULAR_EXPRESSION "^0 orders\n$")
endif()
set_tests_properties(C.TheGuidesProgramWakesItsOrder PROPERTIES
                     PASS_REGULAR_EXPRESSION "^woke awaiting payment\n$")
