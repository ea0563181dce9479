// Which keys to scan for a filter.

#ifndef DORMOUSE_ENGINE_ADMIN_PLAN_H_
#define DORMOUSE_ENGINE_ADMIN_PLAN_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dormouse/query.h"
#include "engine/rules/catalog.h"
#include "engine/storage/database.h"

namespace dormouse::admin {

struct Plan {
  // In order. Between them they lead to every match, and to other instances too.
  std::vector<storage::Range> ranges{};
  bool overlaps = false;  // Whether they may lead to one instance twice.

  bool Covers(format::Family family, std::string_view key) const;
};

struct Indexes {
  const rules::Catalog& catalog;
  std::span<const format::Floor> floors;
  std::span<const std::string> properties;
};

// `resuming` is the family in which an earlier page ended, if any.
Plan PlanFor(const Filter& filter, const Indexes& indexes, std::optional<format::Family> resuming);

// The count, if the catalog knows it.
std::optional<uint64_t> CountFromCatalog(const Filter& filter, const rules::Catalog& catalog);

}  // namespace dormouse::admin

#endif  // DORMOUSE_ENGINE_ADMIN_PLAN_H_
