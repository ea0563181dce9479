dormouse_test(cli_test USES_ROCKSDB
  SOURCES batch_test.cc program_test.cc shell.cc
  PRIVATE dormouse::cli dormouse::json dormouse::workload dormouse::store absl::str_format)
add_dependencies(cli_test dormouse)
target_compile_definitions(cli_test PRIVATE DORMOUSE_BIN="$<TARGET_FILE_DIR:dormouse>"
                                            DORMOUSE_MANUAL="${PROJECT_SOURCE_DIR}/docs/cli.md")
