#ifndef DORMOUSE_ENGINE_STORE_FOLLOWERS_H_
#define DORMOUSE_ENGINE_STORE_FOLLOWERS_H_

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/backend.h"

namespace dormouse::engine {

// The latest events, and the calls of Store::Follow that wait for more. Not thread-safe.
class Followers {
 public:
  using Answers = std::vector<std::pair<Completion*, Happenings>>;

  // Its cursors start from `origin`, which should be random, so that it can tell another opening's.
  explicit Followers(uint64_t origin) : next_(origin) {}

  void Add(const command::Follow& command, Completion& completion, absl::Duration now);
  void Record(Event event);
  // Those that have news, or no time or patience left. `missed` is what shows a gap.
  Answers TakeAnswers(absl::Duration now, const Event& missed);

  // Whether events are wanted, as of the last Add or TakeAnswers.
  bool gathering() const { return gathering_; }
  // When to call TakeAnswers, if there is no event before then.
  absl::Duration next_alarm() const;

 private:
  struct Waiting {
    uint64_t cursor;
    absl::Duration deadline;
    Completion* completion;
  };

  std::vector<Waiting> waiting_;
  std::deque<Event> recent_;
  uint64_t next_;  // The cursor after the last of them.
  bool gathering_ = false;
  absl::Duration last_answer_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_FOLLOWERS_H_
