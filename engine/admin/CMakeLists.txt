dormouse_library(admin AS_ONE
  SOURCES plan.cc reindex.cc snapshot.cc
  PUBLIC dormouse::rules dormouse::storage)
