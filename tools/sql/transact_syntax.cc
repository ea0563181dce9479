#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/sql/schema.h"
#include "tools/sql/transact.h"

namespace dormouse::sql {
namespace {

struct Token {
  std::string space;  // And comments, before it.
  std::string text;
};

bool IsWordCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
}

// Takes `text` up to the end of the first `close` after `skip`, or all of it.
std::string_view TakeThrough(std::string_view& text, size_t skip, std::string_view close) {
  const size_t at = text.find(close, skip);
  const std::string_view taken = text.substr(0, at == std::string::npos ? at : at + close.size());
  text.remove_prefix(taken.size());
  return taken;
}

// A doubled quote makes two tokens with no space between them, which does no harm.
std::vector<Token> Tokens(std::string_view text) {
  std::vector<Token> tokens(1);
  while (!text.empty()) {
    Token& token = tokens.back();
    if (text.starts_with("--")) {
      token.space += TakeThrough(text, 2, "\n");
    } else if (text.starts_with("/*")) {
      token.space += TakeThrough(text, 2, "*/");
    } else if (absl::ascii_isspace(text[0])) {
      token.space += TakeThrough(text, 1, "");
    } else {
      if (const size_t quote = std::string_view("'\"`[").find(text[0]);
          quote != std::string::npos) {
        token.text = TakeThrough(text, 1, std::string_view("'\"`]").substr(quote, 1));
      } else {
        const size_t word = std::ranges::find_if_not(text, IsWordCharacter) - text.begin();
        token.text = TakeThrough(text, std::max<size_t>(word, 1), "");
      }
      tokens.emplace_back();
    }
  }
  tokens.back() = {.space = "", .text = ";"};
  return tokens;
}

// Of the first column that has this name, in a table or a view.
std::optional<Type> TypeOfColumn(std::string name) {
  std::erase_if(name, [](char c) { return c == '[' || c == ']' || c == '"'; });
  if (absl::EqualsIgnoreCase(name, "LastUpdatedTime")) return Type::kDatetime;
  for (const TableInfo& table : kTables) {
    for (const Column& column : table.columns) {
      if (absl::EqualsIgnoreCase(name, std::string(column.name))) return column.type;
    }
  }
  return std::nullopt;
}

bool IsComparison(const Token& token) {
  return token.text.size() == 1 && absl::StrContains("<>=!", token.text[0]);
}

class Rewriter {
 public:
  explicit Rewriter(std::string_view text) : tokens_(Tokens(text)) {}

  absl::StatusOr<std::string> Run() && {
    std::string out;
    for (; at_ < tokens_.size(); ++at_) {
      DM_RETURN_IF_ERROR(RefuseTraps());
      RewriteWords();
      ConvertLiteral();
      DM_RETURN_IF_ERROR(MoveTop(out));
      out.append(tokens_[at_].space).append(tokens_[at_].text);
    }
    return out;
  }

 private:
  // A statement, or a pair of parentheses.
  struct Level {
    std::string limit;
    bool compound = false;
  };

  // Whether the token `ahead` of this one is any of `words`.
  bool Is(size_t ahead, std::initializer_list<const char*> words) const {
    return at_ + ahead < tokens_.size() &&
           std::ranges::any_of(
               words, [&](const char* word) { return absl::EqualsIgnoreCase(Text(ahead), word); });
  }
  const std::string& Text(size_t ahead) const { return tokens_[at_ + ahead].text; }
  bool IsNumber(size_t ahead) const {
    return at_ + ahead < tokens_.size() && absl::ascii_isdigit(Text(ahead)[0]);
  }
  void Set(size_t ahead, std::string text) { tokens_[at_ + ahead].text = std::move(text); }
  void Drop(size_t ahead, size_t count) {
    while (count > 0) Set(ahead + --count, "");
  }

  absl::Status RefuseTraps() const {
    const auto is_time = [&] {
      const std::optional<Type> type = TypeOfColumn(Text(0));
      return type == Type::kDatetime || type == Type::kInstant || Is(0, {"CURRENT_TIMESTAMP"});
    };
    if ((Is(0, {"GETUTCDATE", "GETDATE", "SYSUTCDATETIME"}) && Is(3, {"+", "-"})) ||
        (Is(1, {"+", "-"}) && is_time())) {
      return MakeError(Error::kInvalid, "a time is text here: use DATEADD or DATEDIFF");
    }
    if (Is(0, {"CAST"}) && Is(1, {"("})) {
      size_t ahead = 2;
      for (int depth = 0; at_ + ahead < tokens_.size() && (depth > 0 || !Is(ahead, {"AS", ")"}));
           ++ahead) {
        depth += int{Is(ahead, {"("})} - int{Is(ahead, {")"})};
      }
      if (Is(ahead + 1, {"date", "time"})) {
        return MakeError(Error::kInvalid, "SQLite cannot CAST to that: use date(...) or time(...)");
      }
    }
    return absl::OkStatus();
  }

  void RewriteWords() {
    const bool has_next = at_ + 1 < tokens_.size();
    if (Is(0, {"N"}) && has_next && tokens_[at_ + 1].space.empty() && Text(1).starts_with('\'')) {
      Drop(0, 1);
    } else if (Is(0, {"ISNULL"}) && Is(1, {"("})) {
      Set(0, "IFNULL");
    } else if (Is(0, {"DATEADD", "DATEDIFF"}) && Is(1, {"("}) && Is(3, {","}) &&
               IsWordCharacter(Text(2)[0])) {
      Set(2, absl::StrFormat("'%s'", Text(2)));
    } else if (Is(0, {"WITH"}) && Is(1, {"("}) &&
               Is(2, {"NOLOCK", "READPAST", "READUNCOMMITTED"}) && Is(3, {")"})) {
      Drop(0, 4);
    } else if (Is(0, {"("}) && Is(1, {"NOLOCK"}) && Is(2, {")"})) {
      Drop(0, 3);
    } else if (Is(1, {"."}) && Is(2, {absl::StrFormat("[%s]", kSchemaName).c_str()})) {
      Drop(0, 2);
    } else if (Is(0, {"AS"}) &&
               Is(1, {"datetime", "datetime2", "datetimeoffset", "uniqueidentifier"}) &&
               Is(2, {"(", ")"})) {
      Set(1, "TEXT");
    } else if (Is(0, {"varchar", "nvarchar", "varbinary"}) && Is(1, {"("}) && Is(2, {"max"})) {
      Set(0, Is(0, {"varbinary"}) ? "BLOB" : "TEXT");
      Drop(1, Is(3, {")"}) ? 3 : 0);
    }
  }

  // The nearest token of what this one is compared with, or null.
  const Token* Comparand() const {
    const auto is = [&](size_t at, std::initializer_list<const char*> words) {
      return std::ranges::any_of(
          words, [&](const char* word) { return absl::EqualsIgnoreCase(tokens_[at].text, word); });
    };
    const auto before = [&](size_t at) {
      while (at > 0) {
        if (!tokens_[--at].text.empty()) break;
      }
      return at;
    };
    size_t at = before(at_);
    if (is(at, {"AND"}) && is(before(before(at)), {"BETWEEN"})) at = before(before(at));
    if (IsComparison(tokens_[at]) || is(at, {"BETWEEN"})) {
      while (at > 0 && (IsComparison(tokens_[at]) || is(at, {"BETWEEN", "NOT"}))) at = before(at);
      return &tokens_[at];
    }
    at = at_ + 1;
    if (!IsComparison(tokens_[at])) return nullptr;
    while (IsComparison(tokens_[at])) ++at;
    while (at + 2 < tokens_.size() && is(at + 1, {"."})) at += 2;
    return &tokens_[at];
  }

  // SQL Server converts text to the type of what it is compared with.
  void ConvertLiteral() {
    const std::string& literal = Text(0);
    if (literal.size() < 2 || literal.front() != '\'' || Text(1).starts_with('\'')) return;
    const Token* comparand = Comparand();
    if (comparand == nullptr) return;
    const std::string text = literal.substr(1, literal.size() - 2);
    const std::optional<Type> type = TypeOfColumn(comparand->text);
    if (type == Type::kBit && Is(0, {"'true'", "'false'"})) {
      Set(0, Is(0, {"'true'"}) ? "1" : "0");
    } else if (type == Type::kGuid && text.starts_with('{') && text.ends_with('}')) {
      Set(0, absl::StrFormat("'%s'", text.substr(1, text.size() - 2)));
    } else if (!type && ParseTime(text)) {
      Set(0, literal +
                 " COLLATE instant");  // A column has its collation, and what is computed has none.
    }
  }

  // TOP n becomes LIMIT n at the end of its level.
  absl::Status MoveTop(std::string& out) {
    Level& level = levels_.back();
    if (Is(0, {"TOP"}) && IsNumber(1)) {
      level.limit = Text(1);
      Drop(0, 2);
    } else if (Is(0, {"TOP"}) && Is(1, {"("}) && IsNumber(2) && Is(3, {")"})) {
      level.limit = Text(2);
      Drop(0, 4);
    } else if (Is(0, {"UNION", "EXCEPT", "INTERSECT"})) {
      level.compound = true;
    } else if (Is(0, {"("})) {
      levels_.emplace_back();
    } else if (Is(0, {")", ";"})) {
      if (!level.limit.empty() && level.compound) {
        return MakeError(Error::kInvalid, "TOP beside UNION, EXCEPT or INTERSECT needs a subquery");
      }
      if (!level.limit.empty()) out += " LIMIT " + level.limit;
      level = {};
      if (levels_.size() > 1) levels_.pop_back();
    }
    return absl::OkStatus();
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  std::vector<Level> levels_ = std::vector<Level>(1);
};

}  // namespace

absl::StatusOr<std::string> ToSqlite(std::string_view statements) {
  if (statements.find('\0') != std::string_view::npos) {
    return MakeError(Error::kInvalid, "the SQL has a NUL byte: is it UTF-16, and not UTF-8?");
  }
  return Rewriter(statements).Run();
}

}  // namespace dormouse::sql
