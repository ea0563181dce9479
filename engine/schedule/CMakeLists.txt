dormouse_library(schedule
  SOURCES schedule.cc
  PUBLIC dormouse::format dormouse::timerwheel absl::btree absl::function_ref absl::node_hash_map)
