// The lines of JSON that people write. Each input acts on a real store, on a simulated disk.

#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "api/json/syntax.h"
#include "api/ops/ops.h"
#include "engine/offline/offline.h"
#include "engine/open.h"
#include "tests/engine/durability/inspect.h"
#include "tests/engine/durability/specimen.h"
#include "tests/fuzz/targets.h"
#include "tests/support/faults/store_files.h"
#include "tests/support/testing.h"
#include "tools/cli/dump.h"

namespace dormouse::fuzz {
namespace {

using test::Must;
using test::Require;

std::vector<std::string> LinesOf(std::string_view input) {
  return absl::StrSplit(std::string(input), '\n', absl::SkipEmpty());
}

// Cuts short each wait that a store would accept.
class Impatient final : public Backend {
 public:
  explicit Impatient(std::unique_ptr<Backend> store) : store_(std::move(store)) {}

  bool Submit(Command&& command, Completion& completion, Caller caller) override {
    const auto cut = [](absl::Duration& wait) { wait = std::min(wait, absl::ZeroDuration()); };
    std::visit(
        [&](auto& call) {
          if constexpr (requires { call.wait; }) cut(call.wait);
          if constexpr (requires { call.options.wait; }) cut(call.options.wait);
          if constexpr (requires { call.options.timeout; }) cut(call.options.timeout);
        },
        command);
    return store_->Submit(std::move(command), completion, caller);
  }
  absl::Status Close() override { return store_->Close(); }

 private:
  const std::unique_ptr<Backend> store_;
};

// Opening a store takes as long as many scripts, so a number of them share one.
ops::Script& SharedScript() {
  constexpr int kScriptsPerStore = 200;
  static int scripts = 0;
  static auto& script = *new std::optional<ops::Script>();
  if (scripts++ % kScriptsPerStore == 0) {
    script.reset();
    const auto clock = std::make_shared<ManualClock>(test::kSpecimenTime);
    auto store = Must(
        engine::Open(std::make_shared<test::SimulatedDisk>(), test::kStorePath, {.clock = clock}));
    script = {.store = Must(Store::Wrap(std::make_unique<Impatient>(std::move(store)))),
              .clock = clock};
  }
  return *script;
}

void RunBatch(std::string_view input) {
  ops::Script& script = SharedScript();
  script.labels.emplace();
  for (const std::string& line : LinesOf(input)) {
    const std::string reply = ops::Execute(script, line);
    Require(json::Parse(reply).ok() && reply.find('\n') == std::string::npos,
            "the reply is not a line of JSON: " + reply);
  }
}

std::vector<std::string> BatchSeeds() {
  const std::string id = R"("id":"6f1c0a52-9d3e-4b7a-8c41-2e5f7b9d0a13")";
  const std::string start =
      R"({"op":"register","owner":"o","machine":"m","types":["t"],"versions":["*"],"lock_grace":"1s"})"
      "\n"
      R"({"op":"load","owner":"o","lock":"a","key":"k","create":{"type":"t",)" +
      id + "}}\n";
  const std::vector<std::string> lines = {
      R"({"op":"save","lock":"a","state":"aGVsbG8=","status":"executing","unlock":true,)"
      R"("set_timers":{"t":"2030-01-01T09:00:30.5+01:00"},"add_keys":["b"],"bookmarks":["m"],)"
      R"("metadata":{"m":"AA==","n":null},"send":[{"key":"k","payload":"","ttl_ms":5}],)"
      R"("properties":{"a":1,"b":-2.5e3,"c":"\u00e9","d":true,"e":{"bytes":"AA=="}}})",
      R"({"op":"claim","owner":"o","locks":["b","c"],"wait":"1m30s"})",
      R"({"op":"release","lock":"a","error":"it threw"})",
      R"({"op":"post","key":"x","payload":"AA==","message_id":"m","ttl":"1h"})",
      R"({"op":"clock","advance_ms":30000})",
      R"({"op":"list","type":"t","limit":1,"due":{"from":"2030-01-01T00:00:00Z"},)"
      R"("properties":[{"name":"a","from":0}]})",
      R"({"op":"purge","older_than":"0s","max":1})"};
  std::vector<std::string> seeds;
  seeds.reserve(lines.size());
  for (const std::string& line : lines) seeds.push_back(start + line);
  for (const char* op : ops::OpNames()) {
    seeds.push_back(absl::StrFormat(R"(%s{"op":"%s",%s})", start, op, id));
  }
  return seeds;
}

// Whatever loads must make a store that is whole.
void RunDump(std::string_view input) {
  const auto disk = std::make_shared<test::SimulatedDisk>();
  cli::DumpLoader loader([&](const StoreSettings& settings) {
    return offline::CreateLoader(disk, test::kStorePath, settings);
  });
  for (const std::string& line : LinesOf(input)) {
    if (!loader.Add(line).ok()) return;
  }
  if (!loader.Finish().ok()) return;
  ManualClock clock(test::kSpecimenTime);
  Must(test::ReadVerified(disk, test::kStorePath, clock));
}

// Each is a dump of one of the specimen's entries.
std::vector<std::string> DumpSeeds() {
  ManualClock clock(test::kSpecimenTime);
  std::vector<std::string> lines;
  Must(cli::Dump(*Must(test::OpenReader(test::MakeSpecimen(), test::kStorePath, clock)),
                 [&](std::string_view line) {
                   lines.emplace_back(line);
                   return absl::OkStatus();
                 }));
  std::vector<std::string> seeds;
  for (size_t i = 1; i + 1 < lines.size(); ++i) {
    const auto count = [&](const char* kind) {
      return lines[i].starts_with(absl::StrFormat(R"({"entry":"%s")", kind)) ? 1 : 0;
    };
    seeds.push_back(absl::StrFormat(
        R"(%s%s{"entry":"end","instances":%d,"early_messages":%d,"dead_letters":%d,"remembered_ids":%d})",
        lines.front(), lines[i], count("instance"), count("early_message"), count("dead_letter"),
        count("remembered_id")));
  }
  return seeds;
}

}  // namespace

Target BatchTarget() { return {"batch", BatchSeeds, RunBatch}; }
Target DumpTarget() { return {"dump", DumpSeeds, RunDump}; }

}  // namespace dormouse::fuzz
