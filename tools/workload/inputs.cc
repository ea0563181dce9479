#include "tools/workload/inputs.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"

namespace dormouse::workload {
namespace {

namespace fs = std::filesystem;

// States are made this many words at a time, which compilers turn into vector instructions.
constexpr size_t kStride = 4;

uint64_t Mask(uint64_t instance, uint64_t saves) { return Scramble(Scramble(instance) + saves); }

std::string_view AsText(const uint64_t* words, size_t bytes) {
  return {reinterpret_cast<const char*>(words), bytes};
}

void Flip(const uint64_t* __restrict from, uint64_t* __restrict to, size_t words, uint64_t mask) {
  for (size_t i = 0; i < words; i += kStride) {
    for (size_t j = 0; j < kStride; ++j) to[i + j] = from[i + j] ^ mask;
  }
}

}  // namespace

States States::Random(uint64_t bytes) {
  States states;
  states.mean_bytes_ = bytes;
  states.noise_.resize((bytes / (kStride * sizeof(uint64_t)) + 1) * kStride);
  for (size_t i = 0; i < states.noise_.size(); ++i) states.noise_[i] = Scramble(i);
  states.state_.resize(states.noise_.size());
  return states;
}

absl::StatusOr<States> States::FromFiles(const std::string& directory) {
  std::vector<std::string> files;
  uint64_t bytes = 0;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (std::error_code ignored; !entry->is_regular_file(ignored)) continue;
    const uintmax_t size = entry->file_size(error);
    if (error) break;
    std::ifstream file(entry->path(), std::ios::binary);
    if (!file.read(files.emplace_back(size, '\0').data(), static_cast<std::streamsize>(size))) {
      return MakeError(Error::kInvalid, "cannot read the state " + entry->path().string());
    }
    bytes += size;
  }
  if (error || files.empty()) {
    return MakeError(Error::kInvalid, absl::StrFormat("no states in %s: %s", directory,
                                                      error ? error.message() : "it has no files"));
  }
  std::ranges::sort(files);  // A directory's order differs from one machine to the next.
  States states;
  states.mean_bytes_ = bytes / files.size();
  states.files_ = std::make_shared<std::vector<std::string>>(std::move(files));
  return states;
}

const std::string& States::File(uint64_t instance, uint64_t saves) const {
  return (*files_)[Mask(instance, saves) % files_->size()];
}

std::string_view States::Make(uint64_t instance, uint64_t saves) {
  if (files_ != nullptr) return File(instance, saves);
  Flip(noise_.data(), state_.data(), state_.size(), Mask(instance, saves));
  return AsText(state_.data(), mean_bytes_);
}

bool States::Resembles(std::string_view state, uint64_t instance, uint64_t saves) const {
  const std::string_view start = state.substr(0, sizeof(uint64_t));
  if (files_ != nullptr) {
    const std::string& file = File(instance, saves);
    return state.size() == file.size() && file.starts_with(start);
  }
  const uint64_t first = noise_[0] ^ Mask(instance, saves);
  return state.size() == mean_bytes_ && start == AsText(&first, start.size());
}

}  // namespace dormouse::workload
