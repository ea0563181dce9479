// The commands serve and events.

#include <csignal>
#include <filesystem>
#include <map>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "tools/cli/arguments.h"
#include "tools/cli/command.h"
#include "tools/cli/reach.h"
#include "tools/cli/stores.h"
#include "tools/cli/words.h"
#include "tools/terminal/output.h"

namespace dormouse::cli {
namespace {

struct Serving {
  std::vector<std::string> addresses;
  std::vector<std::string> settings;
  std::string drain_timeout = absl::FormatDuration(ServerOptions().drain_timeout);
  ServerOptions options;
};

absl::StatusOr<Store> OpenToServe(const std::string& store, const Serving& serving) {
  if (IsAddress(store))
    return BadArgument("STORE", store, "a directory; --listen takes an address");
  DM_ASSIGN_OR_RETURN(Configured given, Resolve(store));
  for (const std::string& setting : serving.settings) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos) return BadArgument("--set", setting, "NAME=VALUE");
    DM_RETURN_IF_ERROR(
        SetByName(given.options, setting.substr(0, equals), setting.substr(equals + 1)));
  }
  return Store::Open(given.path, given.options);
}

absl::Status Serve(const std::string& name, Serving serving) {
  DM_ASSIGN_OR_RETURN(serving.options.drain_timeout,
                      ParseDuration("--drain-timeout", serving.drain_timeout));
  DM_ASSIGN_OR_RETURN(serving.options.credentials, Credentials::FromEnvironment());
  for (const std::string& address : serving.addresses) {
    if (!IsAddress(address))
      return BadArgument("--listen", address, "unix:PATH or grpc://HOST:PORT");
  }
  if (std::string& backups = serving.options.backup_directory; !backups.empty()) {
    std::error_code error;  // As `dormouse backup` sends it.
    backups = std::filesystem::absolute(backups, error);
  }
  sigset_t stops;  // Blocked before there are other threads, so that all inherit that.
  sigemptyset(&stops);
  sigaddset(&stops, SIGTERM);
  sigaddset(&stops, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);

  DM_ASSIGN_OR_RETURN(Store store, OpenToServe(name, serving));
  const bool has_directory = !store.backend()->directory().empty();
  const size_t asked = serving.addresses.size();
  if (has_directory || asked == 0) serving.addresses.emplace_back();
  std::vector<Server> servers;
  for (const std::string& address : serving.addresses) {
    serving.options.address = address;
    absl::StatusOr<Server> server = Server::Start(store, serving.options);
    // One of those asked for may be the store's own socket.
    if (address.empty() && asked > 0 && ErrorOf(server.status()) == Error::kInUse) break;
    DM_ASSIGN_OR_RETURN(Server started, std::move(server));
    servers.push_back(std::move(started));
  }
  for (const Server& server : servers) {
    DM_RETURN_IF_ERROR(terminal::PrintLine("Listening at " + server.address()));
  }
  DM_RETURN_IF_ERROR(terminal::Flush());
  int received = 0;
  sigwait(&stops, &received);
  servers.clear();
  return store.Close();
}

void AddServe(Commands& commands) {
  Command& serve = commands.Add(kKeeping, "serve", "Let other processes and machines use a store");
  const std::string& store = AddStoreArgument(serve);
  auto& serving = serve.Keep<Serving>();
  ServerOptions& options = serving.options;
  serve.Optional("--listen ADDRESS", serving.addresses, "Also at unix:PATH or grpc://HOST:PORT");
  serve.Optional("--set NAME=VALUE", serving.settings,
                 "Give a setting, such as memory_budget=2GiB");
  serve.Optional("--backup-directory DIR", options.backup_directory,
                 "The one place where a client on TCP may back up");
  serve.Optional("--max-connections N", options.max_connections, "At each address");
  serve.Optional("--max-request-bytes N", options.max_request_bytes, "Of one call");
  serve.Optional("--max-waiting-calls N", options.max_waiting_calls, "At each address");
  serve.Optional("--drain-timeout DURATION", serving.drain_timeout,
                 "How long clients have to take their last answers");
  serve.details =
      "It makes the store if need be, and always listens at STORE/socket, for its own user.\n"
      "TCP needs DORMOUSE_TOKEN or DORMOUSE_TOKEN_FILE, and off loopback also\n"
      "DORMOUSE_TLS_CERTIFICATE and DORMOUSE_TLS_KEY. On SIGTERM or SIGINT it answers the\n"
      "calls under way and closes the store.";
  serve.examples = {"serve orders.dm", "serve orders.dm --listen grpc://localhost:7411"};
  serve.run = [&] { return Serve(store, serving); };
}

struct Tracing {
  bool follow = false;
  std::optional<std::string> type;
  uint64_t limit = 100;
  bool as_json = false;

  // A gap concerns every type.
  bool Concerns(const Event& event) const {
    return !type || event.type == *type || event.kind == EventKind::kMissed;
  }

  absl::Status Print(const Event& event) const {
    if (as_json) return terminal::PrintJson(event);
    std::string line =
        absl::StrFormat("%s  %-16s", TimeText(event.time), std::string(NameOf(event.kind)));
    if (!event.id.nil()) line += "  " + event.id.ToString();
    if (!event.type.empty()) line += "  " + event.type;
    if (event.cause != Cause::kHost) line += "  " + std::string(NameOf(event.cause));
    for (const Reason reason : event.reasons) line += "  " + std::string(NameOf(reason));
    return terminal::PrintLine(event.detail.empty() ? line : line + ": " + event.detail);
  }
};

absl::StatusOr<Store> ConnectToFollow(const std::string& store) {
  if (IsAddress(store)) return ConnectTo(store);
  DM_ASSIGN_OR_RETURN(const Location location, Locate(store));
  DM_ASSIGN_OR_RETURN(const std::optional<int64_t> process, OpenInProcess(location.path));
  if (process) return Store::Connect(DefaultAddress(location.path));
  return MakeError(Error::kClosed,
                   "no process has " + store + " open, so there is nothing to follow");
}

absl::Status Follow(const std::string& name, const Tracing& tracing) {
  DM_ASSIGN_OR_RETURN(Store store, ConnectToFollow(name));
  DM_ASSIGN_OR_RETURN(Happenings heard, store.Follow(0, absl::ZeroDuration()));
  terminal::Note("Following " + name + ".");
  for (;;) {
    for (const Event& event : heard.events) {
      if (tracing.Concerns(event)) DM_RETURN_IF_ERROR(tracing.Print(event));
    }
    DM_RETURN_IF_ERROR(terminal::Flush());
    DM_ASSIGN_OR_RETURN(heard, store.Follow(heard.cursor, absl::InfiniteDuration()));
  }
}

// The latest of those that the instances keep.
absl::Status PrintKept(const std::string& store, const Tracing& tracing) {
  DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(store));
  std::multimap<absl::Time, Event> events;
  for (InstanceId from;;) {
    DM_ASSIGN_OR_RETURN(const auto page, reader->Scan(from, 1000, Reader::With::kRecord));
    for (const WholeInstance& instance : page) {
      for (const PastEvent& past : instance.events) {
        Event event{past.time, past.kind, past.cause, past.reasons, instance.id, instance.type};
        if (tracing.Concerns(event)) events.emplace(past.time, std::move(event));
        if (events.size() > tracing.limit) events.erase(events.begin());
      }
      from = instance.id;
    }
    if (page.empty() || (++from.low == 0 && ++from.high == 0)) break;
  }
  for (const auto& [time, event] : events) DM_RETURN_IF_ERROR(tracing.Print(event));
  return absl::OkStatus();
}

void AddEvents(Commands& commands) {
  Command& events = commands.Add(kReading, "events", "Show what has happened to instances");
  const std::string& store = AddStoreArgument(events);
  auto& tracing = events.Keep<Tracing>();
  events.Optional("--follow", tracing.follow, "Show each event from now on, with its error if any");
  events.Optional("--type TYPE", tracing.type, "Only of instances of this type");
  events.Optional("--limit N", tracing.limit, "Without --follow, the latest so many");
  events.Optional("--json", tracing.as_json, "Print a line of JSON for each");
  events.details =
      "Each instance keeps its last eight. --follow needs the store's server, and goes on\n"
      "across a restart of it; the event `missed` marks a gap.";
  events.examples = {"events orders.dm --follow", "events orders.dm --type order --limit 20"};
  events.run = [&] { return tracing.follow ? Follow(store, tracing) : PrintKept(store, tracing); };
}

}  // namespace

void AddServerCommands(Commands& commands) {
  AddServe(commands);
  AddEvents(commands);
}

}  // namespace dormouse::cli
