// The commands that describe one instance: show and explain.

#include <algorithm>
#include <variant>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "dormouse/status_macros.h"
#include "tools/cli/command.h"
#include "tools/cli/lookup.h"
#include "tools/cli/stores.h"
#include "tools/cli/words.h"
#include "tools/terminal/output.h"
#include "tools/terminal/table.h"
#include "tools/terminal/text.h"

namespace dormouse::cli {
namespace {

// As --property reads it, but for bytes.
std::string PropertyText(const Property& value) {
  if (const auto* time = std::get_if<absl::Time>(&value)) return json::ToRfc3339(*time);
  if (const auto* bytes = std::get_if<Bytes>(&value)) return Preview(*bytes);
  return Shortened(json::ToJson(value), 200);
}

void AddCondition(const WholeInstance& instance, absl::Time now, Facts& facts) {
  const auto add_time = [&](const char* name, std::optional<absl::Time> time) {
    if (time) facts.Add(name, TimeAndFromNow(*time, now));
  };
  facts.Add("Id", instance.id.ToString());
  facts.Add("Type", instance.type);
  if (!instance.version.empty()) facts.Add("Version", instance.version);
  facts.Add("Status", std::string(NameOf(instance.status)));
  if (instance.suspended) {
    facts.Add("Suspended", '"' + instance.suspension_reason.value_or("") + '"');
  }
  if (instance.locked_by) facts.Add("Locked by", *instance.locked_by);
  add_time("Locked since", instance.locked_since);
  add_time("Lock lost", instance.lost);
  if (instance.affinity) facts.Add("Pinned to", *instance.affinity);
  add_time("Cancel requested", instance.cancel_requested_at);
  if (instance.attempts > 0) facts.Add("Attempts", std::to_string(instance.attempts));
  add_time("Next attempt", instance.retry_at);
  if (instance.last_error) {
    for (const absl::string_view line :
         absl::StrSplit(*instance.last_error, absl::ByAnyChar("\r\n"), absl::SkipEmpty())) {
      facts.Add("Last error", std::string(line));
    }
  }
  add_time("Created", instance.created);
  add_time("Updated", instance.updated);
}

void AddContents(const WholeInstance& instance, absl::Time now, Facts& facts) {
  constexpr size_t kMaxMessages = 20;
  const auto add_named = [&](const char* fact, const std::string& name, const std::string& value) {
    facts.Add(fact, absl::StrFormat("%s: %s", name, value));
  };
  facts.Add("State", instance.initialized ? Preview(instance.state) : "none has been saved");
  for (const auto& [name, due] : instance.timers)
    add_named("Timers", name, TimeAndFromNow(due, now));
  for (const std::string& key : instance.keys) facts.Add("Keys", key);
  for (const std::string& key : instance.completed_keys) facts.Add("Completed keys", key);
  for (const auto& [key, value] : instance.key_values) add_named("Key values", key, Preview(value));
  for (const std::string& bookmark : instance.bookmarks) facts.Add("Bookmarks", bookmark);
  for (const auto& [name, value] : instance.properties) {
    add_named("Properties", name, PropertyText(value));
  }
  for (const auto& [name, value] : instance.metadata) add_named("Metadata", name, Preview(value));
  for (size_t i = 0; i < std::min(instance.messages.size(), kMaxMessages); ++i) {
    const Message& message = instance.messages[i];
    facts.Add(
        "Messages",
        absl::StrFormat("%d, %s%s: %s", message.number, FromNow(message.arrived, now),
                        message.key ? ", to " + AddressOf(message) : "", Preview(message.payload)));
  }
  if (instance.messages.size() > kMaxMessages) {
    facts.Add("Messages",
              "and " + terminal::FormatCount(instance.messages.size() - kMaxMessages) + " more");
  }
}

absl::Status Show(const Reader& reader, InstanceId id, bool as_json) {
  DM_ASSIGN_OR_RETURN(const WholeInstance instance, reader.Get(id));
  if (as_json) return terminal::PrintJson(instance);
  Facts facts;
  AddCondition(instance, reader.info().now, facts);
  AddContents(instance, reader.info().now, facts);
  return facts.Finish();
}

absl::Status Explain(const Reader& reader, InstanceId id, bool as_json) {
  DM_ASSIGN_OR_RETURN(const Explanation explanation, reader.Explain(id));
  if (as_json) return terminal::PrintJson(explanation);
  DM_RETURN_IF_ERROR(terminal::PrintLine("Instance " + id.ToString()));
  DM_RETURN_IF_ERROR(terminal::PrintLine(explanation.text));
  if (explanation.events.empty()) return absl::OkStatus();
  DM_RETURN_IF_ERROR(terminal::Print("\n"));
  terminal::Table table({{"TIME"}, {}, {"EVENT"}, {"CAUSE"}, {"REASONS"}});
  for (const Event& event : explanation.events) {
    const auto append = [](std::string* text, Reason reason) { text->append(NameOf(reason)); };
    DM_RETURN_IF_ERROR(table.Add({TimeText(event.time), FromNow(event.time, reader.info().now),
                                  std::string(NameOf(event.kind)), std::string(NameOf(event.cause)),
                                  absl::StrJoin(event.reasons, ", ", append)}));
  }
  return table.Finish();
}

void AddDescription(Command& command, absl::Status (*describe)(const Reader&, InstanceId, bool)) {
  const std::string& store = AddStoreArgument(command);
  auto& name = command.Keep<InstanceName>();
  name.Declare(command);
  const bool& as_json = AddJsonFlag(command);
  command.examples = {command.name + " orders.dm order/1042", command.name + " orders.dm 6f1c"};
  command.run = [&, describe]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(store));
    DM_ASSIGN_OR_RETURN(const Found found, Find(*reader, name, Purpose::kRead));
    return describe(*reader, found.instance.id, as_json);
  };
}

}  // namespace

void AddShowCommands(Commands& commands) {
  AddDescription(commands.Add(kReading, "show", "Show all that is kept of an instance"), Show);
  AddDescription(commands.Add(kReading, "explain", "Say why an instance is or is not running"),
                 Explain);
}

}  // namespace dormouse::cli
