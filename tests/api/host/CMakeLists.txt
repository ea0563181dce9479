dormouse_test(host_test USES_ROCKSDB AS_ONE
  SOURCES calls_test.cc delivery_test.cc examples_test.cc failures_test.cc machine_test.cc
          residence_test.cc ../../tools/cli/shell.cc
  PRIVATE dormouse::host dormouse::cli dormouse::test_faults absl::str_format)
add_dependencies(host_test dormouse delay_example first_example poll_example saga_example)
target_compile_definitions(host_test PRIVATE DORMOUSE_BIN="$<TARGET_FILE_DIR:dormouse>")
