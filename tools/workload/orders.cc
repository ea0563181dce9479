#include "tools/workload/orders.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "dormouse/status_macros.h"
#include "tools/workload/commit_queue.h"
#include "tools/workload/inputs.h"
#include "tools/workload/system.h"

namespace dormouse::workload {
namespace {

constexpr const char* kType = "order";
constexpr const char* kTimer = "next step";
constexpr size_t kLastStep = kSteps.size() - 1;
constexpr uint64_t kBatch = 256;
// A claim that waits this long after the last timer, and gets nothing, shows that all is done.
constexpr absl::Duration kQuiet = absl::Milliseconds(200);

std::string NumberLine(uint64_t number) { return absl::StrFormat("%d\n", number); }

std::string StepLine(size_t step, size_t host) {
  return absl::StrFormat("%s by %s\n", kSteps[step], kHosts[host]);
}

absl::Status Wrong(uint64_t number, std::string_view how) {
  return MakeError(Error::kCorrupt, absl::StrFormat("order %d %s", number, how));
}

class Host {
 public:
  Host(Owner owner, size_t host, Ledger& ledger)
      : owner_(std::move(owner)), host_(host), ledger_(ledger), next_order_(ledger.placed) {}

  absl::Status Run() {
    while (true) {
      DM_RETURN_IF_ERROR(PlaceArrivals());
      const bool all_placed = next_order_ == ledger_.receipts.size();
      const bool all_due = all_placed && absl::Now() > ledger_.last_timer;
      DM_ASSIGN_OR_RETURN(std::vector<Loaded> woken, Claim(all_placed));
      if (woken.empty() && all_due) return absl::OkStatus();

      const absl::Time now = absl::Now();
      for (Loaded& order : woken) DM_RETURN_IF_ERROR(Wake(order, now));
      DM_RETURN_IF_ERROR(CollectReceipts(/*wait=*/true));
    }
  }

 private:
  struct Step {
    uint64_t number;
    size_t step;
    Stopwatch::time_point saved;
  };

  absl::Time Arrival(uint64_t number) const {
    const double share = static_cast<double>(number) / static_cast<double>(ledger_.receipts.size());
    return ledger_.opening + 2 * ledger_.sleep * share;
  }

  // After a kill, the orders without a receipt arrive again. The key tells whether one got in, or
  // the id does if it has finished since and so freed its key.
  absl::Status PlaceArrivals() {
    const uint64_t end = std::min<uint64_t>(next_order_ + kBatch, ledger_.receipts.size());
    const absl::Time now = absl::Now();
    for (; next_order_ < end && Arrival(next_order_) <= now; ++next_order_) {
      absl::StatusOr<Loaded> order =
          owner_.LoadOrCreate(absl::StrFormat("order/%d", next_order_), {IdOf(next_order_), kType});
      if (ErrorOf(order.status()) == Error::kAlreadyExists) continue;
      DM_RETURN_IF_ERROR(order.status());
      if (order->initialized) continue;
      DM_RETURN_IF_ERROR(TakeStep(order->lock, next_order_, 0, NumberLine(next_order_)));
    }
    DM_RETURN_IF_ERROR(CollectReceipts(/*wait=*/true));
    ledger_.placed = next_order_;
    return absl::OkStatus();
  }

  // Waits apart from the claim, so that the claim's time is its own.
  absl::StatusOr<std::vector<Loaded>> Claim(bool all_placed) {
    const absl::Duration wait = all_placed ? kQuiet : Arrival(next_order_) - absl::Now();
    DM_ASSIGN_OR_RETURN(const bool runnable,
                        owner_.WaitRunnable(std::max(wait, absl::ZeroDuration())));
    if (!runnable) return std::vector<Loaded>();
    const auto start = Stopwatch::now();
    DM_ASSIGN_OR_RETURN(std::vector<Loaded> woken, owner_.Claim({.max = kBatch}));
    const auto elapsed = Stopwatch::now() - start;
    for (size_t i = 0; i < woken.size(); ++i) ledger_.claim.Add(elapsed / std::ssize(woken));
    return woken;
  }

  absl::Status Wake(Loaded& order, absl::Time now) {
    const std::string_view state = order.state.view();
    uint64_t number = ledger_.receipts.size();
    std::from_chars(state.data(), state.data() + state.size(), number);
    const auto step = static_cast<size_t>(std::ranges::count(state, '\n') - 1);
    if (number >= ledger_.receipts.size() || step > kLastStep || !order.pending_timer) {
      return MakeError(Error::kCorrupt, order.id.ToString() + " woke with no step to take");
    }
    if (std::ranges::count(order.reasons, Reason::kRecovered) > 0) ++ledger_.recovered;
    // It was only recovered: a save clears that, and it sleeps on.
    if (order.due_timers.empty()) return order.lock.Save({.unlock = true});
    ledger_.lateness.Add(absl::ToChronoNanoseconds(now - *order.pending_timer));
    return TakeStep(order.lock, number, step, std::string(state));
  }

  absl::Status TakeStep(Lock& lock, uint64_t number, size_t step, std::string state) {
    state += StepLine(step, host_);
    Changes changes{.state = state, .unlock = true};
    changes.properties.emplace(kSteps[step], std::string(kHosts[host_]));
    if (step == kLastStep) {
      changes.status = ExecutionStatus::kClosed;
    } else {
      const auto percent = static_cast<int64_t>(50 + Scramble(number * kSteps.size() + step) % 101);
      const absl::Time due = absl::Now() + ledger_.sleep * percent / 100;
      changes.set_timers.emplace(kTimer, due);
      ledger_.last_timer = std::max(ledger_.last_timer, due);
    }

    const auto start = Stopwatch::now();
    DM_RETURN_IF_ERROR(commits_.SaveAsync(lock, [&changes] { return changes; }));
    ledger_.save.Add(Stopwatch::now() - start);
    in_flight_.push_back({number, step, start});
    return CollectReceipts(/*wait=*/false);
  }

  // Enters the steps that have become durable in the ledger: with `wait`, all of them.
  absl::Status CollectReceipts(bool wait) {
    for (; !in_flight_.empty(); in_flight_.pop_front(), ++collected_) {
      DM_ASSIGN_OR_RETURN(const uint64_t durable, commits_.Await(wait ? collected_ + 1 : 0));
      if (durable == collected_) break;
      const Step& taken = in_flight_.front();
      ledger_.durable.Add(Stopwatch::now() - taken.saved);
      ++ledger_.receipts[taken.number][taken.step][host_];
      if (taken.step == kLastStep) ++ledger_.finished[host_];
    }
    return absl::OkStatus();
  }

  Owner owner_;
  const size_t host_;
  Ledger& ledger_;
  uint64_t next_order_;
  CommitQueue commits_;
  std::deque<Step> in_flight_;
  uint64_t collected_ = 0;
};

}  // namespace

absl::Status RunOrders(Store& store, size_t host, Ledger& ledger) {
  DM_ASSIGN_OR_RETURN(Owner owner, store.Register({.machine = kHosts[host], .types = {kType}}));
  return Host(std::move(owner), host, ledger).Run();
}

absl::Status CheckOrder(uint64_t number, const Instance& order, const Receipts& receipts) {
  if (order.status != ExecutionStatus::kClosed) return Wrong(number, "did not finish");
  std::string expected = NumberLine(number);
  for (size_t step = 0; step < kSteps.size(); ++step) {
    const auto [first, second] = receipts[step];
    if (first + second > 1) {
      return Wrong(number, absl::StrFormat("was %s %d times", kSteps[step], first + second));
    }
    expected += StepLine(step, second > 0 ? 1 : 0);
  }
  if (order.state.view() != expected) {
    return Wrong(number, absl::StrFormat("has the state\n%sbut its receipts say\n%s",
                                         order.state.view(), expected));
  }
  return absl::OkStatus();
}

}  // namespace dormouse::workload
