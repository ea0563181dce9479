// The ids and states that the workloads save. Each is a function of a number, so that a check can
// make it again.

#ifndef DORMOUSE_TOOLS_WORKLOAD_INPUTS_H_
#define DORMOUSE_TOOLS_WORKLOAD_INPUTS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "dormouse/id.h"

namespace dormouse::workload {

// SplitMix64: distinct numbers give distinct results that look random.
constexpr uint64_t Scramble(uint64_t number) {
  uint64_t bits = (number + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Ids are scattered, as random UUIDs are.
constexpr InstanceId IdOf(uint64_t number) { return {Scramble(number), Scramble(~number)}; }

// Each thread needs its own copy.
class States {
 public:
  // Incompressible states of one size.
  static States Random(uint64_t bytes);
  // The files of `directory`. `invalid` if it has none or one cannot be read.
  static absl::StatusOr<States> FromFiles(const std::string& directory);

  // The state that an instance has after `saves` saves. Valid until the next call.
  std::string_view Make(uint64_t instance, uint64_t saves);

  // Whether `state` has the size and the first bytes of that state. It is cheap.
  bool Resembles(std::string_view state, uint64_t instance, uint64_t saves) const;

  uint64_t mean_bytes() const { return mean_bytes_; }

 private:
  States() = default;
  const std::string& File(uint64_t instance, uint64_t saves) const;

  uint64_t mean_bytes_ = 0;
  std::shared_ptr<const std::vector<std::string>> files_;
  // Without files, a state is `noise_` with every word flipped by a mask of its own.
  std::vector<uint64_t> noise_;
  std::vector<uint64_t> state_;
};

}  // namespace dormouse::workload

#endif  // DORMOUSE_TOOLS_WORKLOAD_INPUTS_H_
