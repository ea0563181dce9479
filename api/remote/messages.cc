#include "api/remote/messages.h"

#include "absl/strings/str_format.h"
#include "api/remote/layouts.h"
#include "dormouse/errors.h"

namespace dormouse::remote {
namespace {

// The numbers of fields. Of Calls and Answers:
constexpr uint32_t kItem = 1;
constexpr uint32_t kEndWaits = 2;
constexpr uint32_t kMaxRequestBytes = 2;
// Of Call and Answer:
constexpr uint32_t kTag = 1;
constexpr uint32_t kFirstCommand = 2;
constexpr uint32_t kFailure = 2;
constexpr uint32_t kFirstReply = 3;

// Wherever it is, and whatever is wrong with the other fields.
bool FindTag(Decoder& decoder, std::string_view item, uint64_t& tag) {
  return decoder.ForEach(item, [&](const WireField& field) {
    return field.number != kTag || decoder.One(field, tag);
  });
}

}  // namespace

Failure Failure::Of(const absl::Status& status) {
  const std::optional<Error> error = ErrorOf(status);
  return {std::string(error ? NameOf(*error) : ""), std::string(status.message()),
          AddressOf(status), static_cast<uint32_t>(status.code())};
}

absl::Status Failure::ToStatus() const {
  if (const auto named = FromName<Error>(error))
    return WithAddress(MakeError(*named, message), address);
  const bool known = code > 0 && code <= static_cast<uint32_t>(absl::StatusCode::kUnauthenticated);
  return {known ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown, message};
}

void AppendCall(uint64_t tag, const Command& command, std::string& message) {
  Encoder encoder(message);
  const size_t start = encoder.Open(kItem);
  encoder.One(kTag, tag);
  encoder.OneOf(kFirstCommand, command);
  encoder.Close(start);
}

void AppendEndOfWaits(std::string& message) { Encoder(message).One(kEndWaits, true); }

void AppendGreeting(uint64_t max_request_bytes, std::string& message) {
  Encoder(message).One(kMaxRequestBytes, max_request_bytes);
}

void AppendAnswer(Framing framing, uint64_t tag, const absl::Status& status, const Reply& reply,
                  std::string& message) {
  Encoder encoder(message);
  const size_t start = framing == Framing::kMany ? encoder.Open(kItem) : 0;
  encoder.One(kTag, tag);
  status.ok() ? encoder.OneOf(kFirstReply, reply) : encoder.One(kFailure, Failure::Of(status));
  if (framing == Framing::kMany) encoder.Close(start);
}

absl::Status ReadCalls(Framing framing, std::string_view message, uint64_t max_request_bytes,
                       absl::FunctionRef<void(uint64_t, absl::Status, Command&&)> take,
                       absl::FunctionRef<void()> end_waits) {
  Decoder outer(Decoder::Unknown::kRefuse);
  const auto read = [&](std::string_view call) {
    uint64_t tag = 0;
    if (!FindTag(outer, call, tag)) return false;
    Command command;
    absl::Status status = CheckRequestBytes(call.size(), max_request_bytes);
    if (status.ok()) {
      Decoder decoder(Decoder::Unknown::kRefuse);
      bool given = false;
      const bool ok = decoder.ForEach(call, [&](const WireField& field) {
        return field.number == kTag || decoder.OneOf(field, kFirstCommand, command, given);
      });
      if (ok && !given) decoder.Fail("has no command");
      status = decoder.status();
    }
    take(tag, std::move(status), std::move(command));
    return true;
  };
  if (framing == Framing::kOne) return read(message), outer.status();
  outer.ForEach(message, [&](const WireField& field) {
    if (field.number == kItem) return outer.Expect(field, WireField::kBytes) && read(field.bytes);
    if (field.number != kEndWaits) return outer.Skip(field);
    bool ends = false;
    if (!outer.One(field, ends)) return false;
    if (ends) end_waits();
    return true;
  });
  return outer.status();
}

absl::Status ReadAnswers(std::string_view message,
                         absl::FunctionRef<void(uint64_t, absl::Status, Reply&&)> take,
                         absl::FunctionRef<void(uint64_t)> greeted) {
  Decoder outer(Decoder::Unknown::kIgnore);
  outer.ForEach(message, [&](const WireField& item) {
    uint64_t number = 0;
    if (item.number == kMaxRequestBytes) return outer.One(item, number) && (greeted(number), true);
    if (item.number != kItem) return true;
    if (!outer.Expect(item, WireField::kBytes) || !FindTag(outer, item.bytes, number)) return false;
    Decoder decoder(Decoder::Unknown::kIgnore);
    std::optional<Failure> failure;
    Reply reply;
    bool given = false;
    const bool ok = decoder.ForEach(item.bytes, [&](const WireField& field) {
      if (field.number == kFailure) return decoder.One(field, failure.emplace());
      return decoder.OneOf(field, kFirstReply, reply, given);
    });
    if (ok && (given || failure)) {
      take(number, failure ? failure->ToStatus() : absl::OkStatus(), std::move(reply));
    } else {
      const std::string why(ok ? "it is empty" : decoder.status().message());
      take(number, MakeError(Error::kOutcomeUnknown, "cannot read the server's answer: " + why),
           {});
    }
    return true;
  });
  return outer.status();
}

absl::Status CheckRequestBytes(uint64_t bytes, uint64_t max_request_bytes) {
  if (bytes <= max_request_bytes) return absl::OkStatus();
  return MakeError(
      Error::kTooLarge,
      absl::StrFormat("the call has %d bytes, and the server's max_request_bytes is %d", bytes,
                      max_request_bytes));
}

bool IsReplyTo(const Command& command, const Reply& reply) {
  return std::visit(
      [&]<class Kind>(const Kind&) { return IsAny<typename Layout<Kind>::Answer>(reply); },
      command);
}

absl::Duration* WaitOf(Command& command) {
  const auto wait_of = [](auto& given) -> absl::Duration* {
    if constexpr (requires { given.wait; }) return &given.wait;
    if constexpr (requires { given.options.wait; }) return &given.options.wait;
    if constexpr (requires { given.options.timeout; }) return &given.options.timeout;
    return nullptr;
  };
  return std::visit(wait_of, command);
}

const OwnerId* LockerOf(const Command& command) {
  const auto locker_of = []<class Kind>(const Kind& given) -> const OwnerId* {
    using Answer = typename Layout<Kind>::Answer;
    if constexpr (std::is_same_v<Answer, Grant> || std::is_same_v<Answer, std::vector<Grant>>) {
      return &given.owner;
    }
    return nullptr;
  };
  return std::visit(locker_of, command);
}

}  // namespace dormouse::remote
