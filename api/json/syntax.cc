#include "api/json/syntax.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "nlohmann/json.hpp"

namespace dormouse::json {
namespace {

using Json = nlohmann::json;
using Kind = Value::Kind;

// The library's message, without its error code or its copy of the last token, which may be huge.
std::string CauseOf(const Json::exception& error) {
  constexpr size_t kMaxBytes = 200;
  std::string_view cause = error.what();
  for (const std::string_view lead : {"] ", " - "}) {
    const size_t at = cause.substr(0, kMaxBytes).find(lead);
    if (at != std::string_view::npos) cause.remove_prefix(at + lead.size());
  }
  cause = cause.substr(0, kMaxBytes);
  return std::string(cause.substr(0, cause.find("; last read")));
}

constexpr auto kNeedsNoEscape = [](char c) {
  return c >= ' ' && c <= '~' && c != '"' && c != '\\';
};

// The library reads about 100 MB a second, and a state in base64 is most of a large document. So
// long strings that need no decoding go round it: it sees them empty.
struct Bypass {
  std::string rest;
  std::map<size_t, std::string_view> strings;  // By their place among all strings and names.
};

Bypass TakeOutLongStrings(std::string_view text) {
  constexpr size_t kLong = 256;
  Bypass bypass;
  size_t copied = 0;
  for (size_t place = 0, quote = text.find('"'); quote != std::string_view::npos; ++place) {
    const size_t start = quote + 1;
    size_t end = std::find_if_not(text.begin() + start, text.end(), kNeedsNoEscape) - text.begin();
    if (end - start >= kLong && text.substr(end).starts_with('"')) {
      bypass.strings.emplace(place, text.substr(start, end - start));
      bypass.rest += text.substr(copied, start - copied);
      copied = end;
    }
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    quote = text.find('"', end + 1);
  }
  if (copied != 0) bypass.rest += text.substr(copied);
  return bypass;
}

class TreeBuilder final : public Json::json_sax_t {
 public:
  static absl::StatusOr<Value> Build(std::string_view text, const Bypass& bypass,
                                     size_t max_values) {
    TreeBuilder builder(bypass, max_values);
    if (!Json::sax_parse(text.begin(), text.end(), &builder)) return builder.status_;
    return std::move(builder.root_);
  }

  bool null() override { return Add(Kind::kNull); }
  bool boolean(bool value) override { return Add(Kind::kBool, value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Add(Kind::kInteger, std::to_string(value)); }
  bool number_unsigned(uint64_t value) override {
    return Add(Kind::kInteger, std::to_string(value));
  }
  // Integers of more than 64 bits come here too.
  bool number_float(double value, const std::string& literal) override {
    if (literal.find_first_not_of("-0123456789") == std::string::npos) {
      return Add(Kind::kInteger, literal);
    }
    // Not the literal: the library has given that the decimal point of the process's locale.
    return Add(Kind::kReal, Json(value).dump());
  }
  bool string(std::string& text) override { return Add(Kind::kString, Restore(text)); }
  bool binary(Json::binary_t& /*bytes*/) override { return Fail(Error::kInvalid, "not JSON text"); }

  bool key(std::string& name) override {
    name_ = Restore(name);
    return true;
  }
  bool start_object(size_t /*size*/) override { return Open(Kind::kObject); }
  bool start_array(size_t /*size*/) override { return Open(Kind::kArray); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& error) override {
    return Fail(Error::kInvalid,
                absl::StrFormat("bad JSON at byte %d: %s", position, CauseOf(error)));
  }

 private:
  TreeBuilder(const Bypass& bypass, size_t max_values) : bypass_(bypass), max_values_(max_values) {}

  std::string Restore(std::string& text) {
    const auto taken = bypass_.strings.find(strings_++);
    return taken == bypass_.strings.end() ? std::move(text) : std::string(taken->second);
  }

  bool Add(Kind kind, std::string text = {}) {
    if (++values_ > max_values_) {
      return Fail(Error::kTooLarge,
                  absl::StrFormat("the JSON holds more than %d values", max_values_));
    }
    last_ = open_.empty() ? &root_ : &open_.back()->items.emplace_back();
    *last_ = {.kind = kind, .name = std::exchange(name_, {}), .text = std::move(text)};
    return true;
  }

  bool Open(Kind kind) {
    if (open_.size() == kMaxDepth) {
      return Fail(Error::kInvalid,
                  absl::StrFormat("the JSON is nested more than %d levels deep", kMaxDepth));
    }
    if (!Add(kind)) return false;
    open_.push_back(last_);
    return true;
  }

  bool Close() {
    open_.pop_back();
    return true;
  }

  bool Fail(Error error, std::string_view message) {
    status_ = MakeError(error, message);
    return false;
  }

  const Bypass& bypass_;
  const size_t max_values_;
  Value root_;
  std::vector<Value*> open_;  // Only the innermost grows, so none of them moves.
  Value* last_ = nullptr;
  std::string name_;
  size_t values_ = 0;
  size_t strings_ = 0;
  absl::Status status_;
};

// The library escapes C0. Terminals also act on DEL and on C1, which is C2 80 to C2 9F in UTF-8.
void AppendEscapingHighControls(std::string_view utf8, std::string& out) {
  for (const char c : utf8) {
    const auto byte = static_cast<unsigned char>(c);
    const bool ends_c1 = byte >= 0x80 && byte <= 0x9f && out.back() == '\xc2';
    if (ends_c1) out.pop_back();
    if (ends_c1 || byte == 0x7f) {
      absl::StrAppendFormat(&out, "\\u%04x", byte);
    } else {
      out += c;
    }
  }
}

}  // namespace

absl::StatusOr<Value> Parse(std::string_view text, size_t max_values) {
  // The library would take it for the end of the text, and ignore what follows.
  if (const size_t at = text.find('\0'); at != std::string_view::npos) {
    return MakeError(
        Error::kInvalid,
        absl::StrFormat("bad JSON at byte %d: a NUL; the text must be UTF-8, not UTF-16", at + 1));
  }
  if (const Bypass bypass = TakeOutLongStrings(text); !bypass.strings.empty()) {
    // A failure is found again below, where its position is the true one.
    if (auto root = TreeBuilder::Build(bypass.rest, bypass, max_values); root.ok()) return root;
  }
  return TreeBuilder::Build(text, {}, max_values);
}

bool AppendString(std::string_view text, std::string& out) {
  if (std::ranges::all_of(text, kNeedsNoEscape)) {
    out.append(1, '"').append(text).append(1, '"');
    return true;
  }
  try {
    AppendEscapingHighControls(Json(text).dump(), out);
    return true;
  } catch (const Json::type_error&) {
    return false;
  }
}

void AppendReal(double value, std::string& out) { out += Json(value).dump(); }

}  // namespace dormouse::json
