dormouse_test(engine_test AS_ONE USES_ROCKSDB
  SOURCES crowds_test.cc durability_test.cc faults_test.cc files_test.cc reading_test.cc
          shortage_test.cc
  PRIVATE dormouse::store dormouse::test_faults)
