// The event loop of a host's dispatcher. Only Post is for other threads.

#ifndef DORMOUSE_API_HOST_LOOP_H_
#define DORMOUSE_API_HOST_LOOP_H_

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "dormouse/host.h"

namespace dormouse::host {

inline const absl::Status& StatusIn(const absl::Status& status) { return status; }
template <class T>
const absl::Status& StatusIn(const absl::StatusOr<T>& result) {
  return result.status();
}

class Loop {
 public:
  using Task = absl::AnyInvocable<void()>;

  explicit Loop(const HostOptions& options) : options_(options), now_(options.clock->Now()) {}

  // Returns false, and drops the task, once the loop has closed.
  bool Post(Task task);
  // Runs `task` after `delay` of real time.
  void After(absl::Duration delay, Task task);

  // Calls `start`, which returns a Pending, and gives the answer to `done`: inside this call if it
  // is at hand. While that is `busy` or `no_space`, starts again, until the host's `timeout`.
  template <class Start, class Done>
  void Ask(Start start, Done done) {
    Try(Question<Start, Done>{std::move(start), std::move(done)});
  }

  // A callback for any thread, which must be called once. It gives its argument to `done` here.
  Host::Callback Expect(Host::Callback done);
  // How long to wait before trying again, or none once the host's `timeout` has passed.
  std::optional<absl::Duration> NextDelay(std::optional<absl::Duration>& first_refused) const;

  // Waits up to `wait` for tasks, reads the clock, and runs them.
  void Turn(absl::Duration wait);
  // Later than the posting of every task that has run.
  const Clock::Reading& now() const { return now_; }

  // Succeeds only if no task and no answer is still to come.
  bool Close();

 private:
  template <class Start, class Done>
  struct Question {
    Start start;
    Done done;
    std::optional<absl::Duration> first_refused{};
  };

  template <class Asked>
  void Try(Asked question) {
    auto pending = question.start();
    if (pending.ready()) return Settle(std::move(question), pending.Wait());
    ++unanswered_;
    std::move(pending).Then([this, asked = std::move(question)](auto result) mutable {
      Post([this, answered = std::move(asked), answer = std::move(result)]() mutable {
        --unanswered_;
        Settle(std::move(answered), std::move(answer));
      });
    });
  }

  template <class Asked, class Result>
  void Settle(Asked question, Result&& result) {
    if (const absl::Status& status = StatusIn(result); !status.ok()) {
      if (const auto delay = RetryDelay(status, question.first_refused)) {
        return After(*delay,
                     [this, again = std::move(question)]() mutable { Try(std::move(again)); });
      }
    }
    question.done(std::forward<Result>(result));
  }

  std::optional<absl::Duration> RetryDelay(const absl::Status& status,
                                           std::optional<absl::Duration>& first_refused) const;

  const HostOptions& options_;
  Clock::Reading now_;
  uint64_t unanswered_ = 0;
  std::multimap<absl::Duration, Task> later_;
  std::vector<Task> running_;

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::vector<Task> posted_;
  bool asleep_ = false;
  bool closed_ = false;
};

}  // namespace dormouse::host

#endif  // DORMOUSE_API_HOST_LOOP_H_
