dormouse_test(engine_test USES_ROCKSDB SOURCES durability_test.cc files_test.cc
              PRIVATE dormouse::store dormouse::test_faults)
