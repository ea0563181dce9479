#ifndef DORMOUSE_TESTS_SUPPORT_MODEL_GENERATOR_H_
#define DORMOUSE_TESTS_SUPPORT_MODEL_GENERATOR_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "tests/support/model/model.h"

namespace dormouse::test {

// Random input for a store. It looks at a model so that most commands succeed, and aims the rest at
// edges: ended owners and locks, limits, malformed values, and the instants when things fall due.
class Generator {
 public:
  // `model` must follow the store, and outlive this.
  Generator(uint64_t seed, const Model& model);

  Command NextCommand();
  Command Save() { return SaveUnder(AnyLock()); }
  // Commands that name one instance by id and never wait, so that they can be submitted together.
  std::vector<Command> NextRun();
  // Some of the settings, with limits low enough to meet.
  StoreSettings NextSettings();
  absl::Duration NextAdvance();
  absl::Time NextWallStep();

  // These use no standard distribution, so a seed means the same with every library.
  uint64_t Below(uint64_t bound) { return random_() % bound; }
  bool OneIn(uint64_t count) { return Below(count) == 0; }
  template <class T>
  T OneOf(std::initializer_list<T> values) {
    return Pick(values);
  }

 private:
  static constexpr absl::Duration kTick = absl::Microseconds(1);
  static constexpr absl::Duration kYear = absl::Hours(24 * 365);

  template <class Range>
  const typename Range::value_type& Pick(const Range& values) {
    return *std::next(values.begin(), static_cast<ptrdiff_t>(Below(values.size())));
  }
  template <class Enum>
  Enum AnyOf() {
    return static_cast<Enum>(Malformed() ? 99 : Below(Names(Enum{}).size()));
  }
  bool Malformed() { return OneIn(250); }

  // generator.cc
  Command Register();
  Command Renew() { return command::Renew{AnyOwner()}; }
  Command Unregister() { return command::Unregister{AnyOwner()}; }
  Command Create() { return command::Create{AnyOwner(), AnyNewInstance(), AnyLoadOptions()}; }
  Command Load() { return command::Load{AnyOwner(), AnyId(), AnyLoadOptions()}; }
  Command LoadByKey();
  Command Claim();
  Command WaitRunnable() { return command::WaitRunnable{AnyOwner(), AnyWait()}; }
  Command Release();
  Command ReleaseOf(const LockToken& lock);
  Command Refresh() { return command::Refresh{AnyLock(), AnyWait()}; }
  const Record& RecordOf(InstanceId id) const;
  const Record& AnyRecord();
  std::string AnyKey();
  std::string AnyHeldKey();
  std::vector<LockToken> HeldLocks() const;
  OwnerId AnyLiveOwner();
  OwnerId AnyOwner();
  LockToken AnyLock();
  InstanceId NewId();
  InstanceId AnyId();
  NewInstance AnyNewInstance() { return {AnyId(), AnyType()}; }
  LoadOptions AnyLoadOptions();

  // generator_changes.cc
  Command SaveUnder(const LockToken& lock);
  void ChangeKeys(const Instance& data, Changes& changes);
  void ChangeOthers(InstanceId id, Changes& changes);
  Outgoing AnyMessage();
  Command Post() { return command::Post{AnyMessage()}; }
  Command Repost();
  Command Control();
  Command ControlOf(InstanceId id);
  Command Purge();

  // generator_queries.cc
  Command Get() { return command::Get{AnyId(), AnySnapshot()}; }
  Command List() { return command::List{AnyFilter(), AnyPaging(), AnySnapshot()}; }
  Command Count() { return command::Count{AnyFilter(), AnySnapshot()}; }
  Command DeadLetters() { return command::DeadLetters{AnyPaging(), AnySnapshot()}; }
  Command TakeOrDropSnapshot();
  Command Explain() { return command::Explain{AnyId()}; }
  Command Activatable() { return command::Activatable{AnyWait()}; }
  Command Stats() { return command::Stats{}; }
  SnapshotId AnySnapshot();
  Paging AnyPaging();
  Filter AnyFilter();
  TimeRange RangeAround(absl::Time time);
  PropertyFilter FilterNear(const Instance& like);

  // generator_values.cc
  absl::Duration AnyWait();
  std::string AnyName(const std::string& prefix, uint64_t count);
  std::string AnyType() { return AnyName("type", 3); }
  std::string AnyMachine() { return AnyName("host", 3); }
  std::string AnyVersion() { return OneOf({"", "1", "1.0", "1.1", "2.0", "10.0.0.0.1"}); }
  std::string AnyBytes(uint64_t usual_size, std::optional<uint64_t> limit);
  std::string AnyValue() { return AnyBytes(12, model_.settings().max_value_bytes); }
  std::string AnyReason();
  std::string AnyText();
  Property AnyProperty();
  absl::Duration AnySpan();
  absl::Time AnyTime();
  absl::Time Near(absl::Time time) { return time + OneOf({-2, -1, 0, 0, 0, 1, 2}) * kTick / 2; }
  // When a timer, a back-off, an early message or the memory of a message's id will end.
  std::optional<absl::Time> AnyPendingTime();

  std::mt19937_64 random_;
  const Model& model_;
  Record blank_;  // Stands in where the model has no instance.
  std::vector<InstanceId> ids_;
  // Those that commands have used, most of which have ended since.
  std::vector<OwnerId> used_owners_;
  std::vector<LockToken> used_locks_;
  SnapshotId dropped_snapshot_{};
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_MODEL_GENERATOR_H_
