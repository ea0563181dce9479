dormouse_library(host AS_ONE
  SOURCES activation.cc agenda.cc batch.cc dispatcher.cc host.cc intake.cc intake_peers.cc loop.cc
          machine.cc machine_end.cc notes.cc pool.cc residents.cc step.cc
  PUBLIC dormouse::store
  PRIVATE absl::btree absl::flat_hash_map absl::str_format)
