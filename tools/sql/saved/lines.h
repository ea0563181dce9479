#ifndef DORMOUSE_TOOLS_SQL_SAVED_LINES_H_
#define DORMOUSE_TOOLS_SQL_SAVED_LINES_H_

#include <iconv.h>

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

namespace dormouse::sql::saved {

// Room for a state of the default limit, as hex, several times over.
inline constexpr size_t kMaxRowBytes = 512 << 20;

struct Line {
  std::string_view text;
  std::string_view ending;  // CR LF, LF or CR. Empty at the end of the file.
};

// The lines of a file in UTF-8 or UTF-16, as UTF-8. Damaged UTF-16 becomes bytes that are not
// UTF-8.
class Lines {
 public:
  explicit Lines(const std::string& path);
  Lines(const Lines&) = delete;
  Lines& operator=(const Lines&) = delete;
  ~Lines();

  // The line that is next, which is valid until another is looked at. None at the end, or after a
  // failure.
  std::optional<Line> Peek();
  // REQUIRES: Peek has just given a line.
  void Pop();

  // Ends the reading.
  void Fail(std::string cause);
  const std::string& failure() const { return failure_; }

  uint64_t number() const { return popped_ + 1; }  // Of the line that is next.
  uint64_t bytes_read() const { return bytes_read_; }

 private:
  void ReadRaw();
  // Appends more text to `text_`. False at the end.
  bool Fill();

  std::ifstream file_;
  std::optional<iconv_t> from_utf16_;
  std::string raw_;  // Read, and not yet in `text_`.
  std::string text_;
  size_t start_ = 0;  // Of the next line.
  std::optional<Line> next_;
  uint64_t popped_ = 0;
  uint64_t bytes_read_ = 0;
  std::string failure_;
};

}  // namespace dormouse::sql::saved

#endif  // DORMOUSE_TOOLS_SQL_SAVED_LINES_H_
