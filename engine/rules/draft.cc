#include "engine/rules/draft.h"

#include <algorithm>
#include <utility>

#include "engine/rules/lifecycle.h"
#include "format/flat.h"
#include "format/parts.h"

namespace dormouse::rules {
namespace {

const format::Record& NoRecord() {
  static const format::Record none{};
  return none;
}

std::string_view DetailOf(const Event& event, const Bytes& notes) {
  if (event.kind == EventKind::kSuspended)
    return format::ViewOf(format::NotesOf(notes).suspension_reason());
  const bool terminated = event.kind == EventKind::kCompleted && event.cause == Cause::kOperator;
  return terminated || event.cause == Cause::kFailure
             ? format::ViewOf(format::NotesOf(notes).last_error())
             : "";
}

}  // namespace

Working::Working(InstanceId instance, const format::Record* stored)
    : id(instance), stored_(stored != nullptr ? *stored : NoRecord()) {
  head = stored_.head;
  hold = stored_.hold;
}

void Working::SetState(Bytes state) {
  head.mutate_state_size(static_cast<uint32_t>(state.size()));
  head.mutate_initialized(true);
  edit_.state = std::move(state);
}

void Working::CopyTo(format::Record& record) const {
  record.head = head;
  record.hold = hold;
  record.history = stored_.history;
  edit_.AddEventsTo(record);
  record.parts = stored_.parts;
  for (const auto& [part, bytes] : edit_.parts) record.parts[part] = bytes;
}

Working& Draft::Start(InstanceId id, const format::Record* stored) {
  return first_ ? others_.try_emplace(id, id, stored).first->second : first_.emplace(id, stored);
}

Working* Draft::Find(InstanceId id) {
  last_found_ = id;
  Working* known = first_ && first_->id == id ? &*first_ : nullptr;
  if (known == nullptr && !others_.empty()) {
    if (const auto found = others_.find(id); found != others_.end()) known = &found->second;
  }
  if (known != nullptr) return known->edit_.erase ? nullptr : known;
  const format::Record* stored = view_.FindRecord(id);
  return stored == nullptr ? nullptr : &Adopt(id, *stored);
}

Working& Draft::Adopt(InstanceId id, const format::Record& record) {
  last_found_ = id;
  Working& instance = Start(id, &record);
  if (record.hold.owner() != 0) EndLockOfEndedOwner(*this, instance);
  return instance;
}

Working& Draft::Add(InstanceId id, uint64_t kind) {
  Working& instance = Start(id, nullptr);
  instance.head.mutate_kind(kind);
  instance.head.mutate_created(now_);
  instance.head.mutate_saved(now_);
  instance.head.mutate_pending_timer(format::kNever);
  instance.head.mutate_lost(format::kNever);
  return instance;
}

const Bytes* Draft::FindRow(const format::RowKey& row) {
  const auto found = rows_.find(row);
  if (found == rows_.end()) return view_.FindRow(row);
  return found->second ? &*found->second : nullptr;
}

Bytes Draft::Need(const Bytes* bytes) {
  if (bytes != nullptr) return *bytes;
  NoteDamage();
  return {};
}

void Draft::NoteDamage() {
  if (!damaged_) damaged_ = last_found_;
}

const format::KindT& Draft::KindOf(const Working& instance) const {
  const uint64_t number = instance.head.kind();
  if (const format::KindT* kind = catalog_.FindKind(number)) return *kind;
  return **std::ranges::lower_bound(catalog_edit_->kinds, number, {}, &format::KindT::number);
}

uint64_t Draft::KindNumber(std::string_view type, std::string_view version,
                           std::string_view affinity) {
  for (const KindsByName* kinds : {&catalog_.kinds_by_name(), &std::as_const(declared_)}) {
    if (const auto kind = kinds->find({type, version, affinity}); kind != kinds->end())
      return kind->second->number;
  }
  format::KindT& kind = *EditCatalog().kinds.emplace_back(std::make_unique<format::KindT>());
  kind.number = TakeNumber();
  kind.type = type;
  kind.version = version;
  kind.affinity = affinity;
  declared_.emplace(NameOfKind(kind), &kind);
  return kind.number;
}

void Draft::Finish(format::Change& change, std::vector<Event>* events) {
  if (first_) Finish(*first_, change, events);
  if (!others_.empty()) change.instances.reserve(1 + others_.size());
  for (auto& [id, instance] : others_) Finish(instance, change, events);
  for (auto& [row, value] : rows_) change.rows.push_back({row, std::move(value)});
  change.catalog = std::move(catalog_edit_);
  change.receipt = receipt_;
}

void Draft::Finish(Working& instance, format::Change& change, std::vector<Event>* events) const {
  format::InstanceEdit& edit = instance.edit_;
  if (events != nullptr) {
    for (const format::PackedEvent packed : edit.events) {
      Event& event = events->emplace_back(format::UnpackEvent(packed));
      event.id = instance.id;
      event.type = KindOf(instance).type;
      event.detail = DetailOf(event, instance.part(format::kNotes));
    }
  }
  if (edit.erase) {
    edit = {};
    edit.erase = true;
  } else {
    // Their padding is zeroed, so their bytes can be compared.
    if (format::BytesOf(instance.head) != format::BytesOf(instance.stored_.head))
      edit.head = instance.head;
    if (format::BytesOf(instance.hold) != format::BytesOf(instance.stored_.hold))
      edit.hold = instance.hold;

    if (!edit.head && !edit.hold && !edit.state && edit.events.empty() && edit.parts.mask() == 0)
      return;
  }
  edit.id = instance.id;
  change.instances.push_back(std::move(edit));
}

}  // namespace dormouse::rules
