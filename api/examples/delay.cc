// Where an instance waits depends on whether its delay comes before or after its reply.
//
//   delay_example delay.dm before|after
//
// 19 clients call at once, with time_to_unload = 0. The clock stands still until you press Enter,
// so there is time to look, from another terminal:
//
//   dormouse sql delay.dm 'SELECT IsInitialized, ExecutionStatus, PendingTimer FROM InstancesTable'
//
// Before the reply, the instances wait in memory and have never been saved. After it, they wait in
// the store, on a timer.

#include <atomic>
#include <iostream>
#include <memory>
#include <string>
#include <string_view>

#include "absl/time/clock.h"
#include "dormouse/host.h"
#include "dormouse/remote.h"
#include "dormouse/status_macros.h"

namespace {

using dormouse::Bytes;
using dormouse::Context;

constexpr int kClients = 19;
constexpr absl::Duration kDelay = absl::Minutes(1);

class Delayer final : public dormouse::Workflow {
 public:
  Bytes Save() const override { return {}; }
  void Restore(const Bytes& /*state*/) override {}

  void OnRequest(Context& context, const Bytes& request) override {
    if (request == "before") return context.DelayReply(kDelay);
    context.Reply("done");
    context.Delay(kDelay);
  }

  void OnTimer(Context& context, std::string_view name) override {
    if (name == "reply") context.Reply("done");
    context.Complete();
  }
};

absl::Status Run(const std::string& path, std::string_view when) {
  std::atomic<int> replies = 0;
  const auto clock = std::make_shared<dormouse::ManualClock>(absl::Now());
  DM_ASSIGN_OR_RETURN(auto store, dormouse::Store::Open(path, {.clock = clock}));
  DM_ASSIGN_OR_RETURN(const auto server, dormouse::Server::Start(store));  // For the tools.
  DM_ASSIGN_OR_RETURN(auto host,
                      dormouse::Host::Start(
                          store, {{"delay", dormouse::Factory<Delayer>()}},
                          {.settings = {.time_to_unload = absl::ZeroDuration()}, .clock = clock}));
  const auto report = [&]() -> absl::Status {
    DM_RETURN_IF_ERROR(host.CatchUp());
    DM_ASSIGN_OR_RETURN(const uint64_t instances, store.Count());
    DM_ASSIGN_OR_RETURN(const uint64_t locked, store.Count({.locked = true}));
    std::cout << replies << " replies, " << instances << " instances, " << locked << " in memory\n"
              << std::flush;
    return absl::OkStatus();
  };

  for (int client = 0; client < kClients; ++client) {
    DM_RETURN_IF_ERROR(
        host.CallAsync({.id = dormouse::InstanceId::Random(), .type = "delay", .payload = when},
                       [&replies](const absl::StatusOr<Bytes>& reply) {
                         if (reply.ok()) {
                           ++replies;
                         } else {
                           std::cerr << reply.status() << '\n';
                         }
                       }));
  }
  DM_RETURN_IF_ERROR(report());
  std::cout << "Press Enter to let a minute pass.\n" << std::flush;
  std::string line;
  std::getline(std::cin, line);
  clock->Advance(kDelay);
  return report();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view when = argc == 3 ? argv[2] : "";
  if (when != "before" && when != "after") {
    std::cerr << "usage: delay_example STORE before|after\n";
    return 2;
  }
  const absl::Status status = Run(argv[1], when);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
