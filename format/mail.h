// The rows of Family::kInbox, each sort under a tag of its own.

#ifndef DORMOUSE_FORMAT_MAIL_H_
#define DORMOUSE_FORMAT_MAIL_H_

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "dormouse/bytes.h"
#include "dormouse/id.h"
#include "format/keys.h"

namespace dormouse::format {

enum class MailTag : char {
  kDeadLetter = 'D',  // By message number: an Envelope.
  kEarly = 'E',       // By mailbox and sequence number: an Envelope.
  kInbox = 'I',       // By instance and sequence number: an Envelope.
  kPayload = 'P',     // By message number.
  kSeen = 'S',        // By address and message id: when it is forgotten.
  kTally = 'T',       // The one Tally.
  kExpiry = 'X',      // By time, message number and tag: the key of the kEarly or kSeen row.
};

// The tag alone, which is where its rows begin.
RowKey MailRow(MailTag tag);
RowKey DeadLetterRow(uint64_t number);
RowKey MailboxPrefix(uint64_t mailbox);
RowKey EarlyRow(uint64_t mailbox, uint64_t sequence);
RowKey InboxRow(InstanceId id, uint64_t sequence);
RowKey PayloadRow(uint64_t number);
RowKey SeenRow(const EnvelopeT& envelope);
RowKey ExpiryRow(Micros time, uint64_t number, MailTag of);

// Each gives none for any other sort of row.
std::optional<Micros> ExpiryTimeOf(const RowKey& row);
std::optional<uint64_t> EarlySequenceOf(const RowKey& row);
// An envelope with only the address and the message id.
std::optional<EnvelopeT> SeenAddressOf(const RowKey& row);

// Whether the row is never put while it exists.
bool IsPutOnce(const RowKey& row);

Bytes EncodeEnvelope(const EnvelopeT& envelope);
// Each gives none if it is malformed.
std::optional<EnvelopeT> DecodeEnvelope(const Bytes& bytes);
std::optional<EnvelopeT> EnvelopeIn(std::string_view payload);

// For a Waiting, a Tally or a time.
template <class Struct>
Bytes EncodeStruct(const Struct& value) {
  return std::string_view(reinterpret_cast<const char*>(&value), sizeof value);
}
template <class Struct>
std::optional<Struct> DecodeStruct(const Bytes& bytes) {
  if (bytes.size() != sizeof(Struct)) return std::nullopt;
  Struct value{};
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  return value;
}

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_MAIL_H_
