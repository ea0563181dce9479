// `manage`, `dashboard` and `metrics`.

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/remote.h"
#include "dormouse/status_macros.h"
#include "tools/cli/command.h"
#include "tools/cli/stores.h"
#include "tools/dashboard/metrics.h"
#include "tools/dashboard/server.h"
#include "tools/manage/warden.h"
#include "tools/terminal/output.h"
#include "tools/terminal/signals.h"

namespace dormouse::cli {
namespace {

// Those who watch would rather try again later than wait for a server that has gone.
std::function<absl::StatusOr<Store>()> Connector(std::string address) {
  return [address = std::move(address)]() -> absl::StatusOr<Store> {
    ConnectOptions options{.connect_timeout = absl::Seconds(5), .busy_timeout = absl::Seconds(1)};
    DM_ASSIGN_OR_RETURN(options.credentials, Credentials::FromEnvironment());
    return Store::Connect(address, options);
  };
}

absl::StatusOr<std::unique_ptr<dashboard::Source>> SourceFor(const std::string& store) {
  if (IsAddress(store)) return std::make_unique<dashboard::Source>("", Connector(store));
  DM_ASSIGN_OR_RETURN(const Location location, Locate(store));
  return std::make_unique<dashboard::Source>(location.path,
                                             Connector(DefaultAddress(location.path)));
}

absl::StatusOr<std::filesystem::path> TrustedPathOf(const Config& config) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::path file = fs::absolute(config.file(), error);
  const fs::perms permissions = error ? fs::perms::none : fs::status(file, error).permissions();
  if (error) return MakeError(Error::kIoError, config.file() + ": " + error.message());
  if ((permissions & fs::perms::others_write) != fs::perms::none) {
    return MakeError(Error::kInvalid,
                     "any user could put a command in " + config.file() + ": run chmod o-w on it");
  }
  return file;
}

absl::Status Manage() {
  const terminal::StopSignals signals;
  std::signal(SIGCHLD, SIG_DFL);  // Whoever started us may have had it ignored.
  DM_ASSIGN_OR_RETURN(const Config config, LoadConfig(/*required=*/true));
  DM_ASSIGN_OR_RETURN(const std::filesystem::path file, TrustedPathOf(config));
  std::mutex log_mutex;
  std::vector<std::jthread>
      wardens;  // A thread each, so that a store that hangs holds up no other.
  for (const auto& [name, store] : config.stores()) {
    if (!store.options.persistence) continue;
    manage::Warden::Links links{
        .connect = Connector(DefaultAddress(store.path)),
        .log =
            [&log_mutex, prefix = name + ": "](const std::string& text) {
              const std::lock_guard lock(log_mutex);
              terminal::Note(prefix + text);
            },
        .surroundings = {file.parent_path(),
                         {{"DORMOUSE_CONFIG", file}, {"DORMOUSE_STORE", store.path}}}};
    wardens.emplace_back([&watched = store, links = std::move(links)](const std::stop_token& stop) {
      manage::Warden(watched, links).Run(stop);
    });
  }
  if (wardens.empty()) {
    return MakeError(Error::kInvalid, config.file() + " names no store that has a path");
  }
  signals.Wait();
  for (std::jthread& warden : wardens) warden.request_stop();
  return absl::OkStatus();
}

struct DashboardArguments {
  uint64_t port = 0;
  std::optional<std::string> token_file;
};

absl::Status Dashboard(const std::string& store, const DashboardArguments& arguments) {
  if (arguments.port > UINT16_MAX) return MakeError(Error::kInvalid, "--port is over 65535");
  const terminal::StopSignals signals;
  DM_ASSIGN_OR_RETURN(const auto source, SourceFor(store));
  DM_RETURN_IF_ERROR(source->Look().status());
  dashboard::ServerOptions options{.title = store, .port = static_cast<uint16_t>(arguments.port)};
  if (arguments.token_file) {
    DM_ASSIGN_OR_RETURN(options.metrics_token, dashboard::TokenIn(*arguments.token_file));
  }
  DM_ASSIGN_OR_RETURN(const auto server, dashboard::Server::Start(*source, std::move(options)));
  DM_RETURN_IF_ERROR(terminal::PrintLine(server->origin() + server->page_path()));
  DM_RETURN_IF_ERROR(terminal::Flush());
  terminal::Note(
      "Paste that into a browser. Anyone here who has it can read the page. Ctrl-C stops.");
  while (!signals.Wait(absl::Seconds(1))) source->Tidy();
  return absl::OkStatus();
}

}  // namespace

void AddWatchCommands(Commands& commands) {
  constexpr const char* kSection = "Watching";
  Command& page = commands.Add(kSection, "dashboard", "Serve a read-only page, and the metrics");
  const std::string& shown = AddStoreArgument(page);
  auto& arguments = page.Keep<DashboardArguments>();
  page.Optional("--port N", arguments.port, "On 127.0.0.1. With 0, any that is free");
  page.Optional("--metrics-token-file FILE", arguments.token_file,
                "Let the bearer of the token in FILE read /metrics. It is made if absent");
  page.details = "The address that it prints has a secret, which is new at each start.";
  page.examples = {"dashboard orders.dm",
                   "dashboard orders.dm --port 9650 --metrics-token-file metrics.token"};
  page.run = [&] { return Dashboard(shown, arguments); };

  Command& metrics = commands.Add(kSection, "metrics", "Print the metrics, for Prometheus");
  const std::string& measured = AddStoreArgument(metrics);
  metrics.examples = {"metrics orders.dm"};
  metrics.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const auto source, SourceFor(measured));
    DM_ASSIGN_OR_RETURN(const dashboard::View view, source->Look());
    return terminal::Print(dashboard::Metrics(view.overview()));
  };

  Command& manage = commands.Add(kSection, "manage", "Start hosts when needed, and run retention");
  AddConfigOption(manage);
  manage.details =
      "It watches each store in dormouse.toml until SIGTERM or Ctrl-C. A type's command goes "
      "there:\n"
      "  [stores.orders.commands]\n"
      "  order = [\"/usr/local/bin/order-host\", \"--quiet\"]";
  manage.examples = {"manage", "manage --config /etc/dormouse/dormouse.toml"};
  manage.run = Manage;
}

}  // namespace dormouse::cli
