#include "dormouse/store.h"

#include <utility>

#include "api/store/session.h"
#include "dormouse/status_macros.h"

namespace dormouse {

using internal::Session;

Lock::Lock(std::shared_ptr<Session> session, LockToken token)
    : session_(std::move(session)), token_(token), may_be_held_(true) {}

Lock::Lock(Lock&& other) noexcept
    : session_(std::move(other.session_)),
      token_(other.token_),
      may_be_held_(std::exchange(other.may_be_held_, false)) {}

Lock& Lock::operator=(Lock&& other) noexcept {
  Lock replaced(std::move(other));
  std::swap(session_, replaced.session_);
  std::swap(token_, replaced.token_);
  std::swap(may_be_held_, replaced.may_be_held_);
  return *this;
}

Lock::~Lock() {
  if (may_be_held_) session_->Forget(command::Release{.lock = token_});
}

absl::Status Lock::End(Command&& command, bool ends) {
  absl::Status status = Session::Call<void>(session_.get(), std::move(command));
  if (ends && status.ok()) may_be_held_ = false;
  return status;
}

Commit Lock::EndAsync(Command&& command, bool ends) {
  bool accepted = false;
  Commit commit = Session::Start<void>(session_, std::move(command), token_.owner, &accepted);
  // A call that is still to be decided may yet be refused, so the destructor must release.
  if (ends && accepted) may_be_held_ = false;
  return commit;
}

absl::Status Lock::Save(Changes changes) {
  const bool ends = EndsTheLock(changes);
  return End(Command(std::in_place_type<command::Save>, token_, std::move(changes)), ends);
}

Commit Lock::SaveAsync(Changes changes) {
  const bool ends = EndsTheLock(changes);
  return EndAsync(Command(std::in_place_type<command::Save>, token_, std::move(changes)), ends);
}

absl::Status Lock::Release(std::optional<std::string> error) {
  return End(command::Release{token_, std::move(error)}, /*ends=*/true);
}

Commit Lock::ReleaseAsync(std::optional<std::string> error) {
  return EndAsync(command::Release{token_, std::move(error)}, /*ends=*/true);
}

absl::Status Lock::ReleaseUnstarted() {
  return End(command::Release{.lock = token_, .unstarted = true}, /*ends=*/true);
}

Commit Lock::ReleaseUnstartedAsync() {
  return EndAsync(command::Release{.lock = token_, .unstarted = true}, /*ends=*/true);
}

absl::StatusOr<News> Lock::Refresh(absl::Duration wait) {
  return Session::Call<News>(session_.get(), command::Refresh{token_, wait});
}

Pending<News> Lock::RefreshAsync(absl::Duration wait) {
  return Session::Start<News>(session_, command::Refresh{token_, wait});
}

Owner::Owner(std::shared_ptr<Session> session, OwnerId id)
    : session_(std::move(session)), id_(id) {}

Owner& Owner::operator=(Owner&& other) noexcept {
  Owner replaced(std::move(other));
  std::swap(session_, replaced.session_);
  std::swap(id_, replaced.id_);
  return *this;
}

Owner::~Owner() {
  if (session_ != nullptr) session_->Forget(command::Unregister{id_});
}

absl::StatusOr<Loaded> Owner::Create(InstanceId id, std::string type, LoadOptions options) {
  return Session::Call<Loaded>(session_.get(), command::Create{id_, {id, std::move(type)}, options},
                               id_);
}

Pending<Loaded> Owner::CreateAsync(InstanceId id, std::string type, LoadOptions options) {
  return Session::Start<Loaded>(session_, command::Create{id_, {id, std::move(type)}, options},
                                id_);
}

absl::StatusOr<Loaded> Owner::Load(InstanceId id, LoadOptions options) {
  return Session::Call<Loaded>(session_.get(), command::Load{id_, id, options}, id_);
}

Pending<Loaded> Owner::LoadAsync(InstanceId id, LoadOptions options) {
  return Session::Start<Loaded>(session_, command::Load{id_, id, options}, id_);
}

absl::StatusOr<Loaded> Owner::LoadByKey(std::string key, LoadOptions options) {
  return Session::Call<Loaded>(session_.get(), command::LoadByKey{id_, std::move(key), {}, options},
                               id_);
}

Pending<Loaded> Owner::LoadByKeyAsync(std::string key, LoadOptions options) {
  return Session::Start<Loaded>(session_, command::LoadByKey{id_, std::move(key), {}, options},
                                id_);
}

absl::StatusOr<Loaded> Owner::LoadOrCreate(std::string key, NewInstance instance,
                                           LoadOptions options) {
  return Session::Call<Loaded>(
      session_.get(), command::LoadByKey{id_, std::move(key), std::move(instance), options}, id_);
}

Pending<Loaded> Owner::LoadOrCreateAsync(std::string key, NewInstance instance,
                                         LoadOptions options) {
  return Session::Start<Loaded>(
      session_, command::LoadByKey{id_, std::move(key), std::move(instance), options}, id_);
}

absl::StatusOr<std::vector<Loaded>> Owner::Claim(ClaimOptions options) {
  return Session::Call<std::vector<Loaded>>(session_.get(), command::Claim{id_, options}, id_);
}

Pending<std::vector<Loaded>> Owner::ClaimAsync(ClaimOptions options) {
  return Session::Start<std::vector<Loaded>>(session_, command::Claim{id_, options}, id_);
}

absl::StatusOr<bool> Owner::WaitRunnable(absl::Duration wait) {
  return Session::Call<bool>(session_.get(), command::WaitRunnable{id_, wait});
}

Pending<bool> Owner::WaitRunnableAsync(absl::Duration wait) {
  return Session::Start<bool>(session_, command::WaitRunnable{id_, wait});
}

absl::Status Owner::Renew() { return Session::Call<void>(session_.get(), command::Renew{id_}); }

Commit Owner::RenewAsync() { return Session::Start<void>(session_, command::Renew{id_}); }

absl::Status Owner::Unregister() {
  return Session::Call<void>(session_.get(), command::Unregister{id_});
}

Commit Owner::UnregisterAsync() { return Session::Start<void>(session_, command::Unregister{id_}); }

Queries::Queries(std::shared_ptr<Session> session, SnapshotId snapshot)
    : session_(std::move(session)), snapshot_(snapshot) {}

void Queries::Swap(Queries& other) noexcept {
  std::swap(session_, other.session_);
  std::swap(snapshot_, other.snapshot_);
}

absl::StatusOr<Instance> Queries::Get(InstanceId id) {
  return Session::Call<Instance>(session_.get(), command::Get{id, snapshot_});
}

Pending<Instance> Queries::GetAsync(InstanceId id) {
  return Session::Start<Instance>(session_, command::Get{id, snapshot_});
}

absl::StatusOr<Listing> Queries::List(Filter filter, Paging paging) {
  return Session::Call<Listing>(session_.get(),
                                command::List{std::move(filter), std::move(paging), snapshot_});
}

Pending<Listing> Queries::ListAsync(Filter filter, Paging paging) {
  return Session::Start<Listing>(session_,
                                 command::List{std::move(filter), std::move(paging), snapshot_});
}

absl::StatusOr<uint64_t> Queries::Count(Filter filter) {
  return Session::Call<uint64_t>(session_.get(), command::Count{std::move(filter), snapshot_});
}

Pending<uint64_t> Queries::CountAsync(Filter filter) {
  return Session::Start<uint64_t>(session_, command::Count{std::move(filter), snapshot_});
}

absl::StatusOr<DeadLetterListing> Queries::DeadLetters(Paging paging) {
  return Session::Call<DeadLetterListing>(session_.get(),
                                          command::DeadLetters{std::move(paging), snapshot_});
}

Pending<DeadLetterListing> Queries::DeadLettersAsync(Paging paging) {
  return Session::Start<DeadLetterListing>(session_,
                                           command::DeadLetters{std::move(paging), snapshot_});
}

Snapshot::Snapshot(std::shared_ptr<Session> session, SnapshotId id)
    : Queries(std::move(session), id) {}

Snapshot& Snapshot::operator=(Snapshot&& other) noexcept {
  Snapshot replaced(std::move(other));
  Swap(replaced);
  return *this;
}

Snapshot::~Snapshot() {
  if (session_ != nullptr) session_->Forget(command::DropSnapshot{snapshot_});
}

absl::StatusOr<Store> Store::Wrap(std::unique_ptr<Backend> backend, bool polled) {
  if (backend == nullptr) return MakeError(Error::kInvalid, "the back end is null");
  DM_ASSIGN_OR_RETURN(auto dispatcher, internal::Dispatcher::Create(polled));
  return Store(std::make_shared<Session>(std::move(backend), std::move(dispatcher)));
}

Store::Store(std::shared_ptr<Session> session) : Queries(std::move(session), SnapshotId{}) {}

Store& Store::operator=(Store&& other) noexcept {
  Store replaced(std::move(other));
  Swap(replaced);
  return *this;
}

Store::~Store() { Close().IgnoreError(); }

absl::StatusOr<Owner> Store::Register(OwnerOptions options) {
  return Session::Call<Owner>(session_.get(), command::Register{std::move(options)});
}

Pending<Owner> Store::RegisterAsync(OwnerOptions options) {
  return Session::Start<Owner>(session_, command::Register{std::move(options)});
}

absl::StatusOr<bool> Store::Post(Outgoing message) {
  return Session::Call<bool>(session_.get(), command::Post{std::move(message)});
}

Pending<bool> Store::PostAsync(Outgoing message) {
  return Session::Start<bool>(session_, command::Post{std::move(message)});
}

absl::Status Store::Repost(uint64_t number, std::optional<InstanceId> id) {
  return Session::Call<void>(session_.get(), command::Repost{number, id});
}

Commit Store::RepostAsync(uint64_t number, std::optional<InstanceId> id) {
  return Session::Start<void>(session_, command::Repost{number, id});
}

absl::Status Store::Control(Action action, InstanceId id, ControlOptions options) {
  return Session::Call<void>(session_.get(), command::Control{action, id, std::move(options)});
}

Commit Store::ControlAsync(Action action, InstanceId id, ControlOptions options) {
  return Session::Start<void>(session_, command::Control{action, id, std::move(options)});
}

absl::StatusOr<Purged> Store::Purge(PurgeFilter filter) {
  return Session::Call<Purged>(session_.get(), command::Purge{std::move(filter)});
}

Pending<Purged> Store::PurgeAsync(PurgeFilter filter) {
  return Session::Start<Purged>(session_, command::Purge{std::move(filter)});
}

absl::StatusOr<Happenings> Store::Follow(uint64_t cursor, absl::Duration wait) {
  return Session::Call<Happenings>(session_.get(), command::Follow{cursor, wait});
}

Pending<Happenings> Store::FollowAsync(uint64_t cursor, absl::Duration wait) {
  return Session::Start<Happenings>(session_, command::Follow{cursor, wait});
}

std::shared_ptr<Backend> Store::backend() const {
  return {session_, session_ ? &session_->backend() : nullptr};
}

absl::StatusOr<BackupInfo> Store::Backup(std::string directory, BackupOptions options) {
  return Session::Call<BackupInfo>(session_.get(), command::Backup{std::move(directory), options});
}

Pending<BackupInfo> Store::BackupAsync(std::string directory, BackupOptions options) {
  return Session::Start<BackupInfo>(session_, command::Backup{std::move(directory), options});
}

absl::StatusOr<Snapshot> Store::TakeSnapshot() {
  return Session::Call<Snapshot>(session_.get(), command::TakeSnapshot{});
}

Pending<Snapshot> Store::TakeSnapshotAsync() {
  return Session::Start<Snapshot>(session_, command::TakeSnapshot{});
}

absl::StatusOr<Explanation> Store::Explain(InstanceId id) {
  return Session::Call<Explanation>(session_.get(), command::Explain{id});
}

Pending<Explanation> Store::ExplainAsync(InstanceId id) {
  return Session::Start<Explanation>(session_, command::Explain{id});
}

absl::StatusOr<std::vector<std::string>> Store::Activatable(absl::Duration wait) {
  return Session::Call<std::vector<std::string>>(session_.get(), command::Activatable{wait});
}

Pending<std::vector<std::string>> Store::ActivatableAsync(absl::Duration wait) {
  return Session::Start<std::vector<std::string>>(session_, command::Activatable{wait});
}

absl::StatusOr<dormouse::Stats> Store::Stats() {
  return Session::Call<dormouse::Stats>(session_.get(), command::Stats{});
}

Pending<dormouse::Stats> Store::StatsAsync() {
  return Session::Start<dormouse::Stats>(session_, command::Stats{});
}

int Store::descriptor() const { return session_ ? session_->dispatcher().descriptor() : -1; }

size_t Store::Poll() {
  const std::shared_ptr<Session> session = session_;  // A callback may destroy the store.
  return session ? session->dispatcher().Poll() : 0;
}

absl::Status Store::Close() {
  const std::shared_ptr<Session> session = session_;
  if (session == nullptr) return absl::OkStatus();
  absl::Status status = session->backend().Close();
  session->dispatcher().Stop();
  return status;
}

}  // namespace dormouse
