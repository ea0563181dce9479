#include "engine/store/committer.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"

namespace dormouse::engine {
namespace {

using rules::Effect;

// Numbers are reserved in the journal before use, so that no crash can lead to one being used
// twice. The next block is reserved half a block ahead. Each number takes more than this much
// journal, so half a block takes more than may be unsynced, and a reservation is durable before it
// is needed. Blocks are no larger, since each opening skips one and fences must not outrun the
// clock.
constexpr uint64_t kJournalPerNumber = 32;

// Whether it does more than take or release locks. A release may record an error.
bool ChangesData(const format::Change& change, Effect effect) {
  const auto has_notes = [](const auto& edit) { return edit.parts.has(format::kNotes); };
  return effect == Effect::kSave || effect == Effect::kTidy ||
         std::ranges::any_of(change.instances, has_notes);
}

bool EndsRemoteOwner(const format::CatalogT& edit, const rules::Catalog& catalog) {
  return std::ranges::any_of(edit.owners, [&](const auto& edited) {
    const format::OwnerT* known = catalog.FindOwner(edited->number);
    return known != nullptr && known->remote;
  });
}

}  // namespace

Committer::Committer(const Budget& budget, Data& data, Flusher& flusher, DiskSpace& disk,
                     Health& health)
    : data_(data),
      flusher_(flusher),
      disk_(disk),
      health_(health),
      number_block_(2 * (budget.unsynced / kJournalPerNumber)),
      next_number_(data.image->catalog().number_limit()) {}

void Committer::Begin(const StoreSettings& given, format::Micros now) {
  format::Change change;
  format::CatalogT& edit = change.EditCatalog();
  rules::KeepSettings(given, edit);
  // These files may be a backup or a copy, whose original went on. Its fences have stayed below the
  // clock's nanoseconds, and its owners have other masks. The top bit keeps owners apart from
  // kinds.
  constexpr format::Micros kLatestBase = (int64_t{1} << 62) / 1000;
  const auto nanoseconds = static_cast<uint64_t>(1000 * std::clamp<int64_t>(now, 0, kLatestBase));
  edit.fence_base = nanoseconds - std::min(nanoseconds, next_number_);
  edit.owner_mask = InstanceId::Random().low | uint64_t{1} << 63;
  if (data_.image->catalog().identity() == 0) edit.identity = InstanceId::Random().low;
  Commit(change, Effect::kRelease, next_number_);
}

absl::Status Committer::Refusal(Effect effect, size_t size) const {
  if (size > format::kMaxChangeBytes) {
    return MakeError(Error::kTooLarge, "one call may change 2 GiB at most");
  }
  if (health_.failed()) {
    return MakeError(Error::kBusy, absl::StrFormat("the store is about to recover, after: %s",
                                                   health_.failure().message()));
  }
  const bool grows = effect == Effect::kSave || effect == Effect::kCreate;
  return grows && !disk_.CanTake(size) ? disk_.NoSpace() : absl::OkStatus();
}

Committer::Result Committer::Commit(format::Change& change, Effect effect, uint64_t next_number,
                                    bool remote) {
  cache::Image& image = *data_.image;
  if (next_number + number_block_ / 2 > image.catalog().number_limit()) {
    change.EditCatalog().number_limit = next_number + number_block_;
  }
  Result result{.verdict = Verdict::kRefused, .size = format::EncodedSize(change)};
  const bool forced = effect == Effect::kRelease;
  if (!forced) {
    result.refusal = Refusal(effect, result.size);
    if (!result.refusal.ok()) return result;
    result.pressure = flusher_.pressure();
    if (result.pressure >= 1) {
      result.verdict = Verdict::kOverloaded;
      result.refusal =
          disk_.full()
              ? disk_.NoSpace()
              : MakeError(Error::kBusy, "changes are coming faster than the disk takes them");
      return result;
    }
  }
  const std::optional<format::Position> end = data_.journal->Append(change, result.size, forced);
  if (data_.journal->low_on_room()) room_signal_.Raise();
  if (!end) {
    result.verdict = Verdict::kNoRoom;
    return result;
  }
  next_number_ = next_number;
  if (change.catalog && EndsRemoteOwner(*change.catalog, image.catalog())) last_remote_end_ = *end;
  health_.Report(image.Apply(
      change, {.changed = *end, .saved = remote || ChangesData(change, effect) ? *end : 0}));
  flusher_.NoteCommit();
  result.verdict = Verdict::kCommitted;
  result.position = *end;
  return result;
}

absl::Duration Committer::KeepRoom() {
  // A call that finds no room tries for itself, and is told why.
  const uint64_t allowance = disk_.Review();
  if (!health_.failed()) data_.journal->Grow(0, allowance).IgnoreError();
  data_.database->AllowCompactions(allowance);
  return absl::Milliseconds(disk_.full() ? 50 : 250);
}

}  // namespace dormouse::engine
