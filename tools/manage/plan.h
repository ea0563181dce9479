// Which of one store's commands to start, and when. It reads no clock and starts nothing itself.

#ifndef DORMOUSE_TOOLS_MANAGE_PLAN_H_
#define DORMOUSE_TOOLS_MANAGE_PLAN_H_

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/stats.h"

namespace dormouse::manage {

using Arguments = std::vector<std::string>;

// A command is not started again while it runs. Once it has ended it waits for 1 s, doubling with
// each start to 5 minutes, unless it succeeded and the work that now waits is new to it. A minute's
// run, or ten minutes' rest, takes the wait back to 1 s.
//
// Each `now` is monotonic.
class Plan {
 public:
  struct Start {
    size_t command;
    std::string type;  // As configured. One of those that it is started for.
  };

  // `commands` is by type. Types that have the same arguments share a command.
  explicit Plan(const Named<Arguments>& commands);

  const Arguments& arguments(size_t command) const { return commands_[command].arguments; }

  // The commands to start, which run until Ended is called. A store that is not `served` admits one
  // process, so its commands take turns.
  std::vector<Start> Decide(absl::Duration now, bool served, const std::vector<KindStats>& kinds);

  void Ended(absl::Duration now, size_t command, bool succeeded);

  // The activatable types that have no command.
  std::set<std::string> Neglected(const std::vector<KindStats>& kinds) const;

 private:
  // Of each activatable kind: its type, version and affinity, and since when it has waited.
  using Work = std::set<
      std::tuple<std::string, std::string, std::optional<std::string>, std::optional<absl::Time>>>;

  struct Command {
    Arguments arguments{};
    bool running = false;
    bool succeeded = true;
    Work offered{};  // At its last start.
    absl::Duration started = -absl::InfiniteDuration();
    absl::Duration ended = -absl::InfiniteDuration();
    absl::Duration wait{};  // From `ended`.
  };

  static bool TryStart(absl::Duration now, const Work& work, Command& command);

  std::vector<Command> commands_;
  Named<Start> by_type_;  // By its name, and by its HashedName.
};

}  // namespace dormouse::manage

#endif  // DORMOUSE_TOOLS_MANAGE_PLAN_H_
