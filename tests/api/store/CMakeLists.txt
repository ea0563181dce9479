dormouse_test(api_test AS_ONE USES_ROCKSDB
  SOURCES handles_test.cc histogram_test.cc hosts_test.cc messages_test.cc observing_test.cc
          store_test.cc threads_test.cc values_test.cc waiting_test.cc
  PRIVATE dormouse::store)
