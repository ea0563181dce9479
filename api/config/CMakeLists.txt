pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)

dormouse_library(config
  SOURCES config.cc
  PUBLIC dormouse::api
  PRIVATE absl::str_format PkgConfig::toml)
