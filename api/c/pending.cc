// Waiting for asynchronous calls, one by one or through an event loop.

#include <type_traits>
#include <utility>

#include "api/c/handles.h"

namespace dormouse::c {
namespace {

template <class T>
typename Pending<T>::Result Await(dormouse_pending& pending) {
  auto* const call = std::get_if<Call<T>>(&pending.call);
  if (call == nullptr) Refuse("pending", "needs another of the dormouse_await functions");
  if (!call->watched) return call->pending.Wait();
  if (!call->watched->arrived) Refuse("pending", "is watched, and has not come from dormouse_poll");
  if constexpr (std::is_void_v<T>) {
    return call->watched->result;
  } else {
    return std::exchange(call->watched->result, call->pending.Wait());  // Which is now `invalid`.
  }
}

template <class T>
void Watch(Call<T>& call, const std::shared_ptr<Tags>& tags, uint64_t tag) {
  if (call.watched) Refuse("pending", "is watched already");
  auto answer = std::make_shared<typename Call<T>::Answer>();
  std::move(call.pending).Then([answer, tags, tag](typename Pending<T>::Result result) {
    answer->result = std::move(result);
    answer->arrived = true;
    const std::lock_guard lock(tags->mutex);
    tags->answered.push_back(tag);
  });
  call.watched = std::move(answer);
}

}  // namespace

extern "C" {

void dormouse_pending_free(dormouse_pending* pending) { delete pending; }

int32_t dormouse_ready(const dormouse_pending* pending) {
  const auto ready = [](const auto& call) {
    return call.watched ? call.watched->arrived.load() : call.pending.ready();
  };
  return pending != nullptr && std::visit(ready, pending->call);
}

dormouse_code dormouse_await(dormouse_pending* pending, char** message) {
  return Guard(message, [&] { return Await<void>(Need(pending, "pending")); });
}

dormouse_code dormouse_await_lock(dormouse_pending* pending, dormouse_lock** lock, char** message) {
  return Guard(message, [&] {
    dormouse_lock*& out = Out(lock, "lock");
    dormouse_pending& self = Need(pending, "pending");
    return Yield(Await<Loaded>(self), self.home, out);
  });
}

dormouse_code dormouse_await_flag(dormouse_pending* pending, int32_t* flag, char** message) {
  if (flag != nullptr) *flag = 0;
  return Guard(message, [&] { return Yield(Await<bool>(Need(pending, "pending")), flag); });
}

dormouse_code dormouse_await_claim(dormouse_pending* pending, size_t capacity,
                                   dormouse_lock** locks, size_t* count, char** message) {
  return Guard(message, [&] {
    size_t& out = Out(count, "count");
    Need(locks, "locks");
    dormouse_pending& self = Need(pending, "pending");
    if (capacity < self.max) Refuse("capacity", "is less than the claim's max");
    return Yield(Await<std::vector<Loaded>>(self), self.home, locks, out);
  });
}

dormouse_code dormouse_await_news(dormouse_pending* pending, dormouse_news** news, char** message) {
  return Guard(message, [&] {
    dormouse_news*& out = Out(news, "news");
    return Yield(Await<News>(Need(pending, "pending")), out);
  });
}

dormouse_code dormouse_await_owner(dormouse_pending* pending, dormouse_owner** owner,
                                   char** message) {
  return Guard(message, [&] {
    dormouse_owner*& out = Out(owner, "owner");
    dormouse_pending& self = Need(pending, "pending");
    return Yield(Await<Owner>(self), self.home, out);
  });
}

dormouse_code dormouse_watch(dormouse_store* store, dormouse_pending* pending, uint64_t tag,
                             char** message) {
  return Guard(message, [&] {
    const std::shared_ptr<Tags>& tags = Need(store, "store").tags;
    if (Need(pending, "pending").home != store) Refuse("pending", "belongs to another store");
    std::visit([&](auto& call) { Watch(call, tags, tag); }, pending->call);
    return absl::OkStatus();
  });
}

int dormouse_descriptor(const dormouse_store* store) {
  return store == nullptr ? -1 : store->script.store.descriptor();
}

dormouse_code dormouse_poll(dormouse_store* store, size_t capacity, uint64_t* tags, size_t* count,
                            char** message) {
  return Guard(message, [&] {
    size_t& out = Out(count, "count");
    Need(tags, "tags");
    if (capacity == 0) Refuse("capacity", "is 0");
    Need(store, "store").script.store.Poll();
    const std::lock_guard lock(store->tags->mutex);
    std::deque<uint64_t>& answered = store->tags->answered;
    for (; out < capacity && !answered.empty(); answered.pop_front())
      tags[out++] = answered.front();
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace dormouse::c
