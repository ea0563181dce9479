dormouse_test(json_test SOURCES json_test.cc PRIVATE dormouse::json)
