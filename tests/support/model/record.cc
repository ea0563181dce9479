#include "tests/support/model/record.h"

#include <algorithm>
#include <variant>

namespace dormouse::test {
namespace {

constexpr size_t kMaxReasonBytes = 64 << 10;
constexpr size_t kMessagesShown = 100;
constexpr size_t kPayloadBytesShown = 4 << 20;
constexpr uint32_t kMaxDoublings = 20;
constexpr absl::Time kNever = absl::InfiniteFuture();

bool Matches(const std::string& pattern, const std::string& version) {
  const size_t star = pattern.find('*');
  if (star == std::string::npos) return version == pattern;
  return version.size() + 1 >= pattern.size() && version.starts_with(pattern.substr(0, star)) &&
         version.ends_with(pattern.substr(star + 1));
}

std::optional<absl::Time> PendingTimer(const Instance& data) {
  std::optional<absl::Time> earliest;
  for (const auto& [name, time] : data.timers) earliest = std::min(earliest.value_or(time), time);
  return earliest;
}

}  // namespace

absl::Time RoundDown(absl::Time time) { return absl::FromUnixMicros(absl::ToUnixMicros(time)); }

absl::Time RoundUp(absl::Time time) {
  return RoundDown(time) == time ? time : RoundDown(time) + absl::Microseconds(1);
}

Property Stored(const Property& value) {
  const auto* time = std::get_if<absl::Time>(&value);
  return time != nullptr ? RoundUp(*time) : value;
}

std::string Cut(const std::string& reason) { return reason.substr(0, kMaxReasonBytes); }

bool Contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

bool Holds(const Instance& data, const std::string& key) {
  return Contains(data.keys, key) || Contains(data.completed_keys, key);
}

bool Serves(const OwnerOptions& owner, const Instance& data) {
  const auto matches = [&](const std::string& pattern) { return Matches(pattern, data.version); };
  return Contains(owner.types, data.type) &&
         (owner.versions.empty() || std::ranges::any_of(owner.versions, matches)) &&
         (!data.affinity || data.affinity == owner.machine);
}

Instance View(const Record& record) {
  Instance view = record.data;
  view.suspended = view.suspension_reason.has_value();
  view.cancel_requested = record.canceled.has_value();
  view.pending_timer = PendingTimer(view);
  view.message_count = record.inbox.size();
  view.messages = Messages(record, 0);
  return view;
}

std::vector<Message> Messages(const Record& record, size_t skip) {
  std::vector<Message> messages;
  size_t bytes = 0;
  for (size_t i = skip; i < record.inbox.size(); ++i) {
    if (messages.size() == kMessagesShown || bytes >= kPayloadBytesShown) break;
    bytes += messages.emplace_back(record.inbox[i]).payload.size();
  }
  return messages;
}

std::vector<std::string> DueTimers(const Record& record, absl::Time now) {
  std::vector<std::string> due;
  for (const auto& [name, time] : record.data.timers) {
    if (time <= now) due.push_back(name);
  }
  return due;
}

std::vector<Reason> Reasons(const Record& record, absl::Time now) {
  std::vector<Reason> reasons;
  if (!record.data.initialized || IsCompleted(record.data.status)) return reasons;
  if (record.canceled) reasons.push_back(Reason::kCancel);
  if (record.data.status == ExecutionStatus::kExecuting) reasons.push_back(Reason::kExecuting);
  if (!record.inbox.empty()) reasons.push_back(Reason::kMessage);
  if (record.lost) reasons.push_back(Reason::kRecovered);
  if (!DueTimers(record, now).empty()) reasons.push_back(Reason::kTimer);
  return reasons;
}

absl::Duration BackOff(const Record& record) {
  return absl::Seconds(1 << std::min(record.data.attempts - 2, kMaxDoublings));
}

std::optional<absl::Time> RunnableSince(const Record& record, absl::Time now) {
  const Instance& data = record.data;
  const std::vector<Reason> reasons = Reasons(record, now);
  if (reasons.empty() || record.lock || data.suspension_reason) return std::nullopt;
  const absl::Time timer = PendingTimer(data).value_or(kNever);
  if (BacksOff(record)) {
    if (record.retry_at > now) return std::nullopt;
    return reasons.front() == Reason::kTimer ? std::max(record.retry_at, timer) : record.retry_at;
  }
  return std::min({timer, record.lost.value_or(kNever), record.canceled.value_or(kNever),
                   data.status == ExecutionStatus::kExecuting ? data.updated : kNever,
                   record.inbox.empty() ? kNever : record.inbox.front().arrived});
}

}  // namespace dormouse::test
