#include "engine/rules/records.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "dormouse/errors.h"
#include "format/index.h"
#include "format/parts.h"

namespace dormouse::rules {

using format::IndexTag;
using format::kNever;
using format::Lane;
using format::Micros;

namespace {

// Since when each reason but the timer has held, or kNever, in the order of Reason.
std::array<Micros, 4> ReasonTimes(const format::Head& head, const Bytes& notes,
                                  const Bytes& inbox) {
  const auto first_arrived = [](const format::Inbox& box) {
    return box.first() < box.next() ? box.first_arrived() : kNever;
  };
  return {notes.empty() ? kNever : format::NotesOf(notes).cancel_requested(),
          StatusOf(head) == ExecutionStatus::kExecuting ? head.saved() : kNever,
          inbox.empty() ? kNever : first_arrived(format::InboxOf(inbox)), head.lost()};
}

}  // namespace

uint64_t MessageCount(const Bytes& inbox) {
  return inbox.empty() ? 0 : format::InboxOf(inbox).next() - format::InboxOf(inbox).first();
}

bool CancelRequested(const Bytes& notes) {
  return !notes.empty() && format::NotesOf(notes).cancel_requested() != kNever;
}

std::optional<format::Place> PlaceOf(InstanceId id, const format::Record& record) {
  const format::Head& head = record.head;
  if (const format::Hold& hold = record.hold; hold.owner() != 0) {
    return {{{hold.owner(), Lane::Held}, {static_cast<int64_t>(hold.fence()), id}}};
  }
  if (!head.initialized() || head.suspended() || IsCompleted(head)) return std::nullopt;
  const Bytes& notes = record.parts[format::kNotes];
  const Micros ready_since =
      std::ranges::min(ReasonTimes(head, notes, record.parts[format::kInbox]));
  const bool ready = ready_since != kNever;
  if (!ready && head.pending_timer() == kNever) return std::nullopt;
  if (head.attempts() >= kSuspectAttempts) {
    const Micros retry_at = format::NotesOf(notes).retry_at();
    return {{{head.kind(), Lane::Timer},
             {ready ? retry_at : std::max(retry_at, head.pending_timer()), id}}};
  }
  return {{{head.kind(), ready ? Lane::Ready : Lane::Timer},
           {std::min(ready_since, head.pending_timer()), id}}};
}

std::vector<std::string> IndexKeysOf(InstanceId id, const format::Record& record,
                                     std::span<const std::string> indexed) {
  const format::Head& head = record.head;
  std::vector<std::string> keys;
  const auto add = [&](std::string prefix) {
    format::AppendId(keys.emplace_back(std::move(prefix)), id);
  };
  add(format::KindPrefix(head.kind()));
  if (head.attempts() > 0) add(format::IndexPrefix(IndexTag::kAttempted));
  if (head.suspended()) add(format::IndexPrefix(IndexTag::kSuspended));
  if (IsCompleted(head)) {
    add(format::TimePrefix(IndexTag::kCompleted, head.saved()));
  } else if (!head.initialized()) {
    add(format::TimePrefix(IndexTag::kUninitialized, head.saved()));
  }
  if (!indexed.empty()) {
    for (const auto& [name, value] : format::ReadProperties(record.parts[format::kProperties])) {
      if (std::ranges::binary_search(indexed, name)) add(format::PropertyValuePrefix(name, value));
    }
  }
  std::ranges::sort(keys);
  return keys;
}

format::Reasons ReasonsOf(const format::Head& head, const Bytes& notes, const Bytes& inbox,
                          Micros now) {
  if (!head.initialized() || IsCompleted(head)) return 0;
  format::Reasons reasons = head.pending_timer() <= now ? format::BitOf(Reason::kTimer) : 0;
  const auto times = ReasonTimes(head, notes, inbox);
  for (size_t i = 0; i < times.size(); ++i) {
    if (times[i] != kNever) reasons |= format::BitOf(static_cast<Reason>(i));
  }
  return reasons;
}

absl::Status NotFound(InstanceId id) {
  return MakeError(Error::kNotFound, "there is no instance " + id.ToString());
}

absl::Status KeyNotFound(std::string_view key) {
  return MakeError(Error::kKeyNotFound, "no instance holds key " + Quoted(key));
}

absl::Status Damaged(InstanceId id) {
  return MakeError(Error::kCorrupt,
                   "the store's db directory is damaged: a row is missing or malformed" +
                       (id.nil() ? "" : ", which instance " + id.ToString() + " needs"));
}

absl::Status AlreadyExists(InstanceId id) {
  return MakeError(Error::kAlreadyExists,
                   absl::StrFormat("instance %s exists already", id.ToString()));
}

absl::Status Completed(const Working& instance) {
  return MakeError(Error::kCompleted,
                   absl::StrFormat("instance %s has completed as %s", instance.id.ToString(),
                                   NameOf(StatusOf(instance.head))));
}

absl::Status CheckUnlocked(const Draft& draft, const Working& instance) {
  if (instance.hold.owner() == 0) return absl::OkStatus();
  const format::OwnerT& holder = *draft.catalog().FindOwner(instance.hold.owner());
  return WithAddress(
      MakeError(Error::kLocked, absl::StrFormat("instance %s has been locked by %s since %s",
                                                instance.id.ToString(), OwnerText(holder),
                                                TimeText(instance.hold.since()))),
      holder.address);
}

std::string Quoted(std::string_view name) {
  constexpr size_t kLongest = 200;
  return absl::StrFormat("\"%s\"%s", absl::CHexEscape(std::string(name.substr(0, kLongest))),
                         name.size() > kLongest ? "..." : "");
}

std::string TimeText(Micros time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixMicros(time),
                          absl::UTCTimeZone());
}

std::string OwnerText(const format::OwnerT& owner) {
  return "machine " + Quoted(owner.machine) +
         (owner.address.empty() ? "" : " at " + Quoted(owner.address));
}

}  // namespace dormouse::rules
