dormouse_library(test_faults
  SOURCES simulated_disk.cc simulated_file.cc simulated_tree.cc
  PUBLIC dormouse::io)
