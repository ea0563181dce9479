dormouse_test(c_test AS_ONE USES_ROCKSDB SOURCES labels_test.cc PRIVATE dormouse::ops dormouse::store)
