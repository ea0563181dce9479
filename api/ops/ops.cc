#include "api/ops/ops.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "api/ops/op.h"

namespace dormouse::ops {
namespace {

const std::vector<Op>& Ops() {
  static const std::vector<Op> ops = [] {
    std::vector<Op> all;
    for (const std::vector<Op>& group : {HostOps(), StoreOps(), QueryOps()}) {
      all.insert(all.end(), group.begin(), group.end());
    }
    return all;
  }();
  return ops;
}

struct Chosen {
  const Op* op = nullptr;
};

// Found by json::ObjectReader, through its second argument.
absl::Status Read(const json::Node& node, Chosen& out) {
  const auto op = std::ranges::find(Ops(), node.value().text, &Op::name);
  if (op == Ops().end()) return node.MustBeOneOf(OpNames());
  out.op = &*op;
  return absl::OkStatus();
}

absl::Status Run(Script& script, std::string_view command, Reply& reply) {
  DM_ASSIGN_OR_RETURN(const json::Value root, json::Parse(command));
  Fields fields{json::Node(root)};
  Chosen chosen;
  fields.Required("op", chosen);
  if (chosen.op == nullptr) return fields.status();
  if (chosen.op->needs_labels && !script.labels) {
    return Invalid(absl::StrFormat("%s acts on an owner or a lock, so it has a call of its own",
                                   chosen.op->name));
  }
  return chosen.op->run(script, fields, reply);
}

}  // namespace

absl::StatusOr<std::string> TryExecute(Script& script, std::string_view command) {
  std::string text;
  Reply reply(text);
  reply.OpenObject();
  reply.Member("ok", true);
  DM_RETURN_IF_ERROR(Run(script, command, reply));
  reply.CloseObject();
  return text;
}

std::string Execute(Script& script, std::string_view command) {
  absl::StatusOr<std::string> reply = TryExecute(script, command);
  return reply.ok() ? *std::move(reply) : Refusal(reply.status());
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
  std::vector<const char*> names(Ops().size());
  std::ranges::transform(Ops(), names.begin(), &Op::name);
  return names;
}

}  // namespace dormouse::ops
