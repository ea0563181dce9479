#include "engine/rules/records.h"

#include <algorithm>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"

namespace dormouse::rules {

using format::kNever;
using format::Lane;
using format::Micros;

std::optional<format::Place> PlaceOf(InstanceId id, const format::Record& record) {
  const format::Head& head = record.head;
  if (const format::Hold& hold = record.hold; hold.owner() != 0) {
    return {{{hold.owner(), Lane::Held}, {static_cast<int64_t>(hold.fence()), id}}};
  }
  if (!head.initialized() || IsCompleted(head)) return std::nullopt;
  const bool executing = head.status() == static_cast<uint8_t>(ExecutionStatus::kExecuting);
  const Micros ready_since = std::min(executing ? head.saved() : kNever, head.lost());
  const Micros since = std::min(ready_since, head.pending_timer());
  if (since == kNever) return std::nullopt;
  return {{{head.kind(), ready_since == kNever ? Lane::Timer : Lane::Ready}, {since, id}}};
}

const format::OwnerT* HolderOf(const Catalog& catalog, const format::Record& record) {
  if (record.hold.owner() == 0) return nullptr;
  const format::OwnerT* owner = catalog.FindOwner(record.hold.owner());
  return owner->state == format::OwnerState::Live ? owner : nullptr;
}

format::InstanceEdit& Unlocked(const Context& context, InstanceId id, const format::Record& record,
                               format::Change& change) {
  format::InstanceEdit& edit = change.instances.emplace_back();
  edit.id = id;
  if (record.hold.owner() != 0) {
    edit.hold.emplace();
    const format::OwnerT& owner = *context.catalog.FindOwner(record.hold.owner());
    if (owner.state == format::OwnerState::Lapsed) MarkLost(record, owner.ended, edit);
  }
  return edit;
}

void MarkLost(const format::Record& record, Micros when, format::InstanceEdit& edit) {
  if (record.head.lost() != kNever) return;  // It has been waiting since the first loss.
  edit.head = record.head;
  edit.head->mutate_lost(when);
}

uint64_t KindNumber(Context& context, std::string_view type, std::string_view version,
                    format::Change& change) {
  for (const format::KindT* kind : context.catalog.KindsOf(type)) {
    if (kind->version == version) return kind->number;
  }
  auto& kind = change.EditCatalog().kinds.emplace_back(std::make_unique<format::KindT>());
  kind->number = context.next_number++;
  kind->type = type;
  kind->version = version;
  return kind->number;
}

absl::Status CheckOwner(const Catalog& catalog, OwnerId owner) {
  const format::OwnerT* found = catalog.FindOwner(static_cast<uint64_t>(owner));
  if (found != nullptr && found->state == format::OwnerState::Live) return absl::OkStatus();
  return MakeError(Error::kLeaseExpired,
                   "this owner's lease has ended, and with it all its locks: register again");
}

absl::Status NotFound(InstanceId id) {
  return MakeError(Error::kNotFound, "there is no instance " + id.ToString());
}

absl::Status Completed(InstanceId id, const format::Head& head) {
  return MakeError(Error::kCompleted,
                   absl::StrFormat("instance %s has completed as %s", id.ToString(),
                                   NameOf(static_cast<ExecutionStatus>(head.status()))));
}

std::string Quoted(std::string_view name) {
  constexpr size_t kLongest = 200;
  return absl::StrFormat("\"%s\"%s", absl::CHexEscape(std::string(name.substr(0, kLongest))),
                         name.size() > kLongest ? "..." : "");
}

}  // namespace dormouse::rules
