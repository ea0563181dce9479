// What is waiting to be delivered to one instance, in time order.

#ifndef DORMOUSE_API_HOST_AGENDA_H_
#define DORMOUSE_API_HOST_AGENDA_H_

#include <cstdint>
#include <list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/host/step.h"

namespace dormouse::host {

class Agenda {
 public:
  // Takes the timers and the messages of `grant`.
  explicit Agenda(Grant& grant);

  // What has waited longest at `now`. At the same instant a timer comes before a message, and that
  // before a call. If the inbox has messages that are yet to be shown, one of those may be first,
  // so the answer is kMessage.
  std::optional<Occasion> First(absl::Time now) const;

  void SetTimer(const std::string& name, absl::Time due);
  void ClearTimer(std::string_view name);
  bool HasTimer(std::string_view name, absl::Time due) const;
  // The earliest timer. Without one, the infinite future and no name.
  std::pair<absl::Time, std::string_view> next_timer() const;

  void Show(std::vector<Message> messages);
  // The inbox holds `count` messages, and no save is under way.
  void Expect(uint64_t count) { expected_ = acknowledged_ + count; }
  void Acknowledged(uint64_t count) { acknowledged_ += count; }
  // Whether some have come that are yet to be shown.
  bool behind() const { return shown_ < expected_; }
  bool has_messages() const { return !messages_.empty(); }
  // Whether it holds as many as are worth keeping in memory.
  bool full() const;
  Message TakeMessage();

  Calls& calls() { return calls_; }

 private:
  Named<absl::Time> timers_;
  std::set<std::pair<absl::Time, std::string_view>> by_time_;  // Views of the names in `timers_`.
  std::list<Message> messages_;
  uint64_t message_bytes_ = 0;
  Calls calls_;
  // Counts of messages, from the first that was in the inbox when the lock was taken.
  uint64_t shown_ = 0;
  uint64_t expected_ = 0;
  uint64_t acknowledged_ = 0;
};

}  // namespace dormouse::host

#endif  // DORMOUSE_API_HOST_AGENDA_H_
