#ifndef DORMOUSE_ENGINE_STORE_ACKNOWLEDGER_H_
#define DORMOUSE_ENGINE_STORE_ACKNOWLEDGER_H_

#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "engine/journal/journal.h"
#include "engine/store/health.h"
#include "engine/store/worker.h"

namespace dormouse::engine {

// How far the journal must have got before an answer may be given.
struct Gate {
  format::Position position = 0;
  journal::Stage stage = journal::Stage::kWritten;
};

// Holds answers back until a crash cannot undo what they rest on. Its step also syncs what nobody
// is waiting for. Thread-safe.
class Acknowledger {
 public:
  Acknowledger(journal::Journal& journal, Health& health) : journal_(journal), health_(health) {}

  // Completes `completion` once `gate` is reached. If `may_wait` that is before it returns, and the
  // calling thread does the writing unless another is.
  void Answer(Completion& completion, absl::Status status, Reply&& reply, Gate gate, bool may_wait);

  // These are for one thread at a time.
  Signal& signal() { return signal_; }
  absl::Duration Step();
  // Gives every answer, and syncs everything.
  void Drain();

 private:
  struct Held {
    Gate gate;
    Completion* completion;
    absl::Status status;
    std::unique_ptr<Reply> reply;  // Null if it is empty, as most are.
  };

  bool Reached(Gate gate) const { return journal_.reached(gate.stage) >= gate.position; }
  absl::Status Await(Gate gate);
  void GiveHeld();
  void Give(absl::FunctionRef<bool(Gate)> which, const absl::Status& failure);

  journal::Journal& journal_;
  Health& health_;
  Signal signal_;
  std::mutex mutex_;
  std::vector<Held> arrived_;

  std::vector<Held> held_;
  absl::Duration next_sync_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_ACKNOWLEDGER_H_
