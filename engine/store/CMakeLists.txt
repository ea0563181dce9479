dormouse_library(core AS_ONE
  SOURCES acknowledger.cc backlog.cc chores.cc clerk.cc committer.cc core.cc decider.cc directory.cc
          disk_space.cc event_feed.cc executor.cc flusher.cc followers.cc leases.cc meter.cc owners.cc
          recovery.cc runner.cc waiters.cc worker.cc
  PUBLIC dormouse::admin dormouse::cache dormouse::journal
  PRIVATE absl::str_format)
