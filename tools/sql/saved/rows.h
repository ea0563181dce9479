// The rows of one saved table. The writers differ in separators, quoting, headers and the spelling
// of NULL, and no file says which it is, so its first row tells.

#ifndef DORMOUSE_TOOLS_SQL_SAVED_ROWS_H_
#define DORMOUSE_TOOLS_SQL_SAVED_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/sql/saved/fields.h"
#include "tools/sql/saved/lines.h"
#include "tools/sql/schema.h"
#include "tools/sql/value.h"

namespace dormouse::sql::saved {

class Rows {
 public:
  Rows(const std::string& path, std::span<const Column> columns);

  // Moves to the next row. False at the end.
  bool Next();

  uint64_t number() const { return number_; }  // From 1, and of rows alone.
  // Why this row cannot be read, or else empty.
  const std::string& fault() const { return fault_; }
  // In the order of `columns`. REQUIRES: no fault.
  std::span<Value> values() { return values_; }

  // Once Next is false: what is wrong with the file as a whole, or else empty.
  const std::string& failure() const { return lines_.failure(); }
  uint64_t bytes_read() const { return lines_.bytes_read(); }

 private:
  static constexpr size_t kUnnamed = -1;

  void FindStart();
  // Takes the order of the fields from `line`, if it is a header.
  bool TakeHeader(std::string_view line);
  void SetOrder(std::vector<size_t> order);
  void Split(std::string_view text, bool may_quote);
  void LearnDialect();
  bool StartsRow(std::string_view line) const;
  // False if `line` may be a row.
  bool SkipFurniture(std::string_view line);

  std::string ReadRow(Line line);
  bool ContinuesOn(std::string_view next_line);
  bool EndsAsRow();
  std::string GiveSurplusToText();
  std::string WrongCount() const;
  std::string ParseFields();
  Type TypeOf(size_t field) const;

  const std::span<const Column> columns_;
  const bool named_csv_;
  Lines lines_;
  Fields fields_;

  char separator_ = '\t';
  bool may_quote_ = false;
  bool null_is_word_ = false;
  std::vector<size_t> order_;     // The column of each field, or kUnnamed.
  size_t first_text_ = 0;         // The first field that holds text, or else their number.
  std::optional<size_t> reason_;  // SuspensionReason, if it has its usual neighbours.

  uint64_t number_ = 0;
  uint64_t counted_ = 0;  // The rows above the last count.
  std::string fault_;
  std::vector<Value> values_;
  std::vector<std::string> scratch_;  // For each column.
};

}  // namespace dormouse::sql::saved

#endif  // DORMOUSE_TOOLS_SQL_SAVED_ROWS_H_
