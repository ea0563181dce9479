// The commands for a directory of backups: backup, backups and restore.

#include <filesystem>

#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "tools/cli/command.h"
#include "tools/cli/reach.h"
#include "tools/cli/stores.h"
#include "tools/cli/words.h"
#include "tools/terminal/output.h"
#include "tools/terminal/progress_bar.h"
#include "tools/terminal/table.h"
#include "tools/terminal/text.h"

namespace dormouse::cli {
namespace {

const std::string& AddBackupsArgument(Command& command) {
  auto& directory = command.Keep<std::string>();
  command.Required("DIR", directory, "The directory of backups");
  return directory;
}

absl::Status PrintBackup(const char* verb, const BackupInfo& backup, bool as_json) {
  if (as_json) return terminal::PrintJson(backup);
  return terminal::PrintLine(absl::StrFormat("%s backup %d, of %s, taken at %s.", verb,
                                             backup.number, terminal::FormatBytes(backup.bytes),
                                             TimeText(backup.taken)));
}

absl::StatusOr<BackupInfo> BackUp(const std::string& store, const std::string& directory,
                                  const BackupOptions& options) {
  if (IsAddress(store)) {
    DM_ASSIGN_OR_RETURN(Store served, ConnectTo(store));
    std::error_code error;  // The server has another working directory.
    return served.Backup(std::filesystem::absolute(directory, error), options);
  }
  DM_ASSIGN_OR_RETURN(const Location location, Locate(store));
  return Backup(location.path, directory, options);
}

void AddBackup(Commands& commands) {
  Command& backup = commands.Add(kKeeping, "backup", "Add a backup of a store to a directory");
  const std::string& store = AddStoreArgument(backup);
  const std::string& directory = AddBackupsArgument(backup);
  auto& options = backup.Keep<BackupOptions>();
  backup.Optional("--keep N", options.keep, "Afterwards, remove all but the latest N backups");
  const bool& as_json = AddJsonFlag(backup);
  backup.details =
      "It works beside a live writer, and copies only the files that DIR lacks.\n"
      "If STORE is an address, DIR is on the server's machine.";
  backup.examples = {"backup orders.dm backups --keep 7"};
  backup.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const BackupInfo made, terminal::WhileWaiting("Backing up", [&] {
                          return BackUp(store, directory, options);
                        }));
    return PrintBackup("Made", made, as_json);
  };
}

void AddBackups(Commands& commands) {
  Command& list = commands.Add(kKeeping, "backups", "List the backups in a directory");
  const std::string& directory = AddBackupsArgument(list);
  const bool& as_json = AddJsonFlag(list);
  list.examples = {"backups backups"};
  list.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const std::vector<BackupInfo> backups, ListBackups(directory));
    const absl::Time now = Clock::System()->Now().wall;
    terminal::Table table({{"NUMBER", true}, {"TAKEN"}, {"SIZE", true}});
    for (const BackupInfo& backup : backups) {
      DM_RETURN_IF_ERROR(
          as_json ? terminal::PrintJson(backup)
                  : table.Add({std::to_string(backup.number), TimeAndFromNow(backup.taken, now),
                               terminal::FormatBytes(backup.bytes)}));
    }
    return as_json ? absl::OkStatus() : table.Finish();
  };
}

void AddRestore(Commands& commands) {
  Command& restore = commands.Add(kKeeping, "restore", "Make a new store from a backup");
  const std::string& directory = AddBackupsArgument(restore);
  const std::string& store = AddStoreArgument(restore);
  auto& number = restore.Keep<std::optional<uint64_t>>();
  restore.Optional("--number N", number, "Which backup, or else the latest");
  const bool& as_json = AddJsonFlag(restore);
  restore.details = "STORE must be absent or empty. The new store is verified before it exists.";
  restore.examples = {"restore backups restored.dm", "restore backups restored.dm --number 3"};
  restore.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const Location location, Locate(store));
    DM_ASSIGN_OR_RETURN(
        const BackupInfo used,
        Restore(directory, location.path, number, terminal::ProgressBar("Restoring").Callback()));
    return PrintBackup("Restored", used, as_json);
  };
}

}  // namespace

void AddBackupCommands(Commands& commands) {
  AddBackup(commands);
  AddBackups(commands);
  AddRestore(commands);
}

}  // namespace dormouse::cli
