// Turns a back end's commands and replies into the calls and handles of dormouse/store.h.

#ifndef DORMOUSE_API_STORE_SESSION_H_
#define DORMOUSE_API_STORE_SESSION_H_

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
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
  static Result<T> Convert(Session* session, absl::Status status, Reply& reply, OwnerId owner);

  Backend& backend() { return *backend_; }
  Dispatcher& dispatcher() { return *dispatcher_; }

 private:
  static absl::Status EmptyHandle() {
    return MakeError(Error::kInvalid, "the handle is empty, or has been moved from");
  }
  Loaded Adopt(Grant&& grant, OwnerId owner) {
    const LockToken token{owner, grant.id, grant.fence};
    return {std::move(grant), Lock(shared_from_this(), token)};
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
    arrived_.notify_one();  // Under the mutex: the waiter may destroy this as soon as it is free.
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

template <class T>
class BlockingCall final : public Completion {
 public:
  BlockingCall(Session* session, OwnerId owner) : session_(session), owner_(owner) {}

  void Complete(absl::Status status, Reply&& reply) override {
    answer_.Set(Session::Convert<T>(session_, std::move(status), reply, owner_), nullptr);
  }
  Result<T> Wait() { return answer_.Take(); }

 private:
  Session* const session_;
  const OwnerId owner_;
  Answer<T> answer_;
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
    answer_.Set(Session::Convert<T>(session_.get(), std::move(status), reply, owner_),
                dispatcher());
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
  if (session == nullptr) return EmptyHandle();
  BlockingCall<T> call(session, owner);
  session->backend_->Submit(std::move(command), call, Caller::kBlocking);
  return call.Wait();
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
Result<T> Session::Convert(Session* session, absl::Status status, Reply& reply, OwnerId owner) {
  if constexpr (std::is_void_v<T>) {
    return status;
  } else {
    if (!status.ok()) return status;
    if constexpr (std::is_same_v<T, Owner>) {
      return Owner(session->shared_from_this(), std::get<OwnerId>(reply));
    } else if constexpr (std::is_same_v<T, Loaded>) {
      return session->Adopt(std::get<Grant>(std::move(reply)), owner);
    } else if constexpr (std::is_same_v<T, std::vector<Loaded>>) {
      auto& grants = std::get<std::vector<Grant>>(reply);
      std::vector<Loaded> claimed;
      claimed.reserve(grants.size());
      for (Grant& grant : grants) claimed.push_back(session->Adopt(std::move(grant), owner));
      return claimed;
    } else {
      return std::get<T>(std::move(reply));
    }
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
