#include "tools/workload/demo.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <memory>
#include <new>
#include <ostream>
#include <string_view>
#include <system_error>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "dormouse/status_macros.h"
#include "dormouse/store.h"
#include "tools/workload/inputs.h"
#include "tools/workload/orders.h"
#include "tools/workload/system.h"
#include "tools/workload/text.h"

// Only children open the store: a process that has done so has threads, and can no longer fork.

namespace dormouse::workload {
namespace {

namespace fs = std::filesystem;

// A file that the demo leaves in its store, to know it by.
constexpr const char* kMarker = "MADE-BY-DEMO";

// What the processes share. The receipts follow it.
struct Shared {
  Ledger ledger;
  std::atomic<double> reopen_us = 0;
};

absl::Status Validate(const DemoOptions& options) {
  if (options.orders < 1 || options.orders > 100'000'000) {
    return MakeError(Error::kInvalid, "orders must be from 1 to 100,000,000");
  }
  if (std::isnan(options.sleep_seconds) || options.sleep_seconds < 0 ||
      options.sleep_seconds > 3600) {
    return MakeError(Error::kInvalid, "the sleep must be from 0 to 3,600 seconds");
  }
  if (options.store.empty()) return MakeError(Error::kInvalid, "the store must have a name");
  return absl::OkStatus();
}

// Leaves a new store at `path`, in place of nothing or of the demo's last one.
absl::Status MakeStore(const std::string& path) {
  const fs::path marker = fs::path(path) / kMarker;
  std::error_code error;
  if (fs::exists(marker, error)) {
    if (const absl::Status opened = Store::Open(path, {.create_if_missing = false}).status();
        ErrorOf(opened) == Error::kInUse) {
      return opened;
    }
    for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator();) {
      fs::remove_all(entry->path(), error);
      if (!error) entry.increment(error);
    }
  } else if (fs::exists(path, error) &&
             !(fs::is_directory(path, error) && fs::is_empty(path, error))) {
    return MakeError(Error::kInvalid,
                     path + " exists and the demo did not make it: name another place");
  }
  if (error) return MakeError(Error::kIoError, "cannot clear " + path + ": " + error.message());

  DM_ASSIGN_OR_RETURN(Store store,
                      Store::Open(path, {.settings = {.completion = CompletionAction::kKeep}}));
  if (!(std::ofstream(marker) << "The next `dormouse demo` will replace this store.\n"
                              << std::flush)) {
    return MakeError(Error::kIoError, "cannot write " + marker.string());
  }
  return store.Close();
}

absl::Status RunFirstHost(const std::string& path, Ledger& ledger) {
  DM_ASSIGN_OR_RETURN(Store store, Store::Open(path));
  ledger.opening = absl::Now();
  DM_RETURN_IF_ERROR(RunOrders(store, 0, ledger));
  // With very few orders it can run out of work before the parent looks. It must still die.
  static_cast<void>(std::raise(SIGKILL));
  return absl::OkStatus();
}

absl::Status RunSecondHost(const std::string& path, Shared& shared) {
  const auto start = Stopwatch::now();
  DM_ASSIGN_OR_RETURN(Store store, Store::Open(path));
  shared.reopen_us = std::chrono::duration<double, std::micro>(Stopwatch::now() - start).count();
  DM_RETURN_IF_ERROR(RunOrders(store, 1, shared.ledger));
  return store.Close();
}

absl::Status CheckOrders(const std::string& path, const Ledger& ledger) {
  DM_ASSIGN_OR_RETURN(Store store, Store::Open(path));
  for (uint64_t number = 0; number < ledger.receipts.size(); ++number) {
    const absl::StatusOr<Instance> order = store.Get(IdOf(number));
    if (ErrorOf(order.status()) == Error::kNotFound) {
      return MakeError(Error::kCorrupt, absl::StrFormat("order %d is missing", number));
    }
    DM_RETURN_IF_ERROR(order.status());
    DM_RETURN_IF_ERROR(CheckOrder(number, *order, ledger.receipts[number]));
  }
  return store.Close();
}

absl::Status RunInChild(const std::function<absl::Status()>& run) {
  DM_ASSIGN_OR_RETURN(const std::unique_ptr<Child> child, Child::Start(run));
  return child->Wait();
}

// Tells the story.
class Progress {
 public:
  Progress(const Ledger& ledger, bool terminal, std::ostream& out)
      : ledger_(ledger), terminal_(terminal), out_(out) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Erase(); }

  void Say(std::string_view event) {
    Erase();
    out_ << absl::StrFormat("%5.1f s  %s\n", seconds(), event) << std::flush;
  }

  // Shows the counts until `child` ends or `done()`.
  void Watch(Child& child, const std::function<bool()>& done) {
    while (child.Running() && !done()) {
      if (seconds() >= next_showing_) ShowCounts();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

  double seconds() const {
    return std::chrono::duration<double>(Stopwatch::now() - start_).count();
  }

 private:
  void Erase() {
    if (terminal_) out_ << "\r\x1b[K" << std::flush;
  }

  void ShowCounts() {
    const uint64_t finished = ledger_.finished[0] + ledger_.finished[1];
    const uint64_t placed = std::max<uint64_t>(ledger_.placed, finished);
    const std::string counts = absl::StrFormat(
        "%7s asleep  %7s finished", FormatCount(placed - finished), FormatCount(finished));
    next_showing_ = seconds() + (terminal_ ? 0.05 : kPlainPeriod);
    if (!terminal_) {
      Say(counts);
      return;
    }
    constexpr uint64_t kWidth = 30;
    std::string bar(placed * kWidth / ledger_.receipts.size(), 'z');
    std::fill_n(bar.begin(), finished * kWidth / ledger_.receipts.size(), '#');
    out_ << absl::StrFormat("\r%5.1f s  [%-*s] %s\x1b[K", seconds(), kWidth, bar, counts)
         << std::flush;
  }

  static constexpr double kPlainPeriod = 2;

  const Ledger& ledger_;
  const bool terminal_;
  std::ostream& out_;
  const Stopwatch::time_point start_ = Stopwatch::now();
  double next_showing_ = terminal_ ? 0 : kPlainPeriod;
};

absl::Status Play(const std::string& path, Shared& shared, Progress& progress) {
  Ledger& ledger = shared.ledger;
  progress.Say("host-1 starts taking orders");
  DM_ASSIGN_OR_RETURN(const auto first, Child::Start([&] { return RunFirstHost(path, ledger); }));
  progress.Watch(*first, [&] { return ledger.finished[0] * 2 >= ledger.receipts.size(); });
  first->Kill();
  if (!first->killed()) return first->Wait();
  progress.Say(absl::StrFormat("host-1 is killed with SIGKILL, with %s orders finished",
                               FormatCount(ledger.finished[0])));

  DM_ASSIGN_OR_RETURN(const auto second, Child::Start([&] { return RunSecondHost(path, shared); }));
  progress.Watch(*second, [&] { return shared.reopen_us > 0; });
  if (shared.reopen_us > 0) {
    progress.Say(absl::StrFormat("host-2 has reopened the store in %s, and carries on",
                                 FormatMicroseconds(shared.reopen_us)));
  }
  progress.Watch(*second, [] { return false; });
  DM_RETURN_IF_ERROR(second->Wait());

  progress.Say("no order is left asleep; a third process reads and checks them all");
  return RunInChild([&] { return CheckOrders(path, ledger); });
}

DemoResult Summarize(const Shared& shared, double seconds) {
  const Ledger& ledger = shared.ledger;
  DemoResult result{.orders = ledger.receipts.size(),
                    .recovered = ledger.recovered,
                    .seconds = seconds,
                    .reopen_us = shared.reopen_us,
                    .claim_us = ledger.claim.Summary(),
                    .save_us = ledger.save.Summary(),
                    .durable_us = ledger.durable.Summary(),
                    .lateness_us = ledger.lateness.Summary()};
  for (const Receipts& receipts : ledger.receipts) {
    const auto [first, second] = receipts.back();
    result.finished_by_first += first;
    result.finished_by_second += second;
    if (first + second == 0) ++result.finished_unheard;
  }
  return result;
}

std::string ShellWord(const std::string& word) {
  const bool plain = std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-").find(static_cast<char>(c)) != std::string_view::npos;
  });
  return plain ? word : "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

}  // namespace

absl::StatusOr<DemoResult> RunDemo(const DemoOptions& options, std::ostream& progress) {
  DM_RETURN_IF_ERROR(Validate(options));
  DM_RETURN_IF_ERROR(RunInChild([&] { return MakeStore(options.store); }));

  DM_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory,
                      MapSharedMemory(sizeof(Shared) + options.orders * sizeof(Receipts)));
  auto* const shared = new (memory.get()) Shared;
  shared->ledger.sleep = absl::Seconds(options.sleep_seconds);
  shared->ledger.receipts = {reinterpret_cast<Receipts*>(shared + 1), options.orders};

  progress << absl::StrFormat(
      "%s orders will each be placed, paid, shipped and delivered. Between steps\n"
      "they sleep in %s (on %s), for about %g s. Every step is synced to disk.\n\n",
      FormatCount(options.orders), options.store, FileSystemOf(options.store),
      options.sleep_seconds);
  Progress story(shared->ledger, options.terminal, progress);
  DM_RETURN_IF_ERROR(Play(options.store, *shared, story));
  return Summarize(*shared, story.seconds());
}

void Print(const DemoOptions& options, const DemoResult& result, std::ostream& out) {
  out << absl::StrFormat("\nAll %s orders finished exactly once: %s on host-1, %s on host-2.\n",
                         FormatCount(result.orders),
                         FormatCount(result.finished_by_first + result.finished_unheard),
                         FormatCount(result.finished_by_second));
  if (result.finished_unheard > 0) {
    out << absl::StrFormat("host-1 died before it heard that %s of its own had committed.\n",
                           FormatCount(result.finished_unheard));
  }
  if (result.recovered > 0) {
    out << absl::StrFormat("It held the locks of %s orders, which host-2 recovered.\n",
                           FormatCount(result.recovered));
  }
  out << "\n"
      << LatencyHeading() << LatencyRow("claim and load, each order", result.claim_us)
      << LatencyRow("save: the call", result.save_us)
      << LatencyRow("save: until durable", result.durable_us)
      << LatencyRow("timer: due until claimed", result.lateness_us)
      << absl::StrFormat(
             "  %1$-28s %2$10s\n\nThe store is still there. To look at it, and at an order:\n\n"
             "  %3$s info %4$s\n  %3$s show %4$s %5$s\n",
             "reopening after the kill", FormatMicroseconds(result.reopen_us),
             ShellWord(options.program), ShellWord(options.store),
             IdOf(result.orders * 3 / 4).ToString());
}

}  // namespace dormouse::workload
