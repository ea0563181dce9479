dormouse_test(io_test AS_ONE
  SOURCES file_system_test.cc simulated_disk_test.cc
  PRIVATE dormouse::io dormouse::test_faults)
dormouse_test(rocks_env_test USES_ROCKSDB SOURCES rocks_env_test.cc
              PRIVATE dormouse::storage dormouse::test_faults PkgConfig::rocksdb)
