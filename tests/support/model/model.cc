#include "tests/support/model/model.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "dormouse/status_macros.h"
#include "tests/support/model/checks.h"

namespace dormouse::test {
namespace {

constexpr size_t kMaxClaim = 1024;
constexpr size_t kMaxErrorBytes = 64 << 10;

absl::Time RoundDown(absl::Time time) { return absl::FromUnixMicros(absl::ToUnixMicros(time)); }
absl::Time RoundUp(absl::Time time) {
  return RoundDown(time) == time ? time : RoundDown(time) + absl::Microseconds(1);
}

Bytes Stored(const Bytes& value) { return value; }
Property Stored(const Property& value) {
  const auto* time = std::get_if<absl::Time>(&value);
  return time != nullptr ? RoundUp(*time) : value;
}

template <class T>
void Merge(const Named<std::optional<T>>& changes, Named<T>& values) {
  for (const auto& [name, value] : changes) {
    values.erase(name);
    if (value) values.emplace(name, Stored(*value));
  }
}

bool Contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

void InsertSorted(std::vector<std::string>& names, const std::string& name) {
  names.insert(std::ranges::lower_bound(names, name), name);
}

bool Holds(const Instance& data, const std::string& key) {
  return Contains(data.keys, key) || Contains(data.completed_keys, key);
}

bool Matches(const std::string& pattern, const std::string& version) {
  const size_t star = pattern.find('*');
  if (star == std::string::npos) return version == pattern;
  return version.size() + 1 >= pattern.size() && version.starts_with(pattern.substr(0, star)) &&
         version.ends_with(pattern.substr(star + 1));
}

bool Serves(const OwnerOptions& owner, const Instance& data) {
  const auto matches = [&](const std::string& pattern) { return Matches(pattern, data.version); };
  return Contains(owner.types, data.type) &&
         (owner.versions.empty() || std::ranges::any_of(owner.versions, matches));
}

std::optional<absl::Time> PendingTimer(const Instance& data) {
  std::optional<absl::Time> earliest;
  for (const auto& [name, time] : data.timers) earliest = std::min(earliest.value_or(time), time);
  return earliest;
}

absl::Time WaitingSince(const Model::Record& record) {
  constexpr absl::Time kNever = absl::InfiniteFuture();
  const bool executing = record.data.status == ExecutionStatus::kExecuting;
  return std::min({PendingTimer(record.data).value_or(kNever), record.lost.value_or(kNever),
                   executing ? record.data.updated : kNever});
}

// The owner whose lease `command` needs, if any.
template <class T>
std::optional<OwnerId> OwnerOf(const T& command) {
  if constexpr (requires { command.owner; }) return command.owner;
  if constexpr (std::is_same_v<T, command::Save>) return command.lock.owner;
  return std::nullopt;
}

}  // namespace

Choices Choices::Of(const Outcome& outcome) {
  Choices choices;
  if (!outcome.ok()) return choices;
  if (const auto* owner = std::get_if<OwnerId>(&*outcome)) choices.owner = *owner;
  if (const auto* grant = std::get_if<Grant>(&*outcome)) choices.fences = {grant->fence};
  if (const auto* grants = std::get_if<std::vector<Grant>>(&*outcome)) {
    for (const Grant& grant : *grants) choices.fences.push_back(grant.fence);
  }
  return choices;
}

void Model::Open(const Options& options, Clock::Reading now) {
  for (const auto& [name, text] : ToText(options.settings)) {
    Options kept{.settings = settings_};
    if (SetByName(kept, name, text).ok()) settings_ = kept.settings;
  }
  memory_budget_ = options.memory_budget;
  SetTime(now);
  while (!leases_.empty()) EndLease(leases_.begin()->first, Ending::kLost);
}

void Model::Close() {
  while (!leases_.empty()) EndLease(leases_.begin()->first, Ending::kReleased);
}

void Model::SetTime(Clock::Reading now) {
  now_ = {RoundDown(now.wall), now.monotonic};
  for (const auto& [owner, lease] : std::map(leases_)) {
    if (lease.end <= now_.monotonic) EndLease(owner, Ending::kLost);
  }
}

Outcome Model::Apply(const Command& command, const Choices& choices) {
  DM_RETURN_IF_ERROR(Check(command, settings_));
  choices_ = choices;
  return std::visit(
      [this](const auto& alternative) -> Outcome {
        const std::optional<OwnerId> owner = OwnerOf(alternative);
        if (owner && !leases_.contains(*owner)) return Refuse(Error::kLeaseExpired);
        return Do(alternative);
      },
      command);
}

Outcome Model::Do(const command::Register& command) {
  StartLease(leases_[choices_.owner] = {.options = command.options});
  return choices_.owner;
}

Outcome Model::Do(const command::Renew& command) {
  StartLease(leases_.at(command.owner));
  return std::monostate();
}

Outcome Model::Do(const command::Unregister& command) {
  EndLease(command.owner, Ending::kReleased);
  return std::monostate();
}

Outcome Model::Do(const command::Create& command) {
  return Create(command.owner, command.instance, {});
}

Outcome Model::Do(const command::Load& command) {
  return Load(command.owner, command.id, command.options.accept_uninitialized);
}

Outcome Model::Do(const command::LoadByKey& command) {
  if (const Instance* holder = HolderOf(command.key)) {
    if (Contains(holder->completed_keys, command.key)) return Refuse(Error::kKeyCompleted);
    return Load(command.owner, holder->id,
                command.options.accept_uninitialized || command.or_create.has_value());
  }
  if (!command.or_create) return Refuse(Error::kKeyNotFound);
  if (std::max(command.key.size(), command.or_create->type.size()) > settings_.max_name_bytes) {
    return Refuse(Error::kTooLarge);
  }
  return Create(command.owner, *command.or_create, {command.key});
}

Outcome Model::Do(const command::Claim& command) {
  std::vector<InstanceId> ids = Runnable(command.owner);
  ids.resize(std::min<size_t>({ids.size(), command.options.max, kMaxClaim}));
  size_t bytes = 0;
  for (const InstanceId id : ids) bytes += records_.at(id).data.state.size();
  if (bytes > memory_budget_ / 8) {
    ids.resize(std::clamp<size_t>(choices_.fences.size(), 1, ids.size()));
  }
  std::vector<Grant> grants;
  grants.reserve(ids.size());
  for (const InstanceId id : ids) grants.push_back(TakeLock(command.owner, records_.at(id)));
  return grants;
}

Outcome Model::Do(const command::WaitRunnable& command) { return !Runnable(command.owner).empty(); }

Outcome Model::Do(const command::Save& command) {
  Record* record = Held(command.lock);
  if (record == nullptr) return Refuse(Error::kLockLost);

  const Changes& changes = command.changes;
  Instance data = record->data;
  data.initialized |= changes.state.has_value();
  data.state = changes.state.value_or(data.state);
  data.status = changes.status.value_or(data.status);
  data.type = changes.type.value_or(data.type);
  data.version = changes.version.value_or(data.version);
  data.bookmarks = changes.bookmarks.value_or(data.bookmarks);
  data.updated = now_.wall;
  for (const std::string& name : changes.clear_timers) data.timers.erase(name);
  for (const auto& [name, time] : changes.set_timers) data.timers[name] = RoundUp(time);
  Merge(changes.metadata, data.metadata);
  Merge(changes.properties, data.properties);
  DM_RETURN_IF_ERROR(ChangeKeys(changes, data));
  DM_RETURN_IF_ERROR(CheckGrowth(record->data, data));

  const bool completed = IsCompleted(data.status);
  if (completed) {
    data.timers.clear();
    data.keys.clear();
    data.completed_keys.clear();
    data.key_values.clear();
  }
  record->data = std::move(data);
  record->lost.reset();
  if (changes.unlock || completed) EndLock(*record, Ending::kReleased);
  if (completed && settings_.completion == CompletionAction::kDelete) {
    records_.erase(command.lock.id);
  }
  return std::monostate();
}

Outcome Model::Do(const command::Release& command) {
  if (Record* record = Held(command.lock)) {
    if (command.error) record->data.last_error = command.error->substr(0, kMaxErrorBytes);
    EndLock(*record, Ending::kReleased);
  }
  return std::monostate();
}

Outcome Model::Do(const command::Get& command) {
  if (!records_.contains(command.id)) return Refuse(Error::kNotFound);
  return View(records_.at(command.id));
}

Outcome Model::Do(const command::Unlock& command) {
  if (!records_.contains(command.id)) return Refuse(Error::kNotFound);
  Record& record = records_.at(command.id);
  if (IsCompleted(record.data.status)) return Refuse(Error::kCompleted);
  if (record.lock) EndLock(record, Ending::kLost);
  return std::monostate();
}

Outcome Model::Create(OwnerId owner, const NewInstance& instance,
                      const std::vector<std::string>& keys) {
  Record record{.data = {.id = instance.id, .created = now_.wall, .updated = now_.wall}};
  if (records_.contains(instance.id)) record = records_.at(instance.id);
  const Instance before = record.data;
  if (before.initialized || IsCompleted(before.status)) return Refuse(Error::kAlreadyExists);
  if (record.lock) return Refuse(Error::kLocked);
  record.data.type = instance.type;
  DM_RETURN_IF_ERROR(ChangeKeys({.add_keys = keys}, record.data));
  DM_RETURN_IF_ERROR(CheckGrowth(before, record.data));
  return TakeLock(owner, records_[instance.id] = record);
}

Outcome Model::Load(OwnerId owner, InstanceId id, bool accept_uninitialized) {
  if (!records_.contains(id)) return Refuse(Error::kNotFound);
  Record& record = records_.at(id);
  if (IsCompleted(record.data.status)) return Refuse(Error::kCompleted);
  if (record.lock) return Refuse(Error::kLocked);
  if (!record.data.initialized && !accept_uninitialized) return Refuse(Error::kNotReady);
  return TakeLock(owner, record);
}

absl::Status Model::ChangeKeys(const Changes& changes, Instance& data) const {
  for (const std::string& key : changes.add_keys) {
    if (Holds(data, key)) continue;
    if (HolderOf(key) != nullptr) return Refuse(Error::kKeyTaken);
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

void Model::StartLease(Lease& lease) const {
  const LockSettings& locks = lease.options.locks;
  lease.end = lease.options.auto_renew
                  ? absl::InfiniteDuration()
                  : now_.monotonic + locks.lock_renewal_period + locks.lock_grace;
}

void Model::EndLease(OwnerId owner, Ending ending) {
  for (auto& [id, record] : records_) {
    if (record.lock && record.lock->owner == owner) EndLock(record, ending);
  }
  leases_.erase(owner);
}

Grant Model::TakeLock(OwnerId owner, Record& record) {
  Fence fence{};
  if (!choices_.fences.empty()) {
    fence = choices_.fences.front();
    choices_.fences.erase(choices_.fences.begin());
  }
  record.lock = {owner, record.data.id, fence};
  record.data.locked_since = now_.wall;
  return {View(record), fence, DueTimers(record), Reasons(record)};
}

void Model::EndLock(Record& record, Ending ending) const {
  record.lock.reset();
  record.data.locked_since.reset();
  if (ending == Ending::kLost && !record.lost) record.lost = now_.wall;
}

Model::Record* Model::Held(const LockToken& lock) {
  if (!records_.contains(lock.id)) return nullptr;
  Record& record = records_.at(lock.id);
  const bool held =
      record.lock && record.lock->fence == lock.fence && record.lock->owner == lock.owner;
  return held ? &record : nullptr;
}

const Instance* Model::HolderOf(const std::string& key) const {
  for (const auto& [id, record] : records_) {
    if (Holds(record.data, key)) return &record.data;
  }
  return nullptr;
}

Instance Model::View(const Record& record) const {
  Instance view = record.data;
  view.pending_timer = PendingTimer(view);
  if (record.lock) view.locked_by = leases_.at(record.lock->owner).options.machine;
  return view;
}

std::vector<std::string> Model::DueTimers(const Record& record) const {
  std::vector<std::string> due;
  for (const auto& [name, time] : record.data.timers) {
    if (time <= now_.wall) due.push_back(name);
  }
  return due;
}

std::vector<Reason> Model::Reasons(const Record& record) const {
  std::vector<Reason> reasons;
  if (!record.data.initialized || IsCompleted(record.data.status)) return reasons;
  if (record.data.status == ExecutionStatus::kExecuting) reasons.push_back(Reason::kExecuting);
  if (record.lost) reasons.push_back(Reason::kRecovered);
  if (!DueTimers(record).empty()) reasons.push_back(Reason::kTimer);
  return reasons;
}

std::vector<InstanceId> Model::Runnable(OwnerId owner) const {
  std::vector<InstanceId> ids;
  for (const auto& [id, record] : records_) {
    if (!record.lock && Serves(leases_.at(owner).options, record.data) &&
        !Reasons(record).empty()) {
      ids.push_back(id);
    }
  }
  std::ranges::sort(ids, {},
                    [this](InstanceId id) { return std::pair(WaitingSince(records_.at(id)), id); });
  return ids;
}

}  // namespace dormouse::test
