#include "tests/support/model/generator.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "tests/support/model/checks.h"

namespace dormouse::test {
namespace {

constexpr absl::Duration kTick = absl::Microseconds(1);
constexpr absl::Duration kYear = absl::Hours(24 * 365);
// Sizes are aimed at a limit only if it is below this.
constexpr uint64_t kReachable = 32 << 10;

}  // namespace

Generator::Generator(uint64_t seed, const Model& model) : random_(seed), model_(model) {
  // Few instances collide often, and many overflow a small memory budget.
  ids_.resize(OneOf({12, 80, 160}));
  for (InstanceId& id : ids_) id = NewId();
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
      {8, &Generator::Claim},
      {3, &Generator::WaitRunnable},
      {any_held ? 70 : 4, &Generator::Save},
      {any_held ? 6 : 1, &Generator::Release},
      {8, &Generator::Get},
      {3, &Generator::Unlock}};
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
    switch (Below(12)) {
      case 0:
        next = command::Create{AnyOwner(), {id, AnyType()}, options};
        break;
      case 1:
        next = command::Load{AnyOwner(), id, options};
        break;
      case 2:
        next = command::Release{lock, AnyError()};
        break;
      case 3:
        next = command::Unlock{id};
        break;
      case 4:
      case 5:
        next = command::Get{id};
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
  StoreSettings settings{.max_state_bytes = limit({3000, 20'000, 1 << 20}),
                         .max_value_bytes = limit({10, 300, 5000}),
                         .max_name_bytes = limit({8, 40, 1024}),
                         .max_timers = limit({1, 3, 100}),
                         .max_keys = limit({1, 3, 100}),
                         .max_bookmarks = limit({1, 3, 100}),
                         .max_properties = limit({1, 3, 100})};
  if (OneIn(2)) settings.completion = OneOf({CompletionAction::kDelete, CompletionAction::kKeep});
  if (OneIn(2)) settings.encoding = OneOf({Encoding::kNone, Encoding::kGzip});
  return settings;
}

absl::Duration Generator::NextAdvance() {
  absl::Duration to_edge = absl::InfiniteDuration();
  if (OneIn(3)) {
    if (const auto time = AnyPendingTime()) to_edge = *time - model_.now().wall;
  } else if (OneIn(4) && !model_.leases().empty()) {
    to_edge = Pick(model_.leases()).second.end - model_.now().monotonic;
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
  OwnerOptions options{.machine = AnyName("host", 4), .auto_renew = OneIn(3)};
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
  if (!model_.records().empty() && !OneIn(3)) {
    const Instance& data = Pick(model_.records()).second.data;
    const auto& keys = OneIn(3) ? data.completed_keys : data.keys;
    if (!keys.empty()) load.key = Pick(keys);
  }
  if (OneIn(2)) load.or_create = AnyNewInstance();
  return load;
}

Command Generator::Claim() {
  const uint64_t max = OneIn(8) ? OneOf<uint64_t>({0, 20, ~uint64_t{0}}) : 1 + Below(3);
  return command::Claim{AnyOwner(), {.max = max, .wait = AnyWait()}};
}

Command Generator::SaveUnder(const LockToken& lock) {
  Changes changes{.unlock = !OneIn(3)};
  if (!OneIn(4)) changes.state = AnyBytes(OneOf({40, 4000}), model_.settings().max_state_bytes);
  if (OneIn(3)) changes.status = OneOf({ExecutionStatus::kIdle, ExecutionStatus::kExecuting});
  if (OneIn(10)) changes.status = AnyOf<ExecutionStatus>();
  if (OneIn(12)) changes.type = AnyType();
  if (OneIn(5)) changes.version = OneOf({"", "1", "1.0", "1.1", "2.0", "10.0.0.0.1"});
  while (OneIn(2)) {
    const std::string name = AnyName("timer", 4);
    changes.set_timers[name] = AnyTime();
  }
  while (OneIn(2)) changes.clear_timers.push_back(AnyName("timer", 4));
  if (OneIn(5)) {
    changes.bookmarks.emplace();
    while (OneIn(2)) changes.bookmarks->push_back(OneIn(8) ? "" : AnyName("mark", 4));
  }
  while (OneIn(4)) {
    auto& value = changes.metadata[AnyName("meta", 4)];
    if (!OneIn(3)) value = AnyValue();
  }
  while (OneIn(4)) {
    auto& value = changes.properties[AnyName("prop", 5)];
    if (!OneIn(3)) value = AnyProperty();
  }
  const auto record = model_.records().find(lock.id);
  ChangeKeys(record != model_.records().end() ? record->second.data : Instance(), changes);
  return command::Save{lock, std::move(changes)};
}

void Generator::ChangeKeys(const Instance& data, Changes& changes) {
  std::set<std::string> held(data.keys.begin(), data.keys.end());
  held.insert(data.completed_keys.begin(), data.completed_keys.end());
  while (OneIn(4)) {
    const std::string key = !held.empty() && OneIn(5) ? Pick(held) : AnyKey();
    held.insert(key);
    changes.add_keys.push_back(key);
    if (OneIn(2)) changes.key_values[key] = AnyValue();
  }
  if (Malformed()) changes.key_values[AnyKey()] = "stray";
  for (const std::string& key : held) {
    if (OneIn(8)) changes.complete_keys.push_back(key);
    if (OneIn(8)) changes.free_keys.push_back(key);
  }
  if (OneIn(25)) {
    const std::string key = AnyKey();
    if (!held.contains(key)) (OneIn(2) ? changes.complete_keys : changes.free_keys).push_back(key);
  }
}

std::vector<LockToken> Generator::HeldLocks() const {
  std::vector<LockToken> locks;
  for (const auto& [id, record] : model_.records()) {
    if (record.lock) locks.push_back(*record.lock);
  }
  return locks;
}

OwnerId Generator::AnyOwner() {
  if (model_.leases().empty() || OneIn(30)) return Pick(used_owners_);
  return used_owners_.emplace_back(Pick(model_.leases()).first);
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
  LoadOptions options{.accept_uninitialized = OneIn(3), .timeout = AnyWait()};
  if (OneIn(4)) options.locked_action = AnyOf<LockedAction>();
  return options;
}

absl::Duration Generator::AnyWait() { return absl::Microseconds(OneIn(20) ? 200 : 0); }

std::string Generator::AnyName(const std::string& prefix, uint64_t count) {
  if (Malformed()) return "";
  std::string name = prefix + std::to_string(Below(count));
  // Bytes that a careless layout of keys would take for an end, or sort wrongly.
  if (OneIn(20)) name += OneOf({'\0', '\xff'});
  if (OneIn(60)) name.resize(model_.settings().max_name_bytes.value_or(0) + Below(2), '.');
  return name;
}

std::string Generator::AnyBytes(uint64_t usual_size, std::optional<uint64_t> limit) {
  uint64_t size = OneIn(15) ? 0 : Below(usual_size);
  if (limit && *limit < kReachable && OneIn(25)) size = *limit + Below(2);
  // Half of them compress.
  const uint64_t mask = OneIn(2) ? 0xff : 0x01;
  std::string bytes(size, '\0');
  uint64_t bits = random_();
  for (char& byte : bytes) {
    bits = bits * 6364136223846793005 + 1;
    byte = static_cast<char>((bits >> 56) & mask);
  }
  // A state may itself look like gzip.
  if (size > 3 && OneIn(10)) bytes.replace(0, 3, "\x1f\x8b\x08");
  return bytes;
}

std::optional<std::string> Generator::AnyError() {
  if (OneIn(2)) return std::nullopt;
  return OneIn(40) ? std::string((64 << 10) + Below(2), 'e') : AnyBytes(20, std::nullopt);
}

Property Generator::AnyProperty() {
  using Integer = std::numeric_limits<int64_t>;
  using Real = std::numeric_limits<double>;
  switch (Below(std::variant_size_v<Property>)) {
    case 0:
      return OneIn(2);
    case 1:
      return OneOf<int64_t>({0, 1, -1, Integer::min(), Integer::max()});
    case 2:
      if (OneIn(15)) return OneOf({Real::quiet_NaN(), Real::infinity(), -Real::infinity()});
      return OneOf({0.0, -0.0, 0.1, Real::lowest(), Real::denorm_min()});
    case 3:
      return AnyValue();
    case 4:
      return AnyTime();
    default:
      return Bytes(AnyValue());
  }
}

// From nothing to about ten weeks, with every order of magnitude as likely.
absl::Duration Generator::AnySpan() {
  return absl::Microseconds(Below(uint64_t{1} << Below(OneIn(4) ? 44 : 27)));
}

absl::Time Generator::AnyTime() {
  if (OneIn(100)) {
    return OneOf({FirstTime() - kTick, LastTime() + kTick, LastTime() + absl::Nanoseconds(1),
                  absl::InfinitePast(), absl::InfiniteFuture()});
  }
  if (OneIn(25)) return OneOf({FirstTime(), LastTime(), absl::UnixEpoch() - kTick / 2});
  if (OneIn(25)) return FirstTime() + static_cast<int64_t>(Below(9999)) * kYear;
  // Equal times put the order of ids to the test.
  if (OneIn(10)) return AnyPendingTime().value_or(model_.now().wall);
  const absl::Time time = model_.now().wall + (OneIn(5) ? -AnySpan() : AnySpan());
  return time + absl::Nanoseconds(OneOf({0, 0, 1, 999}));
}

std::optional<absl::Time> Generator::AnyPendingTime() {
  std::vector<absl::Time> times;
  for (const auto& [id, record] : model_.records()) {
    for (const auto& [name, time] : record.data.timers) {
      if (time > model_.now().wall) times.push_back(time);
    }
  }
  if (times.empty()) return std::nullopt;
  return OneIn(2) ? std::ranges::min(times) : Pick(times);
}

}  // namespace dormouse::test
