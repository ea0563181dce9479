dormouse_library(io
  SOURCES file_system.cc posix_file_system.cc
  PUBLIC dormouse::api
  PRIVATE absl::str_format)
