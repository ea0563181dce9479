dormouse_library(test_model SOURCES checks.cc describe.cc generator.cc model.cc PUBLIC dormouse::api)
