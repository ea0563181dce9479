#include "format/keys.h"

#include <endian.h>

#include <cstring>

#include "format/flat.h"

namespace dormouse::format {
namespace {

constexpr size_t kIdSize = 16;
constexpr size_t kPlaceSize = 8 + 1 + 8 + kIdSize;
// Flipped, so that times before 1970 sort first.
constexpr uint64_t kSignBit = uint64_t{1} << 63;

void AppendNumber(std::string& key, uint64_t number) { key += BytesOf(htobe64(number)); }

uint64_t NumberAt(std::string_view bytes, size_t offset) {
  uint64_t number = 0;
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return be64toh(number);
}

void AppendId(std::string& key, InstanceId id) {
  AppendNumber(key, id.high);
  AppendNumber(key, id.low);
}

std::string BlobKey(InstanceId id, char tag, std::string_view name) {
  std::string key;
  key.reserve(kIdSize + 1 + name.size());
  AppendId(key, id);
  key += tag;
  key += name;
  return key;
}

}  // namespace

std::string EncodeId(InstanceId id) {
  std::string key;
  AppendId(key, id);
  return key;
}

std::optional<InstanceId> DecodeId(std::string_view bytes) {
  if (bytes.size() != kIdSize) return std::nullopt;
  return InstanceId{NumberAt(bytes, 0), NumberAt(bytes, 8)};
}

std::string EncodePosition(Position position) {
  std::string value;
  AppendNumber(value, position);
  return value;
}

std::optional<Position> DecodePosition(std::string_view bytes) {
  if (bytes.size() != sizeof(Position)) return std::nullopt;
  return NumberAt(bytes, 0);
}

std::string StateKey(InstanceId id) { return BlobKey(id, 'S', ""); }

RowKey MetadataRow(InstanceId id, std::string_view name) {
  return {Family::kBlobs, BlobKey(id, 'M', name)};
}

RowKey KeyValueRow(InstanceId id, std::string_view key) {
  return {Family::kBlobs, BlobKey(id, 'K', key)};
}

RowKey KeyRow(std::string_view key) { return {Family::kKeys, std::string(key)}; }

std::optional<InstanceId> InstanceOf(Family family, std::string_view key) {
  if (family != Family::kInstances && family != Family::kBlobs) return std::nullopt;
  return DecodeId(key.substr(0, kIdSize));
}

std::string EncodePlace(const Place& place) {
  std::string key;
  key.reserve(kPlaceSize);
  AppendNumber(key, place.queue.number);
  key += static_cast<char>(place.queue.lane);
  AppendNumber(key, static_cast<uint64_t>(place.mark.time) ^ kSignBit);
  AppendId(key, place.mark.id);
  return key;
}

std::optional<Place> DecodePlace(std::string_view bytes) {
  if (bytes.size() != kPlaceSize) return std::nullopt;
  const auto lane = static_cast<Lane>(bytes[8]);
  if (lane > Lane::MAX) return std::nullopt;
  return Place{{NumberAt(bytes, 0), lane},
               {static_cast<int64_t>(NumberAt(bytes, 9) ^ kSignBit), *DecodeId(bytes.substr(17))}};
}

}  // namespace dormouse::format
