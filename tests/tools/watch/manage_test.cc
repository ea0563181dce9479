#include <filesystem>
#include <memory>
#include <string>
#include <thread>

#include "absl/strings/str_format.h"
#include "dormouse/remote.h"
#include "tests/tools/watch/fixture.h"
#include "tools/manage/retention.h"
#include "tools/manage/warden.h"

namespace dormouse::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Manage : public Watched {
 protected:
  // `lines` follow [stores.s].
  void Configure(const std::string& lines) {
    WriteFile("dormouse.toml",
              "[defaults]\ndetection_period = '10ms'\n[stores.s]\npath = 's'\n" + lines);
    Expect(0, "chmod 600 dormouse.toml");
  }
  static InstanceId PutRunnable(Store& store, const std::string& type) {
    return Put(store, type,
               {.status = ExecutionStatus::kExecuting, .add_keys = {"key of " + type}});
  }
  void MakeRunnable(const std::string& type) {
    Store store = Open();
    PutRunnable(store, type);
  }
  // A store as it was left two days ago, which keeps what completes.
  Store OpenInThePast(StoreSettings settings = {}) {
    settings.completion = CompletionAction::kKeep;
    return Open("s", {.settings = settings,
                      .clock = std::make_shared<ManualClock>(absl::Now() - absl::Hours(48))});
  }
  StoreInfo Info() { return Must(Reader::Open(scratch_ / "s"))->info(); }
};

TEST_F(Manage, StartsAHostThatCanOpenTheStore) {
  MakeRunnable(HashedName("order").ToString());
  WriteFile("host", "#!/bin/sh\nexec dormouse terminate \"$DORMOUSE_STORE\" \"$1\"\n");
  Configure(
      absl::StrFormat("commands.order = ['./host', 'key of %s']", HashedName("order").ToString()));
  Expect(0, "chmod +x host");
  Daemon manager(scratch_, "manage");
  manager.Await("exited with");
  EXPECT_EQ(manager.Stop(), 0);
  EXPECT_THAT(manager.Output(), HasSubstr("s: started ./host for type \"order\", as process "));
  EXPECT_THAT(manager.Output(), HasSubstr("exited with 0"));
  EXPECT_EQ(Info().kinds.at(0).by_status.at("faulted"), 1);
}

TEST_F(Manage, ArgumentsAreNotForAShellAndTheFolderIsTheFiles) {
  MakeRunnable("order");
  Expect(0, "mkdir -m 700 etc");
  WriteFile("etc/d.toml",
            "[stores.s]\npath = '../s'\ncommands.order = ['touch', '$HOME; *', 'a b']");
  Expect(0, "chmod 600 etc/d.toml");
  Daemon manager(scratch_, "manage --config etc/d.toml");
  manager.Await("exited with 0");
  EXPECT_EQ(Expect(0, "LC_ALL=C ls etc"), "$HOME; *\na b\nd.toml\n");
  EXPECT_EQ(manager.Stop(), 0);
}

TEST_F(Manage, AHostInheritsNothingAndIsStoppedWithUs) {
  MakeRunnable("order");
  Configure("commands.order = ['sleep', '600']");
  Daemon manager(scratch_, "manage 7<dormouse.toml");
  const std::string before = "as process ";
  manager.Await(before);
  const std::string output = manager.Output();
  const std::string host =
      "/proc/" + std::to_string(std::stoi(output.substr(output.find(before) + before.size())));
  // Its loader has files open for a moment.
  EXPECT_TRUE(Eventually([&] { return Expect(0, "ls " + host + "/fd") == "0\n1\n2\n"; }));
  EXPECT_EQ(std::filesystem::read_symlink(host + "/fd/0"), "/dev/null");
  const std::string status = Expect(0, "cat " + host + "/status");
  EXPECT_THAT(status, HasSubstr("SigBlk:\t0000000000000000"));
  EXPECT_THAT(status, ::testing::ContainsRegex("SigIgn:\t.{8}[08]0000000"));  // Those are libc's.
  EXPECT_EQ(manager.Stop(), 0);
  EXPECT_THAT(manager.Output(), HasSubstr("was ended by signal 15"));
  EXPECT_FALSE(std::filesystem::exists(host));
}

TEST_F(Manage, AHostThatIgnoresTheRequestToStopIsKilled) {
  MakeRunnable("order");
  const Configured store{
      .path = scratch_ / "s",
      .commands = {{"order", {"sh", "-c", "trap '' TERM; touch ready; exec sleep 600"}}}};
  std::string log;
  manage::Warden warden(store, {.connect = [] { return MakeError(Error::kIoError, "none"); },
                                .log = [&](const std::string& line) { log += line; },
                                .surroundings = {scratch_.path()},
                                .grace = absl::Milliseconds(1)});
  {
    const std::jthread thread([&](const std::stop_token& stop) { warden.Run(stop); });
    EXPECT_TRUE(Eventually([&] { return std::filesystem::exists(scratch_ / "ready"); }));
  }
  EXPECT_THAT(log, HasSubstr("was ended by signal 9"));
}

TEST_F(Manage, BadStoresAndCommandsStopNoOtherAndNothingIsCreated) {
  {
    Store store = Open();
    for (const char* type : {"lost", "order", "stranger"}) PutRunnable(store, type);
  }
  Expect(0, "mkdir empty junk && touch junk/file && cp -r s broken && rm broken/db/CURRENT");
  Configure(
      "commands.lost = ['./nowhere']\ncommands.order = ['true']\n"
      "[stores.absent]\npath = 'absent'\nretention = '1s'\n[stores.empty]\npath = 'empty'\n"
      "[stores.junk]\npath = 'junk'\n[stores.broken]\npath = 'broken'\n"
      "[stores.memory]\npersistence = false");
  Daemon manager(scratch_, "manage");
  for (const char* line : {"absent: not_found", "empty: not_found", "junk: invalid",
                           "broken: corrupt", "s: cannot start ./nowhere: No such file",
                           "\"stranger\" is activatable, and has no command", "exited with 0"}) {
    manager.Await(line);
  }
  Expect(1, "test -e absent");
  EXPECT_EQ(Expect(0, "ls -A empty"), "");
  Open("absent");
  manager.Await("absent: closed");
  EXPECT_EQ(manager.Stop(), 0);
}

TEST_F(Manage, StartsNothingThatAnEmbeddedHostWouldShutOut) {
  Configure("commands.order = ['true']");
  Store store = Open();
  PutRunnable(store, "order");
  Daemon manager(scratch_, "manage");
  manager.Await(absl::StrFormat("s: open in process %d and not served", getpid()));
  EXPECT_THAT(manager.Output(), Not(HasSubstr("started")));
  EXPECT_OK(store.Close());
  manager.Await("started true");
  EXPECT_EQ(manager.Stop(), 0);
}

TEST_F(Manage, RunsCommandsSideBySideAndRetentionThroughAServer) {
  {
    Store past = OpenInThePast();
    Put(past, "done", {.status = ExecutionStatus::kClosed});
  }
  Configure("retention = '24h'\ncommands.a = ['sleep', '600']\ncommands.b = ['sleep', '601']");
  Store store = Open();
  Server server = Must(Server::Start(store));
  PutRunnable(store, "a");
  Daemon manager(scratch_, "manage");
  manager.Await("type \"a\", as process");
  PutRunnable(store, "b");
  manager.Await("type \"b\", as process");
  manager.Await("s: ran retention");
  EXPECT_EQ(Must(store.Count()), 2);
  server.Stop();
  EXPECT_EQ(manager.Stop(), 0);
}

TEST_F(Manage, PurgesAClosedStoreByTheRetentionThatItKeeps) {
  {
    Store past = OpenInThePast({.retention = absl::Hours(24)});
    Put(past, "order", {.status = ExecutionStatus::kCanceled});
    Put(past, "order", {.send = {{.id = InstanceId::Random()}}});
  }
  ASSERT_EQ(Info().dead_letters, 1);
  Configure("completion = 'delete'");
  Daemon manager(scratch_, "manage");
  manager.Await("s: ran retention");
  EXPECT_EQ(manager.Stop(), 0);
  const StoreInfo info = Info();
  EXPECT_EQ(info.instances, 1);
  EXPECT_EQ(info.dead_letters, 0);
  EXPECT_FALSE(info.crashed);
  EXPECT_EQ(info.settings.completion, CompletionAction::kKeep);
}

TEST_F(Manage, ALongerRetentionInTheFileIsObeyedAndNoFileIsTouched) {
  {
    Store past = OpenInThePast({.retention = absl::Hours(24)});
    Put(past, "order", {.status = ExecutionStatus::kClosed});
  }
  const auto files = FilesOf("s");
  Configure("retention = '72h'");
  Daemon manager(scratch_, "manage");
  manager.Await("s: closed");
  EXPECT_EQ(manager.Stop(), 0);
  EXPECT_TRUE(FilesOf("s") == files);
}

TEST_F(Manage, RetentionSeesEachSortOfThingThatAPurgeRemoves) {
  for (const std::string sort : {"closed", "faulted", "canceled", "blank", "letter", "idle"}) {
    {
      Store past = OpenInThePast();
      if (sort == "blank") {
        EXPECT_OK(Must(past.Register({.machine = "m"})).Create(InstanceId::Random(), "order"));
      } else if (sort == "letter") {
        Put(past, "order", {.send = {{.id = InstanceId::Random()}}});
      } else {
        Put(past, "order", {.status = FromName<ExecutionStatus>(sort)});
      }
    }
    const auto reader = Must(Reader::Open(scratch_ / "s"));
    EXPECT_EQ(Must(manage::HasOutlived(*reader, absl::Hours(47))), sort != "idle") << sort;
    EXPECT_FALSE(Must(manage::HasOutlived(*reader, absl::Hours(49)))) << sort;
    EXPECT_OK(manage::PurgeAsGuest({.path = scratch_ / "s"}, absl::Hours(47)));
  }
}

TEST_F(Manage, AHostIsNeverRefusedBecauseOfRetention) {
  Open();
  std::jthread guest([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const absl::Status status = manage::PurgeAsGuest({.path = scratch_ / "s"}, absl::Hours(1));
      EXPECT_TRUE(status.ok() || ErrorOf(status) == Error::kInUse) << status;
      absl::SleepFor(absl::Milliseconds(20));
    }
  });
  for (int i = 0; i < 10; ++i) {
    EXPECT_OK(Store::Open(scratch_ / "s"));
    absl::SleepFor(absl::Milliseconds(3 * i));
  }
}

TEST_F(Manage, RefusesAFileThatIsMissingEmptyOrAnyonesToWrite) {
  Expect(1, "dormouse manage", "cannot read dormouse.toml");
  WriteFile("dormouse.toml", "");
  Expect(2, "chmod 644 dormouse.toml; dormouse manage", "names no store");
  Expect(2, "chmod 666 dormouse.toml; dormouse manage", "any user could put a command");
}

}  // namespace
}  // namespace dormouse::test
