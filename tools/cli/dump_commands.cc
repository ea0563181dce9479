// `dormouse dump` and `dormouse load`.

#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "tools/cli/command.h"
#include "tools/cli/dump.h"
#include "tools/cli/input.h"
#include "tools/cli/stores.h"
#include "tools/terminal/lines.h"
#include "tools/terminal/output.h"
#include "tools/terminal/progress_bar.h"
#include "tools/terminal/text.h"

namespace dormouse::cli {
namespace {

absl::Status PrintDump(const Reader& reader) {
  const StoreInfo& info = reader.info();
  const uint64_t total = info.instances + info.early_messages + info.dead_letters;
  terminal::ProgressBar bar(terminal::OnTerminal() ? "" : "Dumping");
  uint64_t done = 0;
  return Dump(reader, [&](std::string_view line) {
    bar.Update(done++, total);
    return terminal::Print(line);
  });
}

absl::Status At(std::string_view place, const absl::Status& status) {
  return MakeError(ErrorOf(status).value_or(Error::kIoError),
                   absl::StrFormat("%s: %s", place, status.message()));
}

absl::StatusOr<EntryCounts> Load(const std::string& path, const Input& input,
                                 uint64_t max_line_bytes) {
  terminal::LineReader lines(input.descriptor(), max_line_bytes);
  terminal::ProgressBar bar("Loading");
  DumpLoader loader([&](const StoreSettings& settings) { return Loader::Create(path, settings); });
  const uint64_t size = input.size();
  for (uint64_t number = 1, bytes = 0;; ++number) {
    const absl::StatusOr<std::optional<std::string>> next = lines.Next();
    absl::Status status = next.status();
    if (next.ok()) {
      const std::optional<std::string>& line = *next;
      if (!line) break;
      bytes += line->size() + 1;
      bar.Update(size == 0 ? number : bytes, size);
      status = loader.Add(*line);
    }
    if (!status.ok()) return At(absl::StrFormat("%s, line %d", input.name(), number), status);
  }
  if (const absl::Status status = loader.Finish(); !status.ok()) return At(input.name(), status);
  return loader.counts();
}

void AddDump(Commands& commands) {
  Command& dump = commands.Add(kReading, "dump", "Write the whole store as JSON Lines");
  const std::string& store = AddStoreArgument(dump);
  dump.examples = {"dump orders.dm | gzip > orders.jsonl.gz"};
  dump.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(store));
    return PrintDump(*reader);
  };
}

void AddLoad(Commands& commands) {
  Command& load = commands.Add(kKeeping, "load", "Make a new store from a dump");
  const std::string& store = AddStoreArgument(load);
  auto& file = load.Keep<std::optional<std::string>>();
  auto& max_line_bytes = load.Keep<uint64_t>() = uint64_t{1} << 30;
  load.Optional("FILE", file, "The dump, or else standard input");
  load.Optional("--max-line-bytes N", max_line_bytes, "Refuse a longer line");
  const bool& as_json = AddJsonFlag(load);
  load.details = "STORE must be absent or empty. After any fault, there is no store.";
  load.examples = {"load copy.dm orders.jsonl", "dump orders.dm | dormouse load copy.dm"};
  load.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const Location location, Locate(store));
    DM_ASSIGN_OR_RETURN(const auto input, Input::Open(file));
    DM_ASSIGN_OR_RETURN(const EntryCounts counts, Load(location.path, *input, max_line_bytes));
    if (as_json) return terminal::PrintJson(counts);
    return terminal::PrintLine(absl::StrFormat(
        "Loaded %s, %s, %s and %s.", terminal::FormatCount(counts.of[0], "instance"),
        terminal::FormatCount(counts.of[1], "early message"),
        terminal::FormatCount(counts.of[2], "dead letter"),
        terminal::FormatCount(counts.of[3], "remembered id")));
  };
}

}  // namespace

void AddDumpCommands(Commands& commands) {
  AddDump(commands);
  AddLoad(commands);
}

}  // namespace dormouse::cli
