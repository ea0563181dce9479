// A real store, some of whose commands a test refuses or holds back.

#ifndef DORMOUSE_TESTS_API_HOST_MEDDLER_H_
#define DORMOUSE_TESTS_API_HOST_MEDDLER_H_

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <variant>

#include "dormouse/backend.h"
#include "tests/api/store/watching.h"

namespace dormouse::test {

class Meddler final : public Backend {
 public:
  // It may change the command, or refuse it.
  using Rule = std::function<absl::Status(Command&)>;

  explicit Meddler(std::unique_ptr<Backend> real) : real_(std::move(real)) {}

  void Apply(Rule rule) {
    const std::lock_guard lock(mutex_);
    rule_ = std::move(rule);
  }

  void RefuseSaves(Error error, int count) {
    Apply([error, count](const Command& command) mutable {
      const bool refuses = std::holds_alternative<command::Save>(command) && count-- > 0;
      return refuses ? MakeError(error, "as the test wishes") : absl::OkStatus();
    });
  }

  void HoldNextSave() {
    const std::lock_guard lock(mutex_);
    holding_ = true;
  }
  bool AwaitHeldSave() {
    return Eventually([this] {
      const std::lock_guard lock(mutex_);
      return held_.has_value();
    });
  }
  // Passes it on, or else refuses it.
  void EndHeldSave(const absl::Status& refusal = absl::OkStatus()) {
    std::unique_lock lock(mutex_);
    auto [command, completion] = *std::exchange(held_, std::nullopt);
    lock.unlock();
    Pass(std::move(command), *completion, Caller::kAsync, refusal);
  }

  int saves() {
    const std::lock_guard lock(mutex_);
    return saves_;
  }

  bool Submit(Command&& command, Completion& completion, Caller caller) override {
    std::unique_lock lock(mutex_);
    if (std::holds_alternative<command::Save>(command)) {
      ++saves_;
      if (std::exchange(holding_, false)) {
        held_.emplace(std::move(command), &completion);
        return false;
      }
    }
    const absl::Status refusal = rule_ ? rule_(command) : absl::OkStatus();
    lock.unlock();
    return Pass(std::move(command), completion, caller, refusal);
  }

  absl::Status Close() override { return real_->Close(); }

 private:
  bool Pass(Command&& command, Completion& completion, Caller caller, const absl::Status& refusal) {
    if (refusal.ok()) return real_->Submit(std::move(command), completion, caller);
    completion.Complete(refusal, {});
    return false;
  }

  const std::unique_ptr<Backend> real_;
  std::mutex mutex_;
  Rule rule_;
  bool holding_ = false;
  std::optional<std::pair<Command, Completion*>> held_;
  int saves_ = 0;
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_API_HOST_MEDDLER_H_
