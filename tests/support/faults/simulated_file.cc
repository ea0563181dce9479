#include "tests/support/faults/simulated_file.h"

#include <algorithm>
#include <utility>

namespace dormouse::test {
namespace {

size_t SectorsFor(uint64_t size) {
  return (size + SimulatedFile::kSectorBytes - 1) / SimulatedFile::kSectorBytes;
}

}  // namespace

PowerCut::PowerCut(uint64_t seed) : random_(seed) {
  if (seed % 4 == 0) keep_percent_ = 100;
  if (seed % 4 >= 2) keep_percent_ = 10 + random_() % 90;
  if (seed % 4 == 3) garble_percent_ = 1 + random_() % 50;
}

const SimulatedFile::Sector& SimulatedFile::Image::Get(size_t index) const {
  static constexpr Sector kZeros{};
  return index < sectors.size() && sectors[index] ? *sectors[index] : kZeros;
}

bool SimulatedFile::Image::TakesSpace(size_t index) const {
  return index < allocated || (index < sectors.size() && sectors[index]);
}

void SimulatedFile::Image::Set(size_t index, std::shared_ptr<const Sector> sector) {
  if (!TakesSpace(index)) used_bytes += kSectorBytes;
  if (index >= sectors.size()) sectors.resize(index + 1);
  sectors[index] = std::move(sector);
}

void SimulatedFile::Image::Resize(uint64_t new_size) {
  const size_t count = SectorsFor(new_size);
  for (size_t index = count; index < std::max(sectors.size(), allocated); ++index) {
    if (TakesSpace(index)) used_bytes -= kSectorBytes;
  }
  sectors.resize(std::min(sectors.size(), count));
  allocated = std::min(allocated, count);
  if (new_size < size && new_size % kSectorBytes != 0 && TakesSpace(count - 1)) {
    auto last = std::make_shared<Sector>();
    std::copy_n(Get(count - 1).begin(), new_size % kSectorBytes, last->begin());
    Set(count - 1, std::move(last));
  }
  size = new_size;
}

void SimulatedFile::Image::FillHoles(uint64_t end) {
  for (const size_t count = SectorsFor(end); allocated < count; ++allocated) {
    if (!TakesSpace(allocated)) used_bytes += kSectorBytes;
  }
}

size_t SimulatedFile::Read(uint64_t offset, std::span<char> buffer) const {
  const size_t total = std::min<uint64_t>(buffer.size(), size() - std::min(offset, size()));
  for (size_t done = 0; done < total;) {
    const Sector& sector = visible_.Get((offset + done) / kSectorBytes);
    const size_t within = (offset + done) % kSectorBytes;
    const size_t count = std::min(total - done, kSectorBytes - within);
    std::copy_n(&sector[within], count, &buffer[done]);
    done += count;
  }
  return total;
}

bool SimulatedFile::Write(uint64_t offset, std::string_view bytes, uint64_t room) {
  while (!bytes.empty()) {
    const size_t index = offset / kSectorBytes;
    const size_t within = offset % kSectorBytes;
    const size_t count = std::min(bytes.size(), kSectorBytes - within);
    if (!visible_.TakesSpace(index)) {
      if (room < kSectorBytes) return false;
      room -= kSectorBytes;
    }
    if (offset + count > size()) visible_.Resize(offset + count);
    auto sector = std::make_shared<Sector>(visible_.Get(index));
    bytes.copy(&(*sector)[within], count);
    visible_.Set(index, std::move(sector));

    const bool appends_to_synced = offset >= durable_.size && offset - within < durable_.size;
    const size_t safe = appends_to_synced ? durable_.size % kSectorBytes : 0;
    size_t& least_safe = dirty_.try_emplace(dirty_.end(), index, safe)->second;
    least_safe = std::min(least_safe, safe);

    offset += count;
    bytes.remove_prefix(count);
  }
  return true;
}

bool SimulatedFile::Allocate(uint64_t size, uint64_t room) {
  Image grown = visible_;
  grown.Resize(std::max(size, grown.size));
  grown.FillHoles(size);
  if (grown.used_bytes - used_bytes() > room) return false;
  visible_ = std::move(grown);
  allocated_size_ = std::max(allocated_size_, size);
  return true;
}

void SimulatedFile::Truncate(uint64_t size) {
  visible_.Resize(size);
  dirty_.erase(dirty_.lower_bound(SectorsFor(size)), dirty_.end());
  least_size_ = std::min(least_size_, size);
  allocated_size_ = std::min(allocated_size_, size);
}

void SimulatedFile::SyncSize() {
  durable_.Resize(least_size_);
  durable_.Resize(size());
  durable_.FillHoles(std::exchange(allocated_size_, 0));
  least_size_ = size();
}

void SimulatedFile::Sync() {
  SyncSize();
  for (const auto& [index, safe] : dirty_) durable_.Set(index, visible_.sectors[index]);
  dirty_.clear();
}

void SimulatedFile::Suffer(PowerCut& cut) {
  if (cut.Keeps()) SyncSize();
  const uint64_t final_size = durable_.size;
  // Whole sectors land, and the last is then trimmed.
  durable_.Resize(SectorsFor(final_size) * kSectorBytes);
  for (const auto& [index, safe] : dirty_) {
    if (index >= SectorsFor(final_size)) break;
    if (cut.Garbles()) {
      auto sector = std::make_shared<Sector>(durable_.Get(index));
      for (char& byte : std::span(*sector).subspan(safe)) byte = cut.Noise();
      durable_.Set(index, std::move(sector));
    } else if (cut.Keeps()) {
      durable_.Set(index, visible_.sectors[index]);
    }
  }
  durable_.Resize(final_size);
  visible_ = durable_;
  dirty_.clear();
  least_size_ = final_size;
  allocated_size_ = 0;
}

}  // namespace dormouse::test
