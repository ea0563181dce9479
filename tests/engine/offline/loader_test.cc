#include <algorithm>
#include <random>

#include "engine/store/directory.h"
#include "tests/engine/offline/fixture.h"

namespace dormouse::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Loading : public OfflineFixture {
 protected:
  absl::Status Load(const std::vector<Entry>& entries, const StoreSettings& settings = {}) {
    DM_ASSIGN_OR_RETURN(const auto loader,
                        offline::CreateLoader(disk_, "/new", settings, /*memory_bytes=*/2048));
    for (const Entry& entry : entries) DM_RETURN_IF_ERROR(loader->Add(entry));
    return loader->Finish();
  }
  static WholeInstance Plain(uint64_t number) {
    WholeInstance instance;
    instance.id = Id(number);
    instance.type = "t";
    instance.initialized = true;
    return instance;
  }
};

TEST_F(Loading, WhatAReaderGaveInAnyOrderMakesTheSameStore) {
  OpenWithClock();
  PutEverything();
  std::vector<Entry> entries = Entries();
  for (const uint64_t seed : Seeds(2)) {
    SCOPED_TRACE(seed);
    std::ranges::shuffle(entries, std::mt19937_64(seed));
    ASSERT_OK(Load(entries, {.encoding = seed % 2 == 0 ? Encoding::kGzip : Encoding::kNone,
                             .indexed_properties = {{"n"}},
                             .max_messages = 1}));
    EXPECT_EQ(Dump("/new"), Dump());
    EXPECT_THAT(Faults("/new"), IsEmpty());
    EXPECT_EQ(Read("/new")->info().settings.max_messages, 1U);
    ASSERT_OK(engine::DestroyStore(*disk_, "/new"));
  }
}

TEST_F(Loading, TheNewStoreCarriesOn) {
  OpenWithClock();
  PutEverything();
  ASSERT_OK(Load(Entries()));
  Store store = OpenAt("/new");
  Owner owner = Must(store.Register({.machine = "m", .types = {"t"}}));
  EXPECT_TRUE(Must(store.Post({.id = Id(4), .message_id = "once"})));
  EXPECT_THAT(Must(owner.Claim()), IsEmpty());  // One is backing off.
  clock_->Advance(absl::Seconds(1));
  EXPECT_EQ(Must(owner.Claim()).at(0).id, Id(2));

  Loaded loaded = Must(owner.LoadByKey("k1"));
  ASSERT_OK(loaded.lock.Save({.add_keys = {"later"}, .send = {{.id = Id(1), .payload = "new"}}}));
  const std::vector<Message> messages = Must(loaded.lock.Refresh()).messages;
  ASSERT_EQ(messages.size(), 3U);
  EXPECT_LT(messages[1].number, messages[2].number);

  clock_->Advance(absl::Hours(25));
  EXPECT_EQ(Must(store.Stats()).early_messages, 1U);
  EXPECT_EQ(Must(store.Stats()).dead_letters, 2U);
  EXPECT_THAT(Faults("/new"), IsEmpty());
}

TEST_F(Loading, ALockedInstanceComesInRecoveredAndItsHashedTypeIsClaimedByName) {
  WholeInstance instance = Plain(1);
  instance.type = HashedName("{http://tempuri.org/}Service1").ToString();
  EXPECT_EQ(instance.type, "cd11090d-5c18-d085-ecff-8aa205cf3244");
  instance.locked_by = "gone";
  ASSERT_OK(Load({instance}));
  Store store = OpenAt("/new");
  Owner owner = Must(
      store.Register({.machine = "m", .types = {"{http://tempuri.org/}Service1", instance.type}}));
  const std::vector<Loaded> claimed = Must(owner.Claim({.max = 9}));
  ASSERT_EQ(claimed.size(), 1U);
  EXPECT_THAT(claimed[0].reasons, ElementsAre(Reason::kRecovered));
}

TEST_F(Loading, WhatIsGivenTwiceIsNamedAndLeavesNothing) {
  WholeInstance keyed = Plain(1);
  keyed.keys = {"k"};
  WholeInstance rival = Plain(2);
  rival.completed_keys = {"k"};
  const Message message{.number = 9, .key = "k"};
  const RememberedId remembered{.key = "k", .message_id = "m"};
  EXPECT_ERROR(Load({keyed, Plain(3), keyed}), Error::kAlreadyExists, Id(1).ToString());
  EXPECT_ERROR(Load({keyed, rival}), Error::kKeyTaken, Id(2).ToString());
  EXPECT_ERROR(Load({keyed, EarlyMessage{message}}), Error::kKeyTaken, "early messages");
  EXPECT_ERROR(Load({DeadLetter{message}, EarlyMessage{message}}), Error::kAlreadyExists,
               "number 9");
  EXPECT_ERROR(Load({remembered, remembered}), Error::kAlreadyExists, "\"m\"");
  EXPECT_ERROR(disk_->Stat("/new"), Error::kNotFound);
}

TEST_F(Loading, WhatNoStoreCouldHoldIsRefusedAndTheRestGoesOn) {
  const auto loader = Must(offline::CreateLoader(disk_, "/new", {}));
  const auto add = [&](const auto& spoil) {
    WholeInstance instance = Plain(1);
    spoil(instance);
    return loader->Add(instance);
  };
  EXPECT_ERROR(add([](auto& it) { it.type = ""; }), Error::kInvalid, "type");
  EXPECT_ERROR(add([](auto& it) { it.updated = absl::InfiniteFuture(); }), Error::kInvalid,
               "updated");
  EXPECT_ERROR(add([](auto& it) { it.key_values["k"] = "v"; }), Error::kInvalid, "key_values");
  EXPECT_ERROR(add([](auto& it) { it.keys = it.completed_keys = {"k"}; }), Error::kInvalid,
               "twice");
  EXPECT_ERROR(add([](auto& it) { it.messages.push_back({.key = "k"}); }), Error::kInvalid,
               "number");
  EXPECT_ERROR(add([](auto& it) {
                 it.status = ExecutionStatus::kClosed;
                 it.keys = {"k"};
               }),
               Error::kInvalid, "completed");
  ASSERT_OK(loader->Add(Plain(1)));
  ASSERT_OK(loader->Finish());
  EXPECT_EQ(Dump("/new").size(), 1U);
  EXPECT_ERROR(loader->Add(Plain(2)), Error::kInvalid, "finished");
  EXPECT_ERROR(Load({}), Error::kAlreadyExists, "holds a store");
}

TEST_F(Loading, APowerCutLeavesNoStoreOrAllOfIt) {
  std::mutex mutex;
  std::vector<std::shared_ptr<SimulatedDisk>> cuts;
  disk_->SetHook([&, disk = disk_.get()](Operation operation, const std::string& /*path*/) {
    const std::lock_guard lock(mutex);
    if (operation == Operation::kSyncDirectory || operation == Operation::kRename)
      cuts.push_back(disk->AfterPowerCut(cuts.size()));
    return absl::OkStatus();
  });
  ASSERT_OK(Load({Plain(1), Plain(2)}));
  disk_->SetHook(nullptr);
  const auto finished = disk_->AfterPowerCut(1);
  for (const auto& cut : cuts) {
    disk_ = cut;
    if (ErrorOf(engine::CheckStore(*disk_, "/new")) == Error::kNotFound) continue;
    EXPECT_EQ(Dump("/new").size(), 2U);
  }
  disk_ = cuts[cuts.size() / 2];
  EXPECT_OK(Load({Plain(3)}));  // Over what the cut left.
  disk_ = finished;
  EXPECT_EQ(Dump("/new").size(), 2U);
}

}  // namespace

}  // namespace dormouse::test
