#include "engine/store/followers.h"

#include <algorithm>

namespace dormouse::engine {
namespace {

constexpr size_t kMostKept = 65'536;
constexpr size_t kMostInAnswer = 1024;
constexpr absl::Duration kLinger = absl::Seconds(10);

}  // namespace

void Followers::Add(const command::Follow& command, Completion& completion, absl::Duration now) {
  gathering_ = true;
  waiting_.push_back(
      {command.cursor == 0 ? next_ : command.cursor, now + command.wait, &completion});
}

void Followers::Record(Event event) {
  if (!gathering_) return;
  if (recent_.size() == kMostKept) recent_.pop_front();
  recent_.push_back(std::move(event));
  ++next_;
}

Followers::Answers Followers::TakeAnswers(absl::Duration now, const Event& missed) {
  Answers answers;
  std::erase_if(waiting_, [&](const Waiting& call) {
    if (call.cursor == next_ && call.deadline > now && !call.completion->impatient()) return false;
    Happenings& answer =
        answers.emplace_back(call.completion, Happenings{.cursor = call.cursor}).second;
    const uint64_t first = next_ - recent_.size();
    if (call.cursor < first || call.cursor > next_) answer = {{missed}, first};
    while (answer.cursor < next_ && answer.events.size() < kMostInAnswer)
      answer.events.push_back(recent_[answer.cursor++ - first]);
    last_answer_ = now;
    return true;
  });
  if (gathering_ && waiting_.empty() && now >= last_answer_ + kLinger) {
    gathering_ = false;
    recent_.clear();
    ++next_;  // So that every earlier cursor is before a gap.
  }
  return answers;
}

absl::Duration Followers::next_alarm() const {
  if (!waiting_.empty()) return std::ranges::min(waiting_, {}, &Waiting::deadline).deadline;
  return gathering_ ? last_answer_ + kLinger : absl::InfiniteDuration();
}

}  // namespace dormouse::engine
