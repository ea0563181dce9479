pkg_check_modules(md REQUIRED IMPORTED_TARGET libmd)

dormouse_library(api AS_ONE
  SOURCES bytes.cc clock.cc dispatcher.cc errors.cc hashed_name.cc histogram.cc id.cc options.cc
          pending.cc store.cc
  PUBLIC absl::any_invocable absl::status absl::statusor absl::strings absl::time Threads::Threads
  PRIVATE absl::str_format PkgConfig::md)
target_include_directories(dormouse_api PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include>)
