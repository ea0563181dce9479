#include "tests/engine/contract/coverage.h"

#include <string_view>
#include <variant>
#include <vector>

#include "dormouse/errors.h"

namespace dormouse::test {
namespace {

// What a game should reach, beside each refusal, reason, action and cause of a dead letter.
enum class Case : uint8_t {
  kQuarantine,
  kHeldBack,
  kClaimedAfterBackOff,
  kDuplicate,
  kExpiry,
  kRepost,
  kNews,
  kSpawn,
  kActivatable,
  kPurgeCutShort,
  kSeveralPages,
  kFoundByIndex,
  kOldAnswer,
};
constexpr auto Names(Case /*tag*/) {
  return std::array{"quarantine",
                    "held back",
                    "claimed after a back-off",
                    "duplicate",
                    "expiry",
                    "repost",
                    "news",
                    "spawn",
                    "activatable",
                    "purge cut short",
                    "several pages",
                    "found by an indexed property",
                    "old answer from a snapshot"};
}

std::string_view Group(Error /*tag*/) { return "refusal "; }
std::string_view Group(Reason /*tag*/) { return "reason "; }
std::string_view Group(Action /*tag*/) { return "action "; }
std::string_view Group(Undeliverable /*tag*/) { return "dead letter "; }
std::string_view Group(Case /*tag*/) { return ""; }

std::string Label(auto value) { return std::string(Group(value)).append(NameOf(value)); }

template <class Enum>
void Declare(std::map<std::string, int>& seen, size_t count = Names(Enum{}).size()) {
  for (size_t value = 0; value < count; ++value) seen.emplace(Label(static_cast<Enum>(value)), 0);
}

// Each overload counts what one command's successful reply shows.
struct Counter {
  void operator()(const auto& /*command*/) const {}

  void operator()(const command::Claim& claim) const {
    for (const Grant& grant : std::get<std::vector<Grant>>(reply)) {
      for (const Reason reason : grant.reasons) Add(reason);
      Add(Case::kClaimedAfterBackOff, grant.attempts > 2);
    }
    if (!std::get<std::vector<Grant>>(reply).empty()) return;
    for (const auto& [id, record] : model.records()) {
      Add(Case::kHeldBack, BacksOff(record) && !record.lock && !record.data.suspension_reason &&
                               !Reasons(record, model.now().wall).empty() &&
                               Serves(model.leases().at(claim.owner).options, record.data));
    }
  }
  void operator()(const command::Save& save) const {
    Add(Case::kSpawn, !save.changes.spawn.empty());
  }
  void operator()(const command::Refresh& /*refresh*/) const {
    Add(Case::kNews, !std::get<News>(reply).messages.empty());
  }
  void operator()(const command::Post& /*post*/) const {
    Add(Case::kDuplicate, std::get<bool>(reply));
  }
  void operator()(const command::Repost& /*repost*/) const { Add(Case::kRepost); }
  void operator()(const command::Control& control) const { Add(control.action); }
  void operator()(const command::Purge& /*purge*/) const {
    Add(Case::kPurgeCutShort, std::get<Purged>(reply).more);
  }
  void operator()(const command::Explain& /*explain*/) const {
    Add(Case::kActivatable, std::get<Explanation>(reply).activatable);
  }
  void operator()(const command::Get& get) const {
    Add(Case::kQuarantine, std::get<Instance>(reply).suspension_reason == "quarantined");
    Add(Case::kOldAnswer,
        !model.records().contains(get.id) ||
            model.records().at(get.id).data.state != std::get<Instance>(reply).state);
  }
  void operator()(const command::List& list) const {
    const size_t found = std::get<Listing>(reply).instances.size();
    Add(Case::kSeveralPages, found > list.paging.limit);
    for (const PropertyFilter& property : list.filter.properties) {
      Add(Case::kFoundByIndex,
          found > 0 && Contains(*model.settings().indexed_properties, property.name));
    }
  }
  void operator()(const command::DeadLetters& /*list*/) const {
    for (const DeadLetter& letter : std::get<DeadLetterListing>(reply).messages) {
      Add(letter.cause);
      Add(Case::kExpiry,
          letter.cause == Undeliverable::kKeyNotFound && letter.died > letter.arrived);
    }
  }

  void Add(auto value, bool reached = true) const {
    if (reached) ++seen[Label(value)];
  }

  const Reply& reply;
  const Model& model;
  std::map<std::string, int>& seen;
};

}  // namespace

Coverage::Coverage() {
  // The errors before `busy` come from the rules, and the rest from the machine.
  Declare<Error>(seen, static_cast<size_t>(Error::kBusy));
  Declare<Reason>(seen);
  Declare<Action>(seen);
  Declare<Undeliverable>(seen);
  Declare<Case>(seen);
}

void Coverage::Count(const Command& command, const Outcome& outcome, const Model& model) {
  if (outcome.ok()) {
    std::visit(Counter{*outcome, model, seen}, command);
  } else {
    ++seen[Label(*ErrorOf(outcome.status()))];
  }
}

}  // namespace dormouse::test
