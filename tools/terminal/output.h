// Standard output and standard error. Use them from one thread at a time.

#ifndef DORMOUSE_TOOLS_TERMINAL_OUTPUT_H_
#define DORMOUSE_TOOLS_TERMINAL_OUTPUT_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "api/json/writer.h"

namespace dormouse::terminal {

// Writes `text` as it is to standard output, through a buffer unless that is a terminal. A failure
// is `io_error`, and every later call repeats it.
absl::Status Print(std::string_view text);
absl::Status Flush();

// One line of JSON, which is safe on a terminal.
absl::Status PrintJson(const auto& value) { return Print(json::ToJson(value) + '\n'); }

// The same, of an object: PrintObject("id", id, "count", 2).
absl::Status PrintObject(const auto&... names_and_values) {
  std::string line;
  json::Writer writer(line);
  const auto add = [&](auto& self, const char* name, const auto& value,
                       const auto&... rest) -> void {
    writer.Member(name, value);
    if constexpr (sizeof...(rest) > 0) self(self, rest...);
  };
  writer.OpenObject();
  add(add, names_and_values...);
  writer.CloseObject();
  return Print(line + '\n');
}

// One line for a person, which it escapes.
absl::Status PrintLine(std::string_view text);

// The same on standard error, after all that has been printed.
void Note(std::string_view text);

// Whether standard output is a terminal.
bool OnTerminal();

// Whether printing has failed because nobody reads the pipe any more.
bool ReaderHasLeft();

}  // namespace dormouse::terminal

#endif  // DORMOUSE_TOOLS_TERMINAL_OUTPUT_H_
