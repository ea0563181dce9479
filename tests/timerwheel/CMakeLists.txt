dormouse_test(wheel_test SOURCES wheel_test.cc PRIVATE dormouse::timerwheel)
