# A program of its own, since the thread sanitizer lets no forked child of a test start threads.
dormouse_program(ledger_writer SOURCES ledger_writer.cc PRIVATE dormouse::api dormouse::store)
set_target_properties(ledger_writer PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

dormouse_test(contract_test USES_ROCKSDB
  SOURCES answers.cc coverage.cc kill_test.cc model_test.cc
  PRIVATE dormouse::store dormouse::test_faults dormouse::test_model)
target_compile_definitions(contract_test PRIVATE LEDGER_WRITER="$<TARGET_FILE:ledger_writer>")
add_dependencies(contract_test ledger_writer)
