#include "api/host/residents.h"

#include <algorithm>
#include <future>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "api/host/activation.h"

namespace dormouse::host {

struct Residents::Resident {
  Resident(Shared& shared, const WorkflowFactory& factory, Loaded& loaded, absl::Time asked)
      : lock(std::move(loaded.lock)),
        machine(shared.options, loaded, asked, shared.answered),
        body{&factory, loaded.initialized ? std::optional(std::move(loaded.state)) : std::nullopt},
        keys(std::move(loaded.keys)),
        completed_keys(std::move(loaded.completed_keys)),
        pinned(loaded.affinity.has_value()) {}

  Lock lock;
  Machine machine;
  Embodiment body;  // The pool's while a step runs.
  std::vector<std::string> keys;
  const std::vector<std::string> completed_keys;
  bool pinned;  // As last saved.
  std::optional<std::promise<absl::Status>> checkpoint;
  // A later grant of the same instance, which must wait until this one has gone.
  std::unique_ptr<Loaded> successor;

  std::list<Handle>::iterator place;
  std::optional<std::list<Resident*>::iterator> idle_place;
  absl::Duration wall_alarm = absl::InfiniteDuration();
  absl::Duration monotonic_alarm = absl::InfiniteDuration();
  bool touched = false;
  bool restless = false;
  bool evicted = false;
  bool gone = false;
};

void Residents::Admit(Loaded& loaded, absl::Time asked, Calls& calls) {
  if (!loaded.initialized && !calls.empty() && !calls.front().request.type.empty()) {
    loaded.type = calls.front().request.type;  // It may be what another type's failure left.
  }
  const auto factory = shared_.workflows.find(loaded.type);
  if (factory == shared_.workflows.end()) {
    const std::string why =
        absl::StrFormat("instance %s has the type \"%s\", for which this host has no workflow",
                        loaded.id.ToString(), absl::CHexEscape(loaded.type));
    loaded.lock = Lock();
    return Refuse(calls, MakeError(Error::kInvalid, why), shared_.answered);
  }
  if (const auto found = by_address_.find(Address{loaded.id}); found != by_address_.end()) {
    Resident& earlier = *found->second;
    const Lock& latest = earlier.successor ? earlier.successor->lock : earlier.lock;
    if (loaded.fence > latest.fence()) {
      earlier.machine.Lose(
          MakeError(Error::kLockLost,
                    absl::StrFormat("instance %s has been locked afresh", loaded.id.ToString())));
      earlier.successor = std::make_unique<Loaded>(std::move(loaded));
    }
    earlier.machine.Add(calls);
    return Touch(earlier);
  }
  Resident& resident =
      *all_.emplace_back(std::make_shared<Resident>(shared_, factory->second, loaded, asked));
  resident.place = std::prev(all_.end());
  resident.machine.Add(calls);
  Index(resident, {.id = loaded.id});
  for (const std::string& key : resident.keys) Index(resident, {.key = key});
  if (stopping_) resident.machine.Stop();
  Touch(resident);
}

bool Residents::Offer(const Address& address, Calls& calls) {
  const auto found = by_address_.find(address);
  if (found == by_address_.end()) return false;
  found->second->machine.Add(calls);
  Touch(*found->second);
  return true;
}

bool Residents::Yield(const Address& address, Calls& call) {
  const auto found = by_address_.find(address);
  if (found == by_address_.end()) return false;
  Machine& machine = found->second->machine;
  if (found->second->pinned || !machine.idle() || !machine.calls().empty()) {
    MoveAll(call, shared_.answered);
    return true;
  }
  machine.Evict();  // So it begins no more calls.
  return Offer(address, call);
}

void Residents::Index(Resident& resident, const Address& address) {
  by_address_[address] = &resident;
  Calls waiting = waiting_for_(address);
  resident.machine.Add(waiting);
}

void Residents::Touch(Resident& resident) {
  if (!resident.gone && !std::exchange(resident.touched, true)) touched_.push_back(*resident.place);
}

Calls Residents::Drive() {
  const Clock::Reading& now = shared_.loop.now();
  Ring(wall_alarms_, &Resident::wall_alarm, now.wall - absl::UnixEpoch());
  Ring(monotonic_alarms_, &Resident::monotonic_alarm, now.monotonic);
  for (size_t next = 0; next < touched_.size();) {  // It grows meanwhile.
    const Handle resident = std::move(touched_[next++]);
    for (Order order{}; (order = resident->machine.Next(now, crowded_)) != Order::kWait;) {
      Obey(*resident, order);
    }
    resident->touched = false;
    if (!resident->gone) File(*resident);
  }
  touched_.clear();
  return TakeReturned();
}

void Residents::Ring(Alarms& alarms, absl::Duration Resident::* alarm, absl::Duration now) {
  while (!alarms.empty() && alarms.begin()->first <= now) {
    Resident& resident = *alarms.begin()->second;
    SetAlarm(alarms, resident, resident.*alarm, absl::InfiniteDuration());
    Touch(resident);
  }
}

void Residents::SetAlarm(Alarms& alarms, Resident& resident, absl::Duration& alarm,
                         absl::Duration to) {
  if (alarm != absl::InfiniteDuration()) alarms.erase({alarm, &resident});
  alarm = to;
  if (alarm != absl::InfiniteDuration()) alarms.insert({alarm, &resident});
}

absl::Duration Residents::UntilNextAlarm() const {
  const auto first = [](const Alarms& alarms) {
    return alarms.empty() ? absl::InfiniteDuration() : alarms.begin()->first;
  };
  const Clock::Reading now = shared_.options.clock->Now();
  return std::min(absl::UnixEpoch() + first(wall_alarms_) - now.wall,
                  first(monotonic_alarms_) - now.monotonic);
}

template <class Start, class Done>
void Residents::Ask(Resident& resident, Start start, Done done) {
  shared_.loop.Ask(start, [this, done, handle = *resident.place](auto&& result) {
    if (handle->gone) return;
    done(std::forward<decltype(result)>(result));
    Touch(*handle);
  });
}

void Residents::Obey(Resident& resident, Order order) {
  Machine& machine = resident.machine;
  Lock& lock = resident.lock;
  Store& store = shared_.store;
  const auto end_with = [&](auto start) {
    Ask(resident, start, [this, &resident](const absl::Status& /*status*/) { Forget(resident); });
  };
  switch (order) {
    case Order::kWait:
      return;
    case Order::kRun:
      return Run(resident);
    case Order::kResume:
      return std::exchange(resident.checkpoint, std::nullopt)->set_value(machine.aborted());
    case Order::kSave:
      return Ask(
          resident, [&] { return lock.SaveAsync(machine.changes()); },
          [this, &resident](const absl::Status& status) { Saved(resident, status); });
    case Order::kLook:
      return Ask(
          resident, [&] { return store.GetAsync(lock.id()); },
          [&](const absl::StatusOr<Instance>& found) { machine.Looked(found); });
    case Order::kWatch:
      return Ask(
          resident, [&] { return lock.RefreshAsync(absl::InfiniteDuration()); },
          [&](absl::StatusOr<News> news) { machine.Heard(std::move(news)); });
    case Order::kFindReceipt:
      return Ask(
          resident, [&store, id = machine.receipt()] { return store.GetAsync(id); },
          [&](const absl::StatusOr<Instance>& found) { machine.FoundReceipt(found); });
    case Order::kRelease:
      return end_with([&] { return lock.ReleaseAsync(machine.error()); });
    case Order::kReleaseUnstarted:
      return end_with([&] { return lock.ReleaseUnstartedAsync(); });
    case Order::kTerminate:
    case Order::kDelete:
      return end_with([&, order] {
        return store.ControlAsync(order == Order::kDelete ? Action::kDelete : Action::kTerminate,
                                  lock.id(), {machine.error().value_or(""), /*force=*/true});
      });
    case Order::kForget:
      return Forget(resident);
  }
}

// A resident stays until its step has run, so the pool needs no handle.
void Residents::Run(Resident& resident) {
  ++running_;
  ++steps_;
  pool_.Add([this, &resident] {
    const auto checkpoint = [&] {
      std::promise<absl::Status> promise;
      std::future<absl::Status> outcome = promise.get_future();
      shared_.loop.Post([this, &resident, waiting = std::move(promise)]() mutable {
        resident.checkpoint = std::move(waiting);
        resident.machine.Checkpoint();
        Touch(resident);
      });
      return outcome.get();
    };
    Step& step = resident.machine.step();
    step.skipped = shared_.stopping.load(std::memory_order_relaxed);
    if (!step.skipped) Activation{shared_.options, resident.body, step, checkpoint}.Run();
    shared_.loop.Post([this, &resident] {
      --running_;
      resident.machine.Ran(shared_.loop.now());
      Touch(resident);
    });
  });
}

void Residents::Saved(Resident& resident, const absl::Status& status) {
  if (stopping_ && resident.machine.saves_steps()) failure_at_stop_.Update(status);
  if (const Changes& changes = resident.machine.changes(); status.ok() && !EndsTheLock(changes)) {
    if (changes.affinity) resident.pinned = !changes.affinity->empty();
    for (const std::string& key : changes.add_keys) {
      const Address address{.key = key};
      const auto known = by_address_.find(address);
      if (known != by_address_.end() && known->second == &resident) continue;
      if (std::ranges::count(resident.completed_keys, key) > 0) continue;
      resident.keys.push_back(key);
      Index(resident, address);
    }
  }
  resident.machine.Saved(status);
}

// Brings the lists and the counts up to date with its machine.
void Residents::File(Resident& resident) {
  const Machine& machine = resident.machine;
  // An alarm is only ever brought forward. One that rings early costs less than moving it.
  const Clock::Reading alarm = machine.alarm();
  if (const absl::Duration wall = alarm.wall - absl::UnixEpoch(); wall < resident.wall_alarm) {
    SetAlarm(wall_alarms_, resident, resident.wall_alarm, wall);
  }
  if (alarm.monotonic < resident.monotonic_alarm) {
    SetAlarm(monotonic_alarms_, resident, resident.monotonic_alarm, alarm.monotonic);
  }
  if (machine.idle() && !resident.idle_place) {
    resident.idle_place = idle_.insert(idle_.end(), &resident);
  } else if (!machine.idle() && resident.idle_place) {
    idle_.erase(*std::exchange(resident.idle_place, std::nullopt));
  }
  restless_ -= std::exchange(resident.restless, !machine.at_rest()) ? 1 : 0;
  restless_ += resident.restless ? 1 : 0;
}

void Residents::Forget(Resident& resident) {
  resident.gone = true;
  resident.body = {};
  by_address_.erase(Address{resident.lock.id()});
  for (const std::string& key : resident.keys) {
    const auto found = by_address_.find(Address{.key = key});
    if (found != by_address_.end() && found->second == &resident) by_address_.erase(found);
  }
  SetAlarm(wall_alarms_, resident, resident.wall_alarm, absl::InfiniteDuration());
  SetAlarm(monotonic_alarms_, resident, resident.monotonic_alarm, absl::InfiniteDuration());
  if (resident.idle_place) idle_.erase(*resident.idle_place);
  restless_ -= resident.restless ? 1 : 0;
  evicted_ -= resident.evicted ? 1 : 0;
  resident.lock = Lock();  // In case the order that should have ended it failed.
  MoveAll(resident.machine.calls(), returned_);
  if (Calls none; resident.successor) Admit(*resident.successor, absl::InfinitePast(), none);
  all_.erase(resident.place);
}

void Residents::MakeRoom(uint64_t places) {
  for (; evicted_ < places && !idle_.empty(); ++evicted_, idle_.pop_front()) {
    Resident& resident = *idle_.front();
    resident.idle_place.reset();
    resident.evicted = true;
    resident.machine.Evict();
    Touch(resident);
  }
  crowded_ = evicted_ < places;
}

void Residents::DoubtAll() {
  for (const Handle& resident : all_) {
    resident->machine.Doubt();
    Touch(*resident);
  }
}

void Residents::StopAll() {
  stopping_ = true;
  for (const Handle& resident : all_) {
    resident->machine.Stop();
    Touch(*resident);
  }
}

}  // namespace dormouse::host
