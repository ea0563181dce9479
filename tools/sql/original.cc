#include "tools/sql/original.h"

#include <charconv>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tools/sql/schema.h"
#include "tools/sql/value.h"

namespace dormouse::sql {
namespace {

constexpr std::string_view kValueTag = ".Value";
constexpr std::string_view kVersionTag = "; Version=";
constexpr std::string_view kPackageTag = "; Package=";

// -1 unless it starts with a number. The callers check the rest by writing the text again.
int64_t LeadingNumber(std::string_view text) {
  int64_t number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

InstanceId GuidOf(std::string_view name) {
  const std::optional<InstanceId> guid = ParseGuid(name);
  return guid ? *guid : HashedName(name);
}

std::string ChangeName(int64_t change_time) {
  return absl::StrFormat("%s%019d", kChangePrefix, change_time);
}

std::optional<int64_t> ChangeTimeOf(std::string_view metadata_name) {
  if (!metadata_name.starts_with(kChangePrefix)) return std::nullopt;
  const int64_t time = LeadingNumber(metadata_name.substr(kChangePrefix.size()));
  return time >= 0 && ChangeName(time) == metadata_name ? std::optional(time) : std::nullopt;
}

std::optional<Promoted> Promoted::Parse(std::string_view property_name) {
  const size_t at = property_name.rfind(kValueTag);
  if (at == std::string_view::npos) return std::nullopt;
  const Promoted promoted{
      property_name.substr(0, at),
      static_cast<size_t>(LeadingNumber(property_name.substr(at + kValueTag.size())))};
  if (promoted.number > kPromotedValues || promoted.ToString() != property_name) {
    return std::nullopt;
  }
  return promoted;
}

std::string Promoted::ToString() const {
  return std::string(promotion).append(kValueTag) + std::to_string(number);
}

std::vector<std::string> ParseBookmarks(std::string_view text) {
  std::vector<std::string> names;
  for (const absl::string_view part : absl::StrSplit(absl::string_view(text.data(), text.size()),
                                                     absl::ByAnyChar("\r\n"), absl::SkipEmpty())) {
    std::string_view line(part.data(), part.size());
    if (line.starts_with('[') && line.ends_with(']')) line = line.substr(1, line.size() - 2);
    names.emplace_back(line.substr(0, line.find(": ")));
  }
  return names;
}

std::string FormatBookmarks(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text.append("[").append(name).append(": ]\r\n");
  return text;
}

Identity Identity::Parse(std::string_view text) {
  Identity identity;
  std::string_view rest = text;
  if (const size_t at = rest.find(kPackageTag); at != std::string_view::npos) {
    identity.package = rest.substr(at + kPackageTag.size());
    rest = rest.substr(0, at);
  }
  if (const size_t at = rest.find(kVersionTag); at != std::string_view::npos) {
    const std::vector<std::string> parts =
        absl::StrSplit(std::string(rest.substr(at + kVersionTag.size())), '.');
    for (const std::string& part : parts) identity.version.push_back(LeadingNumber(part));
    rest = rest.substr(0, at);
  }
  identity.name = rest;
  const size_t parts = identity.version.size();
  if (parts != 1 && parts <= 4 && identity.ToString() == text) return identity;
  return {.name = std::string(text)};
}

std::string Identity::ToString() const {
  std::string text = name;
  if (!version.empty()) text.append(kVersionTag).append(absl::StrJoin(version, "."));
  if (package) text.append(kPackageTag).append(*package);
  return text;
}

InstanceId Identity::AnyRevisionHash() const {
  Identity cut = *this;
  if (version.size() == 4) cut.version.pop_back();
  if (version.size() == 2) cut.version[0] = version[1];  // A slip of the original's.
  return HashedName(cut.ToString());
}

}  // namespace dormouse::sql
