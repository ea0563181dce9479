dormouse_library(test_faults AS_ONE
  SOURCES simulated_disk.cc simulated_file.cc simulated_tree.cc store_files.cc
  PUBLIC dormouse::io
  PRIVATE dormouse::test_support)
