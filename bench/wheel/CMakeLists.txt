dormouse_program(wheel_benchmark
  SOURCES wheel_benchmark.cc
  PRIVATE dormouse::timerwheel absl::btree benchmark::benchmark)
