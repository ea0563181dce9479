#include "api/json/reader.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "dormouse/errors.h"

namespace dormouse::json {
namespace {

using Kind = Value::Kind;

// Enough of `text` to recognize it by, cut between characters.
std::string Excerpt(std::string_view text) {
  size_t size = 64;
  if (text.size() <= size) return std::string(text);
  while (size > 0 && (text[size] & 0xc0) == 0x80) --size;
  return std::string(text.substr(0, size)) + "...";
}

std::string Quote(std::string_view text) {
  std::string quoted;
  AppendString(Excerpt(text), quoted);
  return quoted;
}

std::string Describe(const Value& value) {
  switch (value.kind) {
    case Kind::kNull:
      return "null";
    case Kind::kString:
      return Quote(value.text);
    case Kind::kArray:
      return "an array";
    case Kind::kObject:
      return "an object";
    default:
      return Excerpt(value.text);
  }
}

// `path`, then a member's name, which is quoted unless it is a plain word.
std::string Extend(const std::string& path, std::string_view name) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  const bool word = !name.empty() && std::ranges::all_of(name, plain);
  return path + (path.empty() ? "" : ".") + (word ? Excerpt(name) : Quote(name));
}

// Abseil skips spaces and needs no padding, so that much plain text would pass for base64. The
// size of the result tells.
bool DecodeBase64(std::string_view text, std::string& out) {
  const size_t padding = text.ends_with("==") ? 2 : static_cast<size_t>(text.ends_with('='));
  return text.size() % 4 == 0 && absl::Base64Unescape({text.data(), text.size()}, &out) &&
         out.size() + padding == text.size() / 4 * 3;
}

absl::Status DecodeString(const Node& node, std::string_view text, std::string& out) {
  if (!text.starts_with(kBinaryMark)) {
    out = text;
  } else if (!DecodeBase64(text.substr(kBinaryMark.size()), out)) {
    return node.Refuse("has the mark of a binary string, but no base64 after it");
  }
  return absl::OkStatus();
}

}  // namespace

std::string_view Node::WholeNumber() const {
  const std::string_view text = value_.text;
  if (is(Kind::kReal) && text.ends_with(".0")) return text.substr(0, text.size() - 2);
  return is(Kind::kInteger) ? text : std::string_view();
}

std::string Node::Path() const {
  if (parent_ == nullptr) return "";
  if (parent_->is(Kind::kObject)) return Extend(parent_->Path(), value_.name);
  return absl::StrFormat("%s[%d]", parent_->Path(), &value_ - parent_->value_.items.data());
}

absl::Status Node::Refuse(std::string_view problem) const {
  return MakeError(Error::kInvalid,
                   absl::StrFormat("%s %s", parent_ == nullptr ? "the JSON" : Path(), problem));
}

absl::Status Node::MustBe(std::string_view form) const {
  return Refuse(absl::StrFormat("is %s, but must be %s", Describe(value_), form));
}

absl::Status Node::MustBeOneOf(std::span<const char* const> names) const {
  return MustBe("one of " + absl::StrJoin(names, ", "));
}

absl::Status Read(const Node& node, bool& out) {
  if (!node.is(Kind::kBool)) return node.MustBe("true or false");
  out = node.value().text == "true";
  return absl::OkStatus();
}

absl::Status Read(const Node& node, double& out) {
  const bool number = node.is(Kind::kReal) || node.is(Kind::kInteger);
  return number && ParseNumber(node.value().text, out) ? absl::OkStatus() : node.MustBe("a number");
}

absl::Status Read(const Node& node, std::string& out) {
  if (!node.is(Kind::kString)) return node.MustBe("a string");
  return DecodeString(node, node.value().text, out);
}

absl::StatusOr<std::string> ReadName(const Node& member) {
  std::string name;
  DM_RETURN_IF_ERROR(DecodeString(member, member.value().name, name));
  return name;
}

absl::Status Read(const Node& node, Bytes& out) {
  std::string bytes;
  if (!node.is(Kind::kString) || !DecodeBase64(node.value().text, bytes)) {
    return node.MustBe("base64, with padding and no spaces or line breaks");
  }
  out = bytes;
  return absl::OkStatus();
}

absl::Status Read(const Node& node, absl::Time& out) {
  const auto time = node.is(Kind::kString) ? FromRfc3339(node.value().text) : std::nullopt;
  if (!time) return node.MustBe(kTimeForm);
  out = *time;
  return absl::OkStatus();
}

absl::Status Read(const Node& node, absl::Duration& out) {
  if (node.is(Kind::kString) && absl::ParseDuration(node.value().text, &out)) {
    return absl::OkStatus();
  }
  return node.MustBe("a duration in a string, such as \"250ms\", \"30s\" or \"1h30m\"");
}

absl::Status Read(const Node& node, InstanceId& out) {
  const absl::StatusOr<InstanceId> id = InstanceId::Parse(node.value().text);
  if (!id.ok()) return node.MustBe("a UUID, which has 8-4-4-4-12 hex digits");
  out = *id;
  return absl::OkStatus();
}

absl::Status Read(const Node& node, Fence& out) {
  uint64_t number = 0;
  if (!node.is(Kind::kString) || !ParseNumber(node.value().text, number)) {
    return node.MustBe("a string of decimal digits");
  }
  out = Fence{number};
  return absl::OkStatus();
}

absl::Status Read(const Node& node, Property& out) {
  if (node.is(Kind::kBool)) return Read(node, out.emplace<bool>());
  if (node.is(Kind::kInteger)) return Read(node, out.emplace<int64_t>());
  if (node.is(Kind::kReal)) return Read(node, out.emplace<double>());
  if (node.is(Kind::kString)) return Read(node, out.emplace<std::string>());
  if (node.is(Kind::kObject) && node.value().items.size() == 1) {
    const Node tagged(node, node.value().items.front());
    if (tagged.value().name == kTimeTag) return Read(tagged, out.emplace<absl::Time>());
    if (tagged.value().name == kBytesTag) return Read(tagged, out.emplace<Bytes>());
  }
  return node.MustBe(R"(true, false, a number, a string, {"time": ...} or {"bytes": ...})");
}

ObjectReader::ObjectReader(const Node& node) : node_(node) {
  if (node.is(Kind::kObject)) {
    members_ = node.value().items;
    taken_.resize(members_.size());
  } else {
    status_ = node.MustBe("an object");
  }
}

void ObjectReader::Optional(std::string_view name, absl::Duration& out) {
  ReadMember(name, out);
  out = Milliseconds(name).value_or(out);
}

void ObjectReader::Optional(std::string_view name, std::optional<absl::Duration>& out) {
  ReadMember(name, out);
  if (const std::optional<absl::Duration> given = Milliseconds(name)) out = given;
}

std::optional<absl::Duration> ObjectReader::Milliseconds(std::string_view name) {
  const Value* member = Take(std::string(name) + "_ms");
  if (member == nullptr || !status_.ok()) return std::nullopt;
  const Node node(node_, *member);
  uint64_t count = 0;
  status_ = Find(name) == nullptr ? Read(node, count)
                                  : node.Refuse(absl::StrFormat("is given with %s", name));
  if (!status_.ok()) return std::nullopt;
  return std::in_range<int64_t>(count) ? absl::Milliseconds(static_cast<int64_t>(count))
                                       : absl::InfiniteDuration();
}

void ObjectReader::Require(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (status_.ok() && Find(name) == nullptr) {
      status_ = MakeError(Error::kInvalid, Extend(node_.Path(), name) + " is missing");
    }
  }
}

absl::Status ObjectReader::Finish() const {
  for (size_t i = 0; i < members_.size(); ++i) {
    if (taken_[i]) continue;
    const Node member(node_, members_[i]);
    return Find(members_[i].name) != &members_[i] ? member.Repeated()
                                                  : member.Refuse("is not a known field");
  }
  return status_;
}

const Value* ObjectReader::Find(std::string_view name) const {
  const auto member = std::ranges::find(members_, name, &Value::name);
  return member == members_.end() ? nullptr : &*member;
}

const Value* ObjectReader::Take(std::string_view name) {
  const Value* member = Find(name);
  if (member != nullptr) taken_[member - members_.data()] = true;
  return member;
}

}  // namespace dormouse::json
