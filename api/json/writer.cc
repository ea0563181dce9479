#include "api/json/writer.h"

#include <cstdint>
#include <type_traits>
#include <variant>

#include "absl/strings/escaping.h"
#include "api/json/syntax.h"

namespace dormouse::json {

void Writer::Write(double value) { AppendReal(value, out_); }

void Writer::Write(std::string_view text) {
  if (text.starts_with(kBinaryMark) || !AppendString(text, out_)) WriteBase64(kBinaryMark, text);
}

void Writer::Write(Prose prose) {
  if (!AppendString(prose.text, out_)) Write(absl::CHexEscape(std::string(prose.text)));
}

void Writer::Write(const Bytes& bytes) { WriteBase64("", bytes.view()); }

void Writer::Write(absl::Time time) {
  HasTextForm(time) ? Write(ToRfc3339(time)) : Write(std::nullopt);
}

void Writer::Write(absl::Duration duration) { Write(absl::FormatDuration(duration)); }

void Writer::Write(InstanceId id) { Write(id.ToString()); }

// As text, because many readers of JSON round a number to 53 bits.
void Writer::Write(Fence fence) { Write(std::to_string(static_cast<uint64_t>(fence))); }

void Writer::WriteTagged(std::string_view tag, const auto& value) {
  OpenObject();
  Member(tag, value);
  CloseObject();
}

void Writer::Write(const Property& property) {
  std::visit(
      [this]<class T>(const T& value) {
        if constexpr (std::is_same_v<T, absl::Time>) {
          WriteTagged(kTimeTag, value);
        } else if constexpr (std::is_same_v<T, Bytes>) {
          WriteTagged(kBytesTag, value);
        } else {
          Write(value);
        }
      },
      property);
}

void Writer::WriteBase64(std::string_view prefix, std::string_view bytes) {
  // A piece at a time, so that a large state is not held twice. Whole groups need no padding.
  constexpr size_t kPieceBytes = size_t{3} << 12;
  if (bytes.size() > kPieceBytes) out_.reserve(out_.size() + (bytes.size() / 3 * 4) + kPieceBytes);
  out_.append(1, '"').append(prefix);
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    const std::string_view piece = bytes.substr(at, kPieceBytes);
    out_ += absl::Base64Escape({piece.data(), piece.size()});
  }
  out_ += '"';
}

}  // namespace dormouse::json
