#include "tools/cli/words.h"

#include <array>
#include <cstdint>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "dormouse/names.h"
#include "tools/terminal/text.h"

namespace dormouse::cli {
namespace {

// What is out of the ordinary about it.
std::string Remarks(const Summary& instance) {
  std::vector<std::string> remarks;
  if (!instance.initialized) remarks.emplace_back("uninitialized");
  if (instance.suspended) {
    const std::string reason = instance.suspension_reason.value_or("");
    remarks.push_back(reason.empty() ? "suspended" : "suspended: " + Shortened(reason, 40));
  }
  if (instance.locked_by) remarks.push_back("locked by " + *instance.locked_by);
  if (instance.affinity) remarks.push_back("pinned to " + *instance.affinity);
  if (instance.cancel_requested) remarks.emplace_back("cancel requested");
  if (instance.attempts > 0) remarks.push_back(terminal::FormatCount(instance.attempts, "attempt"));
  if (instance.message_count > 0) {
    remarks.push_back(terminal::FormatCount(instance.message_count, "message"));
  }
  return absl::StrJoin(remarks, ", ");
}

}  // namespace

std::string Roughly(absl::Duration span) {
  constexpr std::array<std::pair<int64_t, char>, 4> kUnits{
      {{86'400, 'd'}, {3'600, 'h'}, {60, 'm'}, {1, 's'}}};
  const int64_t seconds = absl::ToInt64Seconds(span);
  if (seconds == 0) return absl::StrFormat("%dms", absl::ToInt64Milliseconds(span));
  size_t unit = 0;
  while (seconds < kUnits[unit].first) ++unit;
  std::string text = absl::StrFormat("%d%c", seconds / kUnits[unit].first, kUnits[unit].second);
  if (const int64_t rest = seconds % kUnits[unit].first; rest > 0) {
    const auto [size, letter] = kUnits[unit + 1];
    if (rest >= size) absl::StrAppendFormat(&text, " %d%c", rest / size, letter);
  }
  return text;
}

std::string TimeText(absl::Time time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
}

std::string FromNow(absl::Time time, absl::Time now) {
  return time > now ? "in " + Roughly(time - now) : Roughly(now - time) + " ago";
}

std::string TimeAndFromNow(absl::Time time, absl::Time now) {
  return absl::StrFormat("%s (%s)", TimeText(time), FromNow(time, now));
}

std::string Shortened(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  size_t end = max_bytes;
  while (end + 3 > max_bytes && (text[end] & 0xc0) == 0x80) --end;
  return std::string(text.substr(0, end)) + "...";
}

std::string Preview(const Bytes& bytes) {
  std::string size = terminal::FormatBytes(bytes.size());
  if (bytes.empty()) return size;
  const std::string start = terminal::Escape(Shortened(bytes.view(), 64));
  return absl::StrFormat("%s  \"%s\"", size, Shortened(start, 48));
}

std::string AddressOf(const Message& message) {
  return message.id ? "id " + message.id->ToString() : "key " + message.key.value_or("");
}

std::vector<terminal::Column> InstanceColumns() {
  return {{"ID"}, {"TYPE"}, {"STATUS"}, {"DUE"}, {"UPDATED"}, {"KEY"}, {"REMARKS"}};
}

std::vector<std::string> InstanceRow(const Summary& instance, absl::Time now) {
  std::string key = instance.keys.empty() ? "-" : instance.keys[0];
  if (instance.keys.size() > 1) absl::StrAppendFormat(&key, " +%d", instance.keys.size() - 1);
  return {instance.id.ToString(),
          instance.type,
          std::string(NameOf(instance.status)),
          instance.pending_timer ? FromNow(*instance.pending_timer, now) : "-",
          FromNow(instance.updated, now),
          std::move(key),
          Remarks(instance)};
}

std::vector<terminal::Column> LetterColumns() {
  return {{"NUMBER", true}, {"DIED"}, {"CAUSE"}, {"SENT TO"}, {"MESSAGE ID"}, {"PAYLOAD"}};
}

std::vector<std::string> LetterRow(const DeadLetter& letter, absl::Time now) {
  return {std::to_string(letter.number),
          FromNow(letter.died, now),
          std::string(NameOf(letter.cause)),
          AddressOf(letter),
          letter.message_id.empty() ? "-" : letter.message_id,
          Preview(letter.payload)};
}

void Facts::Add(const std::string& name, std::string value) {
  const bool repeated = std::exchange(last_name_, name) == name;
  // Finish repeats a failure to print.
  table_.Add({repeated ? "" : name, std::move(value)}).IgnoreError();
}

}  // namespace dormouse::cli
