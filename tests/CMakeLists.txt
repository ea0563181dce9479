enable_language(C)
find_package(GTest REQUIRED)
include(GoogleTest)

# The thread sanitizer cannot see the synchronization inside Debian's RocksDB. The option that stops
# its false reports also hides races in memcpy, so tests that open no store go without it.
set(plain_tsan_options "halt_on_error=1")
string(JOIN : rocksdb_tsan_options ${plain_tsan_options} ignore_noninstrumented_modules=1
       "suppressions='${CMAKE_CURRENT_SOURCE_DIR}/rocksdb.tsan'")

# Defines a GoogleTest program, which may be AS_ONE. Give USES_ROCKSDB if it opens a store, and
# ONE_THREAD if neither it nor the code that it is about starts a thread: the thread sanitizer would
# have nothing to find, so its build leaves the program out.
function(dormouse_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "USES_ROCKSDB;ONE_THREAD" "" "SOURCES;PRIVATE")
  dormouse_program(${name} ${arg_UNPARSED_ARGUMENTS} SOURCES ${arg_SOURCES}
                   PRIVATE ${arg_PRIVATE} dormouse::test_support GTest::gmock GTest::gtest_main)
  # Optimizing a test takes longer than running it.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  if(arg_ONE_THREAD AND CMAKE_CXX_FLAGS MATCHES -fsanitize=thread)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  set(tsan_options ${plain_tsan_options})
  if(arg_USES_ROCKSDB)
    set(tsan_options ${rocksdb_tsan_options})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES ENVIRONMENT "TSAN_OPTIONS=${tsan_options}")
endfunction()

add_subdirectory(support)
add_subdirectory(api/host)
add_subdirectory(api/json)
add_subdirectory(api/store)
add_subdirectory(api/ops)
add_subdirectory(api/remote)
add_subdirectory(docs)
add_subdirectory(api/c)
add_subdirectory(timerwheel)
add_subdirectory(format)
add_subdirectory(fuzz)
add_subdirectory(engine/io)
add_subdirectory(engine/journal)
add_subdirectory(engine/contract)
add_subdirectory(engine/offline)
add_subdirectory(engine/durability)
add_subdirectory(engine/store)
add_subdirectory(tools/cli)
add_subdirectory(tools/migration)
add_subdirectory(tools/sql)
add_subdirectory(tools/watch)
add_subdirectory(tools/workload)
