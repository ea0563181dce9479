// The commands that survey a store: info, list, owners and dead-letters.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "dormouse/status_macros.h"
#include "tools/cli/command.h"
#include "tools/cli/filters.h"
#include "tools/cli/lookup.h"
#include "tools/cli/stores.h"
#include "tools/cli/words.h"
#include "tools/terminal/output.h"
#include "tools/terminal/table.h"
#include "tools/terminal/text.h"

namespace dormouse::cli {
namespace {

using terminal::FormatCount;

std::string Condition(const StoreInfo& info) {
  if (info.open_in_process) return absl::StrFormat("open in process %d", *info.open_in_process);
  return info.crashed ? "crashed; the next opening recovers it" : "closed";
}

absl::Status PrintKinds(const StoreInfo& info) {
  terminal::Table table({{"TYPE"},
                         {"VERSION"},
                         {"PINNED TO"},
                         {"IDLE", true},
                         {"EXECUTING", true},
                         {"CLOSED", true},
                         {"FAULTED", true},
                         {"CANCELED", true},
                         {"UNINITIALIZED", true},
                         {"RUNNABLE SINCE"}});
  for (const KindStats& kind : info.kinds) {
    std::vector<std::string> row{kind.type, kind.version.empty() ? "-" : kind.version,
                                 kind.affinity.value_or("-")};
    for (const char* status : Names(ExecutionStatus{})) {
      const auto count = kind.by_status.find(status);
      row.push_back(FormatCount(count == kind.by_status.end() ? 0 : count->second));
    }
    row.push_back(FormatCount(kind.uninitialized));
    row.push_back(kind.runnable_since ? FromNow(*kind.runnable_since, info.now) : "-");
    if (kind.activatable) row.back() += ", and no live owner serves it";
    DM_RETURN_IF_ERROR(table.Add(std::move(row)));
  }
  return table.Finish();
}

absl::Status PrintInfo(const StoreInfo& info) {
  Facts facts;
  facts.Add("Store", Condition(info));
  facts.Add("Format", std::to_string(info.format));
  facts.Add("Now", TimeText(info.now));
  if (info.last_event) facts.Add("Last event", TimeAndFromNow(*info.last_event, info.now));
  facts.Add("Instances", FormatCount(info.instances));
  facts.Add("Locked", FormatCount(info.locked));
  facts.Add("Live owners",
            FormatCount(std::ranges::count(info.owners, OwnerState::kLive, &OwnerInfo::state)));
  facts.Add("Early messages", FormatCount(info.early_messages));
  facts.Add("Dead letters", FormatCount(info.dead_letters));
  facts.Add("Disk", absl::StrFormat("%s, of which the journal is %s",
                                    terminal::FormatBytes(info.disk_bytes),
                                    terminal::FormatBytes(info.journal_bytes)));
  for (const auto& [name, value] : ToText(info.settings)) {
    facts.Add("Settings", absl::StrFormat("%s=%s", name, value));
  }
  DM_RETURN_IF_ERROR(facts.Finish());
  if (info.kinds.empty()) return absl::OkStatus();
  DM_RETURN_IF_ERROR(terminal::Print("\n"));
  return PrintKinds(info);
}

void AddInfo(Commands& commands) {
  Command& info = commands.Add(kReading, "info", "Show a store's condition, counts and settings");
  const std::string& store = AddStoreArgument(info);
  const bool& as_json = AddJsonFlag(info);
  info.examples = {"info orders.dm", "info orders.dm --json | jq .instances"};
  info.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(store));
    return as_json ? terminal::PrintJson(reader->info()) : PrintInfo(reader->info());
  };
}

// How `list` and `dead-letters` print.
struct ListStyle {
  std::optional<uint64_t> limit;
  bool count = false;
  bool as_json = false;

  void Declare(Command& command) {
    command.Optional("--limit N", limit, "Stop after N, or never with 0. On a terminal, 100");
    command.Optional("--count", count, "Print only how many match");
    command.Optional("--json", as_json, "Print a line of JSON for each");
  }
};

template <class Item>
absl::Status PrintMatches(const Reader& reader, const auto& filter, const ListStyle& style,
                          std::vector<terminal::Column> columns,
                          std::vector<std::string> (*row)(const Item&, absl::Time)) {
  const uint64_t limit = style.limit.value_or(terminal::OnTerminal() && !style.as_json ? 100 : 0);
  terminal::Table table(std::move(columns));
  uint64_t printed = 0;
  bool more = false;
  absl::Status status = ForEachMatch(reader, filter, [&](const Item& item) -> absl::StatusOr<bool> {
    more = limit != 0 && printed == limit;
    if (more) return false;
    ++printed;
    DM_RETURN_IF_ERROR(style.as_json ? terminal::PrintJson(item)
                                     : table.Add(row(item, reader.info().now)));
    return true;
  });
  if (style.as_json) return status;
  if (printed > 0) DM_RETURN_IF_ERROR(table.Finish());
  if (printed == 0 && status.ok()) terminal::Note("Nothing matches.");
  if (more && !style.limit) terminal::Note("There are more. --limit 0 shows all.");
  return status;
}

void AddList(Commands& commands) {
  Command& list = commands.Add(kReading, "list", "List or count the instances that match");
  const std::string& store = AddStoreArgument(list);
  auto& options = list.Keep<FilterOptions>();
  auto& key = list.Keep<std::optional<std::string>>();
  auto& style = list.Keep<ListStyle>();
  options.Declare(list);
  list.Optional("--key KEY", key, "It holds this key, completed or not");
  style.Declare(list);
  list.examples = {"list orders.dm --suspended", "list orders.dm --due-until -5m --count",
                   "list orders.dm --type order --property 'total>=100' --json"};
  list.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(store));
    DM_ASSIGN_OR_RETURN(Filter filter, options.Parse(reader->info().now));
    filter.key = key;
    if (const auto guid = InstanceId::Parse(key.value_or("")); guid.ok()) {
      DM_ASSIGN_OR_RETURN(const std::optional<Summary> holder, FindByKey(*reader, *key));
      if (!holder) filter.key = guid->ToString();
    }
    if (!style.count) return PrintMatches(*reader, filter, style, InstanceColumns(), InstanceRow);
    DM_ASSIGN_OR_RETURN(const uint64_t count, reader->Count(filter));
    return terminal::PrintJson(count);
  };
}

void AddDeadLetters(Commands& commands) {
  Command& list = commands.Add(kReading, "dead-letters", "List the messages that went undelivered");
  const std::string& store = AddStoreArgument(list);
  auto& options = list.Keep<LetterOptions>();
  auto& style = list.Keep<ListStyle>();
  options.Declare(list);
  style.Declare(list);
  list.examples = {"dead-letters orders.dm --cause key_not_found --died-from -1d",
                   "dead-letters orders.dm 17 --json | jq -r .payload | base64 -d"};
  list.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(store));
    DM_ASSIGN_OR_RETURN(const LetterFilter filter, options.Parse(reader->info().now));
    if (!style.count) return PrintMatches(*reader, filter, style, LetterColumns(), LetterRow);
    uint64_t count = 0;
    DM_RETURN_IF_ERROR(
        ForEachMatch(*reader, filter, [&](const DeadLetter& /*letter*/) { return ++count > 0; }));
    return terminal::PrintJson(count);
  };
}

absl::Status PrintOwners(const StoreInfo& info) {
  if (info.owners.empty()) {
    terminal::Note("There are no owners. The store is " + Condition(info) + ".");
    return absl::OkStatus();
  }
  const auto cell = [](const std::string& text) { return text.empty() ? "-" : text; };
  terminal::Table table(
      {{"MACHINE"}, {"STATE"}, {"LOCKS", true}, {"ADDRESS"}, {"VERSIONS"}, {"TYPES"}});
  for (const OwnerInfo& owner : info.owners) {
    DM_RETURN_IF_ERROR(
        table.Add({owner.machine, std::string(NameOf(owner.state)), FormatCount(owner.locks),
                   cell(owner.address), cell(absl::StrJoin(owner.versions, ", ")),
                   cell(absl::StrJoin(owner.types, ", "))}));
  }
  return table.Finish();
}

void AddOwners(Commands& commands) {
  Command& owners = commands.Add(kReading, "owners", "List the hosts, and count their locks");
  const std::string& store = AddStoreArgument(owners);
  const bool& as_json = AddJsonFlag(owners);
  owners.details =
      "One that has ended holds nothing, and is listed until its locks are tidied away.";
  owners.examples = {"owners orders.dm"};
  owners.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(store));
    if (!as_json) return PrintOwners(reader->info());
    for (const OwnerInfo& owner : reader->info().owners) {
      DM_RETURN_IF_ERROR(terminal::PrintJson(owner));
    }
    return absl::OkStatus();
  };
}

}  // namespace

void AddListCommands(Commands& commands) {
  AddInfo(commands);
  AddList(commands);
  AddOwners(commands);
  AddDeadLetters(commands);
}

}  // namespace dormouse::cli
