dormouse_test(contract_test AS_ONE USES_ROCKSDB
  SOURCES coverage.cc model_test.cc
  PRIVATE dormouse::store dormouse::test_faults dormouse::test_model)
