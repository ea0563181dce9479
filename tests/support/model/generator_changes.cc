// Saves, messages and what operators do.

#include <set>
#include <utility>

#include "tests/support/model/generator.h"

namespace dormouse::test {

Command Generator::SaveUnder(const LockToken& lock) {
  Changes changes{.unlock = !OneIn(3)};
  if (!OneIn(4)) changes.state = AnyBytes(OneOf({40, 4000}), model_.settings().max_state_bytes);
  if (OneIn(3)) changes.status = OneOf({ExecutionStatus::kIdle, ExecutionStatus::kExecuting});
  if (OneIn(10)) changes.status = AnyOf<ExecutionStatus>();
  if (OneIn(12)) changes.type = AnyType();
  if (OneIn(5)) changes.version = AnyVersion();
  if (OneIn(12)) changes.affinity = OneIn(3) ? "" : AnyMachine();
  if (OneIn(25)) changes.suspend = AnyReason();
  changes.resume = OneIn(12);
  changes.ack_cancel = OneIn(2);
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
  while (OneIn(2)) {
    auto& value = changes.properties[AnyName("prop", 4)];
    if (!OneIn(5)) value = AnyProperty();
  }
  const Record& record = RecordOf(lock.id);
  if (!OneIn(3)) changes.ack = OneIn(2) ? record.inbox.size() : Below(record.inbox.size() + 1);
  if (OneIn(60)) changes.ack = OneOf<uint64_t>({record.inbox.size() + 1, UINT64_MAX});
  ChangeKeys(record.data, changes);
  ChangeOthers(lock.id, changes);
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

void Generator::ChangeOthers(InstanceId id, Changes& changes) {
  while (OneIn(10)) {
    InstanceId child = AnyId();
    if (model_.records().contains(child) && !OneIn(4)) child = AnyId();
    if (OneIn(20)) child = changes.spawn.empty() ? id : changes.spawn.back().id;
    changes.spawn.push_back(
        {child, AnyType(), AnyBytes(40, model_.settings().max_state_bytes), AnyVersion()});
  }
  while (OneIn(4)) {
    Outgoing message = !changes.send.empty() && OneIn(4) ? changes.send.back() : AnyMessage();
    // Those whose fate this same save decides.
    const auto& keys = *OneOf({&changes.add_keys, &changes.complete_keys, &changes.free_keys});
    if (message.key && !keys.empty()) message.key = Pick(keys);
    if (message.id && OneIn(3)) message.id = changes.spawn.empty() ? id : Pick(changes.spawn).id;
    changes.send.push_back(std::move(message));
  }
  // More than one answer shows.
  if (OneIn(400)) changes.send.resize(100 + Below(10), {.id = id});
}

Outgoing Generator::AnyMessage() {
  Outgoing message{.payload = AnyValue()};
  if (OneIn(3)) message.message_id = AnyName("m", 2);
  if (OneIn(2)) {
    message.id = OneIn(3) ? AnyLock().id : AnyId();
  } else {
    message.key = OneIn(2) ? AnyHeldKey() : AnyKey();
  }
  if (!model_.remembered().empty() && OneIn(5)) {
    const Message& first = Pick(model_.remembered()).message;
    message.id = first.id;
    message.key = first.key;
    message.message_id = first.message_id;
  }
  if (Malformed()) message.key = message.key ? std::nullopt : std::optional(AnyKey());
  if (OneIn(2)) message.ttl = AnySpan() + absl::Nanoseconds(OneOf({0, 0, 1}));
  if (OneIn(10)) message.ttl = OneIn(4) ? absl::InfiniteDuration() : absl::ZeroDuration();
  if (Malformed()) message.ttl = -kTick;
  return message;
}

Command Generator::Repost() {
  command::Repost repost{.number = UINT64_MAX};
  if (!model_.dead_letters().empty()) {
    // Now and then, its neighbour: one that is alive, or has been reposted or purged.
    const uint64_t serial = Pick(model_.dead_letters()).first - (OneIn(8) ? 1 : 0);
    repost.number = model_.numbering().NumberOf(serial).value_or(repost.number);
  }
  if (OneIn(2)) repost.id = AnyId();
  return repost;
}

Command Generator::Control() {
  const Instance& data = AnyRecord().data;
  // Left as they are, these would soon be most of the instances.
  if (data.suspension_reason && !OneIn(4)) return command::Control{Action::kResume, data.id};
  if (data.affinity && OneIn(2)) return command::Control{Action::kUnpin, data.id};
  return ControlOf(OneIn(2) ? AnyLock().id : AnyId());
}

Command Generator::ControlOf(InstanceId id) {
  return command::Control{
      OneIn(5) ? Action::kUnlock : AnyOf<Action>(), id, {AnyReason(), OneIn(2)}};
}

Command Generator::Purge() {
  PurgeFilter filter{.completed = !OneIn(3), .uninitialized = OneIn(2), .dead_letters = OneIn(2)};
  if (OneIn(2)) {
    const auto& letters = model_.dead_letters();
    const absl::Time edge =
        letters.empty() || OneIn(2) ? AnyRecord().data.updated : Pick(letters).second.died;
    filter.older_than = absl::AbsDuration(model_.now().wall - Near(edge));
  }
  if (OneIn(30)) filter.older_than = OneOf({-kTick, absl::InfiniteDuration()});
  if (OneIn(5)) filter.type = AnyRecord().data.type;
  if (OneIn(3)) filter.max = Below(8);
  return command::Purge{std::move(filter)};
}

}  // namespace dormouse::test
