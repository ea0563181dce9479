#include "api/remote/protobuf.h"

#include <algorithm>
#include <array>
#include <bit>

#include "dormouse/errors.h"

namespace dormouse::remote {
namespace {

// The most that a google.protobuf.Duration may have. It stands for infinity, in a time too.
constexpr int64_t kEndlessSeconds = 315'576'000'000;
constexpr uint64_t kMostItems = 1 << 22;

// A Timestamp or a Duration.
struct SecondsAndNanos {
  int64_t seconds = 0;
  int32_t nanos = 0;

  static void Fields(auto& self, auto&& visit) {
    visit("seconds", self.seconds);
    visit("nanos", self.nanos);
  }
};

// Up to two varints and eight other bytes.
class Scratch {
 public:
  Scratch& Number(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_[size_++] = static_cast<char>(value | 0x80);
    bytes_[size_++] = static_cast<char>(value);
    return *this;
  }
  Scratch& Key(uint32_t number, WireField::Type type) { return Number(number << 3 | type); }
  Scratch& Fixed(uint64_t value) {
    for (int shift = 0; shift < 64; shift += 8) bytes_[size_++] = static_cast<char>(value >> shift);
    return *this;
  }
  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 32> bytes_;
  size_t size_ = 0;
};

uint64_t LittleEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i)
    value |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
  return value;
}

}  // namespace

// Most messages are short, so one byte is left for the length.
size_t Encoder::Open(uint32_t number) {
  out_ += Scratch().Key(number, WireField::kBytes).Number(0).view();
  return out_.size();
}

void Encoder::Close(size_t start) {
  const size_t size = out_.size() - start;
  if (size < 0x80) {
    out_[start - 1] = static_cast<char>(size);
  } else {
    out_.replace(start - 1, 1, Scratch().Number(size).view());
  }
}

void Encoder::Number(uint32_t number, uint64_t value) {
  out_ += Scratch().Key(number, WireField::kVarint).Number(value).view();
}

void Encoder::One(uint32_t number, std::string_view bytes) {
  out_ += Scratch().Key(number, WireField::kBytes).Number(bytes.size()).view();
  out_ += bytes;
}

void Encoder::One(uint32_t number, double value) {
  out_ += Scratch().Key(number, WireField::kFixed64).Fixed(std::bit_cast<uint64_t>(value)).view();
}

void Encoder::One(uint32_t number, InstanceId id) {
  Scratch field;
  field.Key(number, WireField::kBytes).Number(16);
  out_ += field.Fixed(__builtin_bswap64(id.high)).Fixed(__builtin_bswap64(id.low)).view();
}

void Encoder::One(uint32_t number, absl::Time time) {
  const timespec parts = absl::ToTimespec(time);
  Seconds(number, parts.tv_sec, parts.tv_nsec);
}

void Encoder::One(uint32_t number, absl::Duration duration) {
  const int64_t seconds = absl::ToInt64Seconds(duration);
  Seconds(number, seconds, absl::ToInt64Nanoseconds(duration - absl::Seconds(seconds)));
}

void Encoder::Seconds(uint32_t number, int64_t seconds, int64_t nanos) {
  const int64_t within = std::clamp(seconds, -kEndlessSeconds, kEndlessSeconds);
  const size_t start = Open(number);
  Number(1, within);
  if (nanos != 0 && within == seconds) Number(2, nanos);
  Close(start);
}

absl::Status Decoder::status() const {
  if (fault_.empty()) return absl::OkStatus();
  return MakeError(Error::kInvalid, (path_.empty() ? "the message" : path_) + ' ' + fault_);
}

bool Decoder::Fail(std::string_view fault) {
  fault_ = fault;
  return false;
}

bool Decoder::Within(const char* name) {
  path_ = path_.empty() ? name : name + ('.' + path_);
  return false;
}

bool Decoder::Skip(const WireField& field) {
  return unknown_ == Unknown::kIgnore ||
         Fail("has a field " + std::to_string(field.number) + ", which this release does not know");
}

bool Decoder::CountItem() {
  return unknown_ == Unknown::kIgnore || ++items_ <= kMostItems || Fail("has too many items");
}

bool Decoder::Number(std::string_view& rest, uint64_t& value) {
  if (rest.empty() || static_cast<uint8_t>(rest[0]) >= 0x80) return LongNumber(rest, value);
  value = static_cast<uint8_t>(rest[0]);
  rest.remove_prefix(1);
  return true;
}

bool Decoder::LongNumber(std::string_view& rest, uint64_t& value) {
  value = 0;
  for (size_t i = 0; i < std::min<size_t>(rest.size(), 10); ++i) {
    const auto byte = static_cast<uint8_t>(rest[i]);
    value |= uint64_t{byte & 0x7fU} << 7 * i;
    if (byte >= 0x80) continue;
    rest.remove_prefix(i + 1);
    return true;
  }
  return Fail("is not Protobuf");
}

bool Decoder::Next(std::string_view& rest, WireField& field) {
  uint64_t key = 0;
  if (!Number(rest, key)) return false;
  field.number = key >> 3;
  field.type = static_cast<WireField::Type>(key & 7);
  if (field.number == 0) return Fail("is not Protobuf");
  if (field.type == WireField::kVarint) return Number(rest, field.value);
  uint64_t size = field.type == WireField::kFixed64 ? 8 : 4;
  if (field.type == WireField::kBytes) {
    if (!Number(rest, size)) return false;
  } else if (field.type != WireField::kFixed64 && field.type != WireField::kFixed32) {
    return Fail("is not Protobuf");
  }
  if (size > rest.size()) return Fail("is cut short");
  field.bytes = rest.substr(0, size);
  rest.remove_prefix(size);
  return true;
}

bool Decoder::One(const WireField& field, std::string& text) {
  if (!Expect(field, WireField::kBytes)) return false;
  text = field.bytes;
  return true;
}

bool Decoder::One(const WireField& field, Bytes& bytes) {
  if (!Expect(field, WireField::kBytes)) return false;
  bytes = field.bytes;
  return true;
}

bool Decoder::One(const WireField& field, double& value) {
  if (!Expect(field, WireField::kFixed64)) return false;
  value = std::bit_cast<double>(LittleEndian(field.bytes));
  return true;
}

bool Decoder::One(const WireField& field, InstanceId& id) {
  if (!Expect(field, WireField::kBytes)) return false;
  if (field.bytes.size() != 16) return Fail("must be the 16 bytes of a UUID");
  id = {__builtin_bswap64(LittleEndian(field.bytes.substr(0, 8))),
        __builtin_bswap64(LittleEndian(field.bytes.substr(8)))};
  return true;
}

bool Decoder::One(const WireField& field, absl::Time& time) {
  absl::Duration since;
  if (!One(field, since)) return false;
  time = absl::UnixEpoch() + since;
  return true;
}

bool Decoder::One(const WireField& field, absl::Duration& duration) {
  SecondsAndNanos parts;
  if (!One(field, parts)) return false;
  duration = absl::Seconds(parts.seconds) + absl::Nanoseconds(parts.nanos);
  if (parts.seconds >= kEndlessSeconds) duration = absl::InfiniteDuration();
  if (parts.seconds <= -kEndlessSeconds) duration = -absl::InfiniteDuration();
  return true;
}

}  // namespace dormouse::remote
