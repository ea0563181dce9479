#include "engine/schedule/schedule.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace dormouse::schedule {
namespace {

using format::kEndMark;
using format::Lane;
using timerwheel::Handle;

// How far ahead of the clock the timers of instances that are not resident are kept in memory.
constexpr Micros kLookahead = 10'000'000;
constexpr size_t kLargestPage = 1024;

Micros DueTime(QueueId queue, const Mark& mark) {
  return queue.lane == Lane::Timer || mark == kEndMark ? mark.time
                                                       : std::numeric_limits<Micros>::min();
}

Mark Successor(Mark mark) {
  if (++mark.id.low == 0 && ++mark.id.high == 0) ++mark.time;
  return mark;
}

}  // namespace

Schedule::Schedule(Micros now, size_t max_marks) : max_marks_(max_marks), now_(now), wheel_(now) {}

const Schedule::Queue* Schedule::Find(QueueId queue) const {
  const auto found = queues_.find(queue);
  return found == queues_.end() ? nullptr : &found->second;
}

void Schedule::Insert(Queue& queue, const Mark& mark) {
  if (queue.marks.insert(mark).second) ++marks_;
}

bool Schedule::Due(QueueId queue, const Mark& mark) const { return DueTime(queue, mark) <= now_; }

void Schedule::Silence(Alarm& alarm) {
  if (alarm.handle != Handle::kNone) wheel_.Cancel(std::exchange(alarm, {}).handle);
}

void Schedule::Add(const Place& place, Alarm& alarm, uint64_t payload) {
  const Micros due = DueTime(place.queue, place.mark);
  if (place.queue.lane != Lane::Held) soonest_added_ = std::min(soonest_added_, due);
  if (due <= now_) {
    // In a Timer lane, having an alarm means not being in the set.
    if (place.queue.lane == Lane::Timer) Silence(alarm);
    Insert(queues_[place.queue], place.mark);
  } else if (alarm.handle == Handle::kNone) {
    alarm = {wheel_.Arm(due, payload), due};
  } else if (due < alarm.time) {
    wheel_.Move(alarm.handle, alarm.time = due);
  }
}

void Schedule::Remove(const Place& place, const Alarm& alarm) {
  if (place.queue.lane != Lane::Timer || alarm.handle == Handle::kNone) Discard(place);
}

void Schedule::Discard(const Place& place) {
  const auto queue = queues_.find(place.queue);
  if (queue != queues_.end()) marks_ -= queue->second.marks.erase(place.mark);
}

void Schedule::Evict(const std::optional<Place>& place, Alarm& alarm) {
  if (place) Remove(*place, alarm);
  Silence(alarm);
  if (!place) return;
  Queue& queue = queues_[place->queue];
  const bool soon = DueTime(place->queue, place->mark) <= now_ + kLookahead;
  if (place->mark < queue.floor && soon && marks_ < max_marks_) {
    Insert(queue, place->mark);
  } else {
    queue.floor = std::min(queue.floor, place->mark);
    for (Page* page : queue.paging) page->evicted.push_back(place->mark);
  }
}

void Schedule::Drop(uint64_t number) {
  for (const Lane lane : format::EnumValuesLane()) {
    if (const auto queue = queues_.extract(QueueId{number, lane})) {
      marks_ -= queue.mapped().marks.size();
    }
  }
}

bool Schedule::Advance(Micros now, absl::FunctionRef<void(uint64_t)> rang) {
  now_ = now;
  std::array<uint64_t, 256> payloads;  // NOLINT(*-member-init): clearing it would cost every claim.
  const timerwheel::Wheel::Progress progress = wheel_.Advance(now, payloads);
  for (const uint64_t payload : std::span(payloads).first(progress.fired)) rang(payload);
  return progress.caught_up;
}

void Schedule::Front(std::span<const QueueId> queues, size_t max, std::vector<Place>& places,
                     std::vector<Page>& pages) const {
  struct Cursor {
    QueueId id;
    const Queue* queue;
    absl::btree_set<Mark>::const_iterator next;

    bool at_floor() const { return next == queue->marks.end() || *next >= queue->floor; }
    const Mark& mark() const { return at_floor() ? queue->floor : *next; }
  };
  absl::InlinedVector<Cursor, 4> cursors;
  for (const QueueId id : queues) {
    if (const Queue* queue = Find(id)) cursors.push_back({id, queue, queue->marks.begin()});
  }
  for (; max > 0; --max) {
    const auto not_due = [this](const Cursor& cursor) { return !Due(cursor.id, cursor.mark()); };
    cursors.erase(std::remove_if(cursors.begin(), cursors.end(), not_due), cursors.end());
    if (cursors.empty()) break;
    Cursor& first = *std::ranges::min_element(cursors, {}, &Cursor::mark);
    if (!first.at_floor()) {
      places.push_back({first.id, *first.next++});
      continue;
    }
    // Enough for this call, and for some more like it if there is room.
    const size_t room = (max_marks_ - std::min(marks_, max_marks_)) / cursors.size();
    const size_t size = std::min(std::clamp(room, max, 16 * max), kLargestPage);
    for (const Cursor& cursor : cursors) {
      if (!cursor.at_floor()) continue;
      const Mark until = cursor.id.lane == Lane::Timer ? Mark{now_ + kLookahead} : kEndMark;
      pages.push_back(
          {.queue = cursor.id, .from = cursor.queue->floor, .until = until, .max = size});
    }
    return;
  }
}

void Schedule::BeginPaging(Page& page) { queues_[page.queue].paging.push_back(&page); }

void Schedule::EndPaging(const Page& page, const absl::FunctionRef<bool(InstanceId)>* resident) {
  const auto found = queues_.find(page.queue);
  if (found == queues_.end()) return;  // It has been dropped meanwhile.
  Queue& queue = found->second;
  std::erase(queue.paging, &page);
  if (resident == nullptr) return;
  const Mark end = page.marks.size() < page.max ? page.until : Successor(page.marks.back());
  for (const auto* marks : {&page.marks, &page.evicted}) {
    for (const Mark& mark : *marks) {
      if (mark < end && !(*resident)(mark.id)) Insert(queue, mark);
    }
  }
  queue.floor = std::max(queue.floor, end);
}

void Schedule::SetAside(const Place& place) {
  Discard(place);
  Mark& first = queues_[place.queue].first_set_aside;
  first = std::min(first, place.mark);
}

Micros Schedule::NextDue(std::span<const QueueId> queues) const {
  Micros next = format::kNever;
  for (const QueueId id : queues) {
    const Queue* queue = Find(id);
    if (queue == nullptr) continue;
    next = std::min(next, DueTime(id, queue->floor));
    if (!queue->marks.empty()) next = std::min(next, DueTime(id, *queue->marks.begin()));
  }
  return next;
}

std::vector<format::Floor> Schedule::Floors(std::span<const QueueId> queues) const {
  std::vector<format::Floor> floors;
  for (const QueueId id : queues) {
    Mark floor = id.lane == Lane::Timer ? Mark{NextTimer()} : kEndMark;
    if (const Queue* queue = Find(id)) {
      floor = std::min({floor, queue->floor, queue->first_set_aside});
      if (!queue->marks.empty()) floor = std::min(floor, *queue->marks.begin());
    }
    if (floor == kEndMark) continue;
    floors.emplace_back(id.number, floor.time, floor.id.high, floor.id.low, id.lane);
  }
  return floors;
}

void Schedule::RestoreFloor(const format::Floor& floor) {
  queues_[{floor.number(), floor.lane()}].floor = {floor.time(), {floor.id_high(), floor.id_low()}};
}

size_t Schedule::bytes() const {
  constexpr size_t kBytesPerMark = sizeof(Mark) * 3 / 2;  // B-tree nodes are partly empty.
  constexpr size_t kBytesPerTimer = 32;
  return marks_ * kBytesPerMark + wheel_.size() * kBytesPerTimer;
}

}  // namespace dormouse::schedule
