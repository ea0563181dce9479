dormouse_library(timerwheel SOURCES wheel.cc)
target_include_directories(dormouse_timerwheel PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
