// Taking, holding and ending locks.

#include <algorithm>
#include <utility>

#include "dormouse/status_macros.h"
#include "tests/support/model/checks.h"
#include "tests/support/model/model.h"

namespace dormouse::test {
namespace {

constexpr size_t kMaxClaim = 1024;

}  // namespace

Outcome Model::Do(const command::Create& command) {
  return Create(command.owner, command.instance, {});
}

Outcome Model::Do(const command::Load& command) {
  return Load(command.owner, command.id, command.options);
}

Outcome Model::Do(const command::LoadByKey& command) {
  if (const Record* holder = HolderOf(command.key)) {
    if (Contains(holder->data.completed_keys, command.key)) return Refuse(Error::kKeyCompleted);
    LoadOptions options = command.options;
    options.accept_uninitialized |= command.or_create.has_value();
    return Load(command.owner, holder->data.id, options);
  }
  if (!command.or_create) return Refuse(Error::kKeyNotFound);
  if (std::max(command.key.size(), command.or_create->type.size()) > settings_.max_name_bytes) {
    return Refuse(Error::kTooLarge);
  }
  return Create(command.owner, *command.or_create, {command.key});
}

Outcome Model::Do(const command::Claim& command) {
  std::vector<Record*> batch;
  size_t bytes = 0;
  for (const InstanceId id : Runnable(command.owner)) {
    Record& record = records_.at(id);
    if (batch.size() == std::min<size_t>(command.options.max, kMaxClaim)) break;
    if (!batch.empty() && (BacksOff(record) || BacksOff(*batch.front()))) break;
    batch.push_back(&record);
    bytes += record.data.state.size();
    for (const auto& [name, value] : record.data.metadata) bytes += value.size();
    for (const auto& [key, value] : record.data.key_values) bytes += value.size();
    for (const Message& message : record.inbox) bytes += message.payload.size();
  }
  if (bytes > memory_budget_ / 8) {
    batch.resize(std::clamp<size_t>(choices_.fences.size(), 1, batch.size()));
  }
  std::vector<Grant> grants;
  for (Record* record : batch) {
    ++record->data.attempts;
    record->claimed = true;
    grants.push_back(TakeLock(command.owner, *record));
  }
  return grants;
}

Outcome Model::Do(const command::WaitRunnable& command) { return !Runnable(command.owner).empty(); }

Outcome Model::Do(const command::Release& command) {
  if (Record* record = Held(command.lock)) {
    if (command.error && !command.error->empty()) record->data.last_error = Cut(*command.error);
    EndLock(*record, command.unstarted ? Ending::kUnstarted : Ending::kReleased);
  }
  return std::monostate();
}

Outcome Model::Do(const command::Refresh& command) {
  Record* record = Held(command.lock);
  if (record == nullptr) return Refuse(Error::kLockLost);
  News news{.messages = Messages(*record, record->shown),
            .message_count = record->inbox.size(),
            .cancel_requested = record->canceled.has_value(),
            .suspension_reason = record->data.suspension_reason};
  record->shown += news.messages.size();
  return news;
}

Outcome Model::Create(OwnerId owner, const NewInstance& instance,
                      const std::vector<std::string>& keys) {
  Record record{.data = {{.id = instance.id, .created = now_.wall, .updated = now_.wall}}};
  if (records_.contains(instance.id)) record = records_.at(instance.id);
  if (record.data.initialized || IsCompleted(record.data.status)) {
    return Refuse(Error::kAlreadyExists);
  }
  if (record.lock) return Refuse(Error::kLocked);
  DM_ASSIGN_OR_RETURN(record.data, Changed(record.data, {.type = instance.type, .add_keys = keys}));
  CollectEarly(keys, record);
  return TakeLock(owner, records_[instance.id] = record);
}

Outcome Model::Load(OwnerId owner, InstanceId id, const LoadOptions& options) {
  if (!records_.contains(id)) return Refuse(Error::kNotFound);
  Record& record = records_.at(id);
  const Instance& data = record.data;
  if (IsCompleted(data.status)) return Refuse(Error::kCompleted);
  if (data.suspension_reason && !options.accept_suspended) return Refuse(Error::kSuspended);
  if (data.affinity && data.affinity != leases_.at(owner).options.machine) {
    return Refuse(Error::kWrongHost);
  }
  if (record.lock) return Refuse(Error::kLocked);
  if (!data.initialized && !options.accept_uninitialized) return Refuse(Error::kNotReady);
  return TakeLock(owner, record);
}

Grant Model::TakeLock(OwnerId owner, Record& record) {
  Fence fence{};
  if (!choices_.fences.empty()) {
    fence = choices_.fences.front();
    choices_.fences.erase(choices_.fences.begin());
  }
  record.lock = {owner, record.data.id, fence};
  record.data.locked_by = leases_.at(owner).options.machine;
  record.data.locked_since = now_.wall;
  Grant grant{View(record), fence, DueTimers(record, now_.wall), Reasons(record, now_.wall)};
  record.shown = grant.messages.size();
  return grant;
}

void Model::EndLock(Record& record, Ending ending) const {
  Instance& data = record.data;
  record.lock.reset();
  record.shown = 0;
  data.locked_by.reset();
  data.locked_since.reset();
  if (ending == Ending::kLost && !record.lost) record.lost = now_.wall;

  if (!std::exchange(record.claimed, false) || data.attempts == 0) return;
  if (ending == Ending::kUnstarted) {
    --data.attempts;
    return;
  }
  if (BacksOff(record)) record.retry_at = now_.wall + BackOff(record);
  if (data.attempts >= settings_.max_attempts && !data.suspension_reason) {
    data.suspension_reason = "quarantined";
  }
}

Record* Model::Held(const LockToken& lock) {
  if (!records_.contains(lock.id)) return nullptr;
  Record& record = records_.at(lock.id);
  const bool held =
      record.lock && record.lock->fence == lock.fence && record.lock->owner == lock.owner;
  return held ? &record : nullptr;
}

std::vector<InstanceId> Model::Runnable(OwnerId owner) const {
  std::multimap<absl::Time, InstanceId> by_wait;  // Ties keep the order of their ids.
  for (const auto& [id, record] : records_) {
    const std::optional<absl::Time> since = RunnableSince(record, now_.wall);
    if (since && Serves(leases_.at(owner).options, record.data)) by_wait.emplace(*since, id);
  }
  std::vector<InstanceId> ids;
  ids.reserve(by_wait.size());
  for (const auto& [since, id] : by_wait) ids.push_back(id);
  return ids;
}

}  // namespace dormouse::test
