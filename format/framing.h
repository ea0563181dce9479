// The files that carry our own checksums: the journal's segments and index, and a list of backups.

#ifndef DORMOUSE_FORMAT_FRAMING_H_
#define DORMOUSE_FORMAT_FRAMING_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "format/record.h"

namespace dormouse::format {

inline constexpr size_t kFrameHeaderSize = sizeof(FrameHeader);
inline constexpr Position kNoLimit = std::numeric_limits<Position>::max();

// Writes the header at the start of `frame`, the rest of which is the slice.
void SealFrame(std::span<char> frame, uint64_t salt, Position start, Position durable);

struct Frame {
  Position start = 0;
  Position durable = 0;
  std::string_view slice;
};

// The first whole frame with this salt, wherever it starts. Removes from `segment` all that it
// has passed over, the frame included.
std::optional<Frame> NextFrame(std::string_view& segment, uint64_t salt);

std::string EncodeJournalIndex(const JournalIndexT& index);
// None if it is damaged.
std::optional<JournalIndexT> DecodeJournalIndex(std::string_view bytes);

// It starts with the line of format/version.h, which decoding passes over.
std::string EncodeBackupList(const BackupListT& list);
std::optional<BackupListT> DecodeBackupList(std::string_view bytes);

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_FRAMING_H_
