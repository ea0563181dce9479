dormouse_library(rules
  SOURCES catalog.cc keys.cc locks.cc owners.cc records.cc save.cc sighting.cc validate.cc
  PUBLIC dormouse::format absl::btree absl::node_hash_map
  PRIVATE absl::flat_hash_set absl::str_format)
