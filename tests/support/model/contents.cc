#include "tests/support/model/contents.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>

#include "absl/hash/hash.h"
#include "absl/strings/str_split.h"
#include "dormouse/status_macros.h"
#include "tests/support/model/call.h"
#include "tests/support/model/checks.h"
#include "tests/support/model/describe.h"

namespace dormouse::test {
namespace {

// A class, so that the overloads see each other in any order.
class Hasher {
 public:
  uint64_t hash() const { return hash_; }

  template <class T>
  void Add(const T& value) {
    if constexpr (HasFields<T>) {
      T::Fields(value, [this](const char* /*name*/, const auto& field) { this->Add(field); });
    } else if constexpr (std::ranges::range<T> && !std::is_same_v<T, std::string>) {
      Mix(value.size());
      for (const auto& item : value) Add(item);
    } else {
      Mix(value);
    }
  }
  void Add(const Bytes& bytes) { Mix(bytes.view()); }
  template <class T>
  void Add(const std::optional<T>& value) {
    Mix(value.has_value());
    if (value) Add(*value);
  }
  template <class Key, class Value>
  void Add(const std::pair<Key, Value>& entry) {
    Add(entry.first);
    Add(entry.second);
  }
  void Add(const Property& value) {
    Mix(value.index());
    std::visit([this](const auto& alternative) { this->Add(alternative); }, value);
  }

 private:
  void Mix(const auto& value) { hash_ = absl::HashOf(hash_, value); }

  uint64_t hash_ = 0;
};

uint64_t HashOfFields(const auto& value) {
  Hasher hasher;
  hasher.Add(value);
  return hasher.hash();
}

Contents Canonical(Contents contents) {
  std::ranges::sort(contents.instances, {}, &Summary::id);
  std::ranges::sort(contents.early, {},
                    [](const Message& early) { return std::tie(early.key, early.number); });
  std::ranges::sort(contents.dead_letters, {}, &Message::number);
  std::ranges::sort(contents.remembered, {}, [](const RememberedId& seen) {
    return std::tie(seen.id, seen.key, seen.message_id);
  });
  for (WholeInstance& instance : contents.instances) {
    instance.events.clear();
    if (IsCompleted(instance.status)) instance.lost.reset();
    if (instance.attempts < 2) instance.retry_at.reset();
    for (Message& message : instance.messages) message.number = 0;
  }
  for (Message& message : contents.early) message.number = 0;
  for (Message& message : contents.dead_letters) message.number = 0;
  return contents;
}

// Sorts a Reader's entries into their lists.
struct Gatherer {
  void operator()(WholeInstance&& instance) { contents.instances.push_back(std::move(instance)); }
  void operator()(DeadLetter&& letter) { contents.dead_letters.push_back(std::move(letter)); }
  void operator()(EarlyMessage&& early) {
    if (early.expires && *early.expires <= now) {
      contents.dead_letters.push_back({early, Undeliverable::kKeyNotFound, *early.expires});
    } else {
      contents.early.push_back(std::move(early));
    }
  }
  void operator()(RememberedId&& seen) {
    if (seen.until > now) contents.remembered.push_back(std::move(seen));
  }

  absl::Time now;
  Contents contents{};
};

}  // namespace

Contents ContentsOf(const Model& model) {
  Contents contents;
  for (const auto& [id, record] : model.records()) {
    contents.instances.push_back({View(record), record.lost, record.canceled, record.retry_at});
    contents.instances.back().messages = record.inbox;
  }
  for (const auto& [message, until] : model.early()) {
    contents.early.push_back({message});
    if (until != absl::InfiniteFuture()) contents.early.back().expires = until;
  }
  for (const auto& [serial, letter] : model.dead_letters()) contents.dead_letters.push_back(letter);
  for (const auto& [message, until] : model.remembered()) {
    contents.remembered.push_back({message.id, message.key, message.message_id, until});
  }
  return Canonical(std::move(contents));
}

absl::StatusOr<Contents> ContentsOf(const Reader& reader) {
  Gatherer gatherer{reader.info().now, {.last_event = reader.info().last_event}};
  DM_RETURN_IF_ERROR(reader.ForEach([&](Entry&& entry) {
    std::visit(gatherer, std::move(entry));
    return absl::OkStatus();
  }));
  return Canonical(std::move(gatherer.contents));
}

absl::StatusOr<Contents> ContentsOf(Backend& store) {
  const Paging all{.limit = kMaxPage};
  Contents contents;
  DM_ASSIGN_OR_RETURN(const Listing listing, Ask<Listing>(store, command::List{.paging = all}));
  for (const Summary& listed : listing.instances) {
    DM_ASSIGN_OR_RETURN(Instance instance, Ask<Instance>(store, command::Get{listed.id}));
    contents.instances.push_back({std::move(instance)});
  }
  DM_ASSIGN_OR_RETURN(DeadLetterListing letters,
                      Ask<DeadLetterListing>(store, command::DeadLetters{all}));
  contents.dead_letters = std::move(letters.messages);
  DM_ASSIGN_OR_RETURN(const Stats stats, Ask<Stats>(store, command::Stats{}));
  contents.early.resize(stats.early_messages);
  return Canonical(std::move(contents));
}

Contents Served(Contents contents) {
  for (WholeInstance& instance : contents.instances) {
    instance.messages = Messages({.inbox = std::move(instance.messages)}, /*skip=*/0);
    instance.lost = instance.cancel_requested_at = instance.retry_at = std::nullopt;
  }
  std::ranges::fill(contents.early, EarlyMessage());
  contents.remembered.clear();
  return contents;
}

uint64_t Fingerprint(const Contents& contents) { return HashOfFields(contents); }
uint64_t Fingerprint(const WholeInstance& instance) { return HashOfFields(instance); }

std::string Difference(const Contents& expected, const Contents& found) {
  const auto only_in = [](const char* name, const Contents& one, const Contents& other) {
    using Lines = std::multiset<std::string>;
    const Lines ours = absl::StrSplit(Describe(one), '\n');
    const Lines theirs = absl::StrSplit(Describe(other), '\n');
    std::vector<std::string> lines;
    std::ranges::set_difference(ours, theirs, std::back_inserter(lines));
    std::string text;
    for (size_t i = 0; i < std::min<size_t>(lines.size(), 3); ++i) text += name + lines[i];
    return text;
  };
  return only_in("\n  expected ", expected, found) + only_in("\n  found    ", found, expected);
}

}  // namespace dormouse::test
