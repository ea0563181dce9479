find_library(csv_library csv REQUIRED)

dormouse_library(saved AS_ONE
  SOURCES binary_xml.cc cells.cc dates.cc fields.cc folder.cc lines.cc rows.cc
  PUBLIC dormouse::api
  PRIVATE dormouse::json absl::str_format ${csv_library})
