// The `dormouse` program: its command line, its help and its exit codes.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <iostream>
#include <memory>
#include <string>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/ascii.h"
#include "api/json/writer.h"
#include "dormouse/status_macros.h"
#include "tools/cli/batch.h"
#include "tools/cli/ops.h"
#include "tools/workload/cycle.h"
#include "tools/workload/demo.h"

namespace dormouse::cli {
namespace {

constexpr int kExitOk = 0;
constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitInUse = 3;

constexpr const char* kFooter = R"(Examples:
  dormouse demo
  dormouse batch orders.dm < commands.jsonl
  dormouse bench cycle --seconds 5
  dormouse batch --help

Exit codes:
  0  Done. In batch, a refused command is a reply and not a failure.
  1  Failed. Standard error has the cause.
  2  An argument or a setting is invalid.
  3  Another process has the store open.)";

constexpr const char* kBatchFooter = R"(
Example:
  dormouse batch orders.dm --set completion=keep <<'END'
  {"op":"register","owner":"me","machine":"web-1","types":["order"]}
  {"op":"create","owner":"me","lock":"a","id":"6f1c0a52-9d3e-4b7a-8c41-2e5f7b9d0a13","type":"order"}
  {"op":"save","lock":"a","state":"aGVsbG8=","add_keys":["order/1042"],"unlock":true}
  {"op":"load","owner":"me","lock":"a","key":"order/1042"}
  END

Bytes are base64, times RFC 3339 and ids UUIDs. docs/cli.md has the fields of each op.)";

constexpr const char* kDemoFooter = R"(Examples:
  dormouse demo
  dormouse demo small.dm --orders 5000)";

constexpr const char* kCycleFooter = R"(Examples:
  dormouse bench cycle --instances 100000 --state-bytes 1024 --in-flight 256
  dormouse bench cycle --in-flight 1 --seconds 5 --json)";

// A heading, and words wrapped under it.
std::string Listing(std::string text, const auto& words) {
  constexpr size_t kWidth = 80;
  for (size_t column = kWidth; const std::string_view word : words) {
    if (column + 1 + word.size() > kWidth) {
      text += "\n ";
      column = 1;
    }
    text.append(1, ' ').append(word);
    column += 1 + word.size();
  }
  return text + '\n';
}

// CLI11 alone would wrap "-1" round to a huge count, and read "010" as octal.
CLI::Option* AddCount(CLI::App& command, const char* name, uint64_t& count, const char* help) {
  const auto decimal = [](std::string& text) -> std::string {
    if (text.empty() || !std::ranges::all_of(text, absl::ascii_isdigit)) {
      return text + " is not a whole number";
    }
    text.erase(0, std::min(text.find_first_not_of('0'), text.size() - 1));
    return "";
  };
  return command.add_option(name, count, help)
      ->transform(CLI::Validator(decimal, ""))
      ->type_name("N")
      ->capture_default_str();
}

absl::Status Report(const auto& options, const auto& result, bool as_json) {
  DM_RETURN_IF_ERROR(result.status());
  if (as_json) {
    std::cout << json::ToJson(*result) << '\n';
  } else {
    workload::Print(options, *result, std::cout);
  }
  return absl::OkStatus();
}

// Each of these adds a command that, if it is chosen, runs during the parse and sets `status`.

void AddBatch(CLI::App& app, absl::Status& status) {
  auto options = std::make_shared<BatchOptions>();
  CLI::App& batch = *app.add_subcommand(
      "batch", "Read a JSON command from each line of input, and write a JSON reply to each");
  batch.add_option("STORE", options->store, "The store's directory, which is made if need be")
      ->type_name("")
      ->required();
  batch
      .add_option("--manual-clock", options->manual_clock,
                  "Start the clock at TIME, and move it only by the op `clock`")
      ->type_name("TIME");
  batch.add_option("--set", options->settings, "Give a setting a value, such as completion=keep")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  AddCount(batch, "--max-line-bytes", options->max_line_bytes, "Refuse a longer line");
  batch.footer(Listing("Ops:", OpNames()) + Listing("\nSettings:", SettingNames()) + kBatchFooter);
  batch.callback([options, &status] { status = RunBatch(*options); });
}

void AddDemo(CLI::App& app, const char* program, absl::Status& status) {
  auto options = std::make_shared<workload::DemoOptions>();
  options->program = program;
  CLI::App& demo = *app.add_subcommand(
      "demo", "Run order workflows on timers, kill their process halfway, and finish them all");
  demo.add_option("STORE", options->store,
                  "Where to leave the store; an earlier demo's is replaced")
      ->type_name("DIR")
      ->capture_default_str();
  AddCount(demo, "--orders", options->orders, "How many orders to run");
  demo.add_option("--sleep-seconds", options->sleep_seconds, "An order's mean sleep between steps")
      ->type_name("S")
      ->capture_default_str();
  auto as_json = std::make_shared<bool>();
  demo.add_flag("--json", *as_json, "Print the result as JSON, and progress to standard error");
  demo.footer(kDemoFooter);
  demo.callback([options, as_json, &status] {
    options->terminal = isatty(*as_json ? STDERR_FILENO : STDOUT_FILENO) != 0;
    status = Report(*options, RunDemo(*options, *as_json ? std::cerr : std::cout), *as_json);
  });
}

void AddBench(CLI::App& app, absl::Status& status) {
  auto options = std::make_shared<workload::CycleOptions>();
  CLI::App& bench = *app.add_subcommand("bench", "Measure the store on this machine");
  bench.require_subcommand(1);
  CLI::App& cycle = *bench.add_subcommand(
      "cycle", "Lock and load a random instance, save it durably with a new timer, and repeat");
  AddCount(cycle, "--instances", options->instances, "How many instances the store holds");
  CLI::Option* state_bytes =
      AddCount(cycle, "--state-bytes", options->state_bytes, "The size of each random state");
  cycle.add_option("--states", options->states, "Use the files in DIR as states")
      ->type_name("DIR")
      ->excludes(state_bytes);
  AddCount(cycle, "--in-flight", options->in_flight,
           "Saves that may await the disk; 1 uses Save, more SaveAsync");
  AddCount(cycle, "--threads", options->threads, "Threads that share those saves");
  cycle.add_option("--seconds", options->seconds, "How long to start new cycles")
      ->type_name("S")
      ->capture_default_str();
  cycle.add_option("--directory", options->directory, "Where to make the temporary store")
      ->type_name("DIR")
      ->capture_default_str();
  auto as_json = std::make_shared<bool>();
  cycle.add_flag("--json", *as_json, "Print the result as JSON");
  cycle.footer(kCycleFooter);
  cycle.callback(
      [options, as_json, &status] { status = Report(*options, RunCycles(*options), *as_json); });
}

// A store's file must never get the number of a closed standard stream, or replies would be written
// into it. Each stand-in is opened the wrong way round, so that using it still fails.
void OccupyStandardDescriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) >= 0) continue;
    open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int Finish(absl::Status status) {
  if (!std::cout.flush()) status.Update(MakeError(Error::kIoError, "cannot write the output"));
  if (status.ok()) return kExitOk;
  std::cerr << "dormouse: " << ErrorName(status) << ": " << status.message() << '\n';
  if (ErrorOf(status) == Error::kInvalid) return kExitUsage;
  return ErrorOf(status) == Error::kInUse ? kExitInUse : kExitFailed;
}

int Main(int argc, char** argv) {
  OccupyStandardDescriptors();
  std::signal(SIGPIPE, SIG_IGN);  // A reader that leaves must not stop the store from closing.

  absl::Status status;
  CLI::App app("Dormouse keeps sleeping workflow instances, and wakes them on time.", "dormouse");
  app.set_version_flag("--version", "dormouse " DORMOUSE_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);
  AddBatch(app, status);
  AddDemo(app, argv[0], status);
  AddBench(app, status);
  app.footer(kFooter);  // Last, or the commands would inherit it.
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Finish(absl::OkStatus()) : kExitUsage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kExitUsage;
  }
  return Finish(status);
}

}  // namespace
}  // namespace dormouse::cli

int main(int argc, char** argv) {
  try {
    return dormouse::cli::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "dormouse: " << error.what() << '\n';
    return dormouse::cli::kExitFailed;
  }
}
