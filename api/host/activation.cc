#include "api/host/activation.h"

#include <exception>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_format.h"

namespace dormouse {
namespace host {
namespace {

class Receipt final : public Workflow {
 public:
  explicit Receipt(absl::Duration retention) : retention_(retention) {}

  Bytes Save() const override { return reply_; }
  void Restore(const Bytes& state) override { reply_ = state; }
  void OnStart(Context& context) override {
    if (retention_ != absl::InfiniteDuration()) context.Delay(retention_);
    context.Unload();
  }
  void OnTimer(Context& context, std::string_view /*name*/) override { context.Complete(); }

 private:
  const absl::Duration retention_;
  Bytes reply_;
};

void Deliver(const Step& step, Workflow& workflow, Context& context) {
  switch (step.occasion) {
    case Occasion::kStart:
      return workflow.OnStart(context);
    case Occasion::kRequest:
      if (step.delays > 0) return workflow.OnTimer(context, "reply");
      return workflow.OnRequest(context, step.call.front().request.payload);
    case Occasion::kMessage:
      return workflow.OnMessage(context, step.message);
    case Occasion::kTimer:
      return workflow.OnTimer(context, step.timer);
    case Occasion::kCancel:
    case Occasion::kFailure:
      return workflow.OnCancel(context);
  }
}

void Blame(Step& step, std::string_view what) {
  step.failure.Update(
      absl::AbortedError(absl::StrFormat("instance %s failed in a %s step: %s",
                                         step.instance.ToString(), NameOf(step.occasion), what)));
}

}  // namespace

void Activation::Run() {
  if (!step.failure.ok()) return;
  try {
    if (body.workflow == nullptr) {
      body.workflow = (*body.factory)();
      if (body.workflow == nullptr) return Blame(step, "its factory returned null");
      if (body.state) body.workflow->Restore(*std::exchange(body.state, std::nullopt));
    }
    Context context(*this);
    Deliver(step, *body.workflow, context);
    // Now, as the next step may throw and leave the workflow half changed.
    if (!step.delay) step.changes.state = body.workflow->Save();
  } catch (const std::exception& exception) {
    Blame(step, exception.what());
  } catch (...) {
    Blame(step, "it threw something other than a std::exception");
  }
}

WorkflowFactory ReceiptFactory(absl::Duration retention) { return Factory<Receipt>(retention); }

}  // namespace host

void Workflow::OnRequest(Context& /*context*/, const Bytes& /*request*/) {
  throw std::logic_error("its workflow has no OnRequest");
}

void Workflow::OnMessage(Context& /*context*/, const Message& /*message*/) {
  throw std::logic_error("its workflow has no OnMessage");
}

InstanceId Context::id() const { return activation_.step.instance; }

const std::string& Context::machine() const { return activation_.options.machine; }

// Cut as the store cuts it, or a ManualClock advanced by a delay could fall just short of its
// timer.
absl::Time Context::now() const {
  return absl::FromUnixMicros(absl::ToUnixMicros(activation_.options.clock->Now().wall));
}

std::string Context::idempotency_key() const {
  host::Step& step = activation_.step;
  std::string key = KeyOf(step).ToString();
  if (step.delays == 0) return key;
  return HashedName(absl::StrFormat("%s %d", key, step.delays)).ToString();
}

void Context::Reply(Bytes reply) {
  if (activation_.step.call.empty()) host::Blame(activation_.step, "Reply needs a request");
  activation_.step.reply = std::move(reply);
}

void Context::DelayReply(absl::Duration duration) {
  if (activation_.step.call.empty()) host::Blame(activation_.step, "DelayReply needs a request");
  activation_.step.delay = duration;
}

void Context::Delay(absl::Duration duration, std::string name) {
  SetTimer(std::move(name), now() + duration);
}

void Context::SetTimer(std::string name, absl::Time due) {
  // Rounded as the store will, so that its idempotency key is the same after a load.
  const absl::Time rounded = absl::FromUnixMicros(absl::ToUnixMicros(due));
  activation_.step.changes.set_timers.insert_or_assign(
      std::move(name), rounded < due ? rounded + absl::Microseconds(1) : rounded);
}

void Context::ClearTimer(std::string name) {
  activation_.step.changes.set_timers.erase(name);
  activation_.step.changes.clear_timers.push_back(std::move(name));
}

void Context::Send(Outgoing message) {
  activation_.step.changes.send.push_back(std::move(message));
}

InstanceId Context::Spawn(std::string type, Bytes state) {
  const InstanceId child = InstanceId::Random();
  activation_.step.changes.spawn.push_back({child, std::move(type), std::move(state)});
  return child;
}

void Context::AddKey(std::string key) {
  std::erase(activation_.step.changes.free_keys, key);  // The store would free it last.
  activation_.step.changes.add_keys.push_back(std::move(key));
}

void Context::CompleteKey(std::string key) {
  activation_.step.changes.complete_keys.push_back(std::move(key));
}

void Context::FreeKey(std::string key) {
  activation_.step.changes.free_keys.push_back(std::move(key));
}

void Context::SetAffinity(std::string machine) {
  activation_.step.changes.affinity = std::move(machine);
}

void Context::SetProperty(std::string name, std::optional<Property> value) {
  activation_.step.changes.properties.insert_or_assign(std::move(name), std::move(value));
}

absl::Status Context::Checkpoint() {
  if (!activation_.step.failure.ok()) return activation_.step.failure;
  activation_.step.changes.state = activation_.body.workflow->Save();
  return activation_.checkpoint();
}

void Context::Complete(ExecutionStatus status) {
  if (!IsCompleted(status)) {
    host::Blame(activation_.step, "Complete needs `closed`, `faulted` or `canceled`");
  }
  activation_.step.completion = status;
}

void Context::Unload() { activation_.step.unload = true; }

}  // namespace dormouse
