// The part of each queue that is in memory. The database has all of every queue, for the instances
// that are not resident.
//
// A resident instance is always here: in the wheel while its timer is in the future, else in its
// queue's sorted set. For the others, each queue has a floor: all of their marks below it are in
// the set. So the front of a set is the front of its queue if it is below the floor, and otherwise
// a page must be read first. The floor falls only when a mark below it is evicted, so paging seldom
// crosses the same deleted keys twice.

#ifndef DORMOUSE_ENGINE_SCHEDULE_SCHEDULE_H_
#define DORMOUSE_ENGINE_SCHEDULE_SCHEDULE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "format/keys.h"
#include "timerwheel/wheel.h"

namespace dormouse::schedule {

using format::Mark;
using format::Micros;
using format::Place;
using format::QueueId;

// A request for the first `max` marks of a queue in [from, until), and the database's answer.
struct Page {
  QueueId queue{};
  Mark from{};
  Mark until{};
  size_t max = 0;
  std::vector<Mark> marks{};
  // Those evicted during the reading, which may have reached the database too late for it.
  std::vector<Mark> evicted{};
};

// An instance's entry in the wheel, kept with the instance. Most timers are put off or cleared
// before they fire, so an alarm is only ever moved earlier, and may ring early or for nothing.
struct Alarm {
  timerwheel::Handle handle = timerwheel::Handle::kNone;
  Micros time = 0;
};

// Not thread-safe.
class Schedule {
 public:
  // Past `max_marks` in the sets, those of evicted instances are left to the database.
  Schedule(Micros now, size_t max_marks);

  // For a resident instance. `payload` is given back by Advance.
  void Add(const Place& place, Alarm& alarm, uint64_t payload);
  void Remove(const Place& place, const Alarm& alarm);
  void Evict(const std::optional<Place>& place, Alarm& alarm);
  // Removes a place that a page may have brought.
  void Discard(const Place& place);
  // Forgets the queues of a kind or an owner that has gone.
  void Drop(uint64_t number);

  // Calls `rang(payload)` for some of the alarms that are due, and returns whether none is left.
  // That must reset the instance's Alarm, and Add it again if it is still in a Timer lane.
  bool Advance(Micros now, absl::FunctionRef<void(uint64_t)> rang);

  // Appends the first `max` places of `queues` that are due as of the last Advance, in the order of
  // their marks. Stops early, and appends the pages to read, where those may hold an earlier one.
  // A place may be stale: check it against the record.
  void Front(std::span<const QueueId> queues, size_t max, std::vector<Place>& places,
             std::vector<Page>& pages) const;

  // These bracket the reading of a page, during which other calls may go on. `resident` is null if
  // the reading failed.
  void BeginPaging(Page& page);
  void EndPaging(const Page& page, const absl::FunctionRef<bool(InstanceId)>* resident);

  // Takes the place of a damaged instance out of its queue, so that those behind it can run. It
  // comes back when the store is next opened, if not sooner.
  void SetAside(const Place& place);

  // When Front may next find something in `queues`, the wheel aside. Ready is earlier than any
  // time.
  Micros NextDue(std::span<const QueueId> queues) const;
  Micros NextTimer() const { return wheel_.NextDue().value_or(format::kNever); }
  // The earliest that anything added since the last call falls due.
  Micros TakeSoonestAdded() { return std::exchange(soonest_added_, format::kNever); }

  // For each queue that may not be empty, a mark that nothing in it comes before.
  std::vector<format::Floor> Floors(std::span<const QueueId> queues) const;
  void RestoreFloor(const format::Floor& floor);

  size_t bytes() const;

 private:
  struct Queue {
    absl::btree_set<Mark> marks;
    Mark floor = format::kEndMark;
    Mark first_set_aside = format::kEndMark;
    std::vector<Page*> paging;
  };

  const Queue* Find(QueueId queue) const;
  void Insert(Queue& queue, const Mark& mark);
  void Silence(Alarm& alarm);
  bool Due(QueueId queue, const Mark& mark) const;

  const size_t max_marks_;
  Micros now_;
  Micros soonest_added_ = format::kNever;
  timerwheel::Wheel wheel_;
  absl::node_hash_map<QueueId, Queue> queues_;
  size_t marks_ = 0;
};

}  // namespace dormouse::schedule

#endif  // DORMOUSE_ENGINE_SCHEDULE_SCHEDULE_H_
