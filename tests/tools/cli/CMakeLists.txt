dormouse_test(cli_test AS_ONE USES_ROCKSDB
  SOURCES batch_test.cc changing_test.cc dump_test.cc fixture.cc keeping_test.cc program_test.cc
          reading_test.cc serving_test.cc shell.cc terminal_test.cc
  PRIVATE dormouse::commands dormouse::workload)
add_dependencies(cli_test dormouse)
target_compile_definitions(cli_test PRIVATE DORMOUSE_BIN="$<TARGET_FILE_DIR:dormouse>"
                                            DORMOUSE_DOCS="${PROJECT_SOURCE_DIR}/docs")
