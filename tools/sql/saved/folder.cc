#include "tools/sql/saved/folder.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/sql/saved/rows.h"

namespace dormouse::sql {
namespace saved {
namespace {

constexpr std::array kExtensions = {".csv", ".dat", ".bcp", ".txt", ".tsv", ".out", ""};

// "KeysTable.csv" or "System.Activities.DurableInstancing.keystable.dat".
bool IsFileOf(Table table, const std::string& file) {
  if (file.starts_with('.') || file.starts_with('~')) return false;  // Another program's litter.
  return std::ranges::any_of(kExtensions, [&](const char* extension) {
    const std::string end = std::string(InfoOf(table).name) + extension;
    return absl::EndsWithIgnoreCase(file, end) &&
           (file.size() == end.size() || !absl::ascii_isalnum(file[file.size() - end.size() - 1]));
  });
}

class FolderReader {
 public:
  FolderReader(std::filesystem::path folder, Staging& staging, const Progress& progress)
      : folder_(std::move(folder)), staging_(staging), progress_(progress) {}

  absl::Status Read() {
    DM_RETURN_IF_ERROR(List());
    // Schema 4.5 always has the null identity. On 4.0, a script that asks for that table may leave
    // an empty file.
    const std::vector<std::string>& identities = files_[Table::kIdentities];
    bool since_45 = identities.size() > 1 || FirstRowFits(Table::kInstances);
    if (identities.size() == 1) {
      Rows rows(folder_ / identities[0], columns::kIdentities);
      since_45 |= rows.Next() || !rows.failure().empty();
    }
    instance_columns_ =
        std::span(columns::kInstances).first(columns::kInstances.size() - (since_45 ? 0 : 1));
    for (const Table table : kSavedTables) {
      if (since_45 || !InfoOf(table).Is(kSince45)) DM_RETURN_IF_ERROR(ReadTable(table));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status List() {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder_, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (IsFileOf(Table::kOurInstances, name)) {
        return MakeError(Error::kInvalid,
                         folder_.string() +
                             " is a CSV export of Dormouse's own, which would lose "
                             "data: import one made with --format sqlite");
      }
      for (const Table table : kSavedTables) {
        std::error_code not_a_file;
        const uint64_t size = IsFileOf(table, name) ? entry->file_size(not_a_file) : 0;
        if (!IsFileOf(table, name) || not_a_file) continue;
        files_[table].push_back(name);
        total_bytes_ += size;
      }
    }
    if (!error) return absl::OkStatus();
    return MakeError(
        error == std::errc::no_such_file_or_directory ? Error::kNotFound : Error::kIoError,
        absl::StrFormat("cannot read %s: %s", folder_.string(), error.message()));
  }

  bool FirstRowFits(Table table) {
    if (files_[table].size() != 1) return false;
    Rows rows(folder_ / files_[table][0], InfoOf(table).columns);
    return rows.Next() && rows.fault().empty();
  }

  absl::Status ReadTable(Table table) {
    const TableInfo& info = InfoOf(table);
    std::vector<std::string>& files = files_[table];
    std::ranges::sort(files);
    staging_.Begin(table, files.empty() ? std::string(info.name) : files[0]);
    if (files.size() != 1) {
      staging_.Refuse(table, 0,
                      files.empty()
                          ? absl::StrFormat("the table is missing: there is no %s.dat or %s.csv",
                                            info.name, info.name)
                          : "the table is saved more than once: " + absl::StrJoin(files, ", "));
      return absl::OkStatus();
    }
    Rows rows(folder_ / files[0], table == Table::kInstances ? instance_columns_ : info.columns);
    while (rows.Next()) {
      if (rows.fault().empty()) {
        RestoreLineEnds(rows.values());
        DM_RETURN_IF_ERROR(staging_.Add(table, rows.number(), rows.values()));
      } else {
        staging_.Refuse(table, rows.number(), rows.fault());
      }
      if (progress_ && rows.number() % 1024 == 0) {
        progress_(done_bytes_ + rows.bytes_read(), total_bytes_);
      }
    }
    if (!rows.failure().empty()) staging_.Refuse(table, 0, rows.failure());
    done_bytes_ += rows.bytes_read();
    if (progress_) progress_(done_bytes_, total_bytes_);
    return absl::OkStatus();
  }

  // A tool that changes a file's line ends also changes those inside its text.
  void RestoreLineEnds(std::span<Value> values) {
    restored_.resize(values.size());
    for (size_t index = 0; index < values.size(); ++index) {
      auto* text = std::get_if<std::string_view>(&values[index]);
      if (text == nullptr || !HasOnlyBareLineEnds(*text) || !LineEndsWereChanged()) continue;
      *text = restored_[index] =
          absl::StrReplaceAll({text->data(), text->size()}, {{"\n", "\r\n"}, {"\r", "\r\n"}});
    }
  }

  static bool HasOnlyBareLineEnds(std::string_view text) {
    constexpr size_t kNone = std::string_view::npos;
    return (text.find('\n') != kNone || text.find('\r') != kNone) && text.find("\r\n") == kNone;
  }

  // The first bookmarks tell, since the original ends each with CR LF.
  bool LineEndsWereChanged() {
    constexpr size_t kBookmarks = InfoOf(Table::kInstances).Find("BlockingBookmarks");
    if (line_ends_changed_) return *line_ends_changed_;
    line_ends_changed_ = false;
    if (files_[Table::kInstances].size() != 1) return false;
    for (Rows rows(folder_ / files_[Table::kInstances][0], instance_columns_); rows.Next();) {
      const auto* bookmarks = std::get_if<std::string_view>(&rows.values()[kBookmarks]);
      if (!rows.fault().empty() || bookmarks == nullptr || bookmarks->empty()) continue;
      line_ends_changed_ = HasOnlyBareLineEnds(*bookmarks);
      break;
    }
    return *line_ends_changed_;
  }

  const std::filesystem::path folder_;
  Staging& staging_;
  const Progress& progress_;
  std::map<Table, std::vector<std::string>> files_;
  std::span<const Column> instance_columns_;
  std::optional<bool> line_ends_changed_;
  std::vector<std::string> restored_;
  uint64_t total_bytes_ = 0;
  uint64_t done_bytes_ = 0;
};

}  // namespace
}  // namespace saved

absl::Status ReadSavedFolder(const std::string& folder, Staging& staging,
                             const Progress& progress) {
  return saved::FolderReader(folder, staging, progress).Read();
}

}  // namespace dormouse::sql
