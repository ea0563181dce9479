// Opening and closing a store, and the JSON call.

#include <memory>
#include <new>
#include <optional>
#include <utility>

#include "api/c/handles.h"
#include "api/json/reader.h"
#include "api/ops/ops.h"
#include "dormouse/status_macros.h"

namespace dormouse::c {
namespace {

struct Opening {
  Options options{.polled = true};  // So that no thread is spent on passing tags along.
  std::optional<absl::Time> manual_clock{};

  static void Fields(auto& self, auto&& visit) {
    Options::Fields(self.options, visit);
    visit("create_if_missing", self.options.create_if_missing);
    visit("manual_clock", self.manual_clock);
  }
};

}  // namespace

extern "C" {

dormouse_code dormouse_open(const char* path, const char* options, dormouse_store** store,
                            char** message) {
  return Guard(message, [&]() -> absl::Status {
    dormouse_store*& out = Out(store, "store");
    DM_ASSIGN_OR_RETURN(Opening opening, json::FromJson<Opening>(options ? options : "{}"));
    std::shared_ptr<ManualClock> clock;
    if (opening.manual_clock) {
      opening.options.clock = clock = std::make_shared<ManualClock>(*opening.manual_clock);
    }
    DM_ASSIGN_OR_RETURN(Store opened, Store::Open(&Need(path, "path"), opening.options));
    out = new dormouse_store{{.store = std::move(opened), .clock = clock, .labels = std::nullopt}};
    return absl::OkStatus();
  });
}

dormouse_code dormouse_close(dormouse_store* store, char** message) {
  return Guard(message, [&] { return Need(store, "store").script.store.Close(); });
}

void dormouse_store_free(dormouse_store* store) { delete store; }

dormouse_code dormouse_json(dormouse_store* store, const char* command, char** reply,
                            char** message) {
  return Guard(message, [&]() -> absl::Status {
    char*& out = Out(reply, "reply");
    DM_ASSIGN_OR_RETURN(const std::string text,
                        ops::TryExecute(Need(store, "store").script, &Need(command, "command")));
    out = CopyOut(text);
    if (out == nullptr) throw std::bad_alloc();
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace dormouse::c
