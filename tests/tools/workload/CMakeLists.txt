dormouse_test(cycle_test USES_ROCKSDB
  SOURCES cycle_test.cc
  PRIVATE dormouse::workload)
dormouse_test(demo_test USES_ROCKSDB SOURCES demo_test.cc PRIVATE dormouse::workload)
