#include "format/keys.h"

#include <endian.h>

#include <cstring>

#include "format/flat.h"

namespace dormouse::format {
namespace {

constexpr size_t kIdSize = 16;
constexpr size_t kPlaceSize = 8 + 1 + 8 + kIdSize;
constexpr uint64_t kSignBit = uint64_t{1} << 63;

std::string BlobKey(InstanceId id, char tag, std::string_view name) {
  std::string key;
  key.reserve(kIdSize + 1 + name.size());
  AppendId(key, id);
  key += tag;
  key += name;
  return key;
}

}  // namespace

void AppendNumber(std::string& key, uint64_t number) { key += BytesOf(htobe64(number)); }

void AppendTime(std::string& key, Micros time) {
  AppendNumber(key, static_cast<uint64_t>(time) ^ kSignBit);
}

void AppendId(std::string& key, InstanceId id) {
  AppendNumber(key, id.high);
  AppendNumber(key, id.low);
}

uint64_t NumberAt(std::string_view key, size_t offset) {
  uint64_t number = 0;
  std::memcpy(&number, key.data() + offset, sizeof number);
  return be64toh(number);
}

Micros TimeAt(std::string_view key, size_t offset) {
  return static_cast<Micros>(NumberAt(key, offset) ^ kSignBit);
}

std::string EncodeId(InstanceId id) {
  std::string key;
  AppendId(key, id);
  return key;
}

std::optional<InstanceId> DecodeId(std::string_view bytes) {
  if (bytes.size() != kIdSize) return std::nullopt;
  return InstanceId{NumberAt(bytes, 0), NumberAt(bytes, 8)};
}

std::optional<InstanceId> IdAtEnd(std::string_view key) {
  return key.size() < kIdSize ? std::nullopt : DecodeId(key.substr(key.size() - kIdSize));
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

std::string EncodePlace(const Place& place) {
  std::string key;
  key.reserve(kPlaceSize);
  AppendNumber(key, place.queue.number);
  key += static_cast<char>(place.queue.lane);
  AppendTime(key, place.mark.time);
  AppendId(key, place.mark.id);
  return key;
}

std::optional<Place> DecodePlace(std::string_view bytes) {
  if (bytes.size() != kPlaceSize) return std::nullopt;
  const auto lane = static_cast<Lane>(bytes[8]);
  if (lane > Lane::MAX) return std::nullopt;
  return Place{{NumberAt(bytes, 0), lane}, {TimeAt(bytes, 9), *DecodeId(bytes.substr(17))}};
}

}  // namespace dormouse::format
