find_package(CLI11 2.1 REQUIRED)

dormouse_library(cli AS_ONE
  SOURCES batch.cc dump.cc reach.cc
  PUBLIC dormouse::ops dormouse::remote dormouse::terminal
  PRIVATE absl::str_format)

dormouse_library(commands AS_ONE
  SOURCES arguments.cc backup_commands.cc control_commands.cc dump_commands.cc filters.cc
          input.cc list_commands.cc lookup.cc payload_commands.cc purge_command.cc
          server_commands.cc show_commands.cc store_commands.cc stores.cc timers_command.cc words.cc
          workload_commands.cc
  PUBLIC dormouse::cli dormouse::config dormouse::store absl::str_format
  PRIVATE dormouse::workload)

# Apart, since the dashboard rests on the helpers of the other commands.
dormouse_library(watch_commands
  SOURCES watch_commands.cc
  PRIVATE dormouse::commands dormouse::dashboard dormouse::manage dormouse::remote)
target_compile_options(dormouse_watch_commands PRIVATE $<$<CONFIG:Release>:-O1>)

dormouse_program(dormouse
  SOURCES config_commands.cc main.cc sql_commands.cc
  PRIVATE dormouse::commands dormouse::saved dormouse::sql dormouse::watch_commands
          dormouse::webconfig CLI11::CLI11)
target_compile_definitions(dormouse PRIVATE DORMOUSE_VERSION="${PROJECT_VERSION}")
# Little time is spent in these, and -O2 is slow to compile. Below -O1, the linker would give the
# whole program their unoptimized copies of std::string's functions.
target_compile_options(dormouse_commands PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(config_commands.cc main.cc
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
