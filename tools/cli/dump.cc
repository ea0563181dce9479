#include "tools/cli/dump.h"

#include <limits>
#include <string>

#include "absl/strings/str_format.h"
#include "api/json/writer.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/terminal/lines.h"

namespace dormouse::cli {
namespace {

constexpr uint64_t kDumpVersion = 1;

// The first four are in the order of Entry.
enum class LineKind : uint8_t {
  kInstance,
  kEarlyMessage,
  kDeadLetter,
  kRememberedId,
  kHeader,
  kEnd
};
constexpr auto Names(LineKind /*tag*/) {
  return std::array{"instance", "early_message", "dead_letter", "remembered_id", "header", "end"};
}

struct DumpHeader {
  uint64_t dormouse_dump = kDumpVersion;
  StoreSettings settings{};

  static void Fields(auto& self, auto&& visit) {
    visit("dormouse_dump", self.dormouse_dump);
    visit("settings", self.settings);
  }
};

// Every field must be there: a default in place of one would be a silent loss.
template <class T>
absl::Status ReadEveryField(json::ObjectReader& object, T& value) {
  T::Fields(value, [&](std::string_view name, auto& field) { object.Required(name, field); });
  return object.Finish();
}

}  // namespace

absl::Status Dump(const Reader& reader, absl::FunctionRef<absl::Status(std::string_view)> sink) {
  std::string line;
  const auto print = [&](LineKind kind, const auto& value) {
    line.clear();
    json::Writer writer(line);
    writer.OpenObject();
    writer.Member("entry", kind);
    writer.Members(value);
    writer.CloseObject();
    return sink(line += '\n');
  };
  DM_RETURN_IF_ERROR(print(LineKind::kHeader, DumpHeader{.settings = reader.info().settings}));
  EntryCounts counts;
  DM_RETURN_IF_ERROR(reader.ForEach([&](const Entry& entry) {
    ++counts.of.at(entry.index());
    const auto kind = static_cast<LineKind>(entry.index());
    return std::visit([&](const auto& value) { return print(kind, value); }, entry);
  }));
  return print(LineKind::kEnd, counts);
}

absl::Status DumpLoader::Add(std::string_view line) {
  if (terminal::IsBlank(line)) return absl::OkStatus();
  if (ended_) return MakeError(Error::kInvalid, "there is more after the dump's last line");
  // The size of a line is the only bound, as an inbox may hold any number of messages.
  DM_ASSIGN_OR_RETURN(const json::Value root,
                      json::Parse(line, std::numeric_limits<size_t>::max()));
  json::ObjectReader object{json::Node(root)};
  LineKind kind{};
  object.Required("entry", kind);
  if (!loader_ && (!object.status().ok() || kind != LineKind::kHeader)) {
    return MakeError(Error::kInvalid, "this is not the header with which a dump starts");
  }
  DM_RETURN_IF_ERROR(object.status());
  switch (kind) {
    case LineKind::kInstance:
      return AddEntry<WholeInstance>(object);
    case LineKind::kEarlyMessage:
      return AddEntry<EarlyMessage>(object);
    case LineKind::kDeadLetter:
      return AddEntry<DeadLetter>(object);
    case LineKind::kRememberedId:
      return AddEntry<RememberedId>(object);
    case LineKind::kHeader:
      return Begin(object);
    case LineKind::kEnd:
      break;
  }
  return End(object);
}

absl::Status DumpLoader::Finish() {
  if (ended_) return loader_->Finish();
  return MakeError(Error::kInvalid,
                   loader_ ? "the dump has been cut short: it has no `end` line" : "it is empty");
}

absl::Status DumpLoader::Begin(json::ObjectReader& object) {
  if (loader_) return MakeError(Error::kInvalid, "this is a second header");
  DumpHeader header;
  // A later version may have fields that this one does not know.
  const absl::Status read = ReadEveryField(object, header);
  if (header.dormouse_dump > kDumpVersion) {
    return MakeError(Error::kNewerFormat,
                     absl::StrFormat("the dump has version %d, and this program reads up to %d",
                                     header.dormouse_dump, kDumpVersion));
  }
  DM_RETURN_IF_ERROR(read);
  DM_ASSIGN_OR_RETURN(loader_, create_(header.settings));
  return absl::OkStatus();
}

template <class T>
absl::Status DumpLoader::AddEntry(json::ObjectReader& object) {
  Entry entry;
  DM_RETURN_IF_ERROR(ReadEveryField(object, entry.emplace<T>()));
  ++counts_.of.at(entry.index());
  return loader_->Add(entry);
}

absl::Status DumpLoader::End(json::ObjectReader& object) {
  EntryCounts stated;
  DM_RETURN_IF_ERROR(ReadEveryField(object, stated));
  ended_ = stated.of == counts_.of;
  if (ended_) return absl::OkStatus();
  return MakeError(Error::kInvalid, absl::StrFormat("the counts are %s, but the dump holds %s",
                                                    json::ToJson(stated), json::ToJson(counts_)));
}

}  // namespace dormouse::cli
