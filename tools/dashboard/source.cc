#include "tools/dashboard/source.h"

#include <algorithm>
#include <utility>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/cli/lookup.h"

namespace dormouse::dashboard {
namespace {

Overview OverviewOf(const StoreInfo& info) {
  Overview overview{
      .now = info.now, .open_in_process = info.open_in_process, .crashed = info.crashed};
  Stats& stats = overview.stats;
  stats.kinds = info.kinds;
  stats.instances = info.instances;
  stats.locked = info.locked;
  stats.early_messages = info.early_messages;
  stats.dead_letters = info.dead_letters;
  stats.disk_bytes = info.disk_bytes;
  stats.journal_bytes = info.journal_bytes;
  for (const KindStats& kind : info.kinds) {
    stats.oldest_overdue =
        std::max(stats.oldest_overdue, info.now - kind.runnable_since.value_or(info.now));
  }
  for (const OwnerInfo& owner : info.owners) {
    if (owner.state != OwnerState::kLive) continue;
    stats.leases.push_back({.machine = owner.machine,
                            .address = owner.address,
                            .types = owner.types,
                            .versions = owner.versions,
                            .locks = owner.locks});
  }
  stats.owners = stats.leases.size();
  return overview;
}

}  // namespace

View::View(std::shared_ptr<const Reader> reader)
    : reader_(std::move(reader)), overview_(OverviewOf(reader_->info())) {}

View::View(std::shared_ptr<Store> store, Stats stats, absl::Time now)
    : store_(std::move(store)), overview_{.now = now, .served = true, .stats = std::move(stats)} {}

absl::StatusOr<Listing> View::List(const Filter& filter, const Paging& paging) const {
  return store_ ? store_->List(filter, paging) : reader_->List(filter, paging);
}

absl::StatusOr<std::optional<Summary>> View::Find(InstanceId id) const {
  if (id.nil()) return std::nullopt;
  if (reader_) return cli::FindById(*reader_, id);
  absl::StatusOr<Instance> instance = store_->Get(id);
  if (ErrorOf(instance.status()) == Error::kNotFound) return std::nullopt;
  DM_RETURN_IF_ERROR(instance.status());
  return std::optional<Summary>(*std::move(instance));
}

absl::StatusOr<Explanation> View::Explain(InstanceId id) const {
  return store_ ? store_->Explain(id) : reader_->Explain(id);
}

Source::Source(std::string directory, Connect connect, std::shared_ptr<Clock> clock)
    : directory_(std::move(directory)), connect_(std::move(connect)), clock_(std::move(clock)) {}

absl::StatusOr<View> Source::Look() {
  absl::StatusOr<View> served = AskServer();
  if (served.ok() || directory_.empty()) return served;
  DM_ASSIGN_OR_RETURN(auto reader, Files());
  return View(std::move(reader));
}

absl::StatusOr<View> Source::AskServer() {
  std::unique_lock lock(store_mutex_);
  if (store_ == nullptr) {
    DM_ASSIGN_OR_RETURN(Store connected, connect_());
    store_ = std::make_shared<Store>(std::move(connected));
  }
  const std::shared_ptr<Store> store = store_;
  lock.unlock();
  absl::StatusOr<Stats> stats = store->Stats();
  if (stats.ok()) return View(store, *std::move(stats), clock_->Now().wall);
  lock.lock();
  if (store_ == store) store_ = nullptr;
  lock.unlock();
  return stats.status();
}

absl::StatusOr<std::shared_ptr<const Reader>> Source::Files() {
  if (directory_.empty()) {
    return MakeError(Error::kInvalid, "the dashboard was given an address, and not a directory");
  }
  const std::lock_guard lock(reader_mutex_);
  DropIfStale();
  if (reader_ == nullptr) {
    const absl::Duration start = clock_->Now().monotonic;
    DM_ASSIGN_OR_RETURN(reader_, Reader::Open(directory_, *clock_));
    const absl::Duration end = clock_->Now().monotonic;
    stale_at_ = end + std::clamp(10 * (end - start), absl::Seconds(2), absl::Minutes(1));
  }
  return reader_;
}

void Source::Tidy() {
  if (const std::unique_lock lock(reader_mutex_, std::try_to_lock); lock) DropIfStale();
}

void Source::DropIfStale() {
  if (clock_->Now().monotonic >= stale_at_) reader_ = nullptr;
}

}  // namespace dormouse::dashboard
