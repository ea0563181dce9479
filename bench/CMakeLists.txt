find_package(benchmark REQUIRED)
pkg_check_modules(peers REQUIRED IMPORTED_TARGET lmdb rocksdb sqlite3)

dormouse_program(cycle_benchmark AS_ONE
  SOURCES c_driver.cc cycle_benchmark.cc lmdb_driver.cc rocksdb_driver.cc sqlite_driver.cc
  PRIVATE dormouse::c dormouse::workload PkgConfig::peers absl::str_format benchmark::benchmark)

add_subdirectory(host)
add_subdirectory(remote)
add_subdirectory(scale)
add_subdirectory(transfer)
add_subdirectory(wheel)
