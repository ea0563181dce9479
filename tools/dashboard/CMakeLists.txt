pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

dormouse_library(dashboard AS_ONE
  SOURCES html.cc instance.cc metrics.cc overview.cc page.cc search.cc server.cc source.cc timers.cc
  PUBLIC dormouse::store
  PRIVATE dormouse::commands absl::cleanup PkgConfig::httplib PkgConfig::prometheus)
target_compile_options(dormouse_dashboard PRIVATE $<$<CONFIG:Release>:-O1>)
