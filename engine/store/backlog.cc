#include "engine/store/backlog.h"

#include <string>
#include <type_traits>
#include <variant>

#include "dormouse/names.h"

namespace dormouse::engine {
namespace {

std::optional<OwnerId> BarrierOf(const Call& call) {
  const auto* unregister = std::get_if<command::Unregister>(call.command);
  return unregister == nullptr ? std::nullopt : std::optional(unregister->owner);
}

// About how much memory a part of a command takes.
template <class Value>
size_t Weigh(const Value& value) {
  size_t bytes = sizeof value;
  const auto add = [&bytes](const auto&... parts) { bytes += (Weigh(parts) + ...); };
  if constexpr (std::is_same_v<Value, std::string> || std::is_same_v<Value, Bytes>) {
    bytes += value.size();
  } else if constexpr (requires { value.begin(); }) {
    for (const auto& item : value) add(item);
  } else if constexpr (requires { value.second; }) {
    add(value.first, value.second);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) add(*value);
  } else if constexpr (requires { value.index(); }) {
    std::visit(add, value);
  } else if constexpr (std::is_same_v<Value, command::Save>) {
    add(value.changes);
  } else if constexpr (std::is_same_v<Value, command::Post>) {
    add(value.message);
  } else if constexpr (HasFields<Value>) {
    Value::Fields(value, [&](const char* /*name*/, const auto& field) { add(field); });
  }
  return bytes;
}

}  // namespace

bool Backlog::HoldsUp(const Call& call) const {
  if (const auto* renew = std::get_if<command::Renew>(call.command))
    return barriers_.contains(renew->owner);
  return !barriers_.empty() || BarrierOf(call) || subjects_.contains(call.subject);
}

bool Backlog::Refuses(const Call& call) const {
  return bytes_ >= max_bytes_ && call.caller != Caller::kBlocking && !BarrierOf(call) &&
         !std::holds_alternative<command::Release>(*call.command);
}

std::pair<Call, Backlog::Weight> Backlog::Admit(Call call) {
  call.Keep();
  const Weight weight{call.subject, sizeof call + Weigh(*call.command), BarrierOf(call)};
  if (!weight.subject.nil()) ++subjects_[weight.subject];
  bytes_ += weight.bytes;
  if (weight.barrier) barriers_.insert(*weight.barrier);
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
  if (weight.barrier) barriers_.erase(barriers_.find(*weight.barrier));
}

}  // namespace dormouse::engine
