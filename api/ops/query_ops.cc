// The ops that only read.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "api/ops/op.h"

namespace dormouse::ops {
namespace {

absl::Status Get(Script& script, Fields& fields, Reply& reply) {
  DM_ASSIGN_OR_RETURN(const InstanceId id, FinishWithId(fields));
  DM_ASSIGN_OR_RETURN(const Instance instance, script.store.Get(id));
  reply.Members(Shown<Instance>{&instance});
  return absl::OkStatus();
}

absl::Status List(Script& script, Fields& fields, Reply& reply) {
  Filter filter;
  Paging paging;
  fields.Members(filter);
  fields.Members(paging);
  DM_RETURN_IF_ERROR(fields.Finish());
  DM_ASSIGN_OR_RETURN(const Listing page, script.store.List(std::move(filter), std::move(paging)));
  std::vector<Shown<Summary>> shown;
  shown.reserve(page.instances.size());
  for (const Summary& summary : page.instances) shown.push_back({&summary});
  reply.Member("instances", shown);
  reply.Member("cursor", page.cursor);
  return absl::OkStatus();
}

absl::Status Count(Script& script, Fields& fields, Reply& reply) {
  Filter filter;
  fields.Members(filter);
  DM_RETURN_IF_ERROR(fields.Finish());
  DM_ASSIGN_OR_RETURN(const uint64_t count, script.store.Count(std::move(filter)));
  reply.Member("count", count);
  return absl::OkStatus();
}

absl::Status DeadLetters(Script& script, Fields& fields, Reply& reply) {
  Paging paging{.limit = 10'000};  // With no fields, it shows as many as a page can hold.
  fields.Members(paging);
  DM_RETURN_IF_ERROR(fields.Finish());
  DM_ASSIGN_OR_RETURN(const DeadLetterListing page, script.store.DeadLetters(std::move(paging)));
  reply.Members(page);
  return absl::OkStatus();
}

absl::Status Explain(Script& script, Fields& fields, Reply& reply) {
  DM_ASSIGN_OR_RETURN(const InstanceId id, FinishWithId(fields));
  DM_ASSIGN_OR_RETURN(const Explanation explanation, script.store.Explain(id));
  reply.Members(explanation);
  return absl::OkStatus();
}

absl::Status Activatable(Script& script, Fields& fields, Reply& reply) {
  absl::Duration wait;
  fields.Optional("wait", wait);
  DM_RETURN_IF_ERROR(fields.Finish());
  DM_ASSIGN_OR_RETURN(const std::vector<std::string> types, script.store.Activatable(wait));
  reply.Member("types", types);
  return absl::OkStatus();
}

absl::Status ShowStats(Script& script, Fields& fields, Reply& reply) {
  DM_RETURN_IF_ERROR(fields.Finish());
  DM_ASSIGN_OR_RETURN(const Stats stats, script.store.Stats());
  reply.Members(stats);
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> QueryOps() {
  return {{"get", Get},         {"list", List},
          {"count", Count},     {"dead_letters", DeadLetters},
          {"explain", Explain}, {"activatable", Activatable},
          {"stats", ShowStats}};
}

}  // namespace dormouse::ops
