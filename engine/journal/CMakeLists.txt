dormouse_library(journal AS_ONE
  SOURCES journal.cc outside.cc replay.cc segments.cc
  PUBLIC dormouse::format dormouse::io absl::function_ref
  PRIVATE absl::str_format)
