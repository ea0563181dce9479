dormouse_program(scale_benchmark AS_ONE
  SOURCES churn.cc host.cc interference.cc large_store.cc lateness.cc scale_benchmark.cc
  PRIVATE dormouse::store dormouse::workload absl::flags absl::flags_parse absl::str_format)
