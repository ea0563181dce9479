dormouse_test(api_test USES_ROCKSDB
  SOURCES histogram_test.cc handles_test.cc store_test.cc values_test.cc waiting_test.cc
  PRIVATE dormouse::store)
