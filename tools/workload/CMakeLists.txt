dormouse_library(workload
  SOURCES histogram.cc
  PUBLIC dormouse::api
  PRIVATE dormouse_store absl::str_format)
