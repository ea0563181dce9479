dormouse_library(offline AS_ONE
  SOURCES backup.cc capture.cc compact.cc entries.cc loader.cc reader.cc reconciler.cc repair.cc
          sorter.cc verify.cc wreck.cc
  PUBLIC dormouse::core
  PRIVATE absl::str_format)
