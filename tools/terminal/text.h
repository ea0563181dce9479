// Stored text and figures, as people read them.

#ifndef DORMOUSE_TOOLS_TERMINAL_TEXT_H_
#define DORMOUSE_TOOLS_TERMINAL_TEXT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace dormouse::terminal {

// `text` on one line, with nothing that a terminal would obey or hide. Control characters, those
// that change the direction of text and bytes that are not UTF-8 become \n, \x1b, \u202e and so on.
std::string Escape(std::string_view text);

// How many columns of a terminal `escaped` fills. REQUIRES: it came from Escape.
size_t Width(std::string_view escaped);

// "100,000".
std::string FormatCount(uint64_t count);

// "1 instance", "2,000 instances".
std::string FormatCount(uint64_t count, std::string_view noun);

// "512 B", "1.5 KiB", "20.0 MiB".
std::string FormatBytes(uint64_t bytes);

}  // namespace dormouse::terminal

#endif  // DORMOUSE_TOOLS_TERMINAL_TEXT_H_
