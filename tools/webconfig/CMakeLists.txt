find_package(pugixml 1.11 REQUIRED)

dormouse_library(webconfig AS_ONE
  SOURCES behaviors.cc convert.cc time_span.cc
  PUBLIC dormouse::api
  PRIVATE dormouse::config absl::str_format pugixml::pugixml)
