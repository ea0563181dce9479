// What a store holds, in words. Tables and PrintLine escape them.

#ifndef DORMOUSE_TOOLS_CLI_WORDS_H_
#define DORMOUSE_TOOLS_CLI_WORDS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/instance.h"
#include "dormouse/message.h"
#include "tools/terminal/table.h"

namespace dormouse::cli {

// RFC 3339 in UTC, cut to the millisecond.
std::string TimeText(absl::Time time);

// In its two largest units: "2h 5m". REQUIRES: it is not negative.
std::string Roughly(absl::Duration span);

// "in 2h 5m", "3s ago".
std::string FromNow(absl::Time time, absl::Time now);

// Both: "2030-01-01T09:00:00.000Z (in 2h 5m)".
std::string TimeAndFromNow(absl::Time time, absl::Time now);

// `text`, or its start and "...". It cuts no character in two.
std::string Shortened(std::string_view text, size_t max_bytes);

// The size of `bytes` and their start: `5 B  "hello"`.
std::string Preview(const Bytes& bytes);

// "key order/1042" or "id 6f1c...".
std::string AddressOf(const Message& message);

// A table of instances, one to a row.
std::vector<terminal::Column> InstanceColumns();
std::vector<std::string> InstanceRow(const Summary& instance, absl::Time now);

// A table of dead letters.
std::vector<terminal::Column> LetterColumns();
std::vector<std::string> LetterRow(const DeadLetter& letter, absl::Time now);

// Names and values in two columns. A name that repeats is shown once.
class Facts {
 public:
  void Add(const std::string& name, std::string value);
  absl::Status Finish() { return table_.Finish(); }

 private:
  terminal::Table table_{{{}, {}}};
  std::string last_name_;
};

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_WORDS_H_
