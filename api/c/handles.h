// What the handles of dormouse.h hold, and how the store's answers become handles.

#ifndef DORMOUSE_API_C_HANDLES_H_
#define DORMOUSE_API_C_HANDLES_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <variant>
#include <vector>

#include "api/c/boundary.h"
#include "api/ops/script.h"
#include "dormouse.h"
#include "dormouse/store.h"

namespace dormouse::c {

// Tells which store a handle came from. It is only compared, as the store may have been freed.
using Home = const void*;

// The tags of watched calls that have been answered.
struct Tags {
  std::mutex mutex;
  std::deque<uint64_t> answered;
};

template <class T>
struct Call {
  struct Answer {
    std::atomic<bool> arrived = false;
    typename Pending<T>::Result result;
  };

  Pending<T> pending;
  std::shared_ptr<Answer> watched{};  // Once set, it takes the place of `pending`.
};

// Each hands over `result` if it is OK, and returns its status.
absl::Status Yield(absl::StatusOr<Loaded>&& result, Home home, dormouse_lock*& lock);
absl::Status Yield(absl::StatusOr<std::vector<Loaded>>&& result, Home home, dormouse_lock** locks,
                   size_t& count);
absl::Status Yield(absl::StatusOr<Owner>&& result, Home home, dormouse_owner*& owner);
absl::Status Yield(absl::StatusOr<News>&& result, dormouse_news*& news);
absl::Status Yield(const absl::StatusOr<bool>& result, int32_t* flag);  // `flag` may be null.

}  // namespace dormouse::c

// NOLINTBEGIN(readability-identifier-naming)

struct dormouse_store {
  dormouse::ops::Script script;
  std::shared_ptr<dormouse::c::Tags> tags = std::make_shared<dormouse::c::Tags>();
};

struct dormouse_owner {
  dormouse::Owner owner;
  dormouse::c::Home home;
};

// It points into itself, so it stays where it was made.
struct dormouse_lock {
  dormouse_lock(dormouse::Loaded&& from, dormouse::c::Home store);
  dormouse_lock(const dormouse_lock&) = delete;
  dormouse_lock& operator=(const dormouse_lock&) = delete;

  dormouse::Loaded loaded;
  dormouse::c::Home home;
  std::vector<dormouse_message> messages;
  std::vector<dormouse_entry> entries;  // All the lists of `instance`, end to end.
  dormouse_instance instance;
};

struct dormouse_changes {
  dormouse::Changes changes{};
  std::exception_ptr failure{};  // The first.
};

struct dormouse_pending {
  template <class... T>
  using CallOf = std::variant<dormouse::c::Call<T>...>;

  CallOf<void, bool, dormouse::Loaded, std::vector<dormouse::Loaded>, dormouse::News,
         dormouse::Owner>
      call;
  dormouse::c::Home home;
  size_t max = 0;  // Of a claim.
};

// NOLINTEND(readability-identifier-naming)

#endif  // DORMOUSE_API_C_HANDLES_H_
