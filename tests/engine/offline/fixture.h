#ifndef DORMOUSE_TESTS_ENGINE_OFFLINE_FIXTURE_H_
#define DORMOUSE_TESTS_ENGINE_OFFLINE_FIXTURE_H_

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "api/json/writer.h"
#include "engine/offline/offline.h"
#include "tests/engine/store/fixture.h"

namespace dormouse::test {

class OfflineFixture : public DiskFixture {
 protected:
  void OpenWithClock(Options options = {}) {
    options.clock = clock_;
    Open(options);
  }

  // One of every sort of entry, and every field of an instance.
  void PutEverything() {
    ASSERT_OK(Put(*owner_, 1,
                  {.state = "one",
                   .version = "v1",
                   .affinity = "m",
                   .set_timers = {{"a", kStart + absl::Hours(1)}, {"b", kStart + absl::Hours(2)}},
                   .add_keys = {"k1", "k\xff", "done"},
                   .key_values = {{"k1", "value"}},
                   .complete_keys = {"done"},
                   .bookmarks = {{"z", "a"}},
                   .metadata = {{"meta", "data"}, {"empty", ""}},
                   .properties = {{"n", int64_t{7}}, {"s", std::string("text")}}}));
    ASSERT_OK(Put(*owner_, 2, {.state = "", .status = ExecutionStatus::kExecuting}));
    ASSERT_OK(Put(*owner_, 3, {.state = "three", .suspend = "why"}));
    ASSERT_OK(Put(*owner_, 4, {.state = "four"}));
    ASSERT_OK(Put(*owner_, 5, {.add_keys = {"k5"}}));
    for (int i = 0; i < 2; ++i) ASSERT_OK(Must(owner_->Claim()).at(0).lock.Release("oops"));
    for (int i = 0; i < 130; ++i)
      store_->PostAsync({.id = Id(3), .payload = std::to_string(i)}).Wait().IgnoreError();
    ASSERT_OK(store_->Post({.id = Id(4), .payload = "unread", .message_id = "once"}));
    ASSERT_OK(store_->Control(Action::kTerminate, Id(4), {.reason = "enough"}));
    ASSERT_OK(store_->Control(Action::kCancel, Id(3)));
    for (const char* key : {"later", "b", "later"})
      ASSERT_OK(store_->Post({.key = key, .payload = key}));
    ASSERT_OK(store_->Post({.key = "b", .message_id = "x", .ttl = absl::InfiniteDuration()}));
  }

  std::unique_ptr<Reader> Read(const std::string& path = kStorePath) {
    return Must(offline::ReaderOf(Must(offline::CaptureStore(disk_, path, *clock_))));
  }
  std::vector<Entry> Entries(const std::string& path = kStorePath) {
    std::vector<Entry> entries;
    EXPECT_OK(Read(path)->ForEach([&](Entry&& entry) {
      entries.push_back(std::move(entry));
      return absl::OkStatus();
    }));
    return entries;
  }
  std::vector<std::string> Dump(const std::string& path = kStorePath) {
    std::vector<std::string> lines;
    for (const Entry& entry : Entries(path))
      lines.push_back(std::visit([](const auto& value) { return json::ToJson(value); }, entry));
    return lines;
  }
  std::vector<std::string> Faults(const std::string& path = kStorePath) {
    return Must(offline::Verify(disk_, path, *clock_)).faults;
  }
  Store OpenAt(const std::string& path) {
    return Must(Store::Wrap(Must(engine::Open(disk_, path, {.clock = clock_}))));
  }

  // Leaves what the process's death would.
  void Crash() {
    const auto left = disk_->AfterProcessDeath();
    Close();
    disk_ = left;
  }
  // Flips a bit of the first `text` in a file whose name ends in `suffix`, and returns its path.
  std::string Damage(std::string_view suffix, std::string_view text,
                     const std::string& directory = kStorePath) {
    for (const auto& [path, bytes] : ReadAll(*disk_, directory)) {
      const size_t offset = bytes.find(text);
      if (!path.ends_with(suffix) || offset == std::string::npos) continue;
      EXPECT_OK(Must(disk_->Open(path, io::OpenMode::kWrite))
                    ->Write(offset, std::string(1, static_cast<char>(text[0] ^ 1))));
      return path;
    }
    ADD_FAILURE() << "no file has " << text;
    return "";
  }
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_OFFLINE_FIXTURE_H_
