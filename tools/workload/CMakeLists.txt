dormouse_library(workload AS_ONE
  SOURCES cycle.cc demo.cc dormouse_driver.cc inputs.cc orders.cc system.cc text.cc
  PUBLIC dormouse::api dormouse::terminal
  PRIVATE dormouse::store absl::str_format)
