dormouse_library(test_support SOURCES testing.cc PUBLIC dormouse::api GTest::gmock)

add_subdirectory(faults)
add_subdirectory(model)
