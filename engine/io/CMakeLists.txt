dormouse_library(io AS_ONE
  SOURCES errno_status.cc file_system.cc memory_file_system.cc posix_file_system.cc
  PUBLIC dormouse::api
  PRIVATE absl::str_format)
