#ifndef DORMOUSE_TOOLS_SQL_SAVED_FIELDS_H_
#define DORMOUSE_TOOLS_SQL_SAVED_FIELDS_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tools/sql/saved/lines.h"

struct csv_parser;  // NOLINT(readability-identifier-naming): libcsv's.

namespace dormouse::sql::saved {

// The fields of one row, gathered a line at a time.
class Fields {
 public:
  Fields();
  ~Fields();

  void Start(char separator);
  // Where `may_quote`, the first line with a field that starts with a quote makes the rest of the
  // row CSV. Until then, a line continues the last field of the line before.
  void Add(Line line, bool may_quote);

  enum class Quoting : char { kNone, kOpen, kClosed, kBroken };
  Quoting quoting() const { return quoting_; }

  // True when the row has outgrown all reason, and must not be added to.
  bool overgrown() const;

  std::string_view text() const { return text_; }  // As it was read, unless it has quotes.
  size_t size() const { return starts_.size(); }
  std::string_view operator[](size_t index) const;

  // Makes one field of `count` + 1, with the separators between them.
  void Join(size_t index, size_t count);

 private:
  void AddQuoted(std::string_view text);

  const std::unique_ptr<csv_parser> parser_;
  char separator_ = 0;
  Quoting quoting_ = Quoting::kNone;
  std::string text_;  // The fields, with a separator between each two.
  std::vector<size_t> starts_;
  std::string ending_;  // Of the last line.
  size_t bytes_ = 0;
};

}  // namespace dormouse::sql::saved

#endif  // DORMOUSE_TOOLS_SQL_SAVED_FIELDS_H_
