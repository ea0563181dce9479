// ledger_writer STORE REPORT IN_FLIGHT DURABILITY MEMORY_BUDGET
//
// Carries on with the saves of ledger.h until it is killed. It exits only if something is wrong.

#include <sys/prctl.h>

#include <csignal>
#include <deque>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "engine/open.h"
#include "tests/engine/durability/ledger.h"
#include "tests/engine/durability/report.h"

namespace dormouse::test::ledger {
namespace {

class Writer {
 public:
  Writer(Backend& store, OwnerId owner, size_t in_flight, Report& report)
      : store_(store), owner_(owner), in_flight_(in_flight), report_(report) {}

  absl::Status Write(int64_t save) {
    DM_ASSIGN_OR_RETURN(const LockToken lock, TakeLock(save));
    report_.submitted = save;
    const command::Save command{lock, ChangesOf(save)};
    if (in_flight_ > 1) {
      Call& call = saves_.emplace_back(store_, command, Caller::kAsync);
      // One that is still to be decided could be overtaken by the next, so it is waited for.
      if (call.accepted() || ErrorOf(call.Wait().status()) != Error::kBusy) return Collect(save);
      saves_.pop_back();
    }
    saves_.emplace_back(store_, command, Caller::kBlocking);
    return Collect(save);
  }

 private:
  absl::StatusOr<LockToken> TakeLock(int64_t save) {
    const InstanceId id = IdOf(save);
    DM_ASSIGN_OR_RETURN(const Grant grant,
                        save <= kInstances
                            ? Ask<Grant>(store_, command::Create{owner_, {id, "ledger"}})
                            : Ask<Grant>(store_, command::Load{owner_, id}));
    if (grant.fence <= report_.fence.load()) return absl::InternalError("a fence has not risen");
    report_.fence = grant.fence;
    return LockToken{owner_, id, grant.fence};
  }

  // Reports the saves that have been acknowledged, and waits while too many have not.
  absl::Status Collect(int64_t newest) {
    while (!saves_.empty() && (saves_.size() >= in_flight_ || saves_.front().ready())) {
      DM_RETURN_IF_ERROR(saves_.front().Wait().status());
      saves_.pop_front();
      report_.acknowledged = newest - std::ssize(saves_);
    }
    return absl::OkStatus();
  }

  Backend& store_;
  const OwnerId owner_;
  const size_t in_flight_;
  Report& report_;
  std::deque<Call> saves_;
};

absl::Status Run(const std::vector<std::string>& arguments) {
  if (arguments.size() != 5) return absl::InvalidArgumentError("five arguments are needed");
  const std::shared_ptr<Report> report = MapReport(arguments[1]);
  if (report == nullptr) return absl::InternalError("cannot map " + arguments[1]);
  Options options;
  DM_RETURN_IF_ERROR(SetByName(options, "durability", arguments[3]));
  DM_RETURN_IF_ERROR(SetByName(options, "memory_budget", arguments[4]));

  report->stage = Stage::kOpening;
  DM_ASSIGN_OR_RETURN(const auto store, engine::Open(io::PosixFileSystem(), arguments[0], options));
  report->stage = Stage::kWriting;
  DM_ASSIGN_OR_RETURN(const OwnerId owner,
                      Ask<OwnerId>(*store, command::Register{{.machine = "writer"}}));
  DM_ASSIGN_OR_RETURN(int64_t save, LastSave(*store));
  Writer writer(*store, owner, std::stoul(arguments[2]), *report);
  while (true) DM_RETURN_IF_ERROR(writer.Write(++save));
}

}  // namespace
}  // namespace dormouse::test::ledger

int main(int argc, char** argv) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A test that dies must not leave this to fill the disk.
  const absl::Status failure = dormouse::test::ledger::Run({argv + 1, argv + argc});
  std::cerr << "ledger_writer: " << failure << "\n";
  return 1;
}
