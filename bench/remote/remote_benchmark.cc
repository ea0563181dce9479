// Durable cycles a second through a server: Dormouse, PostgreSQL and Redis, in one run. The cycles
// in flight are shared among some connections. Each locks and loads its share of random instances,
// then saves them. Every store is tried with each number of connections, and judged by its best.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <future>
#include <iostream>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "bench/remote/contender.h"
#include "dormouse/errors.h"
#include "tools/workload/inputs.h"
#include "tools/workload/system.h"
#include "tools/workload/text.h"

ABSL_FLAG(uint64_t, instances, 100'000, "How many instances each store holds");
ABSL_FLAG(uint64_t, state_bytes, 1024, "The size of each state");
ABSL_FLAG(uint64_t, in_flight, 256, "How many cycles may be under way, over all connections");
ABSL_FLAG(uint64_t, connections, 0, "Try only this many connections");
ABSL_FLAG(double, seconds, 5, "The length of each measurement");
ABSL_FLAG(std::string, only, "", "Measure one store: Dormouse, PostgreSQL or Redis");
ABSL_FLAG(std::string, directory, "/var/tmp",
          "The stores go in new directories under this one. If you are root, `nobody` must be able "
          "to reach it, to run PostgreSQL");

namespace dormouse::bench {
namespace {

using workload::States;

constexpr absl::Duration kSleep = absl::Minutes(30);

std::vector<uint64_t> ConnectionsToTry() {
  std::vector<uint64_t> all{1, 2, 4, 16};
  if (const uint64_t only = absl::GetFlag(FLAGS_connections); only > 0) all = {only};
  std::erase_if(all, [](uint64_t count) { return count > absl::GetFlag(FLAGS_in_flight); });
  return all;
}

// The cycles of one store.
class Trial {
 public:
  Trial(const Contender& contender, Site site) : contender_(contender), site_(std::move(site)) {}

  absl::Status Start() {
    DM_ASSIGN_OR_RETURN(server_, contender_.start(site_));
    auto lane = contender_.connect(site_);
    for (const absl::Time end = absl::Now() + absl::Minutes(1); !lane.ok() && absl::Now() < end;) {
      if (!server_->Running()) DM_RETURN_IF_ERROR(server_->Wait());
      absl::SleepFor(absl::Milliseconds(20));
      lane = contender_.connect(site_);
    }
    DM_RETURN_IF_ERROR(lane.status());
    States states = states_;
    std::vector<InstanceId> ids;
    for (uint64_t first = 0; first < saves_.size(); first += ids.size()) {
      ids.resize(std::min<uint64_t>(256, saves_.size() - first));
      for (size_t i = 0; i < ids.size(); ++i) ids[i] = workload::IdOf(first + i);
      DM_RETURN_IF_ERROR((*lane)->Insert(
          ids, [&](size_t i) { return states.Make(first + i, 0); }, absl::Now() + kSleep));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<double> CyclesPerSecond(uint64_t connections) {
    std::vector<std::unique_ptr<Lane>> lanes(connections);
    for (std::unique_ptr<Lane>& lane : lanes) {
      DM_ASSIGN_OR_RETURN(lane, contender_.connect(site_));
    }
    const absl::Time start = absl::Now();
    const absl::Time end = start + absl::Seconds(absl::GetFlag(FLAGS_seconds));
    std::vector<std::future<absl::StatusOr<uint64_t>>> counts(connections);
    for (uint64_t i = 0; i < connections; ++i) {
      counts[i] =
          std::async(std::launch::async, [&, i] { return Cycle(*lanes[i], i, connections, end); });
    }
    uint64_t cycles = 0;
    for (auto& count : counts) {
      DM_ASSIGN_OR_RETURN(const uint64_t more, count.get());
      cycles += more;
    }
    return static_cast<double>(cycles) / absl::ToDoubleSeconds(absl::Now() - start);
  }

 private:
  // Each of the cycles in flight draws from instances of its own, so that no two meet.
  absl::StatusOr<uint64_t> Cycle(Lane& lane, uint64_t number, uint64_t connections,
                                 absl::Time end) {
    const uint64_t in_flight = absl::GetFlag(FLAGS_in_flight);
    const uint64_t choices = saves_.size() / in_flight;
    std::vector<uint64_t> chosen((in_flight - number + connections - 1) / connections);
    std::vector<InstanceId> ids(chosen.size());
    States states = states_;
    uint64_t draws = workload::Scramble(connections << 32 | number);
    uint64_t cycles = 0;
    for (; absl::Now() < end; cycles += ids.size()) {
      for (size_t i = 0; i < ids.size(); ++i) {
        chosen[i] = (number + i * connections) * choices + workload::Scramble(draws++) % choices;
        ids[i] = workload::IdOf(chosen[i]);
      }
      bool as_saved = true;
      DM_RETURN_IF_ERROR(lane.Load(ids, [&](size_t i, std::string_view state) {
        as_saved &= states.Resembles(state, chosen[i], saves_[chosen[i]]++);
      }));
      if (!as_saved) return MakeError(Error::kCorrupt, "a load lacked the last state saved");
      DM_RETURN_IF_ERROR(lane.Save(
          ids, [&](size_t i) { return states.Make(chosen[i], saves_[chosen[i]]); },
          absl::Now() + kSleep));
    }
    return cycles;
  }

  const Contender& contender_;
  const Site site_;
  const States states_ = States::Random(absl::GetFlag(FLAGS_state_bytes));
  std::vector<uint64_t> saves_ = std::vector<uint64_t>(absl::GetFlag(FLAGS_instances));
  std::unique_ptr<Process> server_;
};

// Prints a row, but for its end, and returns the best in it.
absl::StatusOr<double> Measure(const Contender& contender, const std::string& directory) {
  DM_ASSIGN_OR_RETURN(const uint16_t port, FreePort());
  Trial trial(contender, {directory, port, InstanceId::Random().ToString()});
  DM_RETURN_IF_ERROR(trial.Start());
  std::cout << absl::StreamFormat("%-12s", contender.name);
  double best = 0;
  for (const uint64_t connections : ConnectionsToTry()) {
    DM_ASSIGN_OR_RETURN(const double rate, trial.CyclesPerSecond(connections));
    std::cout << absl::StreamFormat("%10s", workload::FormatCount(std::llround(rate)))
              << std::flush;
    best = std::max(best, rate);
  }
  return best;
}

absl::Status Run() {
  const uint64_t instances = absl::GetFlag(FLAGS_instances);
  const uint64_t in_flight = absl::GetFlag(FLAGS_in_flight);
  const std::string parent = absl::GetFlag(FLAGS_directory);
  const std::string only = absl::GetFlag(FLAGS_only);
  std::vector<Contender> contenders{DormouseContender(), PostgresContender(), RedisContender()};
  std::erase_if(contenders, [&](const Contender& contender) {
    return !only.empty() && !absl::EqualsIgnoreCase(only, contender.name);
  });
  if (contenders.empty()) return MakeError(Error::kInvalid, "--only names no store");
  if (ConnectionsToTry().empty()) {
    return MakeError(Error::kInvalid, "--in_flight must be at least 1, and --connections");
  }
  if (instances < in_flight || !(absl::GetFlag(FLAGS_seconds) > 0)) {
    return MakeError(Error::kInvalid,
                     "--in_flight must be at most --instances, and --seconds above 0");
  }
  std::cout << absl::StreamFormat(
      "Durable cycles a second: %s instances of %s bytes, %d in flight, on %s\n\nConnections ",
      workload::FormatCount(instances), workload::FormatCount(absl::GetFlag(FLAGS_state_bytes)),
      in_flight, workload::FileSystemOf(parent));
  for (const uint64_t connections : ConnectionsToTry()) {
    std::cout << absl::StreamFormat("%10d", connections);
  }
  std::cout << '\n' << std::flush;
  double ours = 0;
  for (const Contender& contender : contenders) {
    DM_ASSIGN_OR_RETURN(const std::string directory, workload::MakeUniqueDirectory(parent));
    const absl::StatusOr<double> best = Measure(contender, directory);
    std::error_code error;
    std::filesystem::remove_all(directory, error);
    DM_RETURN_IF_ERROR(best.status());
    if (ours > 0)
      std::cout << absl::StreamFormat("   Dormouse's best is %.2f times this", ours / *best);
    if (ours == 0) ours = *best;
    std::cout << '\n' << std::flush;
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace dormouse::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = dormouse::bench::Run();
  if (!status.ok()) std::cerr << "\nremote_benchmark: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
