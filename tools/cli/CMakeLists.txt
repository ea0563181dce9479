find_package(CLI11 2.1 REQUIRED)

dormouse_library(cli AS_ONE
  SOURCES batch.cc dump.cc
  PUBLIC dormouse::ops dormouse::terminal
  PRIVATE dormouse::store absl::str_format)

dormouse_library(commands AS_ONE
  SOURCES stores.cc workload_commands.cc
  PUBLIC dormouse::config dormouse::store dormouse::terminal absl::str_format
  PRIVATE dormouse::cli dormouse::workload)

dormouse_program(dormouse
  SOURCES config_commands.cc main.cc
  PRIVATE dormouse::commands dormouse::webconfig CLI11::CLI11)
target_compile_definitions(dormouse PRIVATE DORMOUSE_VERSION="${PROJECT_VERSION}")
# Parsing the command line takes no time, and optimizing CLI11 takes a great deal.
set_source_files_properties(config_commands.cc main.cc PROPERTIES COMPILE_OPTIONS -O0)
