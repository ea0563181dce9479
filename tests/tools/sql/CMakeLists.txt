find_package(ZLIB REQUIRED)

dormouse_test(sql_test AS_ONE USES_ROCKSDB
  SOURCES commands_test.cc export_test.cc fixture.cc import_test.cc query_test.cc ../cli/shell.cc
  PRIVATE dormouse::cli dormouse::sql PkgConfig::sqlite ZLIB::ZLIB absl::str_format)
add_dependencies(sql_test dormouse)
target_compile_definitions(sql_test PRIVATE DORMOUSE_BIN="$<TARGET_FILE_DIR:dormouse>"
                                            DORMOUSE_SQL_MANUAL="${PROJECT_SOURCE_DIR}/docs/sql.md")

# These spend their time in other programs, which a sanitizer cannot watch.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME Export.OtherProgramsReadEveryValue
           COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/targets_test.py $<TARGET_FILE:dormouse>)
endif()
