#include "engine/offline/reconciler.h"

#include <utility>

#include "absl/hash/hash.h"

namespace dormouse::offline {

void Reconciler::Note(format::Family family, std::string_view key, std::string_view detail,
                      int sign) {
  const size_t bucket = absl::HashOf(family, key) % sums_.size();
  if (suspects_.empty()) {
    sums_[bucket] += static_cast<uint64_t>(sign) * absl::HashOf(detail, key, family);
  } else if (suspects_.contains(bucket)) {
    const auto balance =
        balances_.try_emplace({{family, std::string(key)}, std::string(detail)}).first;
    balance->second += sign;
    if (balance->second == 0) balances_.erase(balance);
  }
}

uint64_t Reconciler::StartSecondPass(size_t most_buckets) {
  for (size_t bucket = 0; bucket < sums_.size(); ++bucket) {
    if (sums_[bucket] == 0) continue;
    if (suspects_.size() < most_buckets) {
      suspects_.insert(bucket);
    } else {
      ++buckets_left_;
    }
  }
  return suspects_.size() + buckets_left_;
}

std::vector<Reconciler::Difference> Reconciler::differences() const {
  std::vector<Difference> differences;
  for (const auto& [row_and_detail, balance] : balances_) {
    if (differences.empty() || differences.back().row != row_and_detail.first)
      differences.push_back({row_and_detail.first});
    (balance > 0 ? differences.back().expected : differences.back().found) = true;
  }
  return differences;
}

}  // namespace dormouse::offline
