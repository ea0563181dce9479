dormouse_test(io_test
  SOURCES file_system_test.cc simulated_disk_test.cc
  PRIVATE dormouse::io dormouse::test_faults)
