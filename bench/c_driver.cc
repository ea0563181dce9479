// Dormouse through dormouse.h and the shared library, making the same calls as the C++ driver.

#include <endian.h>

#include <array>
#include <bit>
#include <deque>
#include <memory>
#include <string>

#include "bench/peer.h"
#include "dormouse.h"
#include "dormouse/status_macros.h"

namespace dormouse::bench {
namespace {

template <auto Free>
struct Freer {
  void operator()(auto* handle) const { Free(handle); }
};
template <class T, auto Free>
using Handle = std::unique_ptr<T, Freer<Free>>;

// Calls `function`, and gives it a place for its message.
template <class... Parameters>
absl::Status CallC(dormouse_code (*function)(Parameters...), auto... arguments) {
  char* message = nullptr;
  const dormouse_code code = function(arguments..., &message);
  if (code == DORMOUSE_OK) return absl::OkStatus();
  const Handle<char, dormouse_free> text(message);
  return MakeError(FromName<Error>(dormouse_code_name(code)).value_or(Error::kIoError),
                   text ? text.get() : "");
}

dormouse_id ToC(InstanceId id) {
  return std::bit_cast<dormouse_id>(std::array<uint64_t, 2>{htobe64(id.high), htobe64(id.low)});
}

class CCaller final : public workload::Caller {
 public:
  CCaller(dormouse_owner* owner, uint64_t window) : owner_(owner), window_(window) {
    dormouse_changes* changes = nullptr;
    dormouse_changes_new(&changes, nullptr);  // If it fails, so does every save.
    changes_.reset(changes);
  }

  absl::Status Insert(InstanceId id, std::string_view state, absl::Time timer) override {
    const dormouse_id c_id = ToC(id);
    dormouse_lock* lock = nullptr;
    DM_RETURN_IF_ERROR(
        CallC(dormouse_create, owner_.get(), &c_id, dormouse_text("cycle"), 0U, 0, &lock));
    held_.reset(lock);
    return Save(state, timer);
  }

  absl::StatusOr<std::string_view> Load(InstanceId id) override {
    const dormouse_id c_id = ToC(id);
    dormouse_lock* lock = nullptr;
    DM_RETURN_IF_ERROR(CallC(dormouse_load, owner_.get(), &c_id, 0U, 0, &lock));
    held_.reset(lock);
    const dormouse_slice state = dormouse_lock_instance(lock)->state;
    return std::string_view(state.data, state.size);
  }

  absl::Status Save(std::string_view state, absl::Time timer) override {
    dormouse_changes_reset(changes_.get());
    dormouse_changes_state(changes_.get(), {state.data(), state.size()});
    dormouse_changes_set_timer(changes_.get(), dormouse_text("wake"), absl::ToUnixMicros(timer));
    dormouse_changes_unlock(changes_.get());
    const auto lock = std::move(held_);
    if (window_ > 1) {
      dormouse_pending* pending = nullptr;
      DM_RETURN_IF_ERROR(CallC(dormouse_save_async, lock.get(), changes_.get(), &pending));
      saves_.emplace_back(pending);
      if (!dormouse_ready(pending) || dormouse_await(pending, nullptr) != DORMOUSE_BUSY) {
        return absl::OkStatus();
      }
      ++busy_saves_;
      saves_.pop_back();
    }
    DM_RETURN_IF_ERROR(CallC(dormouse_save, lock.get(), changes_.get()));
    saves_.emplace_back();
    return absl::OkStatus();
  }

  absl::StatusOr<uint64_t> Await(uint64_t saves) override {
    for (; !saves_.empty(); saves_.pop_front(), ++acknowledged_) {
      dormouse_pending* const oldest = saves_.front().get();
      if (oldest == nullptr) continue;
      if (acknowledged_ >= saves && !dormouse_ready(oldest)) break;
      DM_RETURN_IF_ERROR(CallC(dormouse_await, oldest));
    }
    return acknowledged_;
  }

  uint64_t busy_saves() const override { return busy_saves_; }

  absl::StatusOr<workload::Stored> Read(InstanceId id) {
    const absl::StatusOr<std::string_view> state = Load(id);
    if (ErrorOf(state.status()) == Error::kLocked) return workload::Stored{.locked = true};
    DM_RETURN_IF_ERROR(state.status());
    const auto lock = std::move(held_);
    const dormouse_entries timers = dormouse_lock_instance(lock.get())->timers;
    workload::Stored stored{.state = std::string(*state), .timer = absl::InfiniteFuture()};
    if (timers.count == 1) stored.timer = absl::FromUnixMicros(timers.items->value.integer);
    DM_RETURN_IF_ERROR(CallC(dormouse_release, lock.get(), dormouse_slice{}));
    return stored;
  }

 private:
  Handle<dormouse_owner, dormouse_owner_free> owner_;
  const uint64_t window_;
  Handle<dormouse_changes, dormouse_changes_free> changes_;
  Handle<dormouse_lock, dormouse_lock_free> held_;
  std::deque<Handle<dormouse_pending, dormouse_pending_free>> saves_;  // Null for one that blocked.
  uint64_t acknowledged_ = 0;
  uint64_t busy_saves_ = 0;
};

class CDriver final : public workload::Driver {
 public:
  absl::Status Open(const std::string& directory, const workload::Shape& /*shape*/) override {
    dormouse_store* store = nullptr;
    DM_RETURN_IF_ERROR(CallC(dormouse_open, directory.c_str(), nullptr, &store));
    store_.reset(store);
    return absl::OkStatus();
  }

  absl::StatusOr<workload::Caller*> AddCaller(uint64_t window) override {
    dormouse_owner* owner = nullptr;
    DM_RETURN_IF_ERROR(
        CallC(dormouse_register, store_.get(), R"({"machine":"bench","types":["cycle"]})", &owner));
    return &callers_.emplace_back(owner, window);
  }

  // By a load, since the JSON call would spend longer on base64 than the cycles take.
  absl::StatusOr<workload::Stored> Read(InstanceId id) override {
    if (callers_.empty()) DM_RETURN_IF_ERROR(AddCaller(1).status());
    return callers_.front().Read(id);
  }

  absl::Status Close() override {
    callers_.clear();
    return CallC(dormouse_close, store_.get());
  }

 private:
  Handle<dormouse_store, dormouse_store_free> store_;
  std::deque<CCaller> callers_;
};

}  // namespace

std::unique_ptr<workload::Driver> NewCDriver() { return std::make_unique<CDriver>(); }

}  // namespace dormouse::bench
