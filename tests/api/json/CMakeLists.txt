dormouse_test(json_test ONE_THREAD SOURCES json_test.cc PRIVATE dormouse::json)
