// What a save does.

#include <algorithm>
#include <cstddef>
#include <set>
#include <utility>

#include "dormouse/status_macros.h"
#include "tests/support/model/checks.h"
#include "tests/support/model/model.h"

namespace dormouse::test {
namespace {

template <class T>
void Merge(const Named<std::optional<T>>& changes, Named<T>& values) {
  for (const auto& [name, value] : changes) {
    values.erase(name);
    if (value) values.emplace(name, *value);
  }
}

void InsertSorted(std::vector<std::string>& names, const std::string& name) {
  names.insert(std::ranges::lower_bound(names, name), name);
}

Record Spawned(const Spawn& spawn, absl::Time now) {
  Record record;
  static_cast<Summary&>(record.data) = {.id = spawn.id,
                                        .type = spawn.type,
                                        .version = spawn.version,
                                        .status = ExecutionStatus::kExecuting,
                                        .initialized = true,
                                        .created = now,
                                        .updated = now};
  record.data.state = spawn.state;
  return record;
}

}  // namespace

Outcome Model::Do(const command::Save& command) {
  Record* record = Held(command.lock);
  if (record == nullptr) return Refuse(Error::kLockLost);
  const Changes& changes = command.changes;
  DM_ASSIGN_OR_RETURN(Instance data, Changed(record->data, changes));
  if (changes.ack > record->inbox.size()) return Refuse(Error::kInvalid);
  std::set<InstanceId> spawned;
  for (const Spawn& spawn : changes.spawn) {
    if (records_.contains(spawn.id) || !spawned.insert(spawn.id).second) {
      return Refuse(Error::kAlreadyExists);
    }
  }

  const bool checkpoint = data.status == ExecutionStatus::kExecuting && !changes.unlock;
  if (!checkpoint || changes.resume) data.attempts = 0;
  data.updated = now_.wall;
  record->data = std::move(data);
  record->lost.reset();
  if (changes.ack_cancel) record->canceled.reset();
  record->inbox.erase(record->inbox.begin(),
                      record->inbox.begin() + static_cast<ptrdiff_t>(changes.ack));
  record->shown -= std::min<size_t>(record->shown, changes.ack);
  CollectEarly(changes.add_keys, *record);

  if (EndsTheLock(changes)) EndLock(*record, Ending::kReleased);
  if (IsCompleted(record->data.status)) {
    Complete(*record);
    if (settings_.completion == CompletionAction::kDelete) records_.erase(command.lock.id);
  }
  for (const Spawn& spawn : changes.spawn) records_[spawn.id] = Spawned(spawn, now_.wall);
  for (const Outgoing& outgoing : changes.send) Send(outgoing);
  return std::monostate();
}

absl::StatusOr<Instance> Model::Changed(const Instance& before, const Changes& changes) const {
  Instance data = before;
  data.initialized |= changes.state.has_value();
  data.state = changes.state.value_or(data.state);
  data.status = changes.status.value_or(data.status);
  data.type = changes.type.value_or(data.type);
  data.version = changes.version.value_or(data.version);
  data.bookmarks = changes.bookmarks.value_or(data.bookmarks);
  if (changes.affinity) data.affinity = changes.affinity;
  if (data.affinity == "") data.affinity.reset();
  if (changes.suspend) data.suspension_reason = Cut(*changes.suspend);
  if (changes.resume) data.suspension_reason.reset();
  for (const std::string& name : changes.clear_timers) data.timers.erase(name);
  for (const auto& [name, time] : changes.set_timers) data.timers[name] = RoundUp(time);
  Merge(changes.metadata, data.metadata);
  Merge(changes.properties, data.properties);
  for (auto& [name, value] : data.properties) value = Stored(value);
  DM_RETURN_IF_ERROR(ChangeKeys(changes, data));
  DM_RETURN_IF_ERROR(CheckGrowth(before, data));
  return data;
}

absl::Status Model::ChangeKeys(const Changes& changes, Instance& data) const {
  for (const std::string& key : changes.add_keys) {
    if (Holds(data, key)) continue;
    for (const auto& [id, other] : records_) {
      if (Holds(other.data, key)) return Refuse(Error::kKeyTaken);
    }
    InsertSorted(data.keys, key);
    const auto value = changes.key_values.find(key);
    if (value != changes.key_values.end() && !value->second.empty()) data.key_values.insert(*value);
  }
  for (const std::string& key : changes.complete_keys) {
    if (!Holds(data, key)) return Refuse(Error::kKeyNotFound);
    if (std::erase(data.keys, key) > 0) InsertSorted(data.completed_keys, key);
  }
  for (const std::string& key : changes.free_keys) {
    if (!Holds(data, key)) return Refuse(Error::kKeyNotFound);
    std::erase(data.keys, key);
    std::erase(data.completed_keys, key);
    data.key_values.erase(key);
  }
  return absl::OkStatus();
}

absl::Status Model::CheckGrowth(const Instance& before, const Instance& after) const {
  const auto past = [](size_t was, size_t is, std::optional<uint64_t> limit) {
    return is > was && is > limit;
  };
  const auto keys = [](const Instance& data) {
    return data.keys.size() + data.completed_keys.size();
  };
  if (past(before.timers.size(), after.timers.size(), settings_.max_timers) ||
      past(keys(before), keys(after), settings_.max_keys) ||
      past(before.properties.size(), after.properties.size(), settings_.max_properties)) {
    return Refuse(Error::kTooLarge);
  }
  return absl::OkStatus();
}

void Model::Complete(Record& record) {
  Instance& data = record.data;
  data.timers.clear();
  data.keys.clear();
  data.completed_keys.clear();
  data.key_values.clear();
  data.attempts = 0;
  data.suspension_reason.reset();
  record.canceled.reset();
  BuryInbox(record, Undeliverable::kCompleted);
}

Record* Model::HolderOf(const std::string& key) {
  for (auto& [id, record] : records_) {
    if (Holds(record.data, key)) return &record;
  }
  return nullptr;
}

}  // namespace dormouse::test
