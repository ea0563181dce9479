// A server's side of one Pipeline or Run: it submits the calls and sends their answers.

#ifndef DORMOUSE_API_REMOTE_CONVERSATION_H_
#define DORMOUSE_API_REMOTE_CONVERSATION_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "absl/container/flat_hash_set.h"
#include "api/remote/messages.h"
#include "api/remote/transport/transport.h"

namespace dormouse::remote {

// What the conversations of one server share.
struct Served {
  const std::shared_ptr<Backend> backend;
  const ServerOptions options;
  const bool on_tcp;
  const bool owners_are_remote;
  std::atomic<uint64_t> waiting_calls = 0;
  std::atomic<uint64_t> snapshots = 0;
};

// Thread-safe. Its calls keep it alive.
class Conversation final : public Receiver, public std::enable_shared_from_this<Conversation> {
 public:
  Conversation(std::shared_ptr<Served> served, std::shared_ptr<Pipe> pipe, Framing framing)
      : served_(std::move(served)), pipe_(std::move(pipe)), framing_(framing) {}

  // Greets the client. Until then it takes no call.
  void Open();
  // Takes no more calls, and ends once those under way have had their answers. Those that wait get
  // none, after Backend::EndWaits.
  void Drain();
  // Its client has come back as `next`, which it opens once nothing here can still lock or save.
  void GiveWayTo(std::shared_ptr<Conversation> next);

  bool OnMessage(std::string_view message) override;
  void OnLastMessage() override;
  void OnEnd(const absl::Status& status) override;

 private:
  class Job;

  void Take(uint64_t tag, absl::Status status, Command&& command);
  absl::Status Admit(Command& command, Job& job);
  void Answer(const Job& job, absl::Status status, const Reply& reply);
  void Forget(Command&& command);
  void EndWaits();
  // Ends a call, or a hold, and then the conversation if that is due.
  void Leave(bool is_long = false);

  const std::shared_ptr<Served> served_;
  const std::shared_ptr<Pipe> pipe_;
  const Framing framing_;
  std::atomic<bool> impatient_ = false;
  std::atomic<bool> draining_ = false;
  std::atomic<uint64_t> waiting_ = 0;

  std::mutex mutex_;
  uint64_t under_way_ = 1;  // Calls, and holds. The first hold lasts until Open.
  uint64_t long_ = 0;       // Of those, purges and backups.
  bool open_ = false;
  bool heard_all_ = false;
  bool ended_ = false;
  absl::Status fault_;
  std::shared_ptr<Conversation> next_;
  absl::flat_hash_set<SnapshotId> snapshots_;
};

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_CONVERSATION_H_
