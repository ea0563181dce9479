// Addresses, credentials and limits.

#include <sys/socket.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "dormouse/admin.h"
#include "tests/api/remote/fixture.h"
#include "tests/api/remote/relay.h"

namespace dormouse::test {
namespace {

using Listening = Served;

TEST_F(Listening, TheSocketIsItsUsersAloneAndGoesWithTheServer) {
  const mode_t mask = umask(0);
  Serve();
  umask(mask);
  using std::filesystem::perms;
  EXPECT_EQ(server_->address(), DefaultAddress(path_));
  EXPECT_EQ(std::filesystem::status(path_ + "/socket").permissions(),
            perms::owner_read | perms::owner_write);
  EXPECT_ERROR(Server::Start(store_), Error::kInUse);
  EXPECT_OK(Connect().Count());
  server_->Stop();
  EXPECT_FALSE(std::filesystem::exists(path_ + "/socket"));
  EXPECT_ERROR(Connect(server_->address()), Error::kIoError, server_->address());
}

TEST_F(Listening, APathMayBeLongOrOddButNotAnotherFiles) {
  const std::string folder = scratch_ / std::string(150, 'd');
  std::filesystem::create_directory(folder);
  for (const std::string& path : {folder + "/s", scratch_ / "/a b%41?#"}) {
    Serve({.address = "unix:" + path});
    EXPECT_OK(Connect().Count());
  }
  std::ofstream(scratch_ / "file") << "precious";
  EXPECT_ERROR(Server::Start(store_, {.address = "unix:" + scratch_ / "file"}), Error::kInvalid,
               "not a socket");
  EXPECT_EQ(std::filesystem::file_size(scratch_ / "file"), 8U);
}

TEST_F(Listening, MalformedAddressesAndOptionsAreInvalid) {
  for (const char* address : {"store", "unix:", "grpc://localhost", "grpc://:1", "grpc://::1:1",
                              "grpc://localhost:65536", "grpc://localhost:1/", "grpc://[x]:1"}) {
    EXPECT_ERROR(Server::Start(store_, {.address = address}), Error::kInvalid, "neither");
    EXPECT_ERROR(Connect(address), Error::kInvalid, "neither");
  }
  EXPECT_ERROR(Server::Start(store_, {.max_connections = 0}), Error::kInvalid, "max_connections");
  EXPECT_ERROR(Server::Start(store_, {.max_request_bytes = 1}), Error::kInvalid, "max_request");
  Store in_memory = Must(Store::Open("m", {.persistence = false}));
  EXPECT_ERROR(Server::Start(in_memory), Error::kInvalid, "no directory");
}

TEST_F(Listening, TcpNeedsTheToken) {
  const std::string any_port = "grpc://localhost:0";
  EXPECT_ERROR(Server::Start(store_, {.address = any_port}), Error::kInvalid, "needs a token");
  EXPECT_ERROR(Server::Start(store_, {any_port, {.token = "short"}}), Error::kInvalid, "16");
  Serve({any_port, {kToken}});
  const std::string& address = server_->address();
  EXPECT_OK(Must(Connect(address, {kToken})).Count());
  EXPECT_ERROR(Connect(address), Error::kInvalid, "needs a token");
  EXPECT_ERROR(Connect(address, {"a-token-for-these-testz"}), Error::kInvalid, "refused the token");
  EXPECT_ERROR(ConnectReader(address, {{"another-token-altogether"}}), Error::kInvalid, "refused");
  EXPECT_ERROR(Server::Start(store_, {address, {kToken}}), Error::kInUse);
}

TEST_F(Listening, OffLoopbackBothSidesInsistOnTls) {
  EXPECT_ERROR(Server::Start(store_, {"grpc://0.0.0.0:0", {kToken}}), Error::kInvalid, "needs TLS");
  // This too leads to our own server, but by a name that is not loopback's.
  Serve({"grpc://127.0.0.1:0", {kToken}});
  const std::string port = server_->address().substr(server_->address().rfind(':'));
  EXPECT_ERROR(Connect("grpc://0.0.0.0" + port, {kToken}), Error::kInvalid, "needs TLS");
}

TEST_F(Listening, TlsChecksTheServersAuthorityAndName) {
  for (const std::string name : {"ours", "theirs"}) {
    const std::string command =
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=" + name +
        " -addext subjectAltName=DNS:localhost -keyout '" + scratch_ / name + ".key' -out '" +
        scratch_ / name + ".pem' 2>/dev/null";
    ASSERT_EQ(std::system(command.c_str()), 0);
  }
  const Credentials ours{kToken, scratch_ / "ours.pem", scratch_ / "ours.key",
                         scratch_ / "ours.pem"};
  const auto start_with_key = [&](const std::string& key) {
    return Server::Start(store_, {"grpc://localhost:0", {kToken, ours.certificate_file, key}});
  };
  EXPECT_ERROR(start_with_key(""), Error::kInvalid, "both");
  EXPECT_ERROR(start_with_key(scratch_ / "absent"), Error::kInvalid, "absent");
  EXPECT_ERROR(start_with_key(ours.certificate_file), Error::kInvalid, "PRIVATE KEY");
  EXPECT_ERROR(start_with_key(scratch_ / "theirs.key"), Error::kInvalid, "do not go together");

  Serve({"grpc://localhost:0", ours});
  const std::string& address = server_->address();
  EXPECT_OK(Must(Connect(address, ours)).Count());
  EXPECT_ERROR(Connect(address, {kToken}), Error::kIoError);
  EXPECT_ERROR(Connect(address, {.token = kToken, .ca_file = scratch_ / "theirs.pem"}),
               Error::kIoError);
  EXPECT_ERROR(Connect("grpc://127.0.0.1" + address.substr(address.rfind(':')), ours),
               Error::kIoError);
}

TEST_F(Listening, OnTcpABackupGoesOnlyWhereTheServerAllows) {
  const std::string allowed = scratch_ / "backups";
  Serve({"grpc://localhost:0", {kToken}, allowed});
  Store client = Must(Connect(server_->address(), {kToken}));
  EXPECT_ERROR(client.Backup(scratch_ / "other"), Error::kInvalid, "backup_directory");
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "other"));
  const BackupInfo made = Must(client.Backup(allowed));
  EXPECT_EQ(made.number, Must(ListBackups(allowed)).at(0).number);
}

using Bounding = Served;

TEST_F(Bounding, Connections) {
  Serve({.max_connections = 1});
  Store first = Connect();
  char byte = 0;
  EXPECT_EQ(recv(ConnectSocket(path_ + "/socket").get(), &byte, 1, 0), 0);
  EXPECT_OK(first.Count());
  EXPECT_OK(first.Close());
  EXPECT_TRUE(Eventually([&] { return Connect(server_->address()).ok(); }));
}

TEST_F(Bounding, TheSizeOfACall) {
  Serve({.max_request_bytes = 1 << 20});
  Store client = Connect();
  Owner owner = Register(client);
  Lock lock = Hold(owner, kFirst);
  EXPECT_ERROR(lock.Save({.state = std::string(4 << 20, 's')}), Error::kTooLarge,
               "max_request_bytes");
  std::vector<Commit> commits;
  for (const int size : {200'000, 1'048'000, 200'000, 1'048'000})
    commits.push_back(lock.SaveAsync({.state = std::string(size, 's')}));
  for (Commit& commit : commits) EXPECT_OK(commit.Wait());
}

TEST_F(Bounding, WaitingCallsWhichEndWithTheirConnection) {
  Serve({.max_waiting_calls = 1});
  Relay relay(scratch_ / "relay", path_ + "/socket");
  Store gone = Must(Connect(relay.address()));
  Owner absent = Register(gone);
  Pending<bool> waiting = absent.WaitRunnableAsync(absl::InfiniteDuration());
  ASSERT_OK(absent.Renew());

  Store client = Connect();
  Owner owner = Register(client);
  EXPECT_ERROR(owner.WaitRunnableAsync(kTick).Wait(), Error::kBusy, "max_waiting_calls");
  EXPECT_OK(owner.WaitRunnable(absl::ZeroDuration()));
  relay.SetDown(true);
  relay.Cut();
  EXPECT_OK(owner.WaitRunnable(kTick)) << "a blocking call waits out `busy`";
}

TEST_F(Bounding, SnapshotsWhichEndWithTheirConnection) {
  Serve({.max_snapshots = 1});
  Store first = Connect();
  Store second = Connect();
  EXPECT_OK(first.TakeSnapshot());
  const Snapshot kept = Must(first.TakeSnapshot());
  EXPECT_ERROR(second.TakeSnapshot(), Error::kTooLarge, "max_snapshots");
  EXPECT_OK(first.Close());
  EXPECT_TRUE(Eventually([&] { return second.TakeSnapshot().ok(); }));
}

TEST_F(Bounding, UnreadAnswersAndAGrantThatIsWithheldIsReleased) {
  Serve({.max_unsent_bytes = 1 << 10});
  Owner local = Register(store_, "near");
  constexpr uint64_t kCount = 64;
  for (uint64_t n = 1; n <= kCount; ++n)
    ASSERT_OK(Hold(local, {0, n}, std::string(100'000, 's')).Release());
  Store client = Connect();
  Owner owner = Register(client);
  // It takes answers that come together.
  ASSERT_TRUE(Eventually([&] {
    std::vector<Pending<Loaded>> loads;
    for (uint64_t n = 1; n <= kCount; ++n) loads.push_back(owner.LoadAsync({0, n}));
    int busy = 0;
    for (Pending<Loaded>& load : loads) busy += ErrorOf(load.Wait().status()) == Error::kBusy;
    return busy > 0;
  }));
  EXPECT_TRUE(Eventually([&] { return Must(store_.Stats()).locked == 0; }));
  EXPECT_OK(owner.Load(kFirst));
}

TEST_F(Bounding, ReadersEachOfWhichSeesOneMoment) {
  Serve({.max_readers = 1});
  Owner local = Register(store_, "near");
  Lock lock = Hold(local, kFirst, std::string(3 << 20, 's'));
  const Lock other = Hold(local, kSecond, std::string(3 << 20, 't'));
  const ConnectOptions patient{.connect_timeout = kLongWait};
  auto reader = Must(ConnectReader(server_->address(), patient));
  ASSERT_OK(lock.Save({.state = "later"}));
  EXPECT_ERROR(ConnectReader(server_->address(), patient), Error::kBusy, "max_readers");
  const auto stop = [](Entry&& /*entry*/) { return MakeError(Error::kClosed, "enough"); };
  EXPECT_ERROR(reader->ForEach(stop), Error::kClosed, "enough");
  const WholeInstance instance = Must(reader->Get(kFirst));
  EXPECT_EQ(instance.state.size(), 3U << 20);
  EXPECT_EQ(instance.holder, local.id());
  EXPECT_ERROR(reader->Get({0, 3}), Error::kNotFound);
  reader.reset();
  ASSERT_TRUE(Eventually([&] {
    reader = ConnectReader(server_->address(), patient).value_or(nullptr);
    return reader != nullptr;
  }));
  server_->Stop();
  EXPECT_ERROR(reader->Get(kFirst), Error::kIoError);
}

}  // namespace
}  // namespace dormouse::test
