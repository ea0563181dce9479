dormouse_library(c SHARED AS_ONE
  SOURCES boundary.cc calls.cc changes.cc ids.cc pending.cc store.cc views.cc
  PRIVATE dormouse::json dormouse::ops dormouse::store absl::str_format)
target_include_directories(dormouse_c PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include>)
target_compile_definitions(dormouse_c PRIVATE DORMOUSE_VERSION="${PROJECT_VERSION}")

# `nodelete`, as RocksDB's threads outlive the last store and must not lose their code to a dlclose.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(dormouse_c PRIVATE
                    LINKER:--version-script=${exports} LINKER:--as-needed LINKER:-z,nodelete)
set_target_properties(dormouse_c PROPERTIES
                      OUTPUT_NAME dormouse VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})
