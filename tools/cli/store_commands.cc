// The commands that work on a store's files: init, compact, destroy, verify and repair.

#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "tools/cli/arguments.h"
#include "tools/cli/command.h"
#include "tools/cli/stores.h"
#include "tools/terminal/lines.h"
#include "tools/terminal/output.h"
#include "tools/terminal/progress_bar.h"
#include "tools/terminal/text.h"

namespace dormouse::cli {
namespace {

void AddInit(Commands& commands) {
  Command& init = commands.Add(kKeeping, "init", "Make a new, empty store");
  const std::string& store = AddStoreArgument(init);
  auto& settings = init.Keep<std::vector<std::string>>();
  init.Optional("--set NAME=VALUE", settings, "Give the store a setting");
  init.details = "STORE must be absent or empty. The settings and their defaults:";
  for (const auto& [name, value] : ToText(StoreSettings::Defaults())) {
    absl::StrAppendFormat(&init.details, "\n  %s=%s", name, value);
  }
  init.examples = {"init orders.dm --set completion=keep --set retention=720h"};
  init.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const Location location, Locate(store));
    DM_ASSIGN_OR_RETURN(const StoreSettings kept,
                        ParseSettings(settings, location.options.settings));
    DM_ASSIGN_OR_RETURN(const auto loader, Loader::Create(location.path, kept));
    DM_RETURN_IF_ERROR(loader->Finish());
    return terminal::PrintLine("Made an empty store at " + location.path + ".");
  };
}

absl::StatusOr<StoreInfo> InfoOf(const std::string& store) {
  DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(store));
  return reader->info();
}

void AddCompact(Commands& commands) {
  Command& compact = commands.Add(kKeeping, "compact", "Give back the disk space of what is gone");
  const std::string& store = AddStoreArgument(compact);
  const bool& as_json = AddJsonFlag(compact);
  compact.examples = {"compact orders.dm"};
  compact.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const Location location, Locate(store));
    DM_ASSIGN_OR_RETURN(const StoreInfo before, InfoOf(store));
    DM_RETURN_IF_ERROR(
        terminal::WhileWaiting("Compacting", [&] { return Compact(location.path); }));
    DM_ASSIGN_OR_RETURN(const StoreInfo after, InfoOf(store));
    if (as_json) {
      return terminal::PrintObject("bytes_before", before.disk_bytes, "bytes", after.disk_bytes);
    }
    return terminal::PrintLine(absl::StrFormat("Compacted from %s to %s.",
                                               terminal::FormatBytes(before.disk_bytes),
                                               terminal::FormatBytes(after.disk_bytes)));
  };
}

absl::Status AskToDestroy(const std::string& store, const std::string& path) {
  const absl::StatusOr<StoreInfo> info = InfoOf(store);
  if (!info.ok() && ErrorOf(info.status()) != Error::kCorrupt) return info.status();
  if (const std::optional<int64_t> process = info.ok() ? info->open_in_process : std::nullopt) {
    return MakeError(Error::kInUse, absl::StrFormat("%s is in use by process %d", path, *process));
  }
  if (isatty(STDIN_FILENO) == 0 || isatty(STDERR_FILENO) == 0) {
    return MakeError(Error::kInvalid, "there is no terminal to ask on; to go ahead, give --yes");
  }
  terminal::Note(absl::StrFormat(
      "This destroys the store at %s, which %s. Type yes to go ahead.", path,
      info.ok() ? "holds " + terminal::FormatCount(info->instances, "instance") : "is damaged"));
  DM_ASSIGN_OR_RETURN(const std::optional<std::string> answer,
                      terminal::LineReader(STDIN_FILENO, /*max_bytes=*/4096).Next());
  if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(answer.value_or("")), "yes")) {
    return absl::OkStatus();
  }
  return MakeError(Error::kInvalid, "the answer was not yes, so nothing was removed");
}

void AddDestroy(Commands& commands) {
  Command& destroy = commands.Add(kKeeping, "destroy", "Remove a store, after asking");
  const std::string& store = AddStoreArgument(destroy);
  auto& yes = destroy.Keep<bool>();
  destroy.Optional("--yes", yes, "Do not ask. Without a terminal, this is needed");
  destroy.details = "It removes only the store's own files, and lists any that it leaves.";
  destroy.examples = {"destroy old.dm"};
  destroy.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const Location location, Locate(store));
    if (!yes) DM_RETURN_IF_ERROR(AskToDestroy(store, location.path));
    DM_ASSIGN_OR_RETURN(const std::vector<std::string> left, Destroy(location.path));
    for (const std::string& path : left) {
      DM_RETURN_IF_ERROR(terminal::PrintLine("Left " + path + ", which is not the store's."));
    }
    return terminal::PrintLine("Destroyed the store at " + location.path + ".");
  };
}

absl::Status PrintVerification(const Verification& found) {
  for (const std::string& fault : found.faults) DM_RETURN_IF_ERROR(terminal::PrintLine(fault));
  if (found.fault_count > found.faults.size()) {
    return terminal::PrintLine(
        "And " + terminal::FormatCount(found.fault_count - found.faults.size()) + " more.");
  }
  if (found.fault_count > 0) return absl::OkStatus();
  return terminal::PrintLine(absl::StrFormat("The store is whole, with %s and %s.",
                                             terminal::FormatCount(found.instances, "instance"),
                                             terminal::FormatCount(found.messages, "message")));
}

void AddVerify(Commands& commands) {
  Command& verify = commands.Add(kKeeping, "verify", "Check every checksum, index and count");
  const std::string& store = AddStoreArgument(verify);
  const bool& as_json = AddJsonFlag(verify);
  verify.details =
      "It only reads, and works beside a live writer. It exits 0 only if all is whole.";
  verify.examples = {"verify orders.dm"};
  verify.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const Location location, Locate(store));
    DM_ASSIGN_OR_RETURN(const Verification found,
                        Verify(location.path, terminal::ProgressBar("Verifying").Callback()));
    absl::Status printed = as_json ? terminal::PrintJson(found) : PrintVerification(found);
    if (found.fault_count == 0) return printed;
    return MakeError(
        Error::kCorrupt,
        absl::StrFormat("%s has %s; restore a backup, or salvage it with repair", location.path,
                        terminal::FormatCount(found.fault_count, "fault")));
  };
}

absl::Status RunRepair(const std::string& store, const std::string& to, bool as_json) {
  DM_ASSIGN_OR_RETURN(const Location from, Locate(store));
  DM_ASSIGN_OR_RETURN(const Location fresh, Locate(to));
  terminal::ProgressBar bar("Repairing");
  const auto print = [&](const Loss& loss) {
    bar.Erase();
    const std::string line =
        (loss.id ? "Lost from " + loss.id->ToString() : "Lost") + ": " + loss.what;
    // Printing the sums repeats a failure.
    (as_json ? terminal::PrintJson(loss) : terminal::PrintLine(line)).IgnoreError();
  };
  DM_ASSIGN_OR_RETURN(const Salvage salvage, Repair(from.path, fresh.path, print, bar.Callback()));
  bar.Erase();
  DM_RETURN_IF_ERROR(as_json ? terminal::PrintJson(salvage)
                             : terminal::PrintLine(absl::StrFormat(
                                   "Made %s, with %s and %s.%s", fresh.path,
                                   terminal::FormatCount(salvage.instances, "instance"),
                                   terminal::FormatCount(salvage.messages, "message"),
                                   salvage.losses == 0 ? " Nothing was lost." : "")));
  if (salvage.losses == 0) return absl::OkStatus();
  return MakeError(Error::kCorrupt,
                   absl::StrFormat("%s is ready for use, but lacks what is listed as lost (%s)",
                                   fresh.path, terminal::FormatCount(salvage.losses, "item")));
}

void AddRepair(Commands& commands) {
  Command& repair = commands.Add(kKeeping, "repair", "Salvage a damaged store into a new one");
  const std::string& store = AddStoreArgument(repair);
  auto& to = repair.Keep<std::string>();
  repair.Required("--to NEW", to, "Where to make the new store; absent or empty");
  const bool& as_json = AddJsonFlag(repair);
  repair.details =
      "It leaves STORE as it is, and lists each loss. An instance that has lost any part\n"
      "comes in suspended. It exits 0 only if nothing was lost.";
  repair.examples = {"repair orders.dm --to mended.dm > losses.txt"};
  repair.run = [&] { return RunRepair(store, to, as_json); };
}

}  // namespace

void AddStoreCommands(Commands& commands) {
  AddInit(commands);
  AddCompact(commands);
  AddDestroy(commands);
  AddVerify(commands);
  AddRepair(commands);
}

}  // namespace dormouse::cli
