dormouse_test(remote_test USES_ROCKSDB AS_ONE
  SOURCES peers_test.cc recovery_test.cc relay.cc server_test.cc wire_test.cc
  PRIVATE dormouse::host dormouse::remote)

# Debian's python3-grpcio is for Debian's Python, which need not be the first on the PATH.
find_program(DORMOUSE_SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME Stranger.UsesTheStoreFromTheProtoAlone
         COMMAND ${DORMOUSE_SYSTEM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/stranger_test.py
                 $<TARGET_FILE_DIR:dormouse> ${PROJECT_SOURCE_DIR})
add_test(NAME Farm.EachRequestTakesEffectOnceThroughKillsAndFreezes
         COMMAND ${DORMOUSE_SYSTEM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/farm_test.py
                 $<TARGET_FILE_DIR:dormouse>)
set_tests_properties(Stranger.UsesTheStoreFromTheProtoAlone
                     Farm.EachRequestTakesEffectOnceThroughKillsAndFreezes
                     PROPERTIES ENVIRONMENT "TSAN_OPTIONS=${rocksdb_tsan_options}")
