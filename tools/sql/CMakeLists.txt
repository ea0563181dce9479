find_package(ZLIB REQUIRED)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

dormouse_library(sql AS_ONE
  SOURCES builder.cc csv.cc definitions.cc export.cc finder.cc import.cc inflater.cc original.cc
          pending_path.cc read_original.cc read_ours.cc rows.cc script_targets.cc session.cc
          source.cc sqlite.cc table_targets.cc transact_functions.cc transact_syntax.cc value.cc
          virtual_tables.cc
  PUBLIC dormouse::store
  PRIVATE dormouse::json absl::flat_hash_map absl::str_format PkgConfig::sqlite
          PkgConfig::utf8proc ZLIB::ZLIB)
