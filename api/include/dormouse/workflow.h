// What a user writes for a Host (dormouse/host.h) to run.

#ifndef DORMOUSE_WORKFLOW_H_
#define DORMOUSE_WORKFLOW_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "dormouse/bytes.h"
#include "dormouse/id.h"
#include "dormouse/instance.h"
#include "dormouse/message.h"

namespace dormouse {

namespace host {
struct Activation;
}  // namespace host

// What a handler can do. It is valid until the handler returns. All that it is told is saved in one
// commit with the state that the handler leaves, or none of it is. If the store refuses that
// commit, say with `key_taken` or `too_large`, it is as if the handler had thrown.
class Context {
 public:
  explicit Context(host::Activation& activation) : activation_(activation) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  InstanceId id() const;
  const std::string& machine() const;
  absl::Time now() const;  // By the host's clock, to the microsecond.

  // A UUID, for other systems to know a repeat by. It is the same whenever this step is run again,
  // and no other step has it. A request is known again only by its `request_id`.
  std::string idempotency_key() const;

  // Sets the reply to the request in hand, which is otherwise empty.
  void Reply(Bytes reply);
  // Keeps the request in hand, and goes on with it in OnTimer("reply") after `duration`. Meanwhile
  // the instance stays in memory, unsaved, and nothing else is delivered to it. No thread waits.
  void DelayReply(absl::Duration duration);

  // Each sets or moves a durable timer, which calls OnTimer(name) once.
  void Delay(absl::Duration duration, std::string name = "delay");
  void SetTimer(std::string name, absl::Time due);
  void ClearTimer(std::string name);

  void Send(Outgoing message);
  // Makes an instance that is restored from `state` and given OnStart.
  InstanceId Spawn(std::string type, Bytes state);

  // As in dormouse/changes.h.
  void AddKey(std::string key);
  void CompleteKey(std::string key);
  void FreeKey(std::string key);
  void SetAffinity(std::string machine);
  void SetProperty(std::string name, std::optional<Property> value);

  // Saves the state and all the above as they stand, and waits until that is durable. If the step
  // is then cut short, its handler is called again, with the same argument and idempotency key, on
  // this state. After a failure nothing more of the step can be saved, so return.
  absl::Status Checkpoint();

  // Each takes effect when the step ends.
  void Complete(ExecutionStatus status = ExecutionStatus::kClosed);
  void Unload();  // Without waiting for `time_to_unload`.

 private:
  host::Activation& activation_;
};

// One instance, while it is in memory. Its methods are called one at a time, on any of the host's
// threads, and all but the destructor may block or throw.
//
// A step is one call of a handler. It runs AT LEAST ONCE: if the process dies before it is saved,
// it runs again on the earlier state. Give idempotency_key() to whatever must not happen twice.
class Workflow {
 public:
  virtual ~Workflow() = default;

  // Called after each step.
  virtual Bytes Save() const = 0;
  // Called first, unless a request is creating the instance.
  virtual void Restore(const Bytes& state) = 0;

  // Unless overridden, these two throw, so that nothing is dropped unseen.
  virtual void OnRequest(Context& context, const Bytes& request);
  virtual void OnMessage(Context& context, const Message& message);

  virtual void OnTimer(Context& /*context*/, std::string_view /*name*/) {}
  // The first step of an instance that was spawned, or that something else saved as `executing`.
  virtual void OnStart(Context& /*context*/) {}
  // It comes ahead of whatever else is waiting. The instance goes on unless this completes it.
  virtual void OnCancel(Context& context) { context.Complete(ExecutionStatus::kCanceled); }
};

// Called from many threads at once.
using WorkflowFactory = std::function<std::unique_ptr<Workflow>()>;

// A factory for `T(arguments...)`. It keeps copies, so use pointers or std::ref to share.
template <class T, class... Arguments>
WorkflowFactory Factory(Arguments... arguments) {
  return [arguments...] { return std::make_unique<T>(arguments...); };
}

}  // namespace dormouse

#endif  // DORMOUSE_WORKFLOW_H_
