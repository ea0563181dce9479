// The mix of commands and moves, and the owners, locks and instances that they name.

#include "tests/support/model/generator.h"

#include <algorithm>
#include <utility>

#include "tests/support/model/checks.h"

namespace dormouse::test {

Generator::Generator(uint64_t seed, const Model& model) : random_(seed), model_(model) {
  // Few instances collide often, and many overflow a small memory budget.
  ids_.resize(OneOf({12, 80, 160}));
  for (InstanceId& id : ids_) id = NewId();
  blank_.data.type = "type0";
  used_owners_ = {OwnerId{0}, OwnerId{~uint64_t{0}}};
  used_locks_ = {{.id = ids_.front()}};
}

Command Generator::NextCommand() {
  const size_t owners = model_.leases().size();
  const bool any_held = !HeldLocks().empty();
  const std::pair<uint64_t, Command (Generator::*)()> weights[] = {
      {owners == 0 ? 300 : (owners < 4 ? 10 : 1), &Generator::Register},
      {3, &Generator::Renew},
      {1, &Generator::Unregister},
      {12, &Generator::Create},
      {14, &Generator::Load},
      {12, &Generator::LoadByKey},
      {18, &Generator::Claim},
      {3, &Generator::WaitRunnable},
      {any_held ? 70 : 4, &Generator::Save},
      {any_held ? 14 : 1, &Generator::Release},
      {any_held ? 7 : 1, &Generator::Refresh},
      {18, &Generator::Post},
      {4, &Generator::Repost},
      {12, &Generator::Control},
      {1, &Generator::Purge},
      {8, &Generator::Get},
      {8, &Generator::List},
      {8, &Generator::Count},
      {2, &Generator::DeadLetters},
      {2, &Generator::TakeOrDropSnapshot},
      {4, &Generator::Explain},
      {2, &Generator::Activatable},
      {2, &Generator::Stats}};
  uint64_t total = 0;
  for (const auto& [weight, make] : weights) total += weight;
  const auto* chosen = weights;
  for (uint64_t left = Below(total); left >= chosen->first; ++chosen) left -= chosen->first;
  return (this->*chosen->second)();
}

std::vector<Command> Generator::NextRun() {
  const LockToken lock = AnyLock();
  const InstanceId id = lock.id;
  const LoadOptions options{.accept_uninitialized = OneIn(2), .locked_action = LockedAction::kNone};
  std::vector<Command> run(2 + Below(7));
  for (Command& next : run) {
    switch (Below(16)) {
      case 0:
        next = command::Create{AnyOwner(), {id, AnyType()}, options};
        break;
      case 1:
        next = command::Load{AnyOwner(), id, options};
        break;
      case 2:
        next = ReleaseOf(lock);
        break;
      case 3:
        next = ControlOf(id);
        break;
      case 4:
      case 5:
        next = command::Get{id};
        break;
      case 6:
      case 7:
        next = command::Post{{.id = id, .payload = AnyValue(), .message_id = OneOf({"", "m0"})}};
        break;
      case 8:
        next = command::Refresh{lock};
        break;
      default:
        next = SaveUnder(lock);
        std::get<command::Save>(next).changes.unlock &= OneIn(3);
    }
  }
  return run;
}

StoreSettings Generator::NextSettings() {
  const auto limit = [this](std::initializer_list<uint64_t> values) {
    return OneIn(2) ? std::optional(OneOf(values)) : std::nullopt;
  };
  StoreSettings settings{.max_attempts = limit({1, 2, 3, 4, 10}),
                         .max_state_bytes = limit({3000, 20'000, 1 << 20}),
                         .max_value_bytes = limit({10, 300, 5000, 5000}),
                         .max_name_bytes = limit({8, 40, 1024}),
                         .max_timers = limit({1, 3, 100}),
                         .max_keys = limit({1, 3, 100}),
                         .max_bookmarks = limit({1, 3, 100}),
                         .max_properties = limit({1, 3, 100}),
                         .max_messages = limit({1, 3, 1000, 1000})};
  if (OneIn(2)) settings.completion = OneOf({CompletionAction::kDelete, CompletionAction::kKeep});
  if (OneIn(2)) settings.encoding = OneOf({Encoding::kNone, Encoding::kGzip});
  if (!OneIn(3)) {
    settings.indexed_properties.emplace();
    for (const char* name : {"prop0", "prop1", "prop2", "prop3"}) {
      if (!OneIn(3)) settings.indexed_properties->emplace_back(name);
    }
  }
  return settings;
}

absl::Duration Generator::NextAdvance() {
  absl::Duration to_edge = absl::InfiniteDuration();
  if (OneIn(3)) {
    if (const auto time = AnyPendingTime()) to_edge = *time - model_.now().wall;
  } else if (OneIn(4) && !model_.leases().empty()) {
    to_edge = model_.leases().at(AnyLiveOwner()).end - model_.now().monotonic;
  }
  if (to_edge <= absl::ZeroDuration() || to_edge > kYear) return AnySpan();
  return OneIn(2) ? to_edge : to_edge - kTick;
}

absl::Time Generator::NextWallStep() {
  absl::Time wall = model_.now().wall + OneOf({-1, 1}) * absl::Hours(Below(3));
  wall += OneIn(2) ? AnySpan() : -AnySpan();
  if (OneIn(3)) wall = AnyPendingTime().value_or(wall) - OneOf({0, 1}) * kTick;
  if (OneIn(8)) wall = absl::UnixEpoch() + OneOf({-900, -1, 0, 60, 300, 7000}) * kYear;
  // Far enough inside the range that advances cannot leave it.
  wall = std::clamp(wall, FirstTime() + 500 * kYear, LastTime() - 500 * kYear);
  return wall + absl::Nanoseconds(OneOf({0, 1, 999}));
}

Command Generator::Register() {
  OwnerOptions options{.machine = AnyMachine(), .auto_renew = OneIn(3)};
  if (OneIn(2)) options.address = AnyName("port", 4);
  for (uint64_t n = Below(7); n > 0; --n) options.types.push_back(AnyType());
  for (uint64_t n = OneIn(3) ? 1 + Below(2) : 0; n > 0; --n) {
    options.versions.emplace_back(
        OneOf({"", "*", "1", "1.0", "1.*", "*.0", "1*1", "2*0", "2.0*", "*.*", "10.0.0.0.*"}));
  }
  options.locks = {
      .lock_renewal_period = absl::Seconds(OneIn(30) ? OneOf({0, -1}) : OneOf({1, 30, 4000})),
      .lock_grace = absl::Seconds(OneOf({0, 30})),
      .locked_action = OneIn(2) ? LockedAction::kNone : AnyOf<LockedAction>()};
  return command::Register{std::move(options)};
}

Command Generator::LoadByKey() {
  command::LoadByKey load{.owner = AnyOwner(), .key = AnyKey(), .options = AnyLoadOptions()};
  if (!OneIn(3)) load.key = AnyHeldKey();
  if (OneIn(2)) load.or_create = AnyNewInstance();
  return load;
}

Command Generator::Claim() {
  const uint64_t max = OneIn(8) ? OneOf<uint64_t>({0, 20, ~uint64_t{0}}) : 1 + Below(3);
  return command::Claim{AnyOwner(), {.max = max, .wait = AnyWait()}};
}

Command Generator::Release() {
  // Claims that end without a save are what leads to back-off and quarantine.
  std::vector<LockToken> claims = HeldLocks();
  std::erase_if(claims, [this](const LockToken& lock) { return !RecordOf(lock.id).claimed; });
  return ReleaseOf(claims.empty() || OneIn(4) ? AnyLock() : Pick(claims));
}

Command Generator::ReleaseOf(const LockToken& lock) {
  if (OneIn(5)) return command::Release{.lock = lock, .unstarted = true};
  return command::Release{lock, OneIn(2) ? std::optional(AnyReason()) : std::nullopt};
}

const Record& Generator::RecordOf(InstanceId id) const {
  return model_.records().contains(id) ? model_.records().at(id) : blank_;
}

const Record& Generator::AnyRecord() {
  return model_.records().empty() ? blank_ : Pick(model_.records()).second;
}

std::string Generator::AnyKey() {
  if (!model_.early().empty() && OneIn(5)) return *Pick(model_.early()).message.key;
  return AnyName("key", 2 * ids_.size());
}

std::string Generator::AnyHeldKey() {
  const Instance& data = AnyRecord().data;
  const auto& keys = OneIn(3) ? data.completed_keys : data.keys;
  return keys.empty() ? AnyKey() : Pick(keys);
}

std::vector<LockToken> Generator::HeldLocks() const {
  std::vector<LockToken> locks;
  for (const auto& [id, record] : model_.records()) {
    if (record.lock) locks.push_back(*record.lock);
  }
  return locks;
}

// Not by the order of their ids, which are random whatever the seed.
OwnerId Generator::AnyLiveOwner() {
  std::map<uint64_t, OwnerId> by_ordinal;
  for (const auto& [owner, lease] : model_.leases()) by_ordinal[lease.ordinal] = owner;
  return Pick(by_ordinal).second;
}

OwnerId Generator::AnyOwner() {
  if (model_.leases().empty() || OneIn(30)) return Pick(used_owners_);
  return used_owners_.emplace_back(AnyLiveOwner());
}

LockToken Generator::AnyLock() {
  const std::vector<LockToken> held = HeldLocks();
  if (!held.empty() && !OneIn(12)) return used_locks_.emplace_back(Pick(held));
  // A recent one is likelier to have a live owner.
  const size_t span = OneIn(3) ? used_locks_.size() : std::min<size_t>(used_locks_.size(), 20);
  return used_locks_[used_locks_.size() - 1 - Below(span)];
}

InstanceId Generator::NewId() {
  return {OneOf<uint64_t>({0, ~uint64_t{0}, random_()}), random_() | 1};
}

InstanceId Generator::AnyId() {
  if (Malformed()) return {};
  InstanceId& id = ids_[Below(ids_.size())];
  // An id that is completed and kept is of no more use, and in the end they all would be.
  const auto record = model_.records().find(id);
  if (record != model_.records().end() && IsCompleted(record->second.data.status) && OneIn(3)) {
    id = NewId();
  }
  return id;
}

LoadOptions Generator::AnyLoadOptions() {
  LoadOptions options{
      .accept_uninitialized = OneIn(3), .accept_suspended = OneIn(3), .timeout = AnyWait()};
  if (OneIn(4)) options.locked_action = AnyOf<LockedAction>();
  return options;
}

}  // namespace dormouse::test
