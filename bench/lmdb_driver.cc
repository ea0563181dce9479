#include <lmdb.h>

#include <cstring>

#include "absl/strings/str_format.h"
#include "bench/peer.h"

namespace dormouse::bench {
namespace {

absl::Status Check(int code) {
  if (code == MDB_SUCCESS) return absl::OkStatus();
  return MakeError(Error::kIoError, absl::StrFormat("LMDB: %s", mdb_strerror(code)));
}

template <class T>
MDB_val ValueOf(const T& object) {
  return {sizeof(T), const_cast<T*>(&object)};
}
MDB_val ValueOf(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }

// An instance's control record and state have neighbouring keys in one tree. A cycle then copies
// one leaf and its parents for both, and taking the lock does not rewrite the state.
enum class Part : uint8_t { kControl, kState };
using PartKey = std::array<uint8_t, sizeof(IdKey) + 1>;

PartKey PartOf(InstanceId id, Part part) {
  PartKey key{};
  std::memcpy(key.data(), KeyOf(id).data(), sizeof(IdKey));
  key.back() = static_cast<uint8_t>(part);
  return key;
}

// One write transaction holds all the cycles in flight.
class LmdbDriver final : public Peer {
 public:
  absl::Status Open(const std::string& directory, const workload::Shape& /*shape*/) override {
    // MDB_NOSYNC, MDB_NOMETASYNC and MDB_MAPASYNC are left out: each can lose a commit.
    constexpr unsigned kFlags =
        MDB_NOLOCK |    // There is one thread.
        MDB_WRITEMAP |  // Pages are changed in the map, which saves a copy and a write for each.
        MDB_NORDAHEAD;  // Access is random. Without this, MDB_WRITEMAP is several times slower.
    DM_RETURN_IF_ERROR(Check(mdb_env_create(&env_)));
    DM_RETURN_IF_ERROR(Check(mdb_env_set_maxdbs(env_, 2)));
    // Only address space. LMDB's memory is the kernel's page cache, which has no limit here.
    DM_RETURN_IF_ERROR(Check(mdb_env_set_mapsize(env_, size_t{16} << 30)));
    DM_RETURN_IF_ERROR(Check(mdb_env_open(env_, directory.c_str(), kFlags, 0644)));
    DM_RETURN_IF_ERROR(Begin());
    DM_RETURN_IF_ERROR(Check(mdb_dbi_open(txn_, "instances", MDB_CREATE, &instances_)));
    DM_RETURN_IF_ERROR(Check(mdb_dbi_open(txn_, "timers", MDB_CREATE, &timers_)));
    return Sync();
  }

  absl::Status Insert(InstanceId id, std::string_view state, absl::Time timer) override {
    const int64_t timer_us = absl::ToUnixMicros(timer);
    DM_RETURN_IF_ERROR(Put(instances_, PartOf(id, Part::kControl), Control{0, timer_us}));
    DM_RETURN_IF_ERROR(Put(instances_, PartOf(id, Part::kState), state));
    CountSave();
    return Put(timers_, KeyOf(timer_us, id), std::string_view());
  }

  absl::StatusOr<std::string_view> Load(InstanceId id) override {
    DM_ASSIGN_OR_RETURN(Control control, GetControl(id));
    DM_ASSIGN_OR_RETURN(control.fence, Grant(id, control.fence));
    DM_RETURN_IF_ERROR(Put(instances_, PartOf(id, Part::kControl), control));
    return Get(instances_, PartOf(id, Part::kState));  // It points into the map: no copy.
  }

  absl::Status Save(std::string_view state, absl::Time timer) override {
    DM_ASSIGN_OR_RETURN(const Control control, GetControl(held()));
    DM_RETURN_IF_ERROR(CheckFence(control.fence));
    const TimerKey old_timer = KeyOf(control.timer_us, held());
    MDB_val key = ValueOf(old_timer);
    DM_RETURN_IF_ERROR(Check(mdb_del(txn_, timers_, &key, nullptr)));
    return Insert(held(), state, timer);
  }

  absl::StatusOr<workload::Stored> Read(InstanceId id) override {
    DM_ASSIGN_OR_RETURN(const Control control, GetControl(id));
    DM_RETURN_IF_ERROR(Get(timers_, KeyOf(control.timer_us, id)).status());
    DM_ASSIGN_OR_RETURN(const std::string_view state, Get(instances_, PartOf(id, Part::kState)));
    return workload::Stored{std::string(state), absl::FromUnixMicros(control.timer_us),
                            control.fence != 0};
  }

 private:
  absl::Status Begin() { return Check(mdb_txn_begin(env_, nullptr, 0, &txn_)); }

  absl::Status Sync() override {
    DM_RETURN_IF_ERROR(Check(mdb_txn_commit(std::exchange(txn_, nullptr))));
    return Begin();
  }

  // A commit puts everything in its final place, so nothing is left to write.
  absl::Status CloseStore() override {
    if (txn_ != nullptr) mdb_txn_abort(std::exchange(txn_, nullptr));
    if (env_ != nullptr) mdb_env_close(std::exchange(env_, nullptr));
    return absl::OkStatus();
  }

  absl::Status Put(MDB_dbi tree, const auto& key, const auto& value) {
    MDB_val key_bytes = ValueOf(key);
    MDB_val value_bytes = ValueOf(value);
    return Check(mdb_put(txn_, tree, &key_bytes, &value_bytes, 0));
  }

  absl::StatusOr<std::string_view> Get(MDB_dbi tree, const auto& key) {
    MDB_val key_bytes = ValueOf(key);
    MDB_val value{};
    DM_RETURN_IF_ERROR(Check(mdb_get(txn_, tree, &key_bytes, &value)));
    return std::string_view(static_cast<const char*>(value.mv_data), value.mv_size);
  }

  absl::StatusOr<Control> GetControl(InstanceId id) {
    DM_ASSIGN_OR_RETURN(const std::string_view bytes, Get(instances_, PartOf(id, Part::kControl)));
    return ParseControl(bytes);
  }

  MDB_env* env_ = nullptr;
  MDB_txn* txn_ = nullptr;
  MDB_dbi instances_ = 0;
  MDB_dbi timers_ = 0;
};

}  // namespace

std::unique_ptr<workload::Driver> NewLmdbDriver() { return std::make_unique<LmdbDriver>(); }

}  // namespace dormouse::bench
