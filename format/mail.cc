#include "format/mail.h"

#include <initializer_list>

#include "dormouse/message.h"
#include "dormouse/names.h"
#include "format/flat.h"
#include "format/payload.h"

namespace dormouse::format {
namespace {

RowKey NumberedRow(MailTag tag, std::initializer_list<uint64_t> numbers) {
  RowKey row = MailRow(tag);
  for (const uint64_t number : numbers) AppendNumber(row.key, number);
  return row;
}

bool Is(const RowKey& row, MailTag tag) {
  return row.family == Family::kInbox && row.key.starts_with(static_cast<char>(tag));
}

}  // namespace

RowKey MailRow(MailTag tag) { return {Family::kInbox, {static_cast<char>(tag)}}; }

RowKey DeadLetterRow(uint64_t number) { return NumberedRow(MailTag::kDeadLetter, {number}); }

RowKey MailboxPrefix(uint64_t mailbox) { return NumberedRow(MailTag::kEarly, {mailbox}); }

RowKey EarlyRow(uint64_t mailbox, uint64_t sequence) {
  return NumberedRow(MailTag::kEarly, {mailbox, sequence});
}

RowKey InboxRow(InstanceId id, uint64_t sequence) {
  return NumberedRow(MailTag::kInbox, {id.high, id.low, sequence});
}

RowKey PayloadRow(uint64_t number) { return NumberedRow(MailTag::kPayload, {number}); }

RowKey SeenRow(const EnvelopeT& envelope) {
  RowKey row =
      NumberedRow(MailTag::kSeen, {envelope.to_high, envelope.to_low, envelope.to_key.size()});
  row.key.append(envelope.to_key).append(envelope.message_id);
  return row;
}

RowKey ExpiryRow(Micros time, uint64_t number, MailTag of) {
  RowKey row = MailRow(MailTag::kExpiry);
  AppendTime(row.key, time);
  AppendNumber(row.key, number);
  row.key += static_cast<char>(of);
  return row;
}

std::optional<Micros> ExpiryTimeOf(const RowKey& row) {
  if (!Is(row, MailTag::kExpiry) || row.key.size() != 18) return std::nullopt;
  return TimeAt(row.key, 1);
}

std::optional<uint64_t> EarlySequenceOf(const RowKey& row) {
  if (!Is(row, MailTag::kEarly) || row.key.size() != 17) return std::nullopt;
  return NumberAt(row.key, 9);
}

std::optional<EnvelopeT> SeenAddressOf(const RowKey& row) {
  constexpr size_t kKeyOffset = 25;
  if (!Is(row, MailTag::kSeen) || row.key.size() < kKeyOffset) return std::nullopt;
  const uint64_t key_size = NumberAt(row.key, 17);
  if (key_size > row.key.size() - kKeyOffset) return std::nullopt;
  EnvelopeT envelope;
  envelope.to_high = NumberAt(row.key, 1);
  envelope.to_low = NumberAt(row.key, 9);
  envelope.to_key = row.key.substr(kKeyOffset, key_size);
  envelope.message_id = row.key.substr(kKeyOffset + key_size);
  return envelope;
}

bool IsPutOnce(const RowKey& row) {
  return row.family == Family::kInbox && !Is(row, MailTag::kSeen) && !Is(row, MailTag::kTally) &&
         !Is(row, MailTag::kExpiry);
}

Bytes EncodeEnvelope(const EnvelopeT& envelope) { return Pack(envelope); }

std::optional<EnvelopeT> DecodeEnvelope(const Bytes& bytes) {
  if (!Verify<Envelope>(bytes) || !IsNamed(Undeliverable{Root<Envelope>(bytes).cause()}))
    return std::nullopt;
  return Unpack(Root<Envelope>(bytes));
}

std::optional<EnvelopeT> EnvelopeIn(std::string_view payload) {
  return DecodeEnvelope(DecodePayload(payload).value_or(Bytes()));
}

}  // namespace dormouse::format
