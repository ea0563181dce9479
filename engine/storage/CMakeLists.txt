pkg_check_modules(rocksdb REQUIRED IMPORTED_TARGET GLOBAL rocksdb>=7.8)

dormouse_library(storage AS_ONE
  SOURCES backup_engine.cc blame.cc database.cc pin.cc rocks_env.cc tuning.cc
  PUBLIC dormouse::format dormouse::io absl::function_ref
  PRIVATE absl::str_format PkgConfig::rocksdb)
