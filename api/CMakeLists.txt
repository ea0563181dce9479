add_subdirectory(store)
if(DORMOUSE_TOOLS OR DORMOUSE_TESTS OR DORMOUSE_BENCHMARKS)
  add_subdirectory(json)
endif()
