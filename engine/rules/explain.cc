#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "dormouse/names.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"
#include "format/parts.h"

namespace dormouse::rules {
namespace {

using absl::StrFormat;
using format::Record;

std::string HowUnloaded(Cause cause) {
  switch (cause) {
    case Cause::kSave:
      return "a save that had no state unlocked it";
    case Cause::kFailure:
      return "its holder released it with an error";
    case Cause::kUnregistered:
      return "its holder unregistered";
    case Cause::kStoreClosed:
      return "the store was closed";
    case Cause::kLeaseLapsed:
      return "its holder's lease lapsed";
    case Cause::kProcessDied:
      return "its holder's process died";
    case Cause::kOperator:
      return "an operator took its lock away";
    default:
      return "its holder released it";
  }
}

std::string Uninitialized(const std::vector<Event>& events) {
  std::string text = "It has never saved a state, so it cannot run.";
  const auto ends_lock = [](const Event& event) {
    return event.kind == EventKind::kUnloaded || event.kind == EventKind::kLockLost;
  };
  if (const auto last = std::find_if(events.rbegin(), events.rend(), ends_lock);
      last != events.rend()) {
    text +=
        StrFormat(" At %s %s.", TimeText(absl::ToUnixMicros(last->time)), HowUnloaded(last->cause));
  }
  return text + " Creating it again takes it over, and a purge removes it.";
}

std::string Asleep(const Record& record) {
  const format::Items timers = format::ReadItems(record.parts[format::kTimers]);
  if (timers.empty())
    return "It is asleep, with no timer. A message or a request to cancel would wake it.";
  const format::Item first = std::ranges::min(timers, {}, &format::Item::number);
  return StrFormat(
      "It is asleep until timer %s falls due at %s. A message or a request to cancel would wake it "
      "sooner.",
      Quoted(first.name), TimeText(first.number));
}

std::string Unserved(const format::KindT& kind) {
  std::string text = "no live owner serves type " + Quoted(kind.type);
  if (!kind.version.empty()) text += ", version " + Quoted(kind.version);
  if (kind.affinity.empty()) return text + ". Start a host that does.";
  return text + ", on machine " + Quoted(kind.affinity) +
         ", to which it is pinned. Start a host there, or unpin it.";
}

// Also sets `runnable` and `activatable`.
std::string Situation(const Draft& draft, const Working& instance, const Record& record,
                      Explanation& explanation) {
  const format::Head& head = record.head;
  const format::NotesT notes = format::ReadNotes(record.parts[format::kNotes]);
  if (IsCompleted(head)) {
    return StrFormat(
        "It completed as %s at %s, and will not run again. A purge or a delete removes it.",
        NameOf(StatusOf(head)), TimeText(head.saved()));
  }
  std::string suspension =
      !head.suspended() ? ""
                        : StrFormat("It is suspended, with the reason %s. Resume it to let it run.",
                                    Quoted(notes.suspension_reason));
  if (record.hold.owner() != 0) {
    return StrFormat(
        "It is running: %s has held its lock since %s, and keeps it until it lets go or its lease "
        "ends. An unlock takes it away.%s%s",
        OwnerText(*draft.catalog().FindOwner(record.hold.owner())), TimeText(record.hold.since()),
        head.suspended() ? " " : "", suspension);
  }
  if (!head.initialized()) return Uninitialized(explanation.events);
  if (head.suspended()) return suspension;
  const format::Reasons reasons =
      ReasonsOf(head, record.parts[format::kNotes], record.parts[format::kInbox], draft.now());
  if (reasons == 0) return Asleep(record);

  const std::string why =
      absl::StrJoin(format::ListReasons(reasons), ", ",
                    [](std::string* text, Reason reason) { text->append(NameOf(reason)); });
  const format::Place place = *PlaceOf(instance.id, record);
  if (place.queue.lane == format::Lane::Timer && place.mark.time > draft.now()) {
    return StrFormat(
        "It has reason to run (%s), but is backing off until %s, as %d claims in a row have ended "
        "without a save. At %d it is quarantined. Resume it to let it run now.",
        why, TimeText(place.mark.time), head.attempts(), *draft.settings().max_attempts);
  }
  const format::KindT& kind = draft.KindOf(instance);
  const format::OwnerT* server = FindServer(draft.catalog(), kind);
  explanation.runnable = true;
  explanation.activatable = server == nullptr;
  return StrFormat("It has been runnable (%s) since %s, %s", why, TimeText(place.mark.time),
                   server == nullptr
                       ? "but " + Unserved(kind)
                       : "and waits for a claim by an owner that serves it, such as " +
                             OwnerText(*server) + ".");
}

}  // namespace

absl::Status Decide(const command::Explain& command, Draft& draft, Decision& decision) {
  decision.subject = command.id;
  const Working* instance = draft.Find(command.id);
  if (instance == nullptr) return NotFound(command.id);
  Record record;
  instance->CopyTo(record);
  Explanation explanation;
  for (const format::PackedEvent packed : record.history) {
    if (packed == 0) continue;
    Event& event = explanation.events.emplace_back(format::UnpackEvent(packed));
    event.id = command.id;
    event.type = draft.KindOf(*instance).type;
  }
  explanation.text = Situation(draft, *instance, record, explanation);
  if (const std::string error = format::ReadNotes(record.parts[format::kNotes]).last_error;
      !error.empty()) {
    explanation.text += " Its last error was " + Quoted(error) + ".";
  }
  decision.Answer(std::move(explanation));
  return absl::OkStatus();
}

}  // namespace dormouse::rules
