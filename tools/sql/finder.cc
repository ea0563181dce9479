#include "tools/sql/finder.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/strings/ascii.h"
#include "dormouse/status_macros.h"
#include "tools/sql/original.h"
#include "tools/sql/rows.h"

namespace dormouse::sql {
namespace {

using Page = std::vector<WholeInstance>;

constexpr size_t kPageInstances = 1024;
constexpr size_t kMostShown = 1 << 16;

std::optional<InstanceId> After(InstanceId id) {
  if (++id.low == 0 && ++id.high == 0) return std::nullopt;
  return id;
}

std::vector<InstanceId> IdsIn(const Listing& listing) {
  std::vector<InstanceId> ids;
  ids.reserve(listing.instances.size());
  for (const Summary& summary : listing.instances) ids.push_back(summary.id);
  return ids;
}

}  // namespace

Pages AllPages(const Reader& reader, Reader::With with) {
  return [&reader, with, from = std::optional(InstanceId())]() mutable -> absl::StatusOr<Page> {
    if (!from) return Page();
    DM_ASSIGN_OR_RETURN(Page page, reader.Scan(*from, kPageInstances, with));
    from = page.empty() ? std::nullopt : After(page.back().id);
    return page;
  };
}

absl::Status ForEachIn(const Pages& pages,
                       const std::function<absl::Status(const WholeInstance&)>& visit) {
  while (true) {
    DM_ASSIGN_OR_RETURN(const Page page, pages());
    if (page.empty()) return absl::OkStatus();
    for (const WholeInstance& instance : page) DM_RETURN_IF_ERROR(visit(instance));
  }
}

Pages Finder::WithIds(std::vector<InstanceId> ids, Reader::With with) const {
  return [this, ids = std::move(ids), with, next = size_t{0}]() mutable -> absl::StatusOr<Page> {
    while (next < ids.size()) {
      const InstanceId id = ids[next++];
      // Unlike Get, it can leave the blobs unread.
      DM_ASSIGN_OR_RETURN(Page page, reader_.Scan(id, 1, with));
      if (!page.empty() && page[0].id == id) return page;
    }
    return Page();
  };
}

Pages Finder::Matching(Filter filter, Reader::With with) const {
  return [this, filter = std::move(filter), with, listed = WithIds({}, with),
          cursor = std::optional(Bytes())]() mutable -> absl::StatusOr<Page> {
    while (true) {
      DM_ASSIGN_OR_RETURN(Page page, listed());
      if (!page.empty() || !cursor) return page;
      DM_ASSIGN_OR_RETURN(const Listing listing, reader_.List(filter, {kPageInstances, *cursor}));
      cursor = listing.cursor.empty() ? std::nullopt : std::optional(listing.cursor);
      listed = WithIds(IdsIn(listing), with);
    }
  };
}

absl::StatusOr<std::vector<InstanceId>> Finder::BySurrogate(int64_t surrogate) {
  if (const auto found = shown_.find(surrogate); found != shown_.end()) {
    return std::vector{found->second};
  }
  return LookUp(surrogate, surrogates_, [](const WholeInstance& instance, Index& index) {
    index.emplace_back(SurrogateOf(instance.id), instance.id);
  });
}

absl::StatusOr<std::vector<InstanceId>> Finder::ByKeyGuid(InstanceId guid) {
  if (!keys_) {
    std::set<InstanceId> holders;
    for (const std::string& key : {guid.ToString(), absl::AsciiStrToUpper(guid.ToString())}) {
      DM_ASSIGN_OR_RETURN(const Listing listing, reader_.List({.key = key}, {}));
      for (const Summary& holder : listing.instances) holders.insert(holder.id);
    }
    if (!holders.empty()) return std::vector(holders.begin(), holders.end());
  }
  return LookUp(SurrogateOf(guid), keys_, [](const WholeInstance& instance, Index& index) {
    for (const auto* keys : {&instance.keys, &instance.completed_keys}) {
      for (const std::string& key : *keys)
        index.emplace_back(SurrogateOf(GuidOf(key)), instance.id);
    }
  });
}

void Finder::Shown(InstanceId id) {
  if (shown_.size() == kMostShown) shown_.clear();
  shown_.insert_or_assign(SurrogateOf(id), id);
}

absl::StatusOr<std::vector<InstanceId>> Finder::LookUp(
    int64_t number, std::optional<Index>& index,
    const std::function<void(const WholeInstance&, Index&)>& add) const {
  if (!index) {
    Index built;
    DM_RETURN_IF_ERROR(
        ForEachIn(AllPages(reader_, Reader::With::kRecord), [&](const WholeInstance& instance) {
          add(instance, built);
          return absl::OkStatus();
        }));
    std::ranges::sort(built);
    built.erase(std::ranges::unique(built).begin(), built.end());
    index = std::move(built);
  }
  std::vector<InstanceId> ids;
  for (const auto& entry :
       std::ranges::equal_range(*index, number, {}, &Index::value_type::first)) {
    ids.push_back(entry.second);
  }
  return ids;
}

}  // namespace dormouse::sql
