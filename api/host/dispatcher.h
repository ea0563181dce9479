// The thread that runs a host. It alone touches the machines and the locks, so they need no mutex,
// and it never blocks. Whatever has arrived while it was busy, it takes in one go.

#ifndef DORMOUSE_API_HOST_DISPATCHER_H_
#define DORMOUSE_API_HOST_DISPATCHER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "api/host/intake.h"
#include "api/host/pool.h"
#include "api/host/residents.h"

namespace dormouse::host {

// Its public methods are for other threads, and are as in dormouse/host.h.
class Dispatcher {
 public:
  Dispatcher(Store& store, Named<WorkflowFactory> workflows, HostOptions options, Owner owner);
  ~Dispatcher() { Stop().IgnoreError(); }

  absl::Status Start();
  // Gives `handler` the errands of its peers, until it stops.
  absl::Status Serve(Peers::Handler handler);
  absl::Status Submit(Request&& request, Host::Callback&& done, std::optional<Errand> errand = {});
  absl::Status CatchUp();
  absl::Status Stop();

 private:
  void Run();
  void Answer();
  // Returns whether it has begun a round, which needs another turn.
  bool CheckCaughtUp();
  void TellCaughtUp(const absl::Status& status);

  Shared shared_;
  Pool pool_;
  Residents residents_;
  Intake intake_;
  std::atomic<uint64_t> calls_ = 0;  // Under way.
  uint64_t answers_ = 0;
  bool stopping_ = false;

  std::vector<std::promise<absl::Status>> catching_up_;
  std::optional<uint64_t> progress_at_round_;

  struct ClockWatch;
  std::shared_ptr<ClockWatch> clock_watch_;
  bool serving_ = false;
  std::mutex join_mutex_;
  std::thread thread_;
};

}  // namespace dormouse::host

#endif  // DORMOUSE_API_HOST_DISPATCHER_H_
