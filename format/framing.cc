#include "format/framing.h"

#include <xxhash.h>

#include <cstring>

#include "format/flat.h"
#include "format/version.h"

namespace dormouse::format {
namespace {

uint64_t Checksum(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t FrameChecksum(std::string_view frame, uint64_t salt) {
  constexpr size_t kSaltAndChecksumSize = 16;
  return Checksum(frame.substr(kSaltAndChecksumSize), salt);
}

std::string Seal(const Bytes& table) {
  return std::string(BytesOf(Checksum(table.view(), 0))).append(table.view());
}

template <class Table>
std::optional<typename Table::NativeTableType> Unseal(std::string_view bytes) {
  if (bytes.size() < sizeof(uint64_t)) return std::nullopt;
  const Bytes table = bytes.substr(sizeof(uint64_t));
  if (!bytes.starts_with(BytesOf(Checksum(table.view(), 0))) || !Verify<Table>(table)) {
    return std::nullopt;
  }
  return Unpack(Root<Table>(table));
}

}  // namespace

void SealFrame(std::span<char> frame, uint64_t salt, Position start, Position durable) {
  FrameHeader header(salt, 0, start, durable, frame.size() - kFrameHeaderSize);
  std::memcpy(frame.data(), &header, sizeof header);
  header.mutate_checksum(FrameChecksum({frame.data(), frame.size()}, salt));
  std::memcpy(frame.data(), &header, sizeof header);
}

std::optional<Frame> NextFrame(std::string_view& segment, uint64_t salt) {
  while (segment.size() >= kFrameHeaderSize) {
    const void* found = memmem(segment.data(), segment.size(), &salt, sizeof salt);
    if (found == nullptr) break;
    segment.remove_prefix(static_cast<const char*>(found) - segment.data());
    if (segment.size() < kFrameHeaderSize) break;
    FrameHeader header;
    std::memcpy(static_cast<void*>(&header), segment.data(), sizeof header);
    if (header.size() <= segment.size() - kFrameHeaderSize) {
      const std::string_view frame = segment.substr(0, kFrameHeaderSize + header.size());
      if (FrameChecksum(frame, salt) == header.checksum()) {
        segment.remove_prefix(frame.size());
        return Frame{header.start(), header.durable(), frame.substr(kFrameHeaderSize)};
      }
    }
    segment.remove_prefix(1);
  }
  segment = {};
  return std::nullopt;
}

std::string EncodeJournalIndex(const JournalIndexT& index) { return Seal(Pack(index)); }

std::optional<JournalIndexT> DecodeJournalIndex(std::string_view bytes) {
  return Unseal<JournalIndex>(bytes);
}

std::string EncodeBackupList(const BackupListT& list) { return EncodeVersion() + Seal(Pack(list)); }

std::optional<BackupListT> DecodeBackupList(std::string_view bytes) {
  return Unseal<BackupList>(bytes.substr(bytes.find('\n') + 1));
}

}  // namespace dormouse::format
