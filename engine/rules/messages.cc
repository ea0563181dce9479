#include "engine/rules/messages.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/rules/keys.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"
#include "engine/rules/validate.h"
#include "format/mail.h"
#include "format/parts.h"

namespace dormouse::rules {
namespace {

using format::EnvelopeT;
using format::MailTag;
using format::Micros;
using format::RowKey;

constexpr size_t kShownMessages = 100;
constexpr Micros kRememberFor = Micros{24} * 3600 * 1'000'000;

// Gives an empty one, of a damaged draft, if `row` is null.
EnvelopeT Open(Draft& draft, const Bytes* row) {
  std::optional<EnvelopeT> envelope = row == nullptr ? std::nullopt : format::DecodeEnvelope(*row);
  if (!envelope) draft.NoteDamage();
  return std::move(envelope).value_or(EnvelopeT());
}

// Also removes it from where it was.
EnvelopeT TakeOut(Draft& draft, RowKey row) {
  EnvelopeT envelope = Open(draft, draft.FindRow(row));
  draft.PutRow(std::move(row), std::nullopt);
  return envelope;
}

void DropPayload(Draft& draft, const EnvelopeT& envelope) {
  if (envelope.size > 0) draft.PutRow(format::PayloadRow(envelope.number), std::nullopt);
}

void Count(Draft& draft, int early_messages, int dead_letters) {
  const format::Tally tally = ReadTally(draft);
  draft.PutRow(format::MailRow(MailTag::kTally),
               format::EncodeStruct(format::Tally(tally.early_messages() + early_messages,
                                                  tally.dead_letters() + dead_letters)));
}

void Bury(Draft& draft, EnvelopeT& envelope, Undeliverable cause, Micros when) {
  envelope.cause = static_cast<uint8_t>(cause);
  envelope.died = when;
  draft.PutRow(format::DeadLetterRow(envelope.number), format::EncodeEnvelope(envelope));
  Count(draft, 0, +1);
}

absl::Status CheckRoom(const Draft& draft, uint64_t messages) {
  return CheckLimit("the messages waiting would number", messages + 1, "max_messages",
                    *draft.settings().max_messages);
}

absl::Status Deliver(Draft& draft, Working& instance, const EnvelopeT& envelope) {
  format::InboxT inbox = format::ReadInbox(instance.part(format::kInbox));
  DM_RETURN_IF_ERROR(CheckRoom(draft, inbox.next - inbox.first));
  if (inbox.first == inbox.next) inbox.first_arrived = envelope.arrived;
  inbox.bytes += envelope.size;
  draft.PutRow(format::InboxRow(instance.id, inbox.next++), format::EncodeEnvelope(envelope));
  instance.Set(format::kInbox, format::BuildPart(inbox));
  return absl::OkStatus();
}

void AddToMailbox(Draft& draft, const EnvelopeT& envelope, format::Waiting& waiting) {
  const RowKey row = format::EarlyRow(waiting.mailbox(), waiting.next());
  draft.PutRow(format::ExpiryRow(envelope.expires, envelope.number, MailTag::kEarly), row.key);
  draft.PutRow(row, format::EncodeEnvelope(envelope));
  waiting.mutate_next(waiting.next() + 1);
  waiting.mutate_count(waiting.count() + 1);
}

absl::Status HoldForKey(Draft& draft, EnvelopeT& envelope, absl::Duration ttl) {
  if (ttl == absl::ZeroDuration()) return KeyNotFound(envelope.to_key);
  format::Waiting waiting = FindKey(draft, envelope.to_key).waiting.value_or(format::Waiting());
  DM_RETURN_IF_ERROR(CheckRoom(draft, waiting.count()));
  if (waiting.count() == 0) waiting.mutate_mailbox(draft.TakeNumber());
  const absl::Time expires = absl::FromUnixMicros(draft.now()) + ttl;
  envelope.expires = expires > absl::FromUnixMicros(format::kLastTime)
                         ? format::kNever
                         : format::CeilToMicros(expires);
  AddToMailbox(draft, envelope, waiting);
  draft.PutRow(format::KeyRow(envelope.to_key), format::EncodeStruct(waiting));
  Count(draft, +1, 0);
  return absl::OkStatus();
}

// Takes an envelope to its address. A refusal has changed nothing.
absl::Status Route(Draft& draft, EnvelopeT& envelope, absl::Duration ttl) {
  Working* instance = nullptr;
  if (envelope.to_key.empty()) {
    const InstanceId id{envelope.to_high, envelope.to_low};
    instance = draft.Find(id);
    if (instance == nullptr) return NotFound(id);
    if (IsCompleted(instance->head)) return Completed(*instance);
  } else {
    DM_RETURN_IF_ERROR(FindByKey(draft, envelope.to_key, instance));
    if (instance == nullptr) return HoldForKey(draft, envelope, ttl);
  }
  return Deliver(draft, *instance, envelope);
}

EnvelopeT Address(const Outgoing& message) {
  EnvelopeT envelope;
  envelope.to_high = message.id.value_or(InstanceId()).high;
  envelope.to_low = message.id.value_or(InstanceId()).low;
  envelope.to_key = message.key.value_or("");
  envelope.message_id = message.message_id;
  return envelope;
}

// Stores the payload of a new message, and routes it.
absl::Status Accept(Draft& draft, EnvelopeT& envelope, const Outgoing& message) {
  envelope.number = draft.TakeNumber();
  envelope.arrived = draft.now();
  envelope.size = static_cast<uint32_t>(message.payload.size());
  if (envelope.size > 0) draft.PutRow(format::PayloadRow(envelope.number), message.payload);
  return Route(draft, envelope, message.ttl);
}

// When the row says that its message id is forgotten. kFirstTime if there is no row.
Micros RememberedUntil(Draft& draft, const RowKey& row) {
  const Bytes* until = draft.FindRow(row);
  return until == nullptr ? format::kFirstTime
                          : format::DecodeStruct<Micros>(*until).value_or(format::kFirstTime);
}

bool IsDuplicate(Draft& draft, const EnvelopeT& envelope) {
  return !envelope.message_id.empty() &&
         draft.now() < RememberedUntil(draft, format::SeenRow(envelope));
}

void Remember(Draft& draft, const EnvelopeT& envelope) {
  if (envelope.message_id.empty()) return;
  const Micros until = draft.now() + kRememberFor;
  const RowKey row = format::SeenRow(envelope);
  draft.PutRow(format::ExpiryRow(until, envelope.number, MailTag::kSeen), row.key);
  draft.PutRow(row, format::EncodeStruct(until));
}

// Moves a key's messages to a mailbox with no gaps.
void Renumber(Draft& draft, format::Waiting& waiting) {
  format::Waiting fresh(draft.TakeNumber(), 0, 0, 0);
  for (uint64_t sequence = waiting.first(); sequence < waiting.next(); ++sequence) {
    const RowKey row = format::EarlyRow(waiting.mailbox(), sequence);
    if (draft.FindRow(row) != nullptr) AddToMailbox(draft, TakeOut(draft, row), fresh);
  }
  waiting = fresh;
}

void ExpireEarly(Draft& draft, const RowKey& row, uint64_t sequence) {
  EnvelopeT envelope = TakeOut(draft, row);
  if (envelope.to_key.empty()) return draft.NoteDamage();
  std::optional<format::Waiting> waiting = FindKey(draft, envelope.to_key).waiting;
  if (!waiting) return draft.NoteDamage();
  waiting->mutate_count(waiting->count() - 1);
  if (sequence == waiting->first()) waiting->mutate_first(sequence + 1);
  // Whoever adds the key must pass over the gaps, so they may not far outnumber the messages.
  if (waiting->next() - waiting->first() > 2 * waiting->count() + 16) Renumber(draft, *waiting);
  draft.PutRow(
      format::KeyRow(envelope.to_key),
      waiting->count() == 0 ? std::nullopt : std::optional(format::EncodeStruct(*waiting)));
  Count(draft, -1, 0);
  Bury(draft, envelope, Undeliverable::kKeyNotFound, envelope.expires);
}

// Takes the first `count` out of the inbox, and gives each to `dispose`.
void TakeFromInbox(Draft& draft, Working& instance, uint64_t count, const auto& dispose) {
  if (count == 0) return;
  format::InboxT inbox = format::ReadInbox(instance.part(format::kInbox));
  for (; count > 0; --count) {
    EnvelopeT envelope = TakeOut(draft, format::InboxRow(instance.id, inbox.first++));
    inbox.bytes -= envelope.size;
    dispose(envelope);
  }
  inbox.first_arrived =
      inbox.first == inbox.next
          ? 0
          : Open(draft, draft.FindRow(format::InboxRow(instance.id, inbox.first))).arrived;
  instance.Set(format::kInbox, format::BuildPart(inbox));
}

}  // namespace

Message ReadMessage(Draft& draft, const EnvelopeT& envelope) {
  Message message{.number = envelope.number,
                  .message_id = envelope.message_id,
                  .arrived = absl::FromUnixMicros(envelope.arrived)};
  if (envelope.to_key.empty()) {
    message.id = {envelope.to_high, envelope.to_low};
  } else {
    message.key = envelope.to_key;
  }
  if (envelope.size > 0) message.payload = draft.NeedRow(format::PayloadRow(envelope.number));
  return message;
}

std::vector<Message> ReadMessages(Draft& draft, const Working& instance, uint64_t from) {
  const format::Inbox& inbox = format::InboxOf(instance.part(format::kInbox));
  std::vector<Message> messages;
  uint64_t bytes = 0;
  for (uint64_t next = std::max(from, inbox.first());
       next < inbox.next() && messages.size() < kShownMessages && bytes < kShownMessageBytes;
       ++next) {
    const EnvelopeT envelope = Open(draft, draft.FindRow(format::InboxRow(instance.id, next)));
    bytes += envelope.size;
    messages.push_back(ReadMessage(draft, envelope));
  }
  return messages;
}

uint64_t SequenceAfter(Draft& draft, const Working& instance, uint64_t number) {
  const uint64_t first = format::InboxOf(instance.part(format::kInbox)).first();
  for (uint64_t after = instance.hold.told_messages(); number != 0 && after > first; --after) {
    if (Open(draft, draft.FindRow(format::InboxRow(instance.id, after - 1))).number == number)
      return after;
  }
  return 0;
}

DeadLetter ReadDeadLetter(Draft& draft, const EnvelopeT& envelope) {
  return {ReadMessage(draft, envelope), Undeliverable{envelope.cause},
          absl::FromUnixMicros(envelope.died)};
}

format::Tally ReadTally(Draft& draft) {
  const Bytes* row = draft.FindRow(format::MailRow(MailTag::kTally));
  return row == nullptr ? format::Tally()
                        : format::DecodeStruct<format::Tally>(*row).value_or(format::Tally());
}

absl::Status Decide(const command::Post& command, Draft& draft, Decision& decision) {
  const Outgoing& message = command.message;
  // A stand-in for the instance, so that posts to one key keep their order.
  decision.subject =
      message.id ? *message.id : InstanceId{absl::Hash<std::string>()(*message.key), 1};
  EnvelopeT envelope = Address(message);
  const bool duplicate = IsDuplicate(draft, envelope);
  decision.Answer(duplicate);
  if (duplicate) return absl::OkStatus();
  decision.effect = Effect::kSave;
  DM_RETURN_IF_ERROR(Accept(draft, envelope, message));
  Remember(draft, envelope);
  return absl::OkStatus();
}

absl::Status Decide(const command::Repost& command, Draft& draft, Decision& decision) {
  decision.effect = Effect::kSave;
  decision.subject = command.id.value_or(InstanceId());
  const Bytes* row = draft.FindRow(format::DeadLetterRow(command.number));
  if (row == nullptr)
    return MakeError(Error::kNotFound,
                     absl::StrFormat("there is no dead letter %d", command.number));
  const Message dead = ReadMessage(draft, Open(draft, row));
  PurgeDeadLetter(draft, command.number);
  const Outgoing message{.id = command.id ? command.id : dead.id,
                         .key = command.id ? std::nullopt : dead.key,
                         .payload = dead.payload,
                         .message_id = dead.message_id};
  EnvelopeT envelope = Address(message);
  return Accept(draft, envelope, message);
}

void Send(Draft& draft, const Outgoing& message) {
  EnvelopeT envelope = Address(message);
  if (IsDuplicate(draft, envelope)) return;
  const absl::Status status = Accept(draft, envelope, message);
  if (status.ok()) return Remember(draft, envelope);
  // Each cause is named after the refusal that a post would have met.
  Bury(draft, envelope, *FromName<Undeliverable>(NameOf(*ErrorOf(status))), draft.now());
}

void CollectEarly(Draft& draft, Working& instance, const format::Waiting& waiting) {
  uint64_t found = 0;
  for (uint64_t sequence = waiting.first(); sequence < waiting.next(); ++sequence) {
    const RowKey row = format::EarlyRow(waiting.mailbox(), sequence);
    if (draft.FindRow(row) == nullptr) continue;
    ++found;
    EnvelopeT envelope = TakeOut(draft, row);
    draft.PutRow(format::ExpiryRow(envelope.expires, envelope.number, MailTag::kEarly),
                 std::nullopt);
    Count(draft, -1, 0);
    if (envelope.expires <= draft.now()) {
      Bury(draft, envelope, Undeliverable::kKeyNotFound, envelope.expires);
    } else if (!Deliver(draft, instance, envelope).ok()) {
      Bury(draft, envelope, Undeliverable::kTooLarge, draft.now());
    }
  }
  if (found != waiting.count()) draft.NoteDamage();
}

void Acknowledge(Draft& draft, Working& instance, uint64_t count) {
  TakeFromInbox(draft, instance, count,
                [&](const EnvelopeT& envelope) { DropPayload(draft, envelope); });
}

void BuryInbox(Draft& draft, Working& instance, Undeliverable cause) {
  TakeFromInbox(draft, instance, MessageCount(instance.part(format::kInbox)),
                [&](EnvelopeT& envelope) { Bury(draft, envelope, cause, draft.now()); });
}

void Expire(Draft& draft, const RowKey& entry) {
  const Bytes* key = draft.FindRow(entry);
  if (key == nullptr) return;
  RowKey row{format::Family::kInbox, std::string(key->view())};
  draft.PutRow(entry, std::nullopt);
  if (const std::optional<uint64_t> sequence = format::EarlySequenceOf(row)) {
    ExpireEarly(draft, row, *sequence);
  } else if (RememberedUntil(draft, row) == format::ExpiryTimeOf(entry)) {  // Else it came again.
    draft.PutRow(std::move(row), std::nullopt);
  }
}

bool PurgeDeadLetter(Draft& draft, uint64_t number) {
  const RowKey row = format::DeadLetterRow(number);
  if (draft.FindRow(row) == nullptr) return false;
  DropPayload(draft, TakeOut(draft, row));
  Count(draft, 0, -1);
  return true;
}

}  // namespace dormouse::rules
