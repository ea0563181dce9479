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
      saves_(other.saves_),
      may_be_held_(std::exchange(other.may_be_held_, false)) {}

Lock& Lock::operator=(Lock&& other) noexcept {
  Lock replaced(std::move(other));
  std::swap(session_, replaced.session_);
  std::swap(token_, replaced.token_);
  std::swap(saves_, replaced.saves_);
  std::swap(may_be_held_, replaced.may_be_held_);
  return *this;
}

Lock::~Lock() {
  if (may_be_held_) session_->Forget(command::Release{.lock = token_});
}

absl::Status Lock::Save(Changes changes) {
  const bool ends = EndsTheLock(changes);
  absl::Status status =
      Session::Call<void>(session_.get(), command::Save{token_, std::move(changes), ++saves_});
  if (ends && status.ok()) may_be_held_ = false;
  return status;
}

Commit Lock::SaveAsync(Changes changes) {
  const bool ends = EndsTheLock(changes);
  bool accepted = false;
  Commit commit = Session::Start<void>(
      session_, command::Save{token_, std::move(changes), ++saves_}, token_.owner, &accepted);
  // A save that is still to be decided may yet be refused, so the destructor must release.
  if (ends && accepted) may_be_held_ = false;
  return commit;
}

absl::Status Lock::Release(std::optional<std::string> error) {
  absl::Status status =
      Session::Call<void>(session_.get(), command::Release{token_, std::move(error)});
  if (status.ok()) may_be_held_ = false;
  return status;
}

Commit Lock::ReleaseAsync(std::optional<std::string> error) {
  bool accepted = false;
  Commit commit = Session::Start<void>(session_, command::Release{token_, std::move(error)},
                                       token_.owner, &accepted);
  if (accepted) may_be_held_ = false;
  return commit;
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

absl::StatusOr<Store> Store::Wrap(std::unique_ptr<Backend> backend, bool polled) {
  if (backend == nullptr) return MakeError(Error::kInvalid, "the back end is null");
  DM_ASSIGN_OR_RETURN(auto dispatcher, internal::Dispatcher::Create(polled));
  return Store(std::make_shared<Session>(std::move(backend), std::move(dispatcher)));
}

Store::Store(std::shared_ptr<Session> session) : session_(std::move(session)) {}

Store& Store::operator=(Store&& other) noexcept {
  Store replaced(std::move(other));
  std::swap(session_, replaced.session_);
  return *this;
}

Store::~Store() { Close().IgnoreError(); }

absl::StatusOr<Owner> Store::Register(OwnerOptions options) {
  return Session::Call<Owner>(session_.get(), command::Register{std::move(options)});
}

Pending<Owner> Store::RegisterAsync(OwnerOptions options) {
  return Session::Start<Owner>(session_, command::Register{std::move(options)});
}

absl::StatusOr<Instance> Store::Get(InstanceId id) {
  return Session::Call<Instance>(session_.get(), command::Get{id});
}

Pending<Instance> Store::GetAsync(InstanceId id) {
  return Session::Start<Instance>(session_, command::Get{id});
}

absl::Status Store::Unlock(InstanceId id) {
  return Session::Call<void>(session_.get(), command::Unlock{id});
}

Commit Store::UnlockAsync(InstanceId id) {
  return Session::Start<void>(session_, command::Unlock{id});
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
