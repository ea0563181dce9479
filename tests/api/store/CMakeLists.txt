dormouse_test(api_test AS_ONE USES_ROCKSDB
  SOURCES handles_test.cc histogram_test.cc hosts_test.cc messages_test.cc observing_test.cc
          store_test.cc threads_test.cc values_test.cc waiting_test.cc
  PRIVATE dormouse::remote)

# The same again, with every call crossing a socket. No buffer can be shared across one, and the
# other test that is left out makes 65,536 calls in a row, each of which would wait for the disk.
set(left_out Handles.ALoadSharesTheBufferThatWasSaved:Listening.OneThatFallsBehind*)
set(chosen *)
if(CMAKE_CXX_FLAGS MATCHES -fsanitize) # Those about lives and waits. All would take minutes.
  set(chosen Handles.*:Async.*:Polled.*:Refreshing.*:Queued.*:*.RacingWithClose*/65536)
endif()
add_test(NAME ThroughAServer.TheStoresTestsPass
         COMMAND api_test --gtest_filter=${chosen}-${left_out})
set_tests_properties(ThroughAServer.TheStoresTestsPass PROPERTIES TIMEOUT 900
                     ENVIRONMENT "DORMOUSE_THROUGH_SERVER=1;TSAN_OPTIONS=${rocksdb_tsan_options}")
