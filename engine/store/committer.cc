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
// twice. The next block is reserved half a block ahead. Using that many numbers takes far more
// journal than may be unsynced, so the reservation is durable long before it is needed.
constexpr uint64_t kNumberBlock = uint64_t{1} << 32;

// Whether it does more than take or release locks. A release may record an error.
bool ChangesData(const format::Change& change, Effect effect) {
  const auto has_notes = [](const auto& edit) { return edit.parts.has(format::kNotes); };
  return effect == Effect::kSave || effect == Effect::kTidy ||
         std::ranges::any_of(change.instances, has_notes);
}

}  // namespace

Committer::Committer(Data& data, Flusher& flusher, DiskSpace& disk, Health& health)
    : data_(data),
      flusher_(flusher),
      disk_(disk),
      health_(health),
      next_number_(data.image->catalog().number_limit()) {}

void Committer::Begin(const StoreSettings& given) {
  format::Change change;
  rules::KeepSettings(given, change.EditCatalog());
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

Committer::Result Committer::Commit(format::Change& change, Effect effect, uint64_t next_number) {
  cache::Image& image = *data_.image;
  if (next_number + kNumberBlock / 2 > image.catalog().number_limit()) {
    change.EditCatalog().number_limit = next_number + kNumberBlock;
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
  health_.Report(
      image.Apply(change, {.changed = *end, .saved = ChangesData(change, effect) ? *end : 0}));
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
