dormouse_library(core
  SOURCES acknowledger.cc backlog.cc committer.cc core.cc decider.cc directory.cc disk_space.cc
          executor.cc flusher.cc leases.cc owners.cc recovery.cc waiters.cc worker.cc
  PUBLIC dormouse::cache dormouse::journal
  PRIVATE absl::str_format)
