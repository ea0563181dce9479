# Writes to `output`, after `prelude`, the blocks of a Markdown page that are in its language.
function(extract_code page prelude output)
  set(page ${PROJECT_SOURCE_DIR}/${page})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} rest)
  set(language_of.c c)
  set(language_of.cc cpp)
  set(language_of.py python)
  cmake_path(GET output EXTENSION extension)
  set(language ${language_of${extension}})
  if(NOT rest MATCHES "```${language}\n")
    message(FATAL_ERROR "${page} has no ${language} block")
  endif()
  set(code "${prelude}")
  while(rest MATCHES "```${language}\n(([^`]|`[^`])*)```(.*)")
    string(APPEND code "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_3}")
  endwhile()
  file(CONFIGURE OUTPUT ${output} CONTENT "@code@" @ONLY)
endfunction()

extract_code(README.md "" readme.cc)
extract_code(docs/api.md
             "#include <iostream>\n#include \"dormouse/store.h\"\nusing namespace dormouse;  // NOLINT\n"
             api.cc)
dormouse_program(readme_example SOURCES ${CMAKE_CURRENT_BINARY_DIR}/readme.cc
                 ${CMAKE_CURRENT_BINARY_DIR}/api.cc PRIVATE dormouse::store)
set_target_properties(readme_example PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_test(NAME Docs.TheFirstProgramWakesItsOrder COMMAND readme_example)
set_tests_properties(Docs.TheFirstProgramWakesItsOrder PROPERTIES
                     PASS_REGULAR_EXPRESSION "^woke awaiting payment\n$"
                     ENVIRONMENT "TSAN_OPTIONS=${rocksdb_tsan_options}")

extract_code(docs/server.md "" server.cc)
dormouse_library(server_manual SOURCES ${CMAKE_CURRENT_BINARY_DIR}/server.cc PRIVATE dormouse::api)
target_compile_options(dormouse_server_manual PRIVATE -O0)

extract_code(docs/host.md
             "#include \"dormouse/host.h\"\nusing namespace dormouse;  // NOLINT\n" host.cc)
dormouse_program(host_manual SOURCES ${CMAKE_CURRENT_BINARY_DIR}/host.cc PRIVATE dormouse::host)
set_target_properties(host_manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_test(NAME Docs.ATrialEndsAfterThirtyDays COMMAND host_manual)
set_tests_properties(Docs.ATrialEndsAfterThirtyDays PROPERTIES
                     ENVIRONMENT "TSAN_OPTIONS=${rocksdb_tsan_options}")
