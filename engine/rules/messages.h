// The rules for messages. A message's envelope is in one of three places: an instance's inbox, the
// mailbox of a key that nobody holds yet, or the dead letters.

#ifndef DORMOUSE_ENGINE_RULES_MESSAGES_H_
#define DORMOUSE_ENGINE_RULES_MESSAGES_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "dormouse/message.h"
#include "engine/rules/draft.h"

namespace dormouse::rules {

// A load or a refresh shows no more messages once their payloads have reached this.
inline constexpr uint64_t kShownMessageBytes = 4 << 20;

// The first messages of its inbox from sequence number `from` on.
std::vector<Message> ReadMessages(Draft& draft, const Working& instance, uint64_t from);
// The sequence number after that of a message which the holder has been shown. 0 if it has gone.
uint64_t SequenceAfter(Draft& draft, const Working& instance, uint64_t number);
Message ReadMessage(Draft& draft, const format::EnvelopeT& envelope);
DeadLetter ReadDeadLetter(Draft& draft, const format::EnvelopeT& envelope);
format::Tally ReadTally(Draft& draft);

// What cannot be delivered becomes a dead letter.
void Send(Draft& draft, const Outgoing& message);
// Moves to its inbox the messages that waited for a key, and leaves the key's row to the caller.
void CollectEarly(Draft& draft, Working& instance, const format::Waiting& waiting);
// REQUIRES: the inbox holds at least `count`.
void Acknowledge(Draft& draft, Working& instance, uint64_t count);
void BuryInbox(Draft& draft, Working& instance, Undeliverable cause);

// Each does nothing if the row has gone.
// Acts on an entry of the expiry index whose time has come.
void Expire(Draft& draft, const format::RowKey& entry);
// Returns whether it was there.
bool PurgeDeadLetter(Draft& draft, uint64_t number);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_MESSAGES_H_
