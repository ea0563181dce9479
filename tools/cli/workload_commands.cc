// The commands that drive a store: batch, demo and bench.

#include <unistd.h>

#include <iostream>
#include <string>
#include <string_view>

#include "api/ops/ops.h"
#include "dormouse/remote.h"
#include "dormouse/status_macros.h"
#include "tools/cli/batch.h"
#include "tools/cli/command.h"
#include "tools/cli/stores.h"
#include "tools/terminal/output.h"
#include "tools/workload/cycle.h"
#include "tools/workload/demo.h"

namespace dormouse::cli {
namespace {

constexpr const char* kDriving = "Driving a store";

// A heading, and words wrapped under it.
std::string Wrapped(std::string text, const auto& words) {
  constexpr size_t kWidth = 80;
  for (size_t column = kWidth; const std::string_view word : words) {
    if (column + 1 + word.size() > kWidth) {
      text += "\n ";
      column = 1;
    }
    text.append(1, ' ').append(word);
    column += 1 + word.size();
  }
  return text + "\n\n";
}

absl::Status Report(const auto& options, const auto& result, bool as_json) {
  DM_RETURN_IF_ERROR(result.status());
  if (as_json) return terminal::PrintJson(*result);
  workload::Print(options, *result, std::cout);
  return absl::OkStatus();
}

void AddBatch(Commands& commands) {
  Command& batch = commands.Add(kDriving, "batch", "Answer a JSON command on each line of input");
  auto& options = batch.Keep<BatchOptions>();
  batch.Required("STORE", options.store,
                 "The store's directory, name or address. It is made if need be");
  AddConfigOption(batch);
  batch.Optional("--manual-clock TIME", options.manual_clock,
                 "Start the clock at TIME, and move it only by the op `clock`");
  batch.Optional("--set NAME=VALUE", options.settings,
                 "Give a setting a value, such as completion=keep");
  batch.Optional("--max-line-bytes N", options.max_line_bytes, "Refuse a longer line");
  batch.Optional("--through-server", options.through_server,
                 "For tests: serve the store, and send each command through its socket");
  batch.details = Wrapped("Ops:", ops::OpNames()) + Wrapped("Settings:", SettingNames()) +
                  "Bytes are base64, times RFC 3339 and ids UUIDs. docs/batch.md has each op.";
  batch.examples = {R"(batch orders.dm --set completion=keep <<'END'
  {"op":"register","owner":"me","machine":"web-1","types":["order"]}
  {"op":"create","owner":"me","lock":"a","id":"6f1c0a52-9d3e-4b7a-8c41-2e5f7b9d0a13","type":"order"}
  {"op":"save","lock":"a","state":"aGVsbG8=","add_keys":["order/1042"],"unlock":true}
  {"op":"load","owner":"me","lock":"a","key":"order/1042"}
  END)"};
  batch.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const Configured given, Resolve(options.store));
    options.store = given.path;
    return RunBatch(options, given.options, given.locks);
  };
}

void AddDemo(Commands& commands, const char* program) {
  Command& demo =
      commands.Add(kDriving, "demo", "Run orders on timers, kill them halfway, and finish them");
  auto& options = demo.Keep<workload::DemoOptions>();
  auto& as_json = demo.Keep<bool>();
  options.program = program;
  demo.Optional("STORE", options.store, "Where to leave the store; an earlier demo's is replaced");
  demo.Optional("--orders N", options.orders, "How many orders to run");
  demo.Optional("--sleep-seconds S", options.sleep_seconds, "An order's mean sleep between steps");
  demo.Optional("--json", as_json, "Print the result as JSON, and progress to standard error");
  demo.examples = {"demo", "demo small.dm --orders 5000"};
  demo.run = [&]() -> absl::Status {
    if (IsAddress(options.store)) return Locate(options.store).status();
    options.terminal = isatty(as_json ? STDERR_FILENO : STDOUT_FILENO) != 0;
    return Report(options, RunDemo(options, as_json ? std::cerr : std::cout), as_json);
  };
}

void AddBench(Commands& commands) {
  commands.Add(kDriving, "bench", "Measure the store on this machine").examples = {
      "bench cycle --seconds 5"};
  Command& cycle =
      commands.Add(kDriving, "bench cycle",
                   "Lock and load a random instance, save it durably with a new timer, and repeat");
  auto& options = cycle.Keep<workload::CycleOptions>();
  auto& state_bytes = cycle.Keep<std::optional<uint64_t>>();
  auto& as_json = cycle.Keep<bool>();
  cycle.Optional("--instances N", options.instances, "How many instances the store holds");
  cycle.Optional("--state-bytes N", state_bytes,
                 "The size of each random state, or else " + std::to_string(options.state_bytes));
  cycle.Optional("--states DIR", options.states, "Use the files in DIR as states");
  cycle.Optional("--in-flight N", options.in_flight,
                 "Saves that may await the disk; 1 uses Save, more SaveAsync");
  cycle.Optional("--threads N", options.threads, "Threads that share those saves");
  cycle.Optional("--seconds S", options.seconds, "How long to start new cycles");
  cycle.Optional("--directory DIR", options.directory, "Where to make the temporary store");
  cycle.Optional("--json", as_json, "Print the result as JSON");
  cycle.examples = {"bench cycle --instances 100000 --state-bytes 1024 --in-flight 256",
                    "bench cycle --in-flight 1 --seconds 5 --json"};
  cycle.run = [&] {
    if (state_bytes && !options.states.empty()) {
      return MakeError(Error::kInvalid, "--state-bytes excludes --states");
    }
    options.state_bytes = state_bytes.value_or(options.state_bytes);
    return Report(options, RunCycles(options), as_json);
  };
}

}  // namespace

void AddWorkloadCommands(Commands& commands, const char* program) {
  AddBatch(commands);
  AddDemo(commands, program);
  AddBench(commands);
}

}  // namespace dormouse::cli
