#include "api/host/notes.h"

#include <charconv>
#include <span>

#include "absl/strings/str_format.h"

namespace dormouse::host {
namespace {

constexpr std::string_view kUnfinishedNote = "dormouse.unfinished";
constexpr std::string_view kRepliesNote = "dormouse.replies";
constexpr size_t kMostReplyBytes = 256 << 10;

// The fields of those two notes. The second has any number of such groups.
enum UnfinishedField : uint8_t { kOccasion, kStepKey, kName, kPayload, kDue, kUnfinishedFields };
enum ReplyField : uint8_t { kRequestId, kRequestKey, kReply, kReplyFields };

using Fields = std::vector<std::string_view>;

std::string SaltNote(std::string_view timer) { return std::string("dormouse.salt.").append(timer); }

// Each field is its length in decimal, a colon and its bytes.
Bytes Join(std::span<const std::string_view> fields) {
  std::string text;
  for (const std::string_view field : fields) {
    text.append(std::to_string(field.size())).append(1, ':').append(field);
  }
  return text;
}

// Takes the number from the start of `text`.
template <class Number>
bool TakeNumber(std::string_view& text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc();
}

std::optional<Fields> Split(std::string_view text) {
  Fields fields;
  while (!text.empty()) {
    size_t size = 0;
    if (!TakeNumber(text, size) || !text.starts_with(':') || size >= text.size()) return {};
    fields.push_back(text.substr(1, size));
    text.remove_prefix(1 + size);
  }
  return fields;
}

absl::Status Unreadable(std::string_view note) {
  return MakeError(Error::kCorrupt, absl::StrFormat("its metadata \"%s\" cannot be read", note));
}

}  // namespace

absl::StatusOr<std::optional<Bytes>> ReadReceipt(const absl::StatusOr<Instance>& found) {
  if (!found.ok() && ErrorOf(found.status()) != Error::kNotFound) return found.status();
  if (!found.ok() || found->type != kReceiptType) return std::optional<Bytes>();
  return std::optional(found->state);
}

absl::Status Notes::Read(std::optional<Step>& step) const {
  if (const std::string_view note = Get(kUnfinishedNote); !note.empty()) {
    Fields fields = Split(note).value_or(Fields());
    if (fields.size() != kUnfinishedFields) return Unreadable(kUnfinishedNote);
    const std::optional<Occasion> occasion = FromName<Occasion>(fields[kOccasion]);
    const absl::StatusOr<InstanceId> key = InstanceId::Parse(fields[kStepKey]);
    int64_t due = 0;
    if (!occasion || !key.ok() || !TakeNumber(fields[kDue], due)) {
      return Unreadable(kUnfinishedNote);
    }
    step = Step{.occasion = *occasion, .due = absl::FromUnixMicros(due), .key = *key};
    if (occasion == Occasion::kRequest) {
      step->delays = static_cast<uint32_t>(due);
      step->call.push_back(
          {.request = {.payload = fields[kPayload], .request_id = std::string(fields[kName])},
           .key = *key});
    } else {
      step->timer = fields[kName];
    }
  }
  const std::optional<Fields> replies = Split(Get(kRepliesNote));
  if (!replies || replies->size() % kReplyFields != 0) return Unreadable(kRepliesNote);
  return absl::OkStatus();
}

void Notes::SetUnfinished(Step& step, Changes& changes) {
  const std::string key = KeyOf(step).ToString();
  const std::string due =
      std::to_string(step.call.empty() ? absl::ToUnixMicros(step.due) : step.delays);
  Fields fields = {NameOf(step.occasion), key, step.timer, "", due};
  for (const Call& call : step.call) {
    fields[kName] = call.request.request_id;
    fields[kPayload] = call.request.payload.view();
  }
  Set(kUnfinishedNote, Join(fields), changes);
}

bool Notes::HasUnfinished() const { return metadata_.contains(kUnfinishedNote); }

bool Notes::ClearUnfinished(Changes& changes) {
  if (!HasUnfinished()) return false;
  Set(kUnfinishedNote, std::nullopt, changes);
  return true;
}

std::optional<Bytes> Notes::FindReply(std::string_view request_id) const {
  const Fields fields = *Split(Get(kRepliesNote));
  for (size_t at = 0; at < fields.size(); at += kReplyFields) {
    if (fields[at + kRequestId] == request_id) return fields[at + kReply];
  }
  return std::nullopt;
}

void Notes::AddReply(Call& call, const Bytes& reply, uint64_t most, Changes& changes) {
  Fields fields = *Split(Get(kRepliesNote));
  const std::string key = KeyOf(call).ToString();
  fields.insert(fields.end(), {call.request.request_id, key, reply.view()});
  size_t kept = 0;
  for (size_t bytes = 0; kept < fields.size() && kept / kReplyFields < most; kept += kReplyFields) {
    for (const std::string_view field :
         std::span(fields).last(kept + kReplyFields).first(kReplyFields)) {
      bytes += field.size();
    }
    if (kept > 0 && bytes > kMostReplyBytes) break;
  }
  Set(kRepliesNote, Join(std::span(fields).last(kept)), changes);
}

std::vector<Spawn> Notes::Receipts() const {
  const Fields fields = *Split(Get(kRepliesNote));
  std::vector<Spawn> receipts;
  for (size_t at = 0; at < fields.size(); at += kReplyFields) {
    // The store refuses the nil id that a damaged key gives.
    receipts.push_back({InstanceId::Parse(fields[at + kRequestKey]).value_or(InstanceId()),
                        kReceiptType, fields[at + kReply]});
  }
  return receipts;
}

Bytes Notes::Salt(std::string_view timer) const {
  return metadata_.empty() ? Bytes() : Get(SaltNote(timer));
}

void Notes::SetSalt(std::string_view timer, std::optional<InstanceId> salt, Changes& changes) {
  if (salt) {
    Set(SaltNote(timer), salt->ToString(), changes);
  } else if (!Salt(timer).empty()) {
    Set(SaltNote(timer), std::nullopt, changes);
  }
}

std::string_view Notes::Get(std::string_view name) const {
  const auto found = metadata_.find(name);
  return found == metadata_.end() ? std::string_view() : found->second.view();
}

void Notes::Set(std::string_view name, std::optional<Bytes> value, Changes& changes) {
  if (value) {
    metadata_[std::string(name)] = *value;
  } else {
    metadata_.erase(std::string(name));
  }
  changes.metadata[std::string(name)] = std::move(value);
}

}  // namespace dormouse::host
