#include "api/ops/labels.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"

namespace dormouse::ops {
namespace {

absl::Status Unknown(const char* kind, const std::string& label) {
  return MakeError(Error::kInvalid, absl::StrFormat("no %s has the label \"%.64s\"", kind, label));
}

// Unlike Renew, this call leaves the lease as it is.
bool HasEnded(Owner& owner) {
  return ErrorOf(owner.WaitRunnable(absl::ZeroDuration()).status()) == Error::kLeaseExpired;
}

}  // namespace

absl::StatusOr<Owner*> Labels::FindOwner(const std::string& label) {
  const auto entry = owners_.find(label);
  if (entry == owners_.end()) return Unknown("owner", label);
  return &entry->second;
}

absl::StatusOr<Lock*> Labels::FindLock(const std::string& label) {
  const auto entry = locks_.find(label);
  if (entry == locks_.end()) return Unknown("lock", label);
  return entry->second.get();
}

void Labels::Bind(const std::string& label, Owner owner) {
  if (auto old = owners_.extract(label)) unlabelled_owners_.push_back(std::move(old.mapped()));
  owners_.emplace(label, std::move(owner));
  SweepIfDue();
}

void Labels::Bind(const std::string& label, Lock lock, OwnerId owner) {
  auto shared = std::make_shared<Lock>(std::move(lock));
  held_[shared->id()] = {.lock = shared, .owner = owner};
  locks_[label] = std::move(shared);
  SweepIfDue();
}

void Labels::Ended(const Lock& lock) {
  const auto entry = held_.find(lock.id());
  if (entry != held_.end() && entry->second.lock->fence() == lock.fence()) held_.erase(entry);
}

void Labels::SweepIfDue() {
  constexpr size_t kSlack = 256;
  const auto candidates = [this] { return unlabelled_owners_.size() + held_.size(); };
  if (candidates() < sweep_at_ + kSlack) return;

  absl::flat_hash_set<OwnerId> ended;
  for (auto& [label, owner] : owners_) {
    if (HasEnded(owner)) ended.insert(owner.id());
  }
  for (Owner& owner : unlabelled_owners_) {
    if (HasEnded(owner)) ended.insert(owner.id());
  }
  absl::erase_if(held_, [&](const auto& entry) { return ended.contains(entry.second.owner); });
  std::erase_if(unlabelled_owners_, [&](const Owner& owner) { return ended.contains(owner.id()); });
  sweep_at_ = (2 * candidates()) + owners_.size();
}

}  // namespace dormouse::ops
