dormouse_test(offline_test USES_ROCKSDB AS_ONE
  SOURCES backup_test.cc directory_test.cc loader_test.cc reader_test.cc remote_test.cc repair_test.cc
          sorter_test.cc verify_test.cc
  PRIVATE dormouse::json dormouse::offline dormouse::store dormouse::test_faults)
