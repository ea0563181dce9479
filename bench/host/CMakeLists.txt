dormouse_program(host_benchmark
  SOURCES host_benchmark.cc
  PRIVATE dormouse::host dormouse::workload absl::flags absl::flags_parse absl::str_format)
