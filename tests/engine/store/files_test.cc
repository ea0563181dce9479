// What a store keeps on its disk, and what it makes of files that are not as it left them.

#include <string>

#include "tests/engine/store/fixture.h"

namespace dormouse::test {
namespace {

std::shared_ptr<SimulatedDisk> DiskWithAStore(const Options& options = {}) {
  auto disk = std::make_shared<SimulatedDisk>();
  Store store = Must(OpenOn(disk, options));
  Owner owner = Host(store);
  EXPECT_OK(Put(owner, 1, {.state = std::string(1000, 'z'), .add_keys = {"k"}}));
  return disk;
}

bool AnyTableHas(SimulatedDisk& disk, const std::string& bytes) {
  for (const auto& [path, contents] : ReadAll(disk)) {
    if (path.ends_with(".sst") && contents.find(bytes) != std::string::npos) return true;
  }
  return false;
}

TEST(Files, ANewerFormatIsRefusedUntouched) {
  const auto disk = DiskWithAStore();
  ASSERT_OK(io::ReplaceFile(*disk, kStorePath, "FORMAT", "dormouse store, format 2\nand more\n"));
  const Files before = ReadAll(*disk);
  EXPECT_ERROR(OpenOn(disk), Error::kNewerFormat, "format 2");
  EXPECT_TRUE(ReadAll(*disk) == before);
}

TEST(Files, GzipStoresAGzipStreamAndNoneStoresTheState) {
  const std::string gzip_payload = "\x01\x1f\x8b\x08";
  const auto plain = DiskWithAStore();
  const auto gzip = DiskWithAStore({.settings = {.encoding = Encoding::kGzip}});
  EXPECT_FALSE(AnyTableHas(*plain, gzip_payload));
  EXPECT_TRUE(AnyTableHas(*gzip, gzip_payload));
  Store reopened = Must(OpenOn(gzip, {.settings = {.encoding = Encoding::kNone}}));
  EXPECT_EQ(Must(reopened.Get(Id(1))).state, std::string(1000, 'z'));
}

TEST(Files, AnIdleStoreGivesItsJournalBack) {
  const auto disk = std::make_shared<SimulatedDisk>();
  Store store = Must(OpenOn(disk));
  EXPECT_LT(disk->used_bytes(), 5U << 20);
  Owner owner = Host(store);
  Loaded created = Must(owner.Create(Id(1), "t"));
  const Bytes state = std::string(1 << 20, 'x');
  for (int i = 0; i < 12; ++i) ASSERT_OK(created.lock.Save({.state = state}));
  EXPECT_GT(disk->used_bytes(), 16U << 20);
  EXPECT_TRUE(Eventually([&] { return disk->used_bytes() < 7U << 20; }));
  EXPECT_OK(created.lock.Save({.state = "after"}));
  EXPECT_EQ(Must(Must(OpenOn(disk->AfterPowerCut(1))).Get(Id(1))).state, "after");
}

}  // namespace
}  // namespace dormouse::test
