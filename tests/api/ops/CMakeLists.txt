# Too small to be worth a program of its own.
target_sources(api_test PRIVATE labels_test.cc)
target_link_libraries(api_test PRIVATE dormouse::ops absl::str_format)
