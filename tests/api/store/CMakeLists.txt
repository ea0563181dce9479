dormouse_test(api_test AS_ONE USES_ROCKSDB
  SOURCES handles_test.cc histogram_test.cc hosts_test.cc messages_test.cc observing_test.cc
          store_test.cc threads_test.cc values_test.cc waiting_test.cc
  PRIVATE dormouse::remote)

# The same again, with every call crossing a socket. No buffer can be shared across one.
add_test(NAME ThroughAServer.TheStoresTestsPass
         COMMAND api_test --gtest_filter=-Handles.ALoadSharesTheBufferThatWasSaved)
set_tests_properties(ThroughAServer.TheStoresTestsPass PROPERTIES TIMEOUT 900
                     ENVIRONMENT "DORMOUSE_THROUGH_SERVER=1;TSAN_OPTIONS=${rocksdb_tsan_options}")
