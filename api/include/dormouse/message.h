// Messages, which wait in an instance's inbox until a save acknowledges them.

#ifndef DORMOUSE_MESSAGE_H_
#define DORMOUSE_MESSAGE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "dormouse/bytes.h"
#include "dormouse/id.h"

namespace dormouse {

// A message to post or send.
struct Outgoing {
  // Its address: exactly one of these.
  std::optional<InstanceId> id{};
  std::optional<std::string> key{};
  Bytes payload{};
  // Unless empty, another message with this id to this address within 24 hours is a duplicate, and
  // is not delivered.
  std::string message_id{};
  // How long it waits for some instance to add its key. After that it is a dead letter.
  absl::Duration ttl = absl::Hours(24);

  static void Fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("key", self.key);
    visit("payload", self.payload);
    visit("message_id", self.message_id);
    visit("ttl", self.ttl);
  }
};

struct Message {
  uint64_t number = 0;             // Unique in the store, and rising with arrival.
  std::optional<InstanceId> id{};  // Its address, as it was given.
  std::optional<std::string> key{};
  Bytes payload{};
  std::string message_id{};
  absl::Time arrived{};  // In the store, which may be before it reached an inbox.

  static void Fields(auto& self, auto&& visit) {
    visit("number", self.number);
    visit("id", self.id);
    visit("key", self.key);
    visit("payload", self.payload);
    visit("message_id", self.message_id);
    visit("arrived", self.arrived);
  }
};

// Why a message is a dead letter. The numbers are on disk.
enum class Undeliverable : uint8_t {
  kNotFound,      // A save sent it to an id that no instance has.
  kCompleted,     // Its instance completed, before it was sent or without acknowledging it.
  kDeleted,       // Its instance was deleted or purged.
  kKeyNotFound,   // No instance added its key within its time to live.
  kKeyCompleted,  // A save sent it to a completed key.
  kTooLarge,      // The inbox was full.
};
constexpr auto Names(Undeliverable /*tag*/) {
  return std::array{"not_found",     "completed",     "deleted",
                    "key_not_found", "key_completed", "too_large"};
}

struct DeadLetter : Message {
  Undeliverable cause{};
  absl::Time died{};

  static void Fields(auto& self, auto&& visit) {
    Message::Fields(self, visit);
    visit("cause", self.cause);
    visit("died", self.died);
  }
};

}  // namespace dormouse

#endif  // DORMOUSE_MESSAGE_H_
