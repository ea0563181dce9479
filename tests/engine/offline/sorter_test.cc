#include <algorithm>
#include <random>

#include "engine/offline/sorter.h"
#include "tests/engine/offline/fixture.h"

namespace dormouse::test {
namespace {

using testing::IsEmpty;

TEST(Sorter, AgreesWithASortInMemoryAndLeavesNoFile) {
  for (const uint64_t seed : Seeds(12)) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    SimulatedDisk disk;
    offline::Sorter sorter(disk, "/scratch", size_t{64} << random() % 14);
    std::vector<std::pair<std::string, std::string>> pairs(random() % 500);
    for (auto& [key, value] : pairs) {
      key.resize(random() % 12);
      for (char& c : key) c = "\0a\xff"[random() % 3];
      value.assign(random() % 100 == 0 ? 200'000 : random() % 50, static_cast<char>(random()));
      ASSERT_OK(sorter.Add(key, value));
    }
    std::vector<std::pair<std::string, std::string>> sorted;
    ASSERT_OK(sorter.Start());
    while (!sorter.done()) {
      sorted.emplace_back(sorter.key(), sorter.value());
      ASSERT_OK(sorter.Next());
    }
    EXPECT_TRUE(std::ranges::is_sorted(sorted, {}, [](const auto& pair) { return pair.first; }));
    std::ranges::sort(sorted);
    std::ranges::sort(pairs);
    EXPECT_TRUE(sorted == pairs);
    EXPECT_THAT(Must(disk.List("/")), IsEmpty());
  }
}

}  // namespace

}  // namespace dormouse::test
