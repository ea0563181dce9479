pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)

dormouse_library(transport AS_ONE
  SOURCES acceptor.cc address.cc credentials.cc dialer.cc listener.cc pipe.cc
  PUBLIC dormouse::api
  PRIVATE absl::str_format PkgConfig::grpc)
# Its time is spent in gRPC and the kernel.
target_compile_options(dormouse_transport PRIVATE $<$<CONFIG:Release>:-O1>)
