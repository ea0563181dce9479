dormouse_library(ops AS_ONE
  SOURCES host_ops.cc labels.cc ops.cc query_ops.cc store_ops.cc
  PUBLIC dormouse::api absl::flat_hash_map
  PRIVATE dormouse::json absl::flat_hash_set absl::str_format)
