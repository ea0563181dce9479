#include "engine/admin/snapshot.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/admin/plan.h"
#include "engine/rules/filter.h"
#include "engine/rules/messages.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"
#include "engine/rules/sighting.h"
#include "format/index.h"
#include "format/mail.h"
#include "format/payload.h"

namespace dormouse::admin {
namespace {

using format::Family;
using format::Record;

constexpr size_t kPageBytes = 16 << 20;

// A cursor is this, a family, and the key in it with which the next page starts.
constexpr std::string_view kCursorPrefix = "page";
struct Cursor {
  Family family;
  std::string key;
};

Bytes EncodeCursor(Family family, std::string_view key) {
  return (std::string(kCursorPrefix) + static_cast<char>(family)).append(key);
}

absl::Status BadCursor() {
  return MakeError(Error::kInvalid, "the cursor is not from an earlier page of this listing");
}

absl::StatusOr<std::optional<Cursor>> DecodeCursor(std::string_view bytes) {
  if (bytes.empty()) return std::nullopt;
  if (!bytes.starts_with(kCursorPrefix) || bytes.size() <= kCursorPrefix.size() + 1)
    return BadCursor();
  const auto family = static_cast<Family>(bytes[kCursorPrefix.size()]);
  if (!IsNamed(family)) return BadCursor();
  return Cursor{family, std::string(bytes.substr(kCursorPrefix.size() + 1))};
}

// Whether, of all the entries for this record that `plan` covers, this is the first.
bool IsFirstEntry(const Plan& plan, InstanceId id, const Record& record, Family family,
                  std::string_view key) {
  if (const auto place = rules::PlaceOf(id, record)) {
    const Family place_family = format::FamilyOf(place->queue.lane);
    if (plan.Covers(place_family, format::EncodePlace(*place))) return family == place_family;
  }
  for (const std::string& entry : rules::IndexKeysOf(id, record, {})) {
    if (plan.Covers(Family::kIndex, entry)) return key == entry;
  }
  return false;
}

}  // namespace

struct Snapshot::Match {
  Summary summary;
  size_t bytes;
};

Snapshot::Snapshot(const storage::Database& database, const format::CatalogT& catalog,
                   format::Micros now, std::function<absl::Status()> interruption)
    : database_(database),
      moment_(database.TakeMoment()),
      floors_(catalog.floors),
      indexed_(catalog.indexed),
      now_(now),
      interruption_(std::move(interruption)) {
  catalog_.Apply(catalog).IgnoreError();  // It came from a Catalog, so its settings are good.
}

absl::Status Snapshot::Scan(const storage::Range& range, storage::Database::Visitor visit) const {
  const auto visit_unless_interrupted = [&](std::string_view key,
                                            std::string_view value) -> absl::StatusOr<bool> {
    DM_RETURN_IF_ERROR(interruption_());
    return visit(key, value);
  };
  return database_.Scan(range, visit_unless_interrupted, moment_);
}

absl::StatusOr<Instance> Snapshot::Get(InstanceId id) const {
  View view = NewView();
  rules::Decision decision;
  const absl::Status status = rules::Decide(command::Get{id}, view.draft(), decision);
  DM_RETURN_IF_ERROR(view.status());
  DM_RETURN_IF_ERROR(status);
  Instance instance;
  rules::Describe(std::move(decision.sightings.front()), instance);
  return instance;
}

absl::StatusOr<Bytes> Snapshot::Search(
    const Filter& filter, const Paging& paging,
    absl::FunctionRef<absl::StatusOr<bool>(Match&)> visit) const {
  DM_ASSIGN_OR_RETURN(const std::optional<Cursor> cursor, DecodeCursor(paging.cursor.view()));
  if (cursor && cursor->family == Family::kInbox) return BadCursor();
  const Plan plan = PlanFor(filter, {catalog_, floors_, indexed_},
                            cursor ? std::optional(cursor->family) : std::nullopt);
  Bytes stop;
  uint64_t examined = 0;
  for (storage::Range range : plan.ranges) {
    const Family family = range.family;
    if (!stop.empty() || (cursor && family < cursor->family)) continue;
    if (cursor && family == cursor->family) range.from = std::max(range.from, cursor->key);
    DM_RETURN_IF_ERROR(
        Scan(range, [&](std::string_view key, std::string_view value) -> absl::StatusOr<bool> {
          if (paging.max_examined != 0 && examined++ == paging.max_examined) {
            stop = EncodeCursor(family, key);
            return false;
          }
          // A key's row has a codec byte and then the id, unless only messages wait for it.
          const std::optional<InstanceId> id = family == Family::kKeys
                                                   ? format::DecodeId(value.substr(!value.empty()))
                                                   : format::IdAtEnd(key);
          if (!id && family == Family::kKeys) return true;
          View view = NewView();
          const bool decoded = id && (family != Family::kInstances || view.Decode(value));
          const Record* record = decoded ? view.FindRecord(*id) : nullptr;
          DM_RETURN_IF_ERROR(view.status());
          if (record == nullptr) return database_.Malformed(family, key);
          if (plan.overlaps && !IsFirstEntry(plan, *id, *record, family, key)) return true;

          rules::Sighting sighting;
          rules::Sight(view.draft(), *view.draft().Find(*id), sighting);
          Match match{.summary = {}, .bytes = sizeof(Summary)};
          for (const Bytes& part : record->parts) match.bytes += part.size();
          rules::Describe(std::move(sighting), match.summary);
          if (!rules::Matches(filter, match.summary, absl::FromUnixMicros(now_))) return true;
          DM_ASSIGN_OR_RETURN(const bool go_on, visit(match));
          if (!go_on) stop = EncodeCursor(family, key);
          return go_on;
        }));
  }
  return stop;
}

absl::Status Snapshot::ForEach(
    const Filter& filter, absl::FunctionRef<absl::StatusOr<bool>(const Summary&)> visit) const {
  return Search(filter, {}, [&](Match& match) { return visit(match.summary); }).status();
}

absl::StatusOr<Listing> Snapshot::List(const Filter& filter, const Paging& paging) const {
  Listing listing;
  size_t bytes = 0;
  const auto add = [&](Match& match) {
    if (listing.instances.size() == paging.limit || bytes >= kPageBytes) return false;
    bytes += match.bytes;
    listing.instances.push_back(std::move(match.summary));
    return true;
  };
  DM_ASSIGN_OR_RETURN(listing.cursor, Search(filter, paging, add));
  return listing;
}

absl::StatusOr<uint64_t> Snapshot::Count(const Filter& filter) const {
  if (const std::optional<uint64_t> known = CountFromCatalog(filter, catalog_)) return *known;
  uint64_t count = 0;
  DM_RETURN_IF_ERROR(ForEach(filter, [&](const Summary& /*match*/) { return ++count > 0; }));
  return count;
}

absl::Status Snapshot::ForEachDeadLetter(
    uint64_t from, absl::FunctionRef<absl::StatusOr<bool>(const format::EnvelopeT&)> visit) const {
  const storage::Range range{Family::kInbox, format::DeadLetterRow(from).key,
                             format::PastPrefix(format::MailRow(format::MailTag::kDeadLetter).key)};
  return Scan(range, [&](std::string_view key, std::string_view value) -> absl::StatusOr<bool> {
    const std::optional<format::EnvelopeT> envelope = format::EnvelopeIn(value);
    if (!envelope) return database_.Malformed(Family::kInbox, key);
    return visit(*envelope);
  });
}

absl::StatusOr<DeadLetterListing> Snapshot::DeadLetters(const Paging& paging) const {
  DM_ASSIGN_OR_RETURN(const std::optional<Cursor> cursor, DecodeCursor(paging.cursor.view()));
  const std::optional<uint64_t> from = cursor ? format::DecodePosition(cursor->key) : 0;
  if (!from || (cursor && cursor->family != Family::kInbox)) return BadCursor();
  View view = NewView();
  DeadLetterListing listing;
  size_t bytes = 0;
  DM_RETURN_IF_ERROR(ForEachDeadLetter(*from, [&](const format::EnvelopeT& envelope) {
    if (listing.messages.size() == paging.limit || bytes >= kPageBytes) {
      listing.cursor = EncodeCursor(Family::kInbox, format::EncodePosition(envelope.number));
      return false;
    }
    bytes += envelope.size;
    listing.messages.push_back(rules::ReadDeadLetter(view.draft(), envelope));
    return true;
  }));
  DM_RETURN_IF_ERROR(view.status());
  return listing;
}

}  // namespace dormouse::admin
