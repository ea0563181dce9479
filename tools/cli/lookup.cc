#include "tools/cli/lookup.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/cli/arguments.h"
#include "tools/terminal/output.h"

namespace dormouse::cli {
namespace {

constexpr size_t kDigitsForAChange = 8;

// Imported keys are GUIDs in lower case, and SQL Server shows them in upper.
absl::StatusOr<std::optional<Found>> FindHolder(const Reader& reader, const std::string& text) {
  std::vector<std::string> spellings{text};
  if (const auto guid = InstanceId::Parse(text); guid.ok()) spellings.push_back(guid->ToString());
  for (const std::string& key : spellings) {
    DM_ASSIGN_OR_RETURN(std::optional<Summary> holder, FindByKey(reader, key));
    if (holder) return Found{*std::move(holder), key};
  }
  return std::nullopt;
}

absl::Status Ambiguous(const std::string& text, const std::optional<Found>& holder,
                       const std::vector<Summary>& by_id) {
  const auto note = [](const Summary& instance, const char* how) {
    terminal::Note(absl::StrFormat("  %s  by its %-3s  %s%s", instance.id.ToString(), how,
                                   instance.type,
                                   instance.keys.empty() ? "" : "  " + instance.keys[0]));
  };
  if (holder) note(holder->instance, "key");
  for (size_t i = 0; i < std::min(by_id.size(), kMaxCandidates); ++i) note(by_id[i], "id");
  if (by_id.size() > kMaxCandidates) terminal::Note("  and more");
  return MakeError(Error::kInvalid,
                   absl::StrFormat("\"%s\" fits each of the instances above: %s", text,
                                   holder ? "give it with --key or --id" : "give more of the id"));
}

}  // namespace

std::optional<std::string> AsPrefix(const std::string& text) {
  if (const absl::StatusOr<InstanceId> id = InstanceId::Parse(text); id.ok()) return id->ToString();
  const std::string nil = InstanceId().ToString();
  if (text.empty() || text.size() > nil.size()) return std::nullopt;
  const auto fits = [](char c, char shape) {
    return shape == '-' ? c == '-' : absl::ascii_isxdigit(c);
  };
  if (!std::equal(text.begin(), text.end(), nil.begin(), fits)) return std::nullopt;
  return absl::AsciiStrToLower(text);
}

absl::StatusOr<std::vector<Summary>> FindByPrefix(const Reader& reader, const std::string& prefix) {
  DM_ASSIGN_OR_RETURN(const InstanceId first,
                      InstanceId::Parse(prefix + InstanceId().ToString().substr(prefix.size())));
  std::vector<Summary> found;
  for (InstanceId from = first; found.size() <= kMaxCandidates;) {
    // One at a time, so that damage to a later record is not in the way.
    DM_ASSIGN_OR_RETURN(std::vector<WholeInstance> next,
                        reader.Scan(from, 1, Reader::With::kRecord));
    if (next.empty() || !next[0].id.ToString().starts_with(prefix)) break;
    from = next[0].id;
    found.push_back(std::move(next[0]));
    if (prefix == from.ToString()) break;
    if (++from.low == 0 && ++from.high == 0) break;
  }
  return found;
}

void InstanceName::Declare(Command& command) {
  command.Optional("INSTANCE", either, "An id, the start of one, or a key");
  command.Optional("--id ID", id, "In place of INSTANCE: an id or the start of one");
  command.Optional("--key KEY", key, "In place of INSTANCE: a key");
}

absl::StatusOr<Found> Find(const Reader& reader, const InstanceName& name, Purpose purpose) {
  if (int{name.either.has_value()} + int{name.id.has_value()} + int{name.key.has_value()} != 1) {
    return MakeError(Error::kInvalid, "give one of INSTANCE, --id and --key");
  }
  const std::string text = name.either.value_or(name.id.value_or(name.key.value_or("")));
  if (text.empty()) return MakeError(Error::kInvalid, "the id or key is empty");
  const std::optional<std::string> prefix = name.key ? std::nullopt : AsPrefix(text);
  if (name.id && !prefix) return BadArgument("--id", text, "a UUID or the start of one");

  std::optional<Found> holder;
  if (!name.id) {
    DM_ASSIGN_OR_RETURN(holder, FindHolder(reader, text));
  }
  std::vector<Summary> by_id;
  if (prefix) {
    DM_ASSIGN_OR_RETURN(by_id, FindByPrefix(reader, *prefix));
  }
  if (holder) std::erase_if(by_id, [&](const Summary& s) { return s.id == holder->instance.id; });
  if (by_id.size() > (holder ? 0 : 1)) return Ambiguous(text, holder, by_id);
  if (holder) return *std::move(holder);
  if (by_id.empty()) {
    const char* what = name.id ? "id" : "id or key";
    return MakeError(Error::kNotFound,
                     absl::StrFormat("no instance has the %s \"%s\"", prefix ? what : "key", text));
  }
  if (purpose == Purpose::kChange && name.either && text.size() < kDigitsForAChange) {
    return MakeError(Error::kInvalid,
                     absl::StrFormat("no instance has the key \"%s\"; if you mean the id %s, give "
                                     "%d of its digits, or use --id",
                                     text, by_id[0].id.ToString(), kDigitsForAChange));
  }
  return Found{.instance = std::move(by_id[0])};
}

absl::StatusOr<std::optional<Summary>> FindById(const Reader& reader, InstanceId id) {
  DM_ASSIGN_OR_RETURN(std::vector<Summary> found, FindByPrefix(reader, id.ToString()));
  if (found.empty()) return std::nullopt;
  return std::move(found[0]);
}

absl::StatusOr<std::optional<Summary>> FindByKey(const Reader& reader, const std::string& key) {
  DM_ASSIGN_OR_RETURN(Listing listing, reader.List({.key = key}, {.limit = 1}));
  if (listing.instances.empty()) return std::nullopt;
  return std::move(listing.instances[0]);
}

}  // namespace dormouse::cli
