#include "tools/manage/plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "dormouse/id.h"

namespace dormouse::manage {
namespace {

constexpr absl::Duration kFirstWait = absl::Seconds(1);
constexpr absl::Duration kLongestWait = absl::Minutes(5);
constexpr absl::Duration kSteadyRun = absl::Minutes(1);
constexpr absl::Duration kLongRest = absl::Minutes(10);

}  // namespace

Plan::Plan(const Named<Arguments>& commands) {
  std::map<Arguments, size_t> numbers;
  for (const auto& [type, arguments] : commands) {
    const auto [number, is_new] = numbers.emplace(arguments, commands_.size());
    if (is_new) commands_.push_back({.arguments = arguments});
    const Start start{number->second, type};
    by_type_.insert_or_assign(type, start);
    by_type_.emplace(HashedName(type).ToString(), start);
  }
}

std::vector<Plan::Start> Plan::Decide(absl::Duration now, bool served,
                                      const std::vector<KindStats>& kinds) {
  if (!served && std::ranges::any_of(commands_, &Command::running)) return {};
  std::vector<Start> wanted;
  std::vector<Work> work(commands_.size());
  for (const KindStats& kind : kinds) {
    const auto found = by_type_.find(kind.type);
    if (!kind.activatable || found == by_type_.end()) continue;
    const Start& start = found->second;
    if (work[start.command].empty()) wanted.push_back(start);
    work[start.command].emplace(kind.type, kind.version, kind.affinity, kind.runnable_since);
  }
  std::ranges::sort(wanted, {}, [&](const Start& start) {
    return std::pair(commands_[start.command].started, start.command);
  });

  std::vector<Start> starts;
  for (Start& start : wanted) {
    if (!TryStart(now, work[start.command], commands_[start.command])) continue;
    starts.push_back(std::move(start));
    if (!served) break;
  }
  return starts;
}

bool Plan::TryStart(absl::Duration now, const Work& work, Command& command) {
  if (command.running) return false;
  const absl::Duration rest = now - command.ended;
  if ((command.succeeded && !std::ranges::includes(command.offered, work)) || rest >= kLongRest) {
    command.wait = kFirstWait;
  } else if (rest >= command.wait) {
    command.wait = std::min(2 * command.wait, kLongestWait);
  } else {
    return false;
  }
  command.running = true;
  command.offered = work;
  command.started = now;
  return true;
}

void Plan::Ended(absl::Duration now, size_t command, bool succeeded) {
  Command& ended = commands_[command];
  ended.running = false;
  ended.succeeded = succeeded;
  ended.ended = now;
  if (now - ended.started >= kSteadyRun) ended.wait = kFirstWait;
}

std::set<std::string> Plan::Neglected(const std::vector<KindStats>& kinds) const {
  std::set<std::string> types;
  for (const KindStats& kind : kinds) {
    if (kind.activatable && !by_type_.contains(kind.type)) types.insert(kind.type);
  }
  return types;
}

}  // namespace dormouse::manage
