dormouse_program(transfer_benchmark
  SOURCES transfer_benchmark.cc
  PRIVATE dormouse::saved dormouse::sql dormouse::terminal dormouse::workload PkgConfig::sqlite
          absl::flags absl::flags_parse absl::str_format)
