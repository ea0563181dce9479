// Opening, and the default limits.

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tests/api/store/fixture.h"

namespace dormouse::test {
namespace {

namespace fs = std::filesystem;

using Opening = StoreFixture;

TEST_F(Opening, IsInUseUntilClosed) {
  EXPECT_ERROR(Store::Open(path_), Error::kInUse);
  EXPECT_ERROR(Store::Open(scratch_ / "./store/"), Error::kInUse);
  EXPECT_OK(Hold(owner_, Id(1)).Release());
  ASSERT_OK(store_.Close());
  EXPECT_OK(Must(Store::Open(path_, {.create_if_missing = false})).Get(Id(1)));
}

TEST_F(Opening, MakesAStoreInAnEmptyDirectoryUnlessToldNotTo) {
  const std::string path = scratch_ / "new";
  EXPECT_ERROR(Store::Open(path, {.create_if_missing = false}), Error::kNotFound);
  EXPECT_TRUE(fs::create_directory(path));
  EXPECT_ERROR(Store::Open(path, {.create_if_missing = false}), Error::kNotFound);
  EXPECT_TRUE(fs::is_empty(path));
  EXPECT_OK(Store::Open(path));
}

TEST_F(Opening, LeavesADirectoryThatHoldsSomethingElseAlone) {
  const std::string path = scratch_ / "photos";
  fs::create_directory(path);
  std::ofstream(path + "/cat.jpg") << "meow";
  EXPECT_ERROR(Store::Open(path), Error::kInvalid, path);
  EXPECT_ERROR(Store::Open(path + "/cat.jpg"), Error::kInvalid);
  EXPECT_EQ(std::distance(fs::directory_iterator(path), fs::directory_iterator()), 1);
  EXPECT_EQ(fs::file_size(path + "/cat.jpg"), 4U);
}

TEST_F(Opening, RefusesBadOptionsBeforeMakingAnything) {
  const std::string path = scratch_ / "new";
  EXPECT_ERROR(Store::Open(path, {.memory_budget = (64 << 10) - 1}), Error::kInvalid,
               "memory_budget");
  EXPECT_ERROR(Store::Open(path, {.clock = nullptr}), Error::kInvalid, "clock");
  EXPECT_ERROR(Store::Open(path, {.settings = {.encoding = static_cast<Encoding>(9)}}),
               Error::kInvalid, "encoding");
  EXPECT_FALSE(fs::exists(path));
  EXPECT_ERROR(Store::Wrap(nullptr), Error::kInvalid);
}

TEST_F(Opening, FindsAStoreThatWasMoved) {
  ASSERT_OK(Hold(owner_, Id(1)).Save({.add_keys = {"k"}}));
  ASSERT_OK(store_.Close());
  fs::rename(path_, scratch_ / "moved");
  store_ = Must(Store::Open(scratch_ / "moved"));
  EXPECT_EQ(Must(Register("web-2").LoadByKey("k")).id, Id(1));
}

TEST_F(Opening, ARelativePathOutlastsAChangeOfDirectory) {
  const fs::path before = fs::current_path();
  fs::current_path(scratch_.path());
  absl::StatusOr<Store> store = Store::Open("relative");
  fs::current_path(before);
  store_ = Must(std::move(store));
  owner_ = Register("web-1");
  Sleep(Id(1), kStart);
  ASSERT_OK(store_.Close());
  EXPECT_OK(Must(Store::Open(scratch_ / "relative")).Get(Id(1)));
}

TEST_F(Opening, KeepsEachSettingUntilItIsReplaced) {
  Reopen({.settings = {.completion = CompletionAction::kKeep, .max_state_bytes = 5}});
  Reopen({});
  EXPECT_ERROR(Hold(owner_, Id(1)).Save({.state = "second"}), Error::kTooLarge);

  Reopen({.settings = {.max_state_bytes = 6}});
  Reopen({});
  EXPECT_OK(Hold(owner_, Id(2)).Save({.state = "second", .status = ExecutionStatus::kClosed}));
  EXPECT_EQ(Get(Id(2)).status, ExecutionStatus::kClosed);
}

class Limits : public StoreFixture {
 protected:
  // `make(n)` is a save that uses `n` of what `name` limits.
  void ExpectEdge(const std::string& name, size_t limit,
                  const std::function<Changes(size_t)>& make) {
    Lock lock = Hold(owner_, Id(++made_));
    EXPECT_ERROR(lock.Save(make(limit + 1)), Error::kTooLarge, name);
    EXPECT_OK(lock.Save(make(limit))) << name;
  }
  static std::string Text(size_t size) { return std::string(size, 'x'); }
  static std::vector<std::string> Numbers(size_t count) {
    std::vector<std::string> numbers;
    while (numbers.size() < count) numbers.push_back(std::to_string(numbers.size()));
    return numbers;
  }
  template <class T>
  static Named<T> Numbered(size_t count, const T& value) {
    Named<T> values;
    for (const std::string& name : Numbers(count)) values.emplace(name, value);
    return values;
  }

  uint64_t made_ = 0;
};

TEST_F(Limits, OfAState) {
  ExpectEdge("max_state_bytes", 64 << 20, [](size_t n) { return Changes{.state = Text(n)}; });
  Reopen({.settings = {.max_state_bytes = 1}, .memory_budget = 64 << 10});
  EXPECT_TRUE(Must(owner_.Load(Id(1))).state == Text(64 << 20));
}

TEST_F(Limits, OfAValue) {
  const auto edge = [this](const auto& make) { ExpectEdge("max_value_bytes", 4 << 20, make); };
  edge([](size_t n) { return Changes{.metadata = {{"m", Text(n)}}}; });
  edge([](size_t n) { return Changes{.add_keys = {"k"}, .key_values = {{"k", Text(n)}}}; });
  edge([](size_t n) { return Changes{.properties = {{"p", Text(n)}}}; });
  edge([](size_t n) { return Changes{.properties = {{"p", Bytes(Text(n))}}}; });
}

TEST_F(Limits, OfAName) {
  const auto edge = [this](const auto& make) { ExpectEdge("max_name_bytes", 1024, make); };
  edge([](size_t n) { return Changes{.type = Text(n)}; });
  edge([](size_t n) { return Changes{.version = Text(n)}; });
  edge([](size_t n) { return Changes{.set_timers = {{Text(n), kStart}}}; });
  edge([](size_t n) { return Changes{.add_keys = {Text(n)}}; });
  edge([](size_t n) { return Changes{.bookmarks = std::vector{Text(n)}}; });
  edge([](size_t n) { return Changes{.metadata = {{Text(n), "v"}}}; });
  edge([](size_t n) { return Changes{.properties = {{Text(n), true}}}; });
  EXPECT_ERROR(owner_.Create(Id(99), Text(1025)), Error::kTooLarge, "max_name_bytes");
  EXPECT_OK(owner_.Create(Id(99), Text(1024)));
  EXPECT_ERROR(store_.Register({.machine = Text(1025)}), Error::kTooLarge, "max_name_bytes");
  EXPECT_OK(store_.Register({.machine = Text(1024)}));
}

TEST_F(Limits, OfEachCount) {
  constexpr size_t kLimit = 10'000;
  ExpectEdge("max_timers", kLimit,
             [](size_t n) { return Changes{.set_timers = Numbered(n, kStart)}; });
  ExpectEdge("max_keys", kLimit, [](size_t n) { return Changes{.add_keys = Numbers(n)}; });
  ExpectEdge("max_bookmarks", kLimit, [](size_t n) { return Changes{.bookmarks = Numbers(n)}; });
  ExpectEdge("max_properties", kLimit, [](size_t n) {
    return Changes{.properties = Numbered(n, std::optional<Property>(true))};
  });
  Reopen({.clock = clock_});
  EXPECT_EQ(Must(owner_.Load(Id(1))).due_timers.size(), kLimit);
  EXPECT_EQ(Must(owner_.LoadByKey("9999")).keys.size(), kLimit);
  EXPECT_EQ(Get(Id(3)).bookmarks.size(), kLimit);
  EXPECT_EQ(Get(Id(4)).properties.size(), kLimit);
}

TEST_F(Limits, OfAnErrorCutsIt) {
  ASSERT_OK(Hold(owner_, Id(1)).Release(Text((64 << 10) + 1)));
  EXPECT_TRUE(Get(Id(1)).last_error == Text(64 << 10));
}

TEST_F(Limits, OfAClaim) {
  MakeSleepers(1025, [](int /*number*/) { return kStart; });
  const std::vector<Loaded> claimed = Must(owner_.Claim({.max = 5000}));
  EXPECT_EQ(claimed.size(), 1024U);
  EXPECT_EQ(Must(owner_.Claim({.max = 5000})).size(), 1U);
}

TEST_F(Limits, OfAMessage) {
  ExpectEdge("max_value_bytes", 4 << 20,
             [](size_t n) { return Changes{.send = {{.id = Id(1), .payload = Text(n)}}}; });
  const auto edge = [this](const std::string& name, size_t limit, const auto& make) {
    EXPECT_ERROR(store_.Post(make(limit + 1)), Error::kTooLarge, name);
    EXPECT_OK(store_.Post(make(limit))) << name;
  };
  edge("max_value_bytes", 4 << 20,
       [](size_t n) { return Outgoing{.id = Id(1), .payload = Text(n)}; });
  edge("max_name_bytes", 1024, [](size_t n) { return Outgoing{.key = Text(n)}; });
  edge("max_name_bytes", 1024,
       [](size_t n) { return Outgoing{.id = Id(1), .message_id = Text(n)}; });
}

TEST_F(Limits, OfASpawnAndAnAffinity) {
  Reopen({.settings = {.max_state_bytes = 100}});
  ExpectEdge("max_state_bytes", 100,
             [](size_t n) { return Changes{.spawn = {{Id(98), "order", Text(n)}}}; });
  ExpectEdge("max_name_bytes", 1024,
             [](size_t n) { return Changes{.spawn = {{Id(99), Text(n), "s"}}}; });
  ExpectEdge("max_name_bytes", 1024, [](size_t n) { return Changes{.affinity = Text(n)}; });
}

}  // namespace
}  // namespace dormouse::test
