dormouse_library(cache AS_ONE
  SOURCES image.cc reader.cc write_back.cc
  PUBLIC dormouse::rules dormouse::schedule dormouse::storage absl::flat_hash_set absl::hash)
