pkg_check_modules(remote_peers REQUIRED IMPORTED_TARGET hiredis libpq)

dormouse_program(remote_benchmark AS_ONE
  SOURCES dormouse_contender.cc postgres_contender.cc process.cc redis_contender.cc
          remote_benchmark.cc
  PRIVATE dormouse::remote dormouse::workload PkgConfig::remote_peers absl::flags absl::flags_parse
          absl::str_format)
add_dependencies(remote_benchmark dormouse)
