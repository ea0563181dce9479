# A program of its own, since the thread sanitizer lets no forked child of a test start threads.
dormouse_program(ledger_writer SOURCES ledger_writer.cc PRIVATE dormouse::store)

# Unlike a test it is optimized, as the soak spends its time here.
dormouse_library(test_durability AS_ONE
  SOURCES audit.cc history.cc inquest.cc inspect.cc kills.cc simulation.cc specimen.cc workload.cc
  PUBLIC dormouse::store dormouse::offline dormouse::test_faults dormouse::test_model
  PRIVATE dormouse::json)
target_compile_definitions(dormouse_test_durability
                           PRIVATE LEDGER_WRITER="$<TARGET_FILE:ledger_writer>")
add_dependencies(dormouse_test_durability ledger_writer)

dormouse_program(soak SOURCES soak.cc PRIVATE dormouse::test_durability)
dormouse_program(make_fixture SOURCES make_fixture.cc PRIVATE dormouse::test_durability)
foreach(program ledger_writer soak make_fixture)
  target_compile_options(${program} PRIVATE -O0)
  set_target_properties(${program} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()

dormouse_test(durability_test AS_ONE USES_ROCKSDB
  SOURCES busy_store_test.cc crash_test.cc damage_test.cc fixture_test.cc full_disk_test.cc
          small_tmpfs.cc sweep_test.cc
  PRIVATE dormouse::test_durability PkgConfig::rocksdb)
target_compile_definitions(durability_test PRIVATE FORMAT_1="${CMAKE_CURRENT_BINARY_DIR}/format1")
file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/format1.tar.gz)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS format1.tar.gz)
