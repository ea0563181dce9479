find_package(FlatBuffers REQUIRED NAMES FlatBuffers Flatbuffers flatbuffers)
find_package(ZLIB REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/format/schema_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums --gen-mutable --gen-object-api
          -o ${generated}/format ${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs
  DEPENDS schema.fbs)
add_custom_target(dormouse_schemas DEPENDS ${generated}/format/schema_generated.h)

dormouse_library(format AS_ONE
  SOURCES change.cc event.cc framing.cc index.cc keys.cc mail.cc parts.cc payload.cc spool.cc
  PUBLIC dormouse::api absl::inlined_vector $<BUILD_INTERFACE:flatbuffers::flatbuffers>
  PRIVATE absl::str_format PkgConfig::xxhash ZLIB::ZLIB)
target_include_directories(dormouse_format SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
add_dependencies(dormouse_format dormouse_schemas)
