dormouse_library(rules AS_ONE
  SOURCES catalog.cc control.cc draft.cc explain.cc filter.cc keys.cc lifecycle.cc locks.cc
          messages.cc owners.cc records.cc save.cc sighting.cc validate.cc
  PUBLIC dormouse::format absl::btree absl::flat_hash_map absl::node_hash_map
  PRIVATE absl::flat_hash_set absl::str_format)
