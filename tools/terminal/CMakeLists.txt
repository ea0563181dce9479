pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

dormouse_library(terminal AS_ONE
  SOURCES lines.cc output.cc progress_bar.cc signals.cc table.cc text.cc
  PUBLIC dormouse::api dormouse::json
  PRIVATE absl::str_format PkgConfig::utf8proc Threads::Threads)
