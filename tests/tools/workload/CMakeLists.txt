dormouse_test(workload_test AS_ONE USES_ROCKSDB
  SOURCES cycle_test.cc demo_test.cc
  PRIVATE dormouse::workload)
