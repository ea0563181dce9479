#ifndef DORMOUSE_ENGINE_STORE_CALL_H_
#define DORMOUSE_ENGINE_STORE_CALL_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "dormouse/errors.h"
#include "engine/cache/reader.h"
#include "engine/rules/decision.h"

namespace dormouse::engine {

// A rule of the store's own, for its chores.
using Rule = absl::FunctionRef<void(rules::Draft&, cache::Reader&, rules::Decision&)>;

// What a command is told whose completion is impatient.
inline absl::Status StoppedWaiting() {
  return MakeError(Error::kClosed, "the caller has stopped waiting");
}

// A command that has not been answered yet.
struct Call {
  Command* command = nullptr;
  const Rule* rule = nullptr;  // In place of a command. Such a call is never set aside to wait.
  Completion* completion = nullptr;
  Caller caller = Caller::kAsync;

  std::unique_ptr<Command> kept{};
  InstanceId subject{};
  uint64_t ticket = 0;                         // Its place among waiters, once it has waited.
  std::optional<absl::Duration> give_up{};     // When its wait ends, by RealNow.
  std::optional<absl::Duration> busy_after{};  // When it stops waiting for an overloaded store.
  bool may_sweep = true;
  int retries = 0;
  int steps = 0;  // Those that it has taken before it could be decided.

  // The command is the caller's until this, which a call needs if it is to outlive Submit.
  void Keep() {
    if (kept == nullptr) kept = std::make_unique<Command>(std::move(*command));
    command = kept.get();
  }
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_CALL_H_
