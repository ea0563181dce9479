dormouse_library(manage AS_ONE
  SOURCES child.cc plan.cc retention.cc warden.cc
  PUBLIC dormouse::config dormouse::store
  PRIVATE absl::str_format)
target_compile_options(dormouse_manage PRIVATE $<$<CONFIG:Release>:-O1>)
