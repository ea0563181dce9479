// What a host keeps in an instance's metadata. docs/host.md gives the layout.

#ifndef DORMOUSE_API_HOST_NOTES_H_
#define DORMOUSE_API_HOST_NOTES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/host/step.h"

namespace dormouse::host {

// A receipt is an instance that keeps one reply of a completed instance as its state. Its id is the
// request's idempotency key.
inline constexpr const char* kReceiptType = "dormouse.reply";

// The reply in the answer to a Get of a receipt. None if there is no such receipt.
absl::StatusOr<std::optional<Bytes>> ReadReceipt(const absl::StatusOr<Instance>& found);

// Each edit is also added to `changes`.
class Notes {
 public:
  explicit Notes(Named<Bytes> metadata) : metadata_(std::move(metadata)) {}

  // Gives `step` the occasion and the argument of the step that was cut short, if there is one, but
  // for a message, which is still in the inbox. `corrupt` if any note cannot be read.
  absl::Status Read(std::optional<Step>& step) const;
  bool HasUnfinished() const;
  void SetUnfinished(Step& step, Changes& changes);
  // Returns whether there was one.
  bool ClearUnfinished(Changes& changes);

  // These require that Read gave OK.
  std::optional<Bytes> FindReply(std::string_view request_id) const;
  void AddReply(Call& call, const Bytes& reply, uint64_t most, Changes& changes);
  std::vector<Spawn> Receipts() const;

  // The salt for the next firing of a timer or, with no name, for the next cancellation.
  Bytes Salt(std::string_view timer) const;
  void SetSalt(std::string_view timer, std::optional<InstanceId> salt, Changes& changes);

 private:
  std::string_view Get(std::string_view name) const;
  void Set(std::string_view name, std::optional<Bytes> value, Changes& changes);

  Named<Bytes> metadata_;
};

}  // namespace dormouse::host

#endif  // DORMOUSE_API_HOST_NOTES_H_
