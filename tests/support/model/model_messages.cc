// Where a message goes: to an inbox, to wait for its key, or among the dead letters.

#include <algorithm>
#include <utility>

#include "tests/support/model/checks.h"
#include "tests/support/model/model.h"

namespace dormouse::test {
namespace {

constexpr absl::Duration kRemembered = absl::Hours(24);

// What would make a dead letter of a send refuses a post, by the same name.
absl::Status RefusePost(Undeliverable cause) { return Refuse(*FromName<Error>(NameOf(cause))); }

}  // namespace

Outcome Model::Do(const command::Post& command) {
  if (IsDuplicate(command.message)) return true;
  const Message message = Arrive(command.message);
  if (const auto cause = Deliver(message, command.message.ttl)) return RefusePost(*cause);
  Remember(message);
  return false;
}

Outcome Model::Do(const command::Repost& command) {
  const auto found = std::ranges::find_if(dead_letters_, [&](const auto& entry) {
    return numbering_.NumberOf(entry.first) == command.number;
  });
  if (found == dead_letters_.end()) return Refuse(Error::kNotFound);
  const DeadLetter& letter = found->second;
  const Outgoing outgoing{.id = command.id ? command.id : letter.id,
                          .key = command.id ? std::nullopt : letter.key,
                          .payload = letter.payload,
                          .message_id = letter.message_id};
  if (const auto cause = Deliver(Arrive(outgoing), outgoing.ttl)) return RefusePost(*cause);
  dead_letters_.erase(found);
  return std::monostate();
}

void Model::Send(const Outgoing& outgoing) {
  if (IsDuplicate(outgoing)) return;
  const Message message = Arrive(outgoing);
  const std::optional<Undeliverable> cause = Deliver(message, outgoing.ttl);
  cause ? Bury(message, *cause, now_.wall) : Remember(message);
}

Message Model::Arrive(const Outgoing& outgoing) {
  return {.number = numbering_.NextSerial(),
          .id = outgoing.id,
          .key = outgoing.key,
          .payload = outgoing.payload,
          .message_id = outgoing.message_id,
          .arrived = now_.wall};
}

bool Model::IsDuplicate(const Outgoing& outgoing) const {
  return std::ranges::any_of(remembered_, [&](const Kept& first) {
    return first.message.message_id == outgoing.message_id && first.message.id == outgoing.id &&
           first.message.key == outgoing.key;
  });
}

void Model::Remember(const Message& message) {
  if (!message.message_id.empty()) remembered_.push_back({message, now_.wall + kRemembered});
}

std::optional<Undeliverable> Model::Deliver(const Message& message, absl::Duration ttl) {
  if (message.id) {
    if (!records_.contains(*message.id)) return Undeliverable::kNotFound;
    Record& record = records_.at(*message.id);
    if (IsCompleted(record.data.status)) return Undeliverable::kCompleted;
    return Append(message, record);
  }
  if (Record* holder = HolderOf(*message.key)) {
    if (Contains(holder->data.completed_keys, *message.key)) return Undeliverable::kKeyCompleted;
    return Append(message, *holder);
  }
  if (ttl == absl::ZeroDuration()) return Undeliverable::kKeyNotFound;
  const auto waiting = static_cast<uint64_t>(std::ranges::count_if(
      early_, [&](const Kept& other) { return other.message.key == message.key; }));
  if (waiting >= settings_.max_messages) return Undeliverable::kTooLarge;
  early_.push_back({message, now_.wall + absl::Ceil(ttl, absl::Microseconds(1))});
  return std::nullopt;
}

std::optional<Undeliverable> Model::Append(const Message& message, Record& record) const {
  if (record.inbox.size() >= settings_.max_messages) return Undeliverable::kTooLarge;
  record.inbox.push_back(message);
  return std::nullopt;
}

void Model::CollectEarly(std::vector<std::string> keys, Record& record) {
  std::ranges::sort(keys);
  for (const std::string& key : keys) {
    for (const Kept& kept : std::exchange(early_, {})) {
      if (kept.message.key != key) {
        early_.push_back(kept);
      } else if (const auto cause = Append(kept.message, record)) {
        Bury(kept.message, *cause, now_.wall);
      }
    }
  }
}

void Model::Bury(const Message& message, Undeliverable cause, absl::Time died) {
  dead_letters_[message.number] = {message, cause, died};
}

void Model::BuryInbox(Record& record, Undeliverable cause) {
  for (const Message& message : std::exchange(record.inbox, {})) Bury(message, cause, now_.wall);
}

void Model::Expire() {
  const auto expired = [this](const Kept& kept) { return kept.until <= now_.wall; };
  for (const Kept& kept : early_) {
    if (expired(kept)) Bury(kept.message, Undeliverable::kKeyNotFound, kept.until);
  }
  std::erase_if(early_, expired);
  std::erase_if(remembered_, expired);
}

}  // namespace dormouse::test
