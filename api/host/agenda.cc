#include "api/host/agenda.h"

namespace dormouse::host {

Agenda::Agenda(Grant& grant) : timers_(std::move(grant.timers)), expected_(grant.message_count) {
  for (const auto& [name, due] : timers_) by_time_.emplace(due, name);
  Show(std::move(grant.messages));
}

std::optional<Occasion> Agenda::First(absl::Time now) const {
  if (messages_.empty() && behind()) return Occasion::kMessage;
  std::optional<Occasion> first;
  absl::Time since = absl::InfiniteFuture();
  const auto consider = [&](Occasion occasion, absl::Time time) {
    if (time >= since) return;
    first = occasion;
    since = time;
  };
  if (next_timer().first <= now) consider(Occasion::kTimer, next_timer().first);
  if (!messages_.empty()) consider(Occasion::kMessage, messages_.front().arrived);
  if (!calls_.empty()) consider(Occasion::kRequest, calls_.front().arrived);
  return first;
}

void Agenda::SetTimer(const std::string& name, absl::Time due) {
  const auto [timer, is_new] = timers_.try_emplace(name, due);
  if (is_new) {
    by_time_.emplace(due, timer->first);
    return;
  }
  auto node = by_time_.extract({timer->second, name});
  node.value().first = timer->second = due;
  by_time_.insert(std::move(node));
}

void Agenda::ClearTimer(std::string_view name) {
  const auto timer = timers_.find(name);
  if (timer == timers_.end()) return;
  by_time_.erase({timer->second, name});
  timers_.erase(timer);
}

bool Agenda::HasTimer(std::string_view name, absl::Time due) const {
  return by_time_.contains({due, name});
}

std::pair<absl::Time, std::string_view> Agenda::next_timer() const {
  if (by_time_.empty()) return {absl::InfiniteFuture(), {}};
  return *by_time_.begin();
}

void Agenda::Show(std::vector<Message> messages) {
  shown_ += messages.size();
  for (Message& message : messages) {
    message_bytes_ += message.payload.size();
    messages_.push_back(std::move(message));
  }
}

// The bounds of what the store shows at once.
bool Agenda::full() const { return messages_.size() >= 100 || message_bytes_ >= 4 << 20; }

Message Agenda::TakeMessage() {
  Message message = std::move(messages_.front());
  messages_.pop_front();
  message_bytes_ -= message.payload.size();
  return message;
}

}  // namespace dormouse::host
