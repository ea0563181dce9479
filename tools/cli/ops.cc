#include "tools/cli/ops.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "api/json/reader.h"
#include "api/json/writer.h"
#include "dormouse/status_macros.h"

namespace dormouse::cli {
namespace {

// Each op names the fields that it takes, finishes reading them, and only then acts. It adds its
// results to a reply that is already open.
using Fields = json::ObjectReader;
using Reply = json::Writer;

absl::Status Invalid(std::string_view message) { return MakeError(Error::kInvalid, message); }

absl::Duration Milliseconds(uint64_t count) {
  constexpr uint64_t kMax = std::numeric_limits<int64_t>::max();
  return absl::Milliseconds(static_cast<int64_t>(std::min(count, kMax)));
}

// Finishes reading a command that names an owner, or a lock.
absl::StatusOr<Owner*> FinishWithOwner(Script& script, Fields& fields) {
  std::string label;
  fields.Required("owner", label);
  DM_RETURN_IF_ERROR(fields.Finish());
  return script.labels.FindOwner(label);
}

absl::StatusOr<Lock*> FinishWithLock(Script& script, Fields& fields) {
  std::string label;
  fields.Required("lock", label);
  DM_RETURN_IF_ERROR(fields.Finish());
  return script.labels.FindLock(label);
}

absl::StatusOr<InstanceId> FinishWithId(Fields& fields) {
  InstanceId id;
  fields.Required("id", id);
  DM_RETURN_IF_ERROR(fields.Finish());
  return id;
}

// An Instance or a Grant as replies show it: a state or a version that it lacks is null, where the
// struct has an empty one.
template <class T>
struct Shown {
  const T* instance;

  static void Fields(const Shown& self, auto&& visit) {
    const T& instance = *self.instance;
    T::Fields(instance, [&](const char* name, const auto& field) {
      const void* address = &field;
      const bool absent = (address == &instance.state && !instance.initialized) ||
                          (address == &instance.version && instance.version.empty());
      absent ? visit(name, std::nullopt) : visit(name, field);
    });
  }
};

absl::Status Adopt(Script& script, const std::string& label, const Owner& owner,
                   absl::StatusOr<Loaded> loaded, Reply& reply) {
  DM_RETURN_IF_ERROR(loaded.status());
  reply.Members(Shown<Grant>{&*loaded});
  script.labels.Bind(label, std::move(loaded->lock), owner.id());
  return absl::OkStatus();
}

absl::Status MoveClock(Script& script, Fields& fields, Reply& reply) {
  std::optional<uint64_t> advance_ms;
  std::optional<absl::Time> set;
  fields.Optional("advance_ms", advance_ms);
  fields.Optional("set", set);
  DM_RETURN_IF_ERROR(fields.Finish());
  if (script.clock == nullptr) return Invalid("clock needs the option --manual-clock");
  if (advance_ms.has_value() == set.has_value()) return Invalid("give either advance_ms or set");
  if (set) {
    script.clock->Set(*set);
  } else if (json::HasTextForm(script.clock->Now().wall + Milliseconds(*advance_ms))) {
    script.clock->Advance(Milliseconds(*advance_ms));
  } else {
    return Invalid("advance_ms would take the clock past the year 9999");
  }
  reply.Member("now", script.clock->Now().wall);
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
  script.labels.Bind(label, std::move(owner));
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
  uint64_t wait_ms = 0;
  fields.Required("locks", labels);
  fields.Optional("wait_ms", wait_ms);
  DM_ASSIGN_OR_RETURN(Owner* const owner, FinishWithOwner(script, fields));
  const absl::flat_hash_set<std::string_view> distinct(labels.begin(), labels.end());
  if (labels.empty() || distinct.size() != labels.size()) {
    return Invalid("locks must be one or more labels, all different");
  }
  DM_ASSIGN_OR_RETURN(std::vector<Loaded> claimed,
                      owner->Claim({.max = labels.size(), .wait = Milliseconds(wait_ms)}));
  std::vector<Shown<Grant>> shown;
  for (size_t i = 0; i < claimed.size(); ++i) {
    script.labels.Bind(labels[i], std::move(claimed[i].lock), owner->id());
    shown.push_back({&claimed[i]});
  }
  reply.Member("claimed", shown);
  return absl::OkStatus();
}

absl::Status WaitRunnable(Script& script, Fields& fields, Reply& reply) {
  uint64_t wait_ms = 0;
  fields.Optional("wait_ms", wait_ms);
  DM_ASSIGN_OR_RETURN(Owner* const owner, FinishWithOwner(script, fields));
  DM_ASSIGN_OR_RETURN(const bool runnable, owner->WaitRunnable(Milliseconds(wait_ms)));
  reply.Member("runnable", runnable);
  return absl::OkStatus();
}

absl::Status Save(Script& script, Fields& fields, Reply& /*reply*/) {
  Changes changes;
  fields.Members(changes);
  DM_ASSIGN_OR_RETURN(Lock* const lock, FinishWithLock(script, fields));
  const bool ends = EndsTheLock(changes);
  DM_RETURN_IF_ERROR(lock->Save(std::move(changes)));
  if (ends) script.labels.Ended(*lock);
  return absl::OkStatus();
}

absl::Status Release(Script& script, Fields& fields, Reply& /*reply*/) {
  std::optional<std::string> error;
  fields.Optional("error", error);
  DM_ASSIGN_OR_RETURN(Lock* const lock, FinishWithLock(script, fields));
  DM_RETURN_IF_ERROR(lock->Release(std::move(error)));
  script.labels.Ended(*lock);
  return absl::OkStatus();
}

absl::Status Get(Script& script, Fields& fields, Reply& reply) {
  DM_ASSIGN_OR_RETURN(const InstanceId id, FinishWithId(fields));
  DM_ASSIGN_OR_RETURN(const Instance instance, script.store.Get(id));
  reply.Members(Shown<Instance>{&instance});
  return absl::OkStatus();
}

absl::Status Unlock(Script& script, Fields& fields, Reply& /*reply*/) {
  DM_ASSIGN_OR_RETURN(const InstanceId id, FinishWithId(fields));
  DM_RETURN_IF_ERROR(script.store.Unlock(id));
  script.labels.Ended(id);
  return absl::OkStatus();
}

struct Op {
  const char* name;
  absl::Status (*run)(Script& script, Fields& fields, Reply& reply);
};

constexpr auto kOps = std::to_array<Op>({
    {"clock", MoveClock},
    {"register", Register},
    {"renew", Renew},
    {"unregister", Unregister},
    {"create", Create},
    {"load", Load},
    {"claim", Claim},
    {"wait_runnable", WaitRunnable},
    {"save", Save},
    {"release", Release},
    {"get", Get},
    {"unlock", Unlock},
});

// Found by json::ObjectReader, through its second argument.
absl::Status Read(const json::Node& node, Op& out) {
  const auto* op = std::ranges::find(kOps, node.value().text, &Op::name);
  if (op == kOps.end()) return node.MustBeOneOf(OpNames());
  out = *op;
  return absl::OkStatus();
}

absl::Status Run(Script& script, std::string_view command, Reply& reply) {
  DM_ASSIGN_OR_RETURN(const json::Value root, json::Parse(command));
  Fields fields{json::Node(root)};
  Op op{};
  fields.Required("op", op);
  return op.run != nullptr ? op.run(script, fields, reply) : fields.status();
}

}  // namespace

std::string Execute(Script& script, std::string_view command) {
  std::string text;
  Reply reply(text);
  reply.OpenObject();
  reply.Member("ok", true);
  if (const absl::Status status = Run(script, command, reply); !status.ok()) return Refusal(status);
  reply.CloseObject();
  return text;
}

std::string Refusal(const absl::Status& status) {
  std::string text;
  Reply reply(text);
  reply.OpenObject();
  reply.Member("ok", false);
  reply.Member("error", ErrorName(status));
  reply.Member("message", json::Prose{{status.message().data(), status.message().size()}});
  reply.CloseObject();
  return text;
}

std::string_view ErrorName(const absl::Status& status) {
  return NameOf(ErrorOf(status).value_or(Error::kIoError));
}

std::vector<const char*> OpNames() {
  std::vector<const char*> names(kOps.size());
  std::ranges::transform(kOps, names.begin(), &Op::name);
  return names;
}

}  // namespace dormouse::cli
