#ifndef DORMOUSE_PENDING_H_
#define DORMOUSE_PENDING_H_

#include <memory>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace dormouse {

namespace internal {
class Session;
template <class T>
class AsyncCall;
}  // namespace internal

// The answer to an asynchronous call. It arrives by itself, and a refusal arrives the same way.
// Dropping it does not cancel the call. Use it from one thread at a time.
template <class T>
class [[nodiscard]] Pending {
 public:
  using Result = std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

  Pending(Pending&&) noexcept = default;
  Pending& operator=(Pending&&) noexcept = default;

  // Whether Wait would return at once.
  bool ready() const;

  // Blocks until the answer is there. A value is handed over once: a second Wait gives `invalid`.
  // A Commit repeats its status.
  Result Wait();

  // Runs `callback` with the answer, never inside this call: on the store's callback thread, or in
  // Store::Poll if the store is `polled`. Callbacks run one at a time and may use the store. Once
  // the store is closed there is no such thread, and it runs at once.
  void Then(absl::AnyInvocable<void(Result)> callback) &&;

 private:
  friend class internal::Session;
  explicit Pending(std::shared_ptr<internal::AsyncCall<T>> call) : call_(std::move(call)) {}

  std::shared_ptr<internal::AsyncCall<T>> call_;
};

// A change on its way to the disk, which takes about one sync. Nothing is promised until it is OK.
using Commit = Pending<void>;

}  // namespace dormouse

#endif  // DORMOUSE_PENDING_H_
