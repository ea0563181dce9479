// The FlatBuffers plumbing that the rest of this folder shares.

#ifndef DORMOUSE_FORMAT_FLAT_H_
#define DORMOUSE_FORMAT_FLAT_H_

#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>

#include "dormouse/bytes.h"
#include "flatbuffers/flatbuffers.h"

namespace dormouse::format {

static_assert(std::endian::native == std::endian::little, "integers are stored by copying them");

template <class Struct>
std::string_view BytesOf(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string_view ViewOf(const flatbuffers::String* text) {
  return text == nullptr ? std::string_view() : std::string_view(text->c_str(), text->size());
}

// Takes Bytes, not a view, for its alignment.
template <class Table>
bool Verify(const Bytes& bytes) {
  if (bytes.empty() || bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return false;
  constexpr uint32_t kMaxDepth = 8;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                                 kMaxDepth, /*_max_tables=*/static_cast<uint32_t>(bytes.size()));
  return verifier.VerifyBuffer<Table>(nullptr);
}

template <class Table>
const Table& Root(const Bytes& bytes) {
  return *flatbuffers::GetRoot<Table>(bytes.data());
}

// Returns the buffer whose root `fill(builder)` returns.
template <class Fill>
Bytes Build(const Fill& fill) {
  thread_local flatbuffers::FlatBufferBuilder builder;  // Saves an allocation on every save.
  builder.Finish(fill(builder));
  Bytes bytes(std::string_view(reinterpret_cast<const char*>(builder.GetBufferPointer()),
                               builder.GetSize()));
  constexpr size_t kLargestKept = 64 << 10;
  bytes.size() > kLargestKept ? builder.Reset() : builder.Clear();
  return bytes;
}

template <class Native>
Bytes Pack(const Native& native) {
  return Build([&](auto& builder) { return Native::TableType::Pack(builder, &native); });
}

template <class Table>
typename Table::NativeTableType Unpack(const Table& table) {
  typename Table::NativeTableType native;
  table.UnPackTo(&native);
  return native;
}

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_FLAT_H_
