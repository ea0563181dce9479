#include "tools/sql/saved/rows.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "tools/sql/saved/cells.h"

namespace dormouse::sql::saved {
namespace {

constexpr std::string_view kSeparators = "\t,;|~^";
constexpr const char* kSaveAgain =
    "save the table again with a separator that its text lacks, as with bcp -t \"~\"";

// The start of `text` in quotes, for a message.
std::string Excerpt(std::string_view text) {
  size_t size = std::min<size_t>(text.size(), 40);
  while (size < text.size() && size > 0 && (text[size] & 0xC0) == 0x80) --size;
  return absl::StrFormat("\"%s%s\"", text.substr(0, size), size < text.size() ? "..." : "");
}

// "[Pending Timer]" is PendingTimer.
bool IsNameOf(const Column& column, std::string_view text) {
  if (text.size() > 100) return false;
  std::string plain(text);
  std::erase_if(plain,
                [](char c) { return std::string_view(" _-[]\"").find(c) != std::string::npos; });
  return absl::EqualsIgnoreCase(plain, {column.name.data(), column.name.size()});
}

// The number in "(5 rows affected)", in any language, or in "5 rows copied.".
std::optional<uint64_t> RowCountIn(std::string_view line) {
  const bool bracketed = line.starts_with('(') && line.ends_with(')');
  if (bracketed) line.remove_prefix(1);
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), count);
  line.remove_prefix(end - line.data());
  if (error != std::errc() || !line.starts_with(bracketed ? " " : " row")) return std::nullopt;
  return count;
}

}  // namespace

Rows::Rows(const std::string& path, std::span<const Column> columns)
    : columns_(columns),
      named_csv_(absl::EndsWithIgnoreCase(path, ".csv")),
      lines_(path),
      values_(columns.size()),
      scratch_(columns.size()) {
  std::vector<size_t> order(columns.size());
  std::iota(order.begin(), order.end(), 0);
  SetOrder(std::move(order));
  FindStart();
}

Type Rows::TypeOf(size_t field) const {
  return order_[field] == kUnnamed ? Type::kText : columns_[order_[field]].type;
}

void Rows::Split(std::string_view text, bool may_quote) {
  fields_.Start(separator_);
  fields_.Add({.text = text, .ending = {}}, may_quote);
}

void Rows::SetOrder(std::vector<size_t> order) {
  order_ = std::move(order);
  first_text_ = 0;
  while (first_text_ < order_.size() && !HoldsText(TypeOf(first_text_))) ++first_text_;
  constexpr size_t kReason = InfoOf(Table::kInstances).Find("SuspensionReason");
  const bool usual = columns_.data() == columns::kInstances.data() &&
                     order_.size() == columns_.size() && std::ranges::is_sorted(order_);
  reason_ = usual ? std::optional(kReason) : std::nullopt;
}

// Passes over any title, and learns the separator from the header or the first row.
void Rows::FindStart() {
  constexpr int kMaxTitleLines = 100;
  int titles = 0;
  for (std::optional<Line> line; titles < kMaxTitleLines && (line = lines_.Peek()); lines_.Pop()) {
    for (const char separator : kSeparators) {
      separator_ = separator;
      if (StartsRow(line->text) || TakeHeader(line->text)) return;
      // A row whose first field is damaged must not pass for a title.
      Split(line->text, true);
      size_t filled = 0;
      for (size_t i = 0; i < fields_.size(); ++i) filled += Trim(fields_[i]).empty() ? 0 : 1;
      if (fields_.size() >= std::min<size_t>(columns_.size(), 16) && filled >= 3) return;
    }
    if (!SkipFurniture(line->text)) ++titles;
  }
  if (titles > 0) {
    lines_.Fail("it has neither a header nor a row of this table, as bcp -c or -w or CSV has them");
  }
}

bool Rows::StartsRow(std::string_view line) const {
  const size_t end = line.substr(0, 64).find(separator_);
  if (end == std::string_view::npos || HoldsText(TypeOf(0))) return false;
  std::string_view first = line.substr(0, end);
  if (first.size() > 1 && first.front() == '"') first = first.substr(1, first.size() - 2);
  std::string scratch;
  Value value;
  return ParseCell(TypeOf(0), first, false, scratch, value) == nullptr &&
         !std::holds_alternative<Null>(value);
}

bool Rows::TakeHeader(std::string_view line) {
  Split(line.substr(0, 8 << 10), false);
  std::vector<size_t> order;
  std::string fault;
  size_t known = 0;
  for (size_t field = 0; field < fields_.size(); ++field) {
    const std::string_view name = Trim(fields_[field]);
    const auto column = std::ranges::find_if(columns_, [&](auto& c) { return IsNameOf(c, name); });
    const size_t index = column == columns_.end() ? kUnnamed : column - columns_.begin();
    if (index != kUnnamed) {
      ++known;
      if (std::ranges::count(order, index) > 0)
        fault = "has the column " + Excerpt(name) + " twice";
    } else if (fault.empty() && !IsNameOf({}, name)) {
      fault = "has the column " + Excerpt(name) + ", which the table lacks";
    }
    order.push_back(index);
  }
  if (known < 3) return false;
  for (size_t index = 0; fault.empty() && index < columns_.size(); ++index) {
    if (std::ranges::count(order, index) > 0) continue;
    fault = absl::StrFormat("lacks the column %s", columns_[index].name);
  }
  if (!fault.empty())
    lines_.Fail(absl::StrFormat("the header (line %d) %s", lines_.number(), fault));
  SetOrder(std::move(order));
  return true;
}

// What lies around the rows: blank ones, rules, headers and the tools' own remarks.
bool Rows::SkipFurniture(std::string_view line) {
  const std::string padding = std::string(" \t\"\x1A") + std::string(kSeparators);
  if (line.find_first_not_of(padding + "-=") == std::string_view::npos) return true;
  line = line.substr(0, line.find_last_not_of(padding) + 1);
  line.remove_prefix(line.find_first_not_of(padding));
  if (const std::optional<uint64_t> count = RowCountIn(line)) {
    const uint64_t found = number_ - std::exchange(counted_, number_);
    if (*count != found) {
      lines_.Fail(absl::StrFormat("line %d says %s, but the rows above it number %d",
                                  lines_.number(), Excerpt(line), found));
    }
    return true;
  }
  return line.starts_with("Completion time:") || line.starts_with("Network packet size") ||
         line.starts_with("Clock Time");
}

// From `fields_`, of which only those that cannot hold text are evidence.
void Rows::LearnDialect() {
  bool word = false;
  bool empty = false;
  bool prefixed = false;
  // Past the first text, separators inside it may have shifted the fields.
  const size_t sure = fields_.size() == order_.size() ? order_.size() : first_text_;
  for (size_t field = 0; field < std::min(sure, fields_.size()); ++field) {
    if (HoldsText(TypeOf(field))) continue;
    const std::string_view text = Trim(fields_[field]);
    word |= IsNullWord(text);
    empty |= text.empty();
    prefixed |= text.starts_with("0x");
  }
  size_t padded = 0;
  for (size_t field = 1; field < fields_.size(); ++field)
    padded += fields_[field].starts_with(' ') ? 1 : 0;
  if (first_text_ < order_.size() && fields_.size() > 2 && fields_[1].starts_with(' ') &&
      padded > fields_.size() / 2) {
    lines_.Fail("its fields are padded with spaces, which cannot be told from those of its text");
  }
  const bool csv = named_csv_ && separator_ != '\t';
  null_is_word_ = word || (!empty && (prefixed || csv));
  may_quote_ |= null_is_word_ || prefixed || csv;
}

bool Rows::Next() {
  std::optional<Line> line;
  while ((line = lines_.Peek()) && !StartsRow(line->text) &&
         (SkipFurniture(line->text) || TakeHeader(line->text))) {
    lines_.Pop();
  }
  if (!line) return false;
  if (++number_ == 1) {
    may_quote_ = line->text.starts_with('"');
    Split(line->text, true);
    LearnDialect();
  }
  const uint64_t first_line = lines_.number();
  fault_ = ReadRow(*line);
  if (fields_.overgrown()) {
    lines_.Fail(absl::StrFormat("row %d (line %d) is over 512 MiB or a million fields", number_,
                                first_line));
  }
  if (!fault_.empty() && first_line != number_) {
    absl::StrAppendFormat(&fault_, " (line %d)", first_line);
  }
  return failure().empty();
}

std::string Rows::ReadRow(Line line) {
  using enum Fields::Quoting;
  fields_.Start(separator_);
  while (true) {
    fields_.Add(line, may_quote_);
    lines_.Pop();
    const std::optional<Line> next = lines_.Peek();
    if (!next || fields_.overgrown()) break;
    if (fields_.quoting() == kNone ? !ContinuesOn(next->text) : fields_.quoting() != kOpen) break;
    line = *next;
  }
  // The row's first line may have ended before any evidence.
  if (number_ == 1 && (fields_.quoting() == kNone || fields_.quoting() == kClosed)) {
    LearnDialect();
    if (fields_.quoting() == kNone && !fields_.overgrown()) {
      Split(std::string(fields_.text()), may_quote_);
    }
  }
  if (fields_.quoting() == kOpen) return "a quote is never closed";
  if (fields_.quoting() == kBroken) {
    return absl::StrFormat("field %d has a stray quote. A file of bcp's must not be named .csv",
                           fields_.size());
  }
  if (fields_.size() > order_.size() && fields_.quoting() == kNone) {
    if (std::string fault = GiveSurplusToText(); !fault.empty()) return fault;
  }
  return fields_.size() == order_.size() ? ParseFields() : WrongCount();
}

// Without quotes, a line break ends the row only once it has all its fields. If it is short of
// them, the start of another row ends it too, so that one fault does not spoil those that follow.
bool Rows::ContinuesOn(std::string_view next_line) {
  if (fields_.size() <= first_text_) return false;
  if (fields_.size() >= order_.size() && (!reason_ || EndsAsRow())) return false;
  return !StartsRow(next_line) ||
         fields_.size() + std::ranges::count(next_line, separator_) <= order_.size();
}

// Whether the last fields are the flags and numbers that end a row, and so not part of some text.
bool Rows::EndsAsRow() {
  const size_t surplus = fields_.size() - order_.size();
  for (size_t field = order_.size() - 1; !HoldsText(TypeOf(field)); --field) {
    Value& value = values_[field];
    if (ParseCell(TypeOf(field), fields_[field + surplus], false, scratch_[field], value) !=
            nullptr ||
        std::holds_alternative<Null>(value)) {
      return false;
    }
  }
  return true;
}

// Unquoted text may hold the separator. Of an instance's text, only the reason for a suspension and
// the bookmarks are free enough to, and the bookmarks' form, "[...]" and a line end, tells where
// the one stops and the other starts. In any other table there is no telling.
std::string Rows::GiveSurplusToText() {
  if (!reason_ || !EndsAsRow()) return "";
  constexpr size_t kSuspended = InfoOf(Table::kInstances).Find("IsSuspended");
  const size_t surplus = fields_.size() - order_.size();
  const size_t last = *reason_ + 1 + surplus;  // The bookmarks end with this field.
  const bool suspended = std::get<int64_t>(values_[kSuspended]) == 1;
  const std::string_view end = fields_[last];
  std::vector<size_t> starts;
  if (end.empty() || end == std::string_view("\0", 1) || IsNullWord(end)) {
    if (suspended) starts.push_back(last);
  } else if (absl::ascii_isspace(end.back()) && Trim(end).ends_with(']')) {
    for (size_t field = *reason_ + 1; field <= (suspended ? last : *reason_ + 1); ++field) {
      if (fields_[field].starts_with('[')) starts.push_back(field);
    }
  }
  if (starts.size() > 1) {
    return std::string(
               "it is ambiguous where SuspensionReason ends and BlockingBookmarks starts: ") +
           kSaveAgain;
  }
  if (starts.empty()) return "";
  fields_.Join(starts[0], last - starts[0]);
  fields_.Join(*reason_, starts[0] - 1 - *reason_);
  return "";
}

std::string Rows::WrongCount() const {
  std::string fault =
      absl::StrFormat("it has %d columns, and should have %d", fields_.size(), order_.size());
  if (fields_.size() > order_.size() && first_text_ < order_.size() &&
      fields_.quoting() == Fields::Quoting::kNone) {
    absl::StrAppendFormat(&fault, ". If some text holds the separator, %s", kSaveAgain);
  }
  return fault;
}

std::string Rows::ParseFields() {
  for (size_t field = 0; field < order_.size(); ++field) {
    const size_t index = order_[field];
    const std::string_view text = fields_[field];
    if (index == kUnnamed) {
      if (Trim(text).empty()) continue;
      return absl::StrFormat("column %d holds %s, but has no name", field + 1, Excerpt(text));
    }
    const Column& column = columns_[index];
    const char* fault =
        ParseCell(column.type, text, null_is_word_, scratch_[index], values_[index]);
    if (fault != nullptr) return absl::StrFormat("%s, %s, %s", column.name, Excerpt(text), fault);
  }
  return "";
}

}  // namespace dormouse::sql::saved
