#ifndef DORMOUSE_ENGINE_OFFLINE_WRECK_H_
#define DORMOUSE_ENGINE_OFFLINE_WRECK_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/functional/function_ref.h"
#include "engine/admin/view.h"
#include "engine/offline/offline.h"
#include "engine/rules/catalog.h"
#include "engine/storage/database.h"

namespace dormouse::offline {

// A private opening of a damaged store, as far as it can be read. Like a Capture, it changes no
// file. Its derived families and its counts are not brought up to date.
class Wreck {
 public:
  using Report = std::function<void(std::string)>;

  // Tells `report` of each loss that is no one instance's.
  static absl::StatusOr<std::unique_ptr<Wreck>> Open(const Files& files, const std::string& path,
                                                     const Report& report);

  const storage::Database& database() const { return *database_; }
  const rules::Catalog& catalog() const { return catalog_; }
  admin::View NewView(format::Micros now) const { return {*database_, latest_, catalog_, now}; }

  // Makes up a kind and a dead owner for `record`, if the catalog has lost its own.
  void Vouch(const format::Record& record, format::Micros now);
  bool made_up(uint64_t kind) const { return made_up_.contains(kind); }

  // Those that the journal changes up to its first hole, and those that it changes after that.
  const absl::btree_set<InstanceId>& replayed() const { return replayed_; }
  const absl::btree_set<InstanceId>& set_back() const { return set_back_; }

  // Visits what it can, and returns the stretches of keys that it had to pass over.
  absl::StatusOr<std::vector<storage::Range>> ScanAround(
      storage::Range range,
      absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)> visit) const;

 private:
  Wreck() = default;
  absl::Status OpenDatabase(const Files& files, const std::string& directory,
                            format::Position trimmed, const Report& report);
  absl::Status Redo(format::Change& change);
  std::optional<std::string> NextReadable(format::Family family, const std::string& from) const;

  std::unique_ptr<storage::Database> database_;
  const storage::Moment latest_;
  rules::Catalog catalog_;
  absl::btree_set<uint64_t> made_up_;
  absl::btree_set<InstanceId> replayed_;
  absl::btree_set<InstanceId> set_back_;
  format::PackedEvent last_event_ = 0;
};

}  // namespace dormouse::offline

#endif  // DORMOUSE_ENGINE_OFFLINE_WRECK_H_
