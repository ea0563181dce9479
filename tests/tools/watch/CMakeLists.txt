pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

dormouse_test(watch_test AS_ONE USES_ROCKSDB
  SOURCES dashboard_test.cc manage_test.cc page_test.cc plan_test.cc ../cli/fixture.cc
          ../cli/shell.cc
  PRIVATE dormouse::commands dormouse::dashboard dormouse::manage dormouse::remote
          PkgConfig::httplib)
add_dependencies(watch_test dormouse)
target_compile_definitions(watch_test PRIVATE DORMOUSE_BIN="$<TARGET_FILE_DIR:dormouse>"
                                              DORMOUSE_DOCS="${PROJECT_SOURCE_DIR}/docs")
# It mostly waits for Chromium, in which a sanitizer has nothing to see.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_compile_definitions(watch_test PRIVATE DORMOUSE_TEST_IN_BROWSER)
endif()
