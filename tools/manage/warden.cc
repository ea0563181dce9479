#include "tools/manage/warden.h"

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "dormouse/admin.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/manage/retention.h"

namespace dormouse::manage {
namespace {

constexpr absl::Duration kReapingPeriod = absl::Milliseconds(50);

absl::Duration Now() { return Clock::System()->Now().monotonic; }

void Sleep(const std::stop_token& stop, absl::Duration span) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, absl::ToChronoNanoseconds(span),
                                         [] { return false; });
}

}  // namespace

Warden::Warden(Configured store, Links links)
    : store_(std::move(store)), links_(std::move(links)), plan_(store_.commands) {}

void Warden::Run(const std::stop_token& stop) {
  for (absl::Duration next_look = Now(); !stop.stop_requested();) {
    Reap();
    if (const absl::Duration start = Now(); start >= next_look) {
      Look();
      // A look may be costly, as when it replays the journal of a store that crashed.
      const absl::Duration rest = std::min(10 * (Now() - start), absl::Minutes(1));
      next_look = Now() + std::max(store_.options.detection_period, rest);
    }
    Sleep(stop, std::min(next_look - Now(), children_.empty() ? absl::Hours(1) : kReapingPeriod));
  }
  EndChildren();
}

void Warden::Look() {
  earlier_remarks_ = std::exchange(remarks_, {});
  if (!server_) {
    if (absl::StatusOr<Store> server = links_.connect(); server.ok()) server_ = *std::move(server);
  }
  const absl::Status status = server_ ? LookThroughServer() : LookAtFiles();
  if (status.ok()) return;
  server_.reset();
  Remark(absl::StrFormat("%s: %s", NameOf(ErrorOf(status).value_or(Error::kIoError)),
                         status.message()));
}

absl::Status Warden::LookThroughServer() {
  DM_ASSIGN_OR_RETURN(const Stats stats, server_->Stats());
  Remark("served");
  StartCommands(/*served=*/true, stats.kinds);

  // The server runs the retention that the store keeps, and may not have been given the file's.
  const absl::Duration retention =
      store_.options.settings.retention.value_or(absl::InfiniteDuration());
  if (retention == absl::InfiniteDuration() || Now() < next_retention_) return absl::OkStatus();
  next_retention_ = Now() + std::min(retention / 8, absl::Minutes(1));
  DM_ASSIGN_OR_RETURN(const Purged purged, server_->Purge(OneTurn(retention)));
  if (purged.more) next_retention_ = Now();
  if (purged.instances + purged.dead_letters > 0) Remark("ran retention");
  return absl::OkStatus();
}

absl::Status Warden::LookAtFiles() {
  if (!children_.empty()) return absl::OkStatus();  // One of them has the store, or soon will.
  DM_ASSIGN_OR_RETURN(std::optional<int64_t> holder, OpenInProcess(store_.path));
  std::unique_ptr<Reader> reader;
  if (!holder) {
    DM_ASSIGN_OR_RETURN(reader, Reader::Open(store_.path));
    holder = reader->info().open_in_process;
  }
  if (holder) {
    Remark(absl::StrFormat("open in process %d and not served, so no other host could use it",
                           *holder));
    return absl::OkStatus();
  }
  Remark(reader->info().crashed ? "crashed" : "closed");
  StartCommands(/*served=*/false, reader->info().kinds);
  if (!children_.empty()) return absl::OkStatus();

  const absl::Duration retention =
      store_.options.settings.retention.value_or(*reader->info().settings.retention);
  DM_ASSIGN_OR_RETURN(const bool is_due, HasOutlived(*reader, retention));
  if (!is_due) return absl::OkStatus();
  reader.reset();
  const absl::Status purged = PurgeAsGuest(store_, retention);
  if (purged.ok()) Remark("ran retention");
  return ErrorOf(purged) == Error::kInUse ? absl::OkStatus() : purged;
}

void Warden::StartCommands(bool served, const std::vector<KindStats>& kinds) {
  for (const std::string& type : plan_.Neglected(kinds)) {
    Remark(absl::StrFormat("type \"%s\" is activatable, and has no command", type));
  }
  for (const auto& [command, type] : plan_.Decide(Now(), served, kinds)) {
    const Arguments& arguments = plan_.arguments(command);
    const absl::StatusOr<Child> child = Child::Start(arguments, links_.surroundings);
    if (!child.ok()) {
      links_.log(std::string(child.status().message()));
      plan_.Ended(Now(), command, /*succeeded=*/false);
      continue;
    }
    links_.log(absl::StrFormat("started %s for type \"%s\", as process %d", arguments[0], type,
                               child->process()));
    children_.emplace(command, *child);
  }
}

void Warden::Reap() {
  std::erase_if(children_, [&](const auto& entry) {
    const auto& [command, child] = entry;
    const std::optional<Child::Exit> exit = child.Reap();
    if (!exit) return false;
    links_.log(absl::StrFormat("process %d %s", child.process(), exit->how));
    plan_.Ended(Now(), command, exit->succeeded);
    return true;
  });
}

void Warden::EndChildren() {
  for (const int signal : {SIGTERM, SIGKILL}) {
    for (const auto& [command, child] : children_) child.Signal(signal);
    const absl::Duration deadline = Now() + links_.grace;
    for (Reap(); !children_.empty() && (signal == SIGKILL || Now() < deadline); Reap()) {
      absl::SleepFor(kReapingPeriod);
    }
  }
}

void Warden::Remark(std::string text) {
  if (!earlier_remarks_.contains(text)) links_.log(text);
  remarks_.insert(std::move(text));
}

}  // namespace dormouse::manage
