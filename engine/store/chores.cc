#include "engine/store/chores.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "dormouse/status_macros.h"
#include "engine/rules/messages.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"
#include "format/index.h"
#include "format/mail.h"

namespace dormouse::engine {
namespace {

using format::Micros;
using rules::Draft;

// Gathers items, and runs a rule on them a batch to a commit.
template <class Item>
class Batcher {
 public:
  // `rule(draft, item, may_act)` returns whether the item is one to act on, and acts if it may.
  // That is until it has acted on `quota` of them.
  using ItemRule = std::function<bool(Draft&, const Item&, bool)>;

  Batcher(Executor& executor, ItemRule rule, uint64_t quota = UINT64_MAX)
      : executor_(executor), rule_(std::move(rule)), quota_(quota) {}

  // Returns whether to go on.
  absl::StatusOr<bool> Add(Item item) {
    constexpr size_t kBatchSize = 128;
    items_.push_back(std::move(item));
    if (items_.size() == kBatchSize) DM_RETURN_IF_ERROR(Commit());
    return !over_quota_;
  }

  absl::Status Commit() {
    constexpr size_t kEnoughRows = 4096;  // One instance can have a great many.
    while (!items_.empty()) {
      size_t done = 0;
      uint64_t found = 0;
      DM_RETURN_IF_ERROR(executor_.Execute([&](Draft& draft, cache::Reader& /*reader*/,
                                               rules::Decision& decision) {
        decision.effect = rules::Effect::kTidy;
        for (done = 0, found = 0; done < items_.size() && draft.rows_put() < kEnoughRows; ++done) {
          found += rule_(draft, items_[done], acted_ + found < quota_) ? 1 : 0;
        }
      }));
      items_.erase(items_.begin(), items_.begin() + static_cast<ptrdiff_t>(done));
      over_quota_ = over_quota_ || acted_ + found > quota_;
      acted_ = std::min(acted_ + found, quota_);
    }
    return absl::OkStatus();
  }

  uint64_t acted() const { return acted_; }
  bool over_quota() const { return over_quota_; }

 private:
  Executor& executor_;
  const ItemRule rule_;
  const uint64_t quota_;
  std::vector<Item> items_;
  uint64_t acted_ = 0;
  bool over_quota_ = false;
};

absl::Time OriginOf(Clock& clock) {
  const Clock::Reading now = clock.Now();
  return now.wall - now.monotonic;
}

}  // namespace

Chores::Chores(const Options& options, const Executor::Parts& parts, Executor& executor,
               Flusher& flusher)
    : options_(options),
      parts_(parts),
      executor_(executor),
      flusher_(flusher),
      retention_(*parts.data.image->catalog().settings().retention),
      clock_origin_(OriginOf(*options.clock)),
      next_detection_(RealNow() + options.detection_period) {}

Micros Chores::Now() {
  const std::lock_guard lock(parts_.mutex);
  return parts_.owners.Now().wall;
}

absl::StatusOr<std::shared_ptr<const admin::Snapshot>> Chores::TakeSnapshot() {
  return flusher_.TakeSnapshot(Now());
}

absl::Status Chores::Expire(uint64_t most) {
  const std::lock_guard expiring(expiry_mutex_);
  cache::Image& image = *parts_.data.image;
  std::unique_lock lock(parts_.mutex);
  const Micros soonest = image.soonest_expiry();
  if (soonest > parts_.owners.Now().wall) return absl::OkStatus();
  image.BeginExpiry();
  lock.unlock();

  DM_ASSIGN_OR_RETURN(const auto snapshot, TakeSnapshot());
  Batcher<format::RowKey> batcher(executor_,
                                  [](Draft& draft, const format::RowKey& entry, bool /*may_act*/) {
                                    rules::Expire(draft, entry);
                                    return true;
                                  });
  Micros next = format::kNever;
  const format::RowKey first = format::ExpiryRow(soonest, /*number=*/0, format::MailTag{});
  const storage::Range range{first.family, first.key,
                             format::PastPrefix(format::MailRow(format::MailTag::kExpiry).key)};
  DM_RETURN_IF_ERROR(snapshot->Scan(
      range, [&](std::string_view key, std::string_view /*value*/) -> absl::StatusOr<bool> {
        format::RowKey entry{range.family, std::string(key)};
        const Micros time = format::ExpiryTimeOf(entry).value_or(soonest);
        if (time <= snapshot->now() && most-- > 0) return batcher.Add(std::move(entry));
        next = time;
        return false;
      }));
  DM_RETURN_IF_ERROR(batcher.Commit());
  lock.lock();
  image.EndExpiry(next);
  return absl::OkStatus();
}

absl::Status Chores::Rejoin(OwnerId owner, std::vector<Fence> held) {
  DM_RETURN_IF_ERROR(executor_.Execute(command::Renew{owner}).status());
  DM_ASSIGN_OR_RETURN(const auto snapshot, TakeSnapshot());
  std::ranges::sort(held);
  Batcher<LockToken> batcher(executor_, [](Draft& draft, const LockToken& lock, bool /*may_act*/) {
    rules::Decision unused;
    return rules::Decide(command::Release{.lock = lock, .unstarted = true}, draft, unused).ok();
  });
  const format::QueueId queue{static_cast<uint64_t>(owner), format::Lane::Held};
  const auto release_unless_held = [&](std::string_view key,
                                       std::string_view /*value*/) -> absl::StatusOr<bool> {
    const format::Mark mark = format::DecodePlace(key).value_or(format::Place()).mark;
    const auto fence = static_cast<Fence>(mark.time);
    if (std::ranges::binary_search(held, fence)) return true;
    return batcher.Add({owner, mark.id, fence});
  };
  DM_RETURN_IF_ERROR(snapshot->Scan({format::Family::kLocks, format::EncodePlace({queue, {}}),
                                     format::EncodePlace({queue, format::kEndMark})},
                                    release_unless_held));
  return batcher.Commit();
}

absl::StatusOr<Purged> Chores::Purge(const PurgeFilter& filter) {
  DM_RETURN_IF_ERROR(Expire());
  DM_ASSIGN_OR_RETURN(auto snapshot, TakeSnapshot());
  const Micros latest =
      absl::ToUnixMicros(absl::FromUnixMicros(snapshot->now()) - filter.older_than);
  Purged purged;
  DM_RETURN_IF_ERROR(PurgeInstances(*snapshot, filter, latest, purged));
  if (filter.dead_letters && !filter.type && !purged.more)
    DM_RETURN_IF_ERROR(PurgeDeadLetters(*snapshot, filter, latest, purged));
  snapshot.reset();
  // If this fails, the purge has still been done.
  flusher_.Reclaim(/*after_deleting=*/purged.instances + purged.dead_letters > 0).IgnoreError();
  return purged;
}

absl::Status Chores::PurgeInstances(const admin::Snapshot& snapshot, const PurgeFilter& filter,
                                    Micros latest, Purged& purged) {
  const auto purge = [&](Draft& draft, InstanceId id, bool may_act) {
    rules::Working* instance = draft.Find(id);
    if (instance == nullptr || !rules::IsPurgeable(filter, latest, draft, *instance)) return false;
    if (may_act) rules::Purge(draft, *instance);
    return true;
  };
  Batcher<InstanceId> batcher(executor_, purge, filter.max);
  const auto add = [&](std::string_view key, std::string_view /*value*/) {
    return batcher.Add(format::IdAtEnd(key).value_or(InstanceId()));
  };
  for (const auto& [tag, wanted] :
       {std::pair(format::IndexTag::kCompleted, filter.completed),
        std::pair(format::IndexTag::kUninitialized, filter.uninitialized)}) {
    if (!wanted || batcher.over_quota()) continue;
    DM_RETURN_IF_ERROR(snapshot.Scan(
        {format::Family::kIndex, format::IndexPrefix(tag), format::TimePrefix(tag, latest + 1)},
        add));
    DM_RETURN_IF_ERROR(batcher.Commit());
  }
  purged.instances = batcher.acted();
  purged.more = batcher.over_quota();
  return absl::OkStatus();
}

absl::Status Chores::PurgeDeadLetters(const admin::Snapshot& snapshot, const PurgeFilter& filter,
                                      Micros latest, Purged& purged) {
  const auto purge = [](Draft& draft, uint64_t number, bool may_act) {
    return may_act ? rules::PurgeDeadLetter(draft, number)
                   : draft.FindRow(format::DeadLetterRow(number)) != nullptr;
  };
  Batcher<uint64_t> batcher(executor_, purge, filter.max - purged.instances);
  DM_RETURN_IF_ERROR(snapshot.ForEachDeadLetter(/*from=*/0, [&](const format::EnvelopeT& envelope) {
    return envelope.died <= latest ? batcher.Add(envelope.number) : true;
  }));
  DM_RETURN_IF_ERROR(batcher.Commit());
  purged.dead_letters = batcher.acted();
  purged.more = batcher.over_quota();
  return absl::OkStatus();
}

// What fails in the background is left for its next turn.
void Chores::Retain() {
  if (retention_ != absl::InfiniteDuration()) Purge({.older_than = retention_}).IgnoreError();
}

void Chores::Detect() {
  EventFeed& events = parts_.observers.events;
  if (!events.active()) return;
  absl::StatusOr<Reply> types = executor_.Execute(command::Activatable{});
  if (!types.ok()) return;
  for (std::string& type : std::get<std::vector<std::string>>(*types))
    events.Announce(EventKind::kActivatable, std::move(type));
}

void Chores::CheckClock(bool settle_doubts) {
  const std::lock_guard lock(clock_mutex_);
  const absl::Time origin = OriginOf(*options_.clock);
  const absl::Duration step = origin - std::exchange(clock_origin_, origin);
  if (absl::AbsDuration(step) > absl::Seconds(1)) {
    ++parts_.observers.meter.clock_steps;
    parts_.observers.events.Announce(EventKind::kClockStepped);
  }
  if (step < -absl::Seconds(1) || (settle_doubts && back_offs_in_doubt_))
    back_offs_in_doubt_ = !LimitBackOffs().ok();
}

absl::Status Chores::LimitBackOffs() {
  {
    const std::lock_guard lock(parts_.mutex);
    const cache::Image& image = *parts_.data.image;
    const Micros now = parts_.owners.Now().wall;
    // Until they are swept, the back-offs that began with an owner's end are in no record.
    const auto ended_later = [&](uint64_t owner) {
      return image.catalog().FindOwner(owner)->ended > now;
    };
    if (image.latest_retry() <= now &&
        std::ranges::none_of(image.catalog().ended_owners(), ended_later)) {
      return absl::OkStatus();
    }
  }
  DM_ASSIGN_OR_RETURN(const auto snapshot, TakeSnapshot());
  Batcher<InstanceId> batcher(executor_, [](Draft& draft, InstanceId id, bool /*may_act*/) {
    if (rules::Working* instance = draft.Find(id)) rules::LimitBackOff(draft, *instance);
    return true;
  });
  DM_RETURN_IF_ERROR(
      snapshot->ForEach({.min_attempts = rules::kSuspectAttempts},
                        [&](const Summary& instance) { return batcher.Add(instance.id); }));
  return batcher.Commit();
}

void Chores::NoteClockJump() {
  {
    const std::lock_guard lock(parts_.mutex);
    parts_.owners.Now();
    parts_.waiters.Replan();
  }
  CheckClock(/*settle_doubts=*/false);
  Expire().IgnoreError();
  Retain();
}

absl::Duration Chores::Step() {
  const bool due = RealNow() >= next_detection_;
  CheckClock(/*settle_doubts=*/due);
  if (due) {
    next_detection_ = RealNow() + options_.detection_period;
    Detect();
    Expire().IgnoreError();
  }
  return std::min(absl::Milliseconds(500), next_detection_ - RealNow());
}

absl::Duration Chores::RetentionStep() {
  if (RealNow() >= next_retention_) {
    Retain();
    // Often enough that things go within an eighth of their time, but each look costs a snapshot.
    next_retention_ =
        RealNow() + std::max(options_.detection_period, std::min(retention_ / 8, absl::Minutes(1)));
  }
  return next_retention_ - RealNow();
}

}  // namespace dormouse::engine
