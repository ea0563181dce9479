// The one place where a user's workflow is called.

#ifndef DORMOUSE_API_HOST_ACTIVATION_H_
#define DORMOUSE_API_HOST_ACTIVATION_H_

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "api/host/step.h"

namespace dormouse::host {

// A workflow, which is made and restored by its first step.
struct Embodiment {
  const WorkflowFactory* factory = nullptr;
  std::optional<Bytes> state{};
  std::unique_ptr<Workflow> workflow{};
};

struct Activation {
  // Calls the handler, and leaves in `step` what it did or how it failed.
  void Run();

  const HostOptions& options;
  Embodiment& body;
  Step& step;
  absl::FunctionRef<absl::Status()> checkpoint;
};

// Keeps a receipt (api/host/notes.h) for `retention`.
WorkflowFactory ReceiptFactory(absl::Duration retention);

}  // namespace dormouse::host

#endif  // DORMOUSE_API_HOST_ACTIVATION_H_
