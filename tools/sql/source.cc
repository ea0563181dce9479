#include "tools/sql/source.h"

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "tools/sql/definitions.h"

namespace dormouse::sql {
namespace {

std::string Excerpt(Value value) {
  constexpr size_t kLongest = 64;
  if (auto* blob = std::get_if<Blob>(&value)) blob->bytes = blob->bytes.substr(0, kLongest);
  const std::string text = ToText(value);
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

}  // namespace

std::string Refusal::ToString() const {
  return row == 0 ? absl::StrFormat("%s: %s", file, cause)
                  : absl::StrFormat("%s, row %d: %s", file, row, cause);
}

void Source::Refuse(Table table, uint64_t row, std::string cause) {
  const Refusal refusal{StateOf(table).file, row, std::move(cause)};
  if (refusals_++ == 0) first_ = refusal;
  if (options_.on_refusal) options_.on_refusal(refusal);
}

void Source::RefuseAsUnread(Table table, uint64_t row, std::string cause) {
  StateOf(table).unread = true;
  Refuse(table, row, std::move(cause));
}

void Source::RefuseDuplicates(Table table, std::string_view column) {
  const Statement rows =
      Query(table,
            absl::StrFormat("SELECT %1$s, rowid FROM %2$s WHERE %1$s NOT NULL ORDER BY %1$s, rowid",
                            column, InfoOf(table).name));
  std::optional<std::string> last;
  int64_t first_row = 0;
  while (Next(rows)) {
    const Value value = ValueOf(rows.get(), 0);
    const int64_t row = sqlite3_column_int64(rows.get(), 1);
    if (std::string text = ToText(value); text != last) {
      last = std::move(text);
      first_row = row;
    } else {
      Refuse(table, row,
             absl::StrFormat("%s %s is also in row %d", column, Excerpt(value), first_row));
    }
  }
}

uint64_t Source::Count(Table table) {
  const Statement count =
      Query(table, absl::StrFormat("SELECT count(*) FROM %s", InfoOf(table).name));
  return Next(count) ? sqlite3_column_int64(count.get(), 0) : 0;
}

absl::Status Source::Verdict() const {
  if (failed() || refusals_ == 0) return failure_;
  const std::string more = refusals_ > 1 ? absl::StrFormat(" (and %d more)", refusals_ - 1) : "";
  return MakeError(Error::kInvalid, first_.ToString() + more);
}

Named<uint64_t> Source::RowCounts() const {
  Named<uint64_t> counts;
  for (size_t index = 0; index < tables_.size(); ++index) {
    if (tables_[index].rows) counts.emplace(kTables[index].name, *tables_[index].rows);
  }
  return counts;
}

Statement Source::Query(Table table, const std::string& query) {
  if (!Has(table) || StateOf(table).unreadable) return nullptr;
  absl::StatusOr<Statement> statement = Prepare(database_, query);
  if (statement.ok()) return *std::move(statement);
  StateOf(table).unreadable = true;
  if (ErrorOf(statement.status()) == Error::kInvalid) {
    RefuseAsUnread(table, 0, std::string(statement.status().message()));
  } else {
    failure_.Update(statement.status());
  }
  return nullptr;
}

bool Source::Next(const Statement& statement) {
  if (statement == nullptr || failed()) return false;
  const absl::StatusOr<bool> more = Step(statement.get());
  failure_.Update(more.status());
  return more.ok() && *more;
}

UntypedCursor::UntypedCursor(Source& source, Table table, std::string_view link)
    : source_(source),
      table_(InfoOf(table)),
      link_column_(table_.Find(link)),
      statement_(source.Query(
          table, absl::StrFormat("SELECT %s, rowid FROM %s ORDER BY %s%srowid", ColumnList(table_),
                                 table_.name, link, link.empty() ? "" : ", "))) {
  if (statement_ != nullptr) source.StateOf(table).rows = 0;
}

bool UntypedCursor::Next() {
  while (source_.Next(statement_)) {
    ++*source_.StateOf(table_.table).rows;
    if (link_column_ == table_.columns.size() || ReadLink()) return true;
    source_.StateOf(table_.table).unread = true;
  }
  statement_ = nullptr;  // Another step would start it again.
  return false;
}

bool UntypedCursor::ReadLink() {
  const uint64_t refusals = source_.refusals();
  if (table_.columns[link_column_].type != Type::kGuid) {
    Read(link_column_, link_.emplace<int64_t>());
    return source_.refusals() == refusals;
  }
  const Value value = At(link_column_);
  const auto* text = std::get_if<std::string_view>(&value);
  if (text != nullptr && !text->empty() && *text == link_text_) return true;
  Read(link_column_, link_.emplace<InstanceId>());
  link_text_ = source_.refusals() == refusals ? *text : "";
  return !link_text_.empty();
}

bool UntypedCursor::NextOf(const Link& link, Table owners) {
  while (std::exchange(held_, false) || Next()) {
    if (link_ >= link) {
      held_ = link_ > link;
      return !held_;
    }
    RefuseReference(link_column_, owners);
  }
  return false;
}

void UntypedCursor::RefuseRestAsOrphans(Table owners) {
  while (std::exchange(held_, false) || Next()) RefuseReference(link_column_, owners);
}

void UntypedCursor::Refuse(std::string cause) const {
  const int64_t row =
      sqlite3_column_int64(statement_.get(), static_cast<int>(table_.columns.size()));
  source_.Refuse(table_.table, row, std::move(cause));
}

void UntypedCursor::Refuse(size_t column, std::string_view fault) const {
  Refuse(absl::StrFormat("%s %s", table_.columns[column].name, fault));
}

void UntypedCursor::RefuseReference(size_t column, Table table) const {
  if (source_.StateOf(table).unread || source_.failed()) return;
  Refuse(column, absl::StrFormat("%s is not in %s", Excerpt(At(column)), InfoOf(table).name));
}

void UntypedCursor::RefuseValue(size_t column, std::string_view expected) const {
  const Value value = At(column);
  Refuse(column, std::holds_alternative<Null>(value)
                     ? "is NULL"
                     : absl::StrFormat("is %s, which is not %s", Excerpt(value), expected));
}

template <class Stored>
bool UntypedCursor::ReadAs(size_t column, std::string_view expected, Stored& out) const {
  const Value value = At(column);
  const auto* stored = std::get_if<Stored>(&value);
  if (stored == nullptr) {
    RefuseValue(column, expected);
    return false;
  }
  out = *stored;
  return true;
}

void UntypedCursor::Read(size_t column, int64_t& out) const { ReadAs(column, "an integer", out); }
void UntypedCursor::Read(size_t column, double& out) const { ReadAs(column, "a real number", out); }
void UntypedCursor::Read(size_t column, Blob& out) const { ReadAs(column, "a blob", out); }

void UntypedCursor::Read(size_t column, bool& out) const {
  int64_t number = 0;
  if (ReadAs(column, "0 or 1", number) && number != 0 && number != 1) RefuseValue(column, "0 or 1");
  out = number == 1;
}

void UntypedCursor::Read(size_t column, std::string& out) const {
  std::string_view text;
  if (!ReadAs(column, "text", text)) return;
  if (!table_.ours()) {
    out = text;
  } else if (std::optional<std::string> bytes = Unmarked(text)) {
    out = *std::move(bytes);
  } else {
    Refuse(column, "has the mark of a binary string, but no base64 after it");
  }
}

void UntypedCursor::Read(size_t column, Bytes& out) const {
  if (Blob blob; ReadAs(column, "a blob", blob)) out = blob.bytes;
}

void UntypedCursor::Read(size_t column, InstanceId& out) const {
  std::string_view text;
  if (!ReadAs(column, "a GUID", text)) return;
  const std::optional<InstanceId> id = ParseGuid(text);
  if (!id) RefuseValue(column, "a GUID");
  out = id.value_or(out);
}

void UntypedCursor::Read(size_t column, absl::Time& out) const {
  std::string_view text;
  if (!ReadAs(column, "a time", text)) return;
  const std::optional<absl::Time> time = ParseTime(text);
  if (!time) RefuseValue(column, "a time");
  out = time.value_or(out);
}

}  // namespace dormouse::sql
