#include "tools/cli/batch.h"

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "api/json/forms.h"
#include "api/ops/ops.h"
#include "dormouse/status_macros.h"
#include "tools/cli/reach.h"
#include "tools/terminal/lines.h"

namespace dormouse::cli {
namespace {

using ops::Script;

template <class Settings>
void AppendNames(std::vector<std::string>& names) {
  const Settings settings;
  Settings::Fields(settings,
                   [&](const char* name, const auto& /*field*/) { names.emplace_back(name); });
}

// Sets `of_the_opening` unless the setting is an owner's.
absl::Status Set(const std::string& setting, Options& options, LockSettings& lock_settings,
                 bool& of_the_opening) {
  const size_t equals = setting.find('=');
  if (equals == std::string::npos) {
    return MakeError(Error::kInvalid,
                     absl::StrFormat("--set is \"%s\", but must be NAME=VALUE", setting));
  }
  std::string name = absl::AsciiStrToLower(setting.substr(0, equals));
  absl::StripAsciiWhitespace(&name);
  const std::string value = setting.substr(equals + 1);
  std::vector<std::string> lock_names;
  AppendNames<LockSettings>(lock_names);
  if (std::ranges::count(lock_names, name) != 0) return SetByName(lock_settings, name, value);
  of_the_opening = true;
  return SetByName(options, name, value);
}

absl::StatusOr<Store> Reach(const BatchOptions& batch, const Options& options, bool must_open) {
  if (IsAddress(batch.store)) {
    if (!must_open) return ConnectTo(batch.store);
    return MakeError(Error::kInvalid,
                     "a server has its own clock and settings: with an address, --set takes only "
                     "those of owners, and there is no --manual-clock or --through-server");
  }
  if (!must_open) return OpenOrConnect(batch.store, options);
  DM_ASSIGN_OR_RETURN(Store store, Store::Open(batch.store, options));
  if (batch.through_server) return ThroughServer(std::move(store));
  return store;
}

absl::StatusOr<Script> Open(const BatchOptions& batch, Options options,
                            LockSettings lock_settings) {
  bool must_open = batch.manual_clock || batch.through_server;
  for (const std::string& setting : batch.settings) {
    DM_RETURN_IF_ERROR(Set(setting, options, lock_settings, must_open));
  }
  std::shared_ptr<ManualClock> clock;
  if (batch.manual_clock) {
    const std::optional<absl::Time> start = json::FromRfc3339(*batch.manual_clock);
    if (!start) {
      return MakeError(Error::kInvalid, absl::StrFormat("--manual-clock is \"%s\", but must be %s",
                                                        *batch.manual_clock, json::kTimeForm));
    }
    options.clock = clock = std::make_shared<ManualClock>(*start);
  }
  DM_ASSIGN_OR_RETURN(Store store, Reach(batch, options, must_open));
  return Script{.store = std::move(store), .lock_settings = lock_settings, .clock = clock};
}

absl::Status Converse(Script& script, terminal::LineReader& lines) {
  while (true) {
    const absl::StatusOr<std::optional<std::string>> line = lines.Next();
    std::string reply;
    if (line.ok()) {
      const std::optional<std::string>& command = *line;
      if (!command) return absl::OkStatus();
      if (terminal::IsBlank(*command)) continue;
      reply = ops::Execute(script, *command);
    } else if (ErrorOf(line.status()) == Error::kTooLarge) {
      reply = ops::Refusal(line.status());
    } else {
      return line.status();
    }
    reply += '\n';
    DM_RETURN_IF_ERROR(terminal::WriteAll(STDOUT_FILENO, reply));
  }
}

}  // namespace

std::vector<std::string> SettingNames() {
  std::vector<std::string> names;
  AppendNames<Options>(names);
  AppendNames<LockSettings>(names);
  return names;
}

absl::Status RunBatch(const BatchOptions& batch, const Options& options,
                      const LockSettings& locks) {
  DM_ASSIGN_OR_RETURN(Script script, Open(batch, options, locks));
  terminal::LineReader lines(STDIN_FILENO, batch.max_line_bytes);
  absl::Status conversed = Converse(script, lines);
  DM_RETURN_IF_ERROR(script.store.Close());
  return conversed;
}

}  // namespace dormouse::cli
