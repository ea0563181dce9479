// The ops that a host uses: those of an owner and of its locks.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "api/ops/op.h"

namespace dormouse::ops {
namespace {

// Finishes reading a command that names an owner, or a lock.
absl::StatusOr<Owner*> FinishWithOwner(Script& script, Fields& fields) {
  std::string label;
  fields.Required("owner", label);
  DM_RETURN_IF_ERROR(fields.Finish());
  return script.labels->FindOwner(label);
}

absl::StatusOr<Lock*> FinishWithLock(Script& script, Fields& fields) {
  std::string label;
  fields.Required("lock", label);
  DM_RETURN_IF_ERROR(fields.Finish());
  return script.labels->FindLock(label);
}

absl::Status Adopt(Script& script, const std::string& label, const Owner& owner,
                   absl::StatusOr<Loaded> loaded, Reply& reply) {
  DM_RETURN_IF_ERROR(loaded.status());
  reply.Members(Shown<Grant>{&*loaded});
  script.labels->Bind(label, std::move(loaded->lock), owner.id());
  return absl::OkStatus();
}

absl::Status Register(Script& script, Fields& fields, Reply& /*reply*/) {
  std::string label;
  OwnerOptions options{.locks = script.lock_settings, .auto_renew = false};
  fields.Required("owner", label);
  fields.Require({"machine", "types"});
  fields.Members(options);
  DM_RETURN_IF_ERROR(fields.Finish());
  DM_ASSIGN_OR_RETURN(Owner owner, script.store.Register(std::move(options)));
  script.labels->Bind(label, std::move(owner));
  return absl::OkStatus();
}

absl::Status Renew(Script& script, Fields& fields, Reply& /*reply*/) {
  DM_ASSIGN_OR_RETURN(Owner* const owner, FinishWithOwner(script, fields));
  return owner->Renew();
}

absl::Status Unregister(Script& script, Fields& fields, Reply& /*reply*/) {
  DM_ASSIGN_OR_RETURN(Owner* const owner, FinishWithOwner(script, fields));
  return owner->Unregister();
}

absl::Status Create(Script& script, Fields& fields, Reply& reply) {
  std::string label;
  NewInstance instance;
  LoadOptions options;
  fields.Required("lock", label);
  fields.Require({"id", "type"});
  fields.Members(instance);
  fields.Members(options);
  DM_ASSIGN_OR_RETURN(Owner* const owner, FinishWithOwner(script, fields));
  return Adopt(script, label, *owner, owner->Create(instance.id, std::move(instance.type), options),
               reply);
}

absl::Status Load(Script& script, Fields& fields, Reply& reply) {
  std::string label;
  std::optional<InstanceId> id;
  std::optional<std::string> key;
  std::optional<NewInstance> create;
  LoadOptions options;
  fields.Required("lock", label);
  fields.Optional("id", id);
  fields.Optional("key", key);
  fields.Optional("create", create);
  fields.Members(options);
  DM_ASSIGN_OR_RETURN(Owner* const owner, FinishWithOwner(script, fields));
  if (id.has_value() == key.has_value()) return Invalid("give either id or key");
  if (id && create) return Invalid("create goes with key, not with id");
  const auto load = [&] {
    if (!key) return owner->Load(*id, options);
    if (create) return owner->LoadOrCreate(*std::move(key), *std::move(create), options);
    return owner->LoadByKey(*std::move(key), options);
  };
  return Adopt(script, label, *owner, load(), reply);
}

absl::Status Claim(Script& script, Fields& fields, Reply& reply) {
  std::vector<std::string> labels;
  absl::Duration wait;
  fields.Required("locks", labels);
  fields.Optional("wait", wait);
  DM_ASSIGN_OR_RETURN(Owner* const owner, FinishWithOwner(script, fields));
  const absl::flat_hash_set<std::string_view> distinct(labels.begin(), labels.end());
  if (labels.empty() || distinct.size() != labels.size()) {
    return Invalid("locks must be one or more labels, all different");
  }
  DM_ASSIGN_OR_RETURN(std::vector<Loaded> claimed,
                      owner->Claim({.max = labels.size(), .wait = wait}));
  std::vector<Shown<Grant>> shown;
  for (size_t i = 0; i < claimed.size(); ++i) {
    script.labels->Bind(labels[i], std::move(claimed[i].lock), owner->id());
    shown.push_back({&claimed[i]});
  }
  reply.Member("claimed", shown);
  return absl::OkStatus();
}

absl::Status WaitRunnable(Script& script, Fields& fields, Reply& reply) {
  absl::Duration wait;
  fields.Optional("wait", wait);
  DM_ASSIGN_OR_RETURN(Owner* const owner, FinishWithOwner(script, fields));
  DM_ASSIGN_OR_RETURN(const bool runnable, owner->WaitRunnable(wait));
  reply.Member("runnable", runnable);
  return absl::OkStatus();
}

absl::Status Save(Script& script, Fields& fields, Reply& /*reply*/) {
  Changes changes;
  fields.Members(changes);
  DM_ASSIGN_OR_RETURN(Lock* const lock, FinishWithLock(script, fields));
  const bool ends = EndsTheLock(changes);
  DM_RETURN_IF_ERROR(lock->Save(std::move(changes)));
  if (ends) script.labels->Ended(*lock);
  return absl::OkStatus();
}

absl::Status Release(Script& script, Fields& fields, Reply& /*reply*/) {
  std::optional<std::string> error;
  bool unstarted = false;
  fields.Optional("error", error);
  fields.Optional("unstarted", unstarted);
  DM_ASSIGN_OR_RETURN(Lock* const lock, FinishWithLock(script, fields));
  if (error && unstarted) return Invalid("give either error or unstarted");
  DM_RETURN_IF_ERROR(unstarted ? lock->ReleaseUnstarted() : lock->Release(std::move(error)));
  script.labels->Ended(*lock);
  return absl::OkStatus();
}

absl::Status Refresh(Script& script, Fields& fields, Reply& reply) {
  absl::Duration wait;
  fields.Optional("wait", wait);
  DM_ASSIGN_OR_RETURN(Lock* const lock, FinishWithLock(script, fields));
  DM_ASSIGN_OR_RETURN(const News news, lock->Refresh(wait));
  reply.Members(news);
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> HostOps() {
  std::vector<Op> ops{{"register", Register},
                      {"renew", Renew},
                      {"unregister", Unregister},
                      {"create", Create},
                      {"load", Load},
                      {"claim", Claim},
                      {"wait_runnable", WaitRunnable},
                      {"save", Save},
                      {"release", Release},
                      {"refresh", Refresh}};
  for (Op& op : ops) op.needs_labels = true;
  return ops;
}

}  // namespace dormouse::ops
