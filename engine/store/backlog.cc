#include "engine/store/backlog.h"

#include <variant>

namespace dormouse::engine {
namespace {

bool IsBarrier(const Call& call) {
  return std::holds_alternative<command::Unregister>(*call.command);
}

size_t BytesOf(const Call& call) {
  size_t bytes = sizeof(Call) + sizeof(Command);
  if (const auto* save = std::get_if<command::Save>(call.command)) {
    if (save->changes.state) bytes += save->changes.state->size();
    for (const auto& [name, value] : save->changes.metadata) bytes += value ? value->size() : 0;
    for (const auto& [key, value] : save->changes.key_values) bytes += value.size();
  }
  return bytes;
}

}  // namespace

bool Backlog::HoldsUp(const Call& call) const {
  return barriers_ > 0 || IsBarrier(call) || subjects_.contains(call.subject);
}

bool Backlog::Refuses(const Call& call) const {
  return bytes_ >= max_bytes_ && call.caller == Caller::kAsync && !IsBarrier(call) &&
         !std::holds_alternative<command::Release>(*call.command);
}

std::pair<Call, Backlog::Weight> Backlog::Admit(Call call) {
  call.Keep();
  const Weight weight{call.subject, BytesOf(call), IsBarrier(call)};
  if (!weight.subject.nil()) ++subjects_[weight.subject];
  bytes_ += weight.bytes;
  barriers_ += weight.barrier ? 1 : 0;
  signal_.Raise();
  return {std::move(call), weight};
}

void Backlog::PushBack(Call call) { calls_.push_back(Admit(std::move(call))); }

void Backlog::PushFront(Call call) { calls_.push_front(Admit(std::move(call))); }

std::pair<Call, Backlog::Weight> Backlog::Pop() {
  std::pair<Call, Weight> first = std::move(calls_.front());
  calls_.pop_front();
  return first;
}

void Backlog::Done(const Weight& weight) {
  if (!weight.subject.nil() && --subjects_[weight.subject] == 0) subjects_.erase(weight.subject);
  bytes_ -= weight.bytes;
  barriers_ -= weight.barrier ? 1 : 0;
}

}  // namespace dormouse::engine
