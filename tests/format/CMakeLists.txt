find_package(ZLIB REQUIRED)
dormouse_test(format_test ONE_THREAD SOURCES format_test.cc PRIVATE dormouse::format ZLIB::ZLIB)
