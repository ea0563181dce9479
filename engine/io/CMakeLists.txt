dormouse_library(io
  SOURCES errno_status.cc file_system.cc posix_file_system.cc
  PUBLIC dormouse::api
  PRIVATE absl::str_format)
