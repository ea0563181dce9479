# Writes to `output` what `protoc` makes of dormouse.proto, a FileDescriptorSet, as a C++ string.

cmake_path(GET output PARENT_PATH folder)
file(MAKE_DIRECTORY ${folder})
execute_process(
  COMMAND ${protoc} --include_imports --descriptor_set_out=${output}.bin dormouse.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR}
  COMMAND_ERROR_IS_FATAL ANY)
file(READ ${output}.bin digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
file(WRITE ${output} "\"${escaped}\"\n")
