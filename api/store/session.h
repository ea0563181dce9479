// Turns a back end's commands and replies into the calls and handles of dormouse/store.h.

#ifndef DORMOUSE_API_STORE_SESSION_H_
#define DORMOUSE_API_STORE_SESSION_H_

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "api/store/dispatcher.h"
#include "dormouse/backend.h"
#include "dormouse/store.h"

namespace dormouse::internal {

template <class T>
using Result = typename Pending<T>::Result;

// What a Store shares with its owners, locks and pending calls.
class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(std::unique_ptr<Backend> backend, std::shared_ptr<Dispatcher> dispatcher)
      : backend_(std::move(backend)), dispatcher_(std::move(dispatcher)) {}

  // Each submits `command` for `owner`. `session` is null in a handle that was moved from.
  // `accepted`, if given, is set to what Submit returned.
  template <class T>
  static Result<T> Call(Session* session, Command&& command, OwnerId owner = {});
  template <class T>
  static Pending<T> Start(const std::shared_ptr<Session>& session, Command&& command,
                          OwnerId owner = {}, bool* accepted = nullptr);

  // For a command whose answer nobody wants.
  void Forget(Command&& command);

  // Wraps what `reply` grants in handles that give it back.
  template <class T>
  static void Convert(Session* session, absl::Status status, Reply& reply, OwnerId owner,
                      Result<T>& result);

  Backend& backend() { return *backend_; }
  Dispatcher& dispatcher() { return *dispatcher_; }

 private:
  static absl::Status EmptyHandle() {
    return MakeError(Error::kInvalid, "the handle is empty, or has been moved from");
  }
  Lock LockOn(const Grant& grant, OwnerId owner) {
    return {shared_from_this(), {owner, grant.id, grant.fence}};
  }

  const std::unique_ptr<Backend> backend_;
  const std::shared_ptr<Dispatcher> dispatcher_;
};

// Holds an answer for one thread to wait on.
template <class T>
class Answer {
 public:
  bool ready() const { return ready_.load(std::memory_order_acquire); }

  // Runs `callback` in place of keeping the answer, if Redirect has given one.
  void Set(Result<T>&& result, Dispatcher* dispatcher) {
    std::unique_lock lock(mutex_);
    if (callback_) {
      lock.unlock();
      dispatcher->Post(Bind(std::move(result)));
      return;
    }
    result_.emplace(std::move(result));
    ready_.store(true, std::memory_order_release);
    lock.unlock();
    arrived_.notify_one();
  }

  Result<T> Take() {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [this] { return ready(); });
    if (!result_) return MakeError(Error::kInvalid, "the answer has been taken already");
    if constexpr (std::is_void_v<T>) {
      return *result_;
    } else {
      Result<T> result = *std::move(result_);
      result_.reset();
      return result;
    }
  }

  void Redirect(absl::AnyInvocable<void(Result<T>)> callback, Dispatcher* dispatcher) {
    std::unique_lock lock(mutex_);
    callback_ = std::move(callback);
    if (!ready()) return;
    lock.unlock();
    Dispatcher::Callback bound = Bind(Take());
    dispatcher != nullptr ? dispatcher->Post(std::move(bound)) : bound();
  }

 private:
  Dispatcher::Callback Bind(Result<T>&& result) {
    return [callback = std::move(callback_), bound = std::move(result)]() mutable {
      if (callback) callback(std::move(bound));
    };
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::atomic<bool> ready_ = false;
  std::optional<Result<T>> result_;
  absl::AnyInvocable<void(Result<T>)> callback_;
};

// Builds the result where the caller will return it from, since moving a Loaded is not free.
template <class T>
class BlockingCall final : public Completion {
 public:
  BlockingCall(Session* session, OwnerId owner, Result<T>& result)
      : session_(session), owner_(owner), result_(result) {}

  void Complete(absl::Status status, Reply&& reply) override {
    Session::Convert<T>(session_, std::move(status), reply, owner_, result_);
    if (std::this_thread::get_id() == caller_) {
      done_inline_ = true;
      return;
    }
    const std::lock_guard lock(mutex_);
    done_ = true;
    arrived_.notify_one();  // Under the mutex: the caller destroys this as soon as it is free.
  }

  void Wait() {
    if (done_inline_) return;
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [this] { return done_; });
  }

 private:
  Session* const session_;
  const OwnerId owner_;
  Result<T>& result_;
  const std::thread::id caller_ = std::this_thread::get_id();
  bool done_inline_ = false;
  std::mutex mutex_;
  std::condition_variable arrived_;
  bool done_ = false;
};

template <class T>
class AsyncCall final : public Completion {
 public:
  AsyncCall(std::shared_ptr<Session> session, OwnerId owner)
      : session_(std::move(session)), owner_(owner) {}

  // The call keeps itself alive until it completes, whatever becomes of its Pending.
  static std::shared_ptr<AsyncCall> Create(const std::shared_ptr<Session>& session, OwnerId owner) {
    auto call = std::make_shared<AsyncCall>(session, owner);
    call->self_ = call;
    return call;
  }

  void Complete(absl::Status status, Reply&& reply) override {
    const std::shared_ptr<AsyncCall> self = std::move(self_);
    Result<T> result;
    Session::Convert<T>(session_.get(), std::move(status), reply, owner_, result);
    answer_.Set(std::move(result), dispatcher());
  }

  Answer<T>& answer() { return answer_; }
  Dispatcher* dispatcher() { return session_ ? &session_->dispatcher() : nullptr; }

 private:
  const std::shared_ptr<Session> session_;
  const OwnerId owner_;
  std::shared_ptr<AsyncCall> self_;
  Answer<T> answer_;
};

template <class T>
Result<T> Session::Call(Session* session, Command&& command, OwnerId owner) {
  Result<T> result;
  BlockingCall<T> call(session, owner, result);
  if (session == nullptr) {
    call.Complete(EmptyHandle(), {});
  } else {
    session->backend_->Submit(std::move(command), call, Caller::kBlocking);
  }
  call.Wait();
  return result;
}

template <class T>
Pending<T> Session::Start(const std::shared_ptr<Session>& session, Command&& command, OwnerId owner,
                          bool* accepted) {
  auto call = AsyncCall<T>::Create(session, owner);
  if (session == nullptr) {
    call->Complete(EmptyHandle(), {});
  } else if (session->backend_->Submit(std::move(command), *call, Caller::kAsync) &&
             accepted != nullptr) {
    *accepted = true;
  }
  return Pending<T>(std::move(call));
}

template <class T>
void Session::Convert(Session* session, absl::Status status, Reply& reply, OwnerId owner,
                      Result<T>& result) {
  if (!status.ok()) {
    result = std::move(status);
  } else if constexpr (std::is_same_v<T, Owner>) {
    result = Owner(session->shared_from_this(), std::get<OwnerId>(reply));
  } else if constexpr (std::is_same_v<T, Snapshot>) {
    result = Snapshot(session->shared_from_this(), std::get<SnapshotId>(reply));
  } else if constexpr (std::is_same_v<T, Loaded>) {
    auto& grant = std::get<Grant>(reply);
    Lock lock = session->LockOn(grant, owner);
    result.emplace(std::move(grant), std::move(lock));
  } else if constexpr (std::is_same_v<T, std::vector<Loaded>>) {
    auto& grants = std::get<std::vector<Grant>>(reply);
    std::vector<Loaded>& claimed = result.emplace();
    claimed.reserve(grants.size());
    for (Grant& grant : grants) {
      Lock lock = session->LockOn(grant, owner);
      claimed.emplace_back(std::move(grant), std::move(lock));
    }
  } else if constexpr (!std::is_void_v<T>) {
    result = std::get<T>(std::move(reply));
  }
}

inline void Session::Forget(Command&& command) {
  struct Nobody final : Completion {
    void Complete(absl::Status /*status*/, Reply&& /*reply*/) override {}
  };
  static constinit Nobody nobody;
  backend_->Submit(std::move(command), nobody, Caller::kAsync);
}

}  // namespace dormouse::internal

#endif  // DORMOUSE_API_STORE_SESSION_H_
