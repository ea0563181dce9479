// Looks after one store: starts its commands, and runs its retention.

#ifndef DORMOUSE_TOOLS_MANAGE_WARDEN_H_
#define DORMOUSE_TOOLS_MANAGE_WARDEN_H_

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/config.h"
#include "dormouse/store.h"
#include "tools/manage/child.h"
#include "tools/manage/plan.h"

namespace dormouse::manage {

class Warden {
 public:
  struct Links {
    std::function<absl::StatusOr<Store>()> connect;  // To the store's server, if it has one.
    std::function<void(const std::string&)> log;
    Surroundings surroundings{};               // For the commands.
    absl::Duration grace = absl::Seconds(30);  // For them, from SIGTERM to SIGKILL.
  };

  Warden(Configured store, Links links);

  // Looks at the store every `detection_period` until `stop`, and then ends what it has started.
  // Whatever goes wrong is logged, once, and tried again.
  void Run(const std::stop_token& stop);

 private:
  void Look();
  absl::Status LookThroughServer();
  absl::Status LookAtFiles();
  void StartCommands(bool served, const std::vector<KindStats>& kinds);
  void Reap();
  void EndChildren();
  // Logs `text`, unless it was also so at the look before.
  void Remark(std::string text);

  const Configured store_;
  const Links links_;
  Plan plan_;
  std::optional<Store> server_;
  std::map<size_t, Child> children_;                           // By command.
  absl::Duration next_retention_ = -absl::InfiniteDuration();  // Through the server.
  std::set<std::string> remarks_;
  std::set<std::string> earlier_remarks_;
};

}  // namespace dormouse::manage

#endif  // DORMOUSE_TOOLS_MANAGE_WARDEN_H_
