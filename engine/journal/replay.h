#ifndef DORMOUSE_ENGINE_JOURNAL_REPLAY_H_
#define DORMOUSE_ENGINE_JOURNAL_REPLAY_H_

#include <cstddef>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/journal/segments.h"
#include "format/change.h"

namespace dormouse::journal {

// The end of what was replayed, which nothing shows to have been synced.
struct Tail {
  Position start = 0;
  std::string bytes;
  size_t segments_needed = 0;  // How many of the index's segments hold something before `start`.

  Position end() const { return start + bytes.size(); }
};

// Calls `apply(change, position of its end)` for each whole change after `from`, in order, up to
// the first hole. A hole where the stream is known to have been synced is `corrupt`; any other is
// a torn write. Changes no file.
absl::StatusOr<Tail> Replay(const Segments& segments, Position from,
                            absl::FunctionRef<absl::Status(format::Change&, Position)> apply);

// The first position after `hole` at which a frame shows that a change starts, if there is one.
absl::StatusOr<std::optional<Position>> NextBoundary(const Segments& segments, Position hole);

}  // namespace dormouse::journal

#endif  // DORMOUSE_ENGINE_JOURNAL_REPLAY_H_
