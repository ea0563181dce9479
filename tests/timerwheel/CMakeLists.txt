dormouse_test(wheel_test ONE_THREAD SOURCES wheel_test.cc PRIVATE dormouse::timerwheel)
