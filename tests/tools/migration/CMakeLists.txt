extract_code(docs/config.md "" config_example.cc)

dormouse_test(migration_test AS_ONE ONE_THREAD USES_ROCKSDB
  SOURCES config_test.cc saved_test.cc webconfig_test.cc ../cli/shell.cc
          ${CMAKE_CURRENT_BINARY_DIR}/config_example.cc
  PRIVATE dormouse::cli dormouse::config dormouse::saved dormouse::store dormouse::webconfig
          absl::str_format)
add_dependencies(migration_test dormouse)
target_compile_definitions(migration_test PRIVATE DORMOUSE_BIN="$<TARGET_FILE_DIR:dormouse>"
                                                  DORMOUSE_DOCS="${PROJECT_SOURCE_DIR}/docs")
