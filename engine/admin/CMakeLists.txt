dormouse_library(admin
  SOURCES plan.cc reindex.cc snapshot.cc
  PUBLIC dormouse::rules dormouse::storage)
