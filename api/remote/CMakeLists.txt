add_subdirectory(transport)

find_program(DORMOUSE_PROTOC protoc REQUIRED)
set(descriptors ${PROJECT_BINARY_DIR}/generated/remote/descriptors.inc)
add_custom_command(
  OUTPUT ${descriptors}
  COMMAND ${CMAKE_COMMAND} -Dprotoc=${DORMOUSE_PROTOC} -Doutput=${descriptors}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/describe.cmake
  DEPENDS describe.cmake dormouse.proto)
add_custom_target(dormouse_descriptors DEPENDS ${descriptors})

dormouse_library(remote AS_ONE
  SOURCES client.cc connect.cc conversation.cc holdings.cc messages.cc peers.cc protobuf.cc
          reading.cc reflection.cc remote_reader.cc server.cc
  PUBLIC dormouse::store
  PRIVATE dormouse::transport absl::flat_hash_map absl::flat_hash_set absl::str_format)
target_include_directories(dormouse_remote SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
add_dependencies(dormouse_remote dormouse_descriptors)
