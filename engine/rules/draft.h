// What a rule works on. Rules do no I/O, read no clock and change nothing: they read a View through
// a Draft, which gathers what they do into a Change.

#ifndef DORMOUSE_ENGINE_RULES_DRAFT_H_
#define DORMOUSE_ENGINE_RULES_DRAFT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "dormouse/events.h"
#include "engine/rules/catalog.h"
#include "format/change.h"
#include "format/event.h"

namespace dormouse::rules {

// The store as it is now. Each Find gives null for what does not exist, and also for what is not in
// memory. In that case the view notes the miss, the rule's answer is thrown away, and it is run
// again once the data is there. So a rule should ask for all that it can before it gives up.
class View {
 public:
  virtual const format::Record* FindRecord(InstanceId id) = 0;
  // REQUIRES: FindRecord has found the instance initialized.
  virtual const Bytes* FindState(InstanceId id) = 0;
  virtual const Bytes* FindRow(const format::RowKey& row) = 0;

 protected:
  ~View() = default;
};

// One instance, as the rule has left it so far.
class Working {
 public:
  Working(InstanceId instance, const format::Record* stored);

  const InstanceId id;
  format::Head head;
  format::Hold hold;

  // The reference lasts until the next Set, and the bytes until that part is set.
  const Bytes& part(format::Part part) const {
    return edit_.parts.has(part) ? edit_.parts.at(part) : stored_.parts[part];
  }
  void Set(format::Part part, Bytes bytes) { edit_.parts.Set(part, std::move(bytes)); }
  void SetState(Bytes state);
  void Note(format::Micros time, EventKind kind, Cause cause, format::Reasons reasons = 0) {
    edit_.events.push_back(format::PackEvent(time, kind, cause, reasons));
  }
  // Removes the record and the state, but no row.
  void Erase() { edit_.erase = true; }

  void CopyTo(format::Record& record) const;

 private:
  friend class Draft;

  const format::Record& stored_;
  format::InstanceEdit edit_;
};

class Draft {
 public:
  // `next_number` is the first that TakeNumber gives.
  Draft(View& view, const Catalog& catalog, format::Micros now, uint64_t next_number)
      : view_(view), catalog_(catalog), now_(now), next_number_(next_number) {}

  const Catalog& catalog() const { return catalog_; }
  const StoreSettings& settings() const { return catalog_.settings(); }
  format::Micros now() const { return now_; }
  uint64_t next_number() const { return next_number_; }
  // For a kind, a message or a mailbox.
  uint64_t TakeNumber() { return next_number_++; }
  uint64_t TakeFence() { return TakeNumber() + catalog_.fence_base(); }
  uint64_t TakeOwner() { return TakeNumber() ^ catalog_.owner_mask(); }

  // Null if there is none. If its holder has ended, its lock has ended with it: so a rule sees only
  // live holders, and finding an instance is all that it takes to tidy it.
  Working* Find(InstanceId id);
  // The same for a record that is in hand, which must outlive the draft.
  Working& Adopt(InstanceId id, const format::Record& record);
  // An uninitialized one. REQUIRES: Find gave null.
  Working& Add(InstanceId id, uint64_t kind);

  // The pointer lasts until the next call.
  const Bytes* FindRow(const format::RowKey& row);
  // None removes it.
  void PutRow(format::RowKey row, std::optional<Bytes> value) {
    rows_.insert_or_assign(std::move(row), std::move(value));
  }

  size_t rows_put() const { return rows_.size(); }

  // These two are for what must exist. If it does not they give nothing, and the draft is damaged.
  Bytes NeedState(InstanceId id) { return Need(view_.FindState(id)); }
  Bytes NeedRow(const format::RowKey& row) { return Need(FindRow(row)); }
  void NoteDamage();
  // The instance last found before the first damage, which may be nil; none if there was none.
  std::optional<InstanceId> damaged() const { return damaged_; }

  const format::KindT& KindOf(const Working& instance) const;
  // Declares the kind if it is new.
  uint64_t KindNumber(std::string_view type, std::string_view version, std::string_view affinity);
  format::CatalogT& EditCatalog() {
    return catalog_edit_ ? *catalog_edit_ : *(catalog_edit_ = std::make_unique<format::CatalogT>());
  }

  void Sign(const format::Receipt& receipt) { receipt_ = receipt; }

  // Moves all that differs from the view into `change`, and copies its events to `events` if given.
  void Finish(format::Change& change, std::vector<Event>* events);

 private:
  Working& Start(InstanceId id, const format::Record* stored);
  Bytes Need(const Bytes* bytes);
  void Finish(Working& instance, format::Change& change, std::vector<Event>* events) const;

  View& view_;
  const Catalog& catalog_;
  const format::Micros now_;
  uint64_t next_number_;
  std::optional<Working> first_;  // Most rules touch one, which then costs no allocation.
  absl::node_hash_map<InstanceId, Working> others_;
  absl::flat_hash_map<format::RowKey, std::optional<Bytes>> rows_;
  std::unique_ptr<format::CatalogT> catalog_edit_;
  std::optional<format::Receipt> receipt_;
  KindsByName declared_;
  InstanceId last_found_;
  std::optional<InstanceId> damaged_;
};

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_DRAFT_H_
