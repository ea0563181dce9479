#include "tests/support/model/choices.h"

#include <iterator>
#include <variant>

namespace dormouse::test {
namespace {

void ForEachMessage(auto& reply, const auto& visit) {
  const auto visit_all = [&](auto& holder) {
    if constexpr (requires { holder.messages; }) {
      for (auto& message : holder.messages) visit(message);
    }
  };
  std::visit(visit_all, reply);
  if (auto* grants = std::get_if<std::vector<Grant>>(&reply)) {
    for (auto& grant : *grants) visit_all(grant);
  }
}

}  // namespace

Choices Choices::Of(const Outcome& outcome) {
  Choices choices;
  if (!outcome.ok()) return choices;
  if (const auto* owner = std::get_if<OwnerId>(&*outcome)) choices.owner = *owner;
  if (const auto* snapshot = std::get_if<SnapshotId>(&*outcome)) choices.snapshot = *snapshot;
  if (const auto* grant = std::get_if<Grant>(&*outcome)) choices.fences = {grant->fence};
  if (const auto* grants = std::get_if<std::vector<Grant>>(&*outcome)) {
    for (const Grant& grant : *grants) choices.fences.push_back(grant.fence);
  }
  ForEachMessage(*outcome,
                 [&](const Message& message) { choices.numbers.push_back(message.number); });
  return choices;
}

std::optional<uint64_t> Numbering::NumberOf(uint64_t serial) const {
  if (!numbers_.contains(serial)) return std::nullopt;
  return numbers_.at(serial);
}

void Numbering::Translate(Reply& reply, const Choices& choices) {
  auto chosen = choices.numbers.begin();
  ForEachMessage(reply, [&](Message& message) {
    if (chosen != choices.numbers.end()) Learn(message.number, *chosen++);
    message.number = NumberOf(message.number).value_or(UINT64_MAX);
  });
}

void Numbering::Learn(uint64_t serial, uint64_t number) {
  const auto next = numbers_.lower_bound(serial);
  if (next != numbers_.end() && next->second <= number) return;
  if (next != numbers_.begin() && std::prev(next)->second >= number) return;
  numbers_.emplace(serial, number);
}

}  // namespace dormouse::test
