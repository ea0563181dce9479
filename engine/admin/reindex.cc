#include "engine/admin/reindex.h"

#include <optional>

#include "dormouse/status_macros.h"
#include "engine/rules/records.h"
#include "format/change.h"
#include "format/index.h"

namespace dormouse::admin {

using format::Family;

absl::Status Reindex(storage::Database& database, format::Position position,
                     std::span<const std::string> properties, uint64_t memory_bytes) {
  uint64_t unflushed = 0;
  const auto write = [&]() -> absl::StatusOr<bool> {
    DM_ASSIGN_OR_RETURN(const size_t bytes, database.WriteBatch());
    unflushed += bytes;
    if (unflushed < memory_bytes) return true;
    unflushed = 0;
    DM_RETURN_IF_ERROR(database.Flush(position));
    return true;
  };
  const std::string prefix = format::IndexPrefix(format::IndexTag::kProperty);
  const auto remove = [&](std::string_view key, std::string_view /*value*/) {
    database.Delete(Family::kIndex, key);
    return write();
  };
  DM_RETURN_IF_ERROR(database.Scan({Family::kIndex, prefix, format::PastPrefix(prefix)}, remove));
  if (properties.empty()) return absl::OkStatus();

  const auto add = [&](std::string_view key, std::string_view value) -> absl::StatusOr<bool> {
    const std::optional<InstanceId> id = format::DecodeId(key);
    const std::optional<format::Record> record = format::DecodeRecord(value);
    if (!id || !record) return database.Malformed(Family::kInstances, key);
    if (record->parts[format::kProperties].empty()) return true;
    for (const std::string& entry : rules::IndexKeysOf(*id, *record, properties)) {
      if (entry.starts_with(prefix)) database.Put(Family::kIndex, entry, "");
    }
    return write();
  };
  return database.Scan({Family::kInstances}, add);
}

}  // namespace dormouse::admin
