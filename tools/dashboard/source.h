// Where the page and the metrics get their facts: from the store's server if it has one, and
// otherwise from its files. Neither way opens the store for writing.

#ifndef DORMOUSE_TOOLS_DASHBOARD_SOURCE_H_
#define DORMOUSE_TOOLS_DASHBOARD_SOURCE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/admin.h"
#include "dormouse/clock.h"
#include "dormouse/store.h"

namespace dormouse::dashboard {

struct Overview {
  absl::Time now{};
  // Otherwise `stats` has only what the files tell: the counts of what is stored, `oldest_overdue`,
  // the sizes on disk, and the leases without their `time_left`.
  bool served = false;
  std::optional<int64_t> open_in_process{};  // These two only if it is not served.
  bool crashed = false;
  Stats stats{};
};

// The store, for the length of one request.
class View {
 public:
  explicit View(std::shared_ptr<const Reader> reader);
  View(std::shared_ptr<Store> store, Stats stats, absl::Time now);

  const Overview& overview() const { return overview_; }

  absl::StatusOr<Listing> List(const Filter& filter, const Paging& paging) const;
  absl::StatusOr<std::optional<Summary>> Find(InstanceId id) const;
  absl::StatusOr<Explanation> Explain(InstanceId id) const;

 private:
  std::shared_ptr<const Reader> reader_;  // Exactly one of these two.
  std::shared_ptr<Store> store_;
  Overview overview_;
};

// Thread-safe.
class Source {
 public:
  using Connect = std::function<absl::StatusOr<Store>()>;

  // `directory` is empty for a store that is known only by its server's address.
  Source(std::string directory, Connect connect, std::shared_ptr<Clock> clock = Clock::System());

  absl::StatusOr<View> Look();

  // The files, even of a store that is served. One reading is used for 2 s, or for ten times as
  // long as it took, up to a minute.
  absl::StatusOr<std::shared_ptr<const Reader>> Files();

  // Lets go of a reading that is too old to use, and so of the disk space that it keeps.
  void Tidy();

 private:
  absl::StatusOr<View> AskServer();
  void DropIfStale();

  const std::string directory_;
  const Connect connect_;
  const std::shared_ptr<Clock> clock_;

  std::mutex store_mutex_;
  std::shared_ptr<Store> store_;

  std::mutex reader_mutex_;
  std::shared_ptr<const Reader> reader_;
  absl::Duration stale_at_;
};

}  // namespace dormouse::dashboard

#endif  // DORMOUSE_TOOLS_DASHBOARD_SOURCE_H_
