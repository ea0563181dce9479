dormouse_library(admin AS_ONE
  SOURCES backups.cc plan.cc reindex.cc snapshot.cc version.cc view.cc
  PUBLIC dormouse::rules dormouse::storage)
