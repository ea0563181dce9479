// A change is what one commit does. It holds outcomes, so applying it decides nothing.

#ifndef DORMOUSE_FORMAT_CHANGE_H_
#define DORMOUSE_FORMAT_CHANGE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "dormouse/bytes.h"
#include "dormouse/id.h"
#include "format/keys.h"
#include "format/record.h"
#include "format/spool.h"

namespace dormouse::format {

// New contents for some of a record's parts. Most edits have one or none.
class PartEdits {
 public:
  struct Edit {
    Part part;
    Bytes bytes;
  };

  // A bit for each Part.
  uint8_t mask() const { return mask_; }
  bool has(Part part) const { return (mask_ >> part & 1) != 0; }
  // REQUIRES: has(part). It lasts until the next Set.
  const Bytes& at(Part part) const { return edits_[IndexOf(part)].bytes; }
  void Set(Part part, Bytes bytes);

  // In the order of Part.
  auto begin() const { return edits_.begin(); }
  auto end() const { return edits_.end(); }
  void MoveInto(Record& record) {
    for (Edit& edit : edits_) record.parts[edit.part] = std::move(edit.bytes);
  }

 private:
  size_t IndexOf(Part part) const {
    size_t index = 0;
    while (index < edits_.size() && edits_[index].part < part) ++index;
    return index;
  }

  absl::InlinedVector<Edit, 2> edits_;
  uint8_t mask_ = 0;
};

// Each piece that is present replaces the record's.
struct RecordEdit {
  std::optional<Head> head{};
  std::optional<Hold> hold{};
  PartEdits parts{};
  absl::InlinedVector<PackedEvent, kHistorySize> events{};  // Added to its history.

  void AddEventsTo(Record& record) const;
  void MoveInto(Record& record);
};

struct InstanceEdit : RecordEdit {
  InstanceId id{};
  bool erase = false;  // Removes the record and the state. Nothing else is then present.
  std::optional<Bytes> state{};
};

struct RowEdit {
  RowKey row{};
  std::optional<Bytes> value{};  // None removes the row.
};

// Applied in this order. No instance appears twice.
struct Change {
  std::unique_ptr<CatalogT> catalog{};
  absl::InlinedVector<InstanceEdit, 1> instances{};
  std::vector<RowEdit> rows{};
  std::optional<Receipt> receipt{};  // Never alone.

  bool empty() const { return catalog == nullptr && instances.empty() && rows.empty(); }
  CatalogT& EditCatalog() { return catalog ? *catalog : *(catalog = std::make_unique<CatalogT>()); }
};

inline constexpr size_t kMaxChangeBytes = (size_t{2} << 30) - 1;

size_t EncodedSize(const Change& change);
// REQUIRES: `size` is EncodedSize(change), and at most kMaxChangeBytes.
void EncodeChange(const Change& change, size_t size, Spool& spool);
// The size of the change with which `stream` begins. None if not all of it is there.
std::optional<size_t> WholeChangeSize(std::string_view stream);

// The value in Family::kInstances. Replaces the contents of `bytes`.
void EncodeRecord(const Record& record, std::string& bytes);
Bytes EncodeCatalog(const CatalogT& catalog);

// Each gives none, or null, if the bytes are malformed.
std::optional<Change> DecodeChange(std::string_view bytes);
std::optional<Record> DecodeRecord(std::string_view bytes);
std::unique_ptr<CatalogT> DecodeCatalog(const Bytes& bytes);

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_CHANGE_H_
