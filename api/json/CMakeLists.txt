find_package(nlohmann_json 3.11 REQUIRED)

dormouse_library(json AS_ONE
  SOURCES forms.cc reader.cc syntax.cc writer.cc
  PUBLIC dormouse::api
  PRIVATE absl::str_format nlohmann_json::nlohmann_json)
