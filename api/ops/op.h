// What the ops have in common.

#ifndef DORMOUSE_API_OPS_OP_H_
#define DORMOUSE_API_OPS_OP_H_

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "api/json/reader.h"
#include "api/json/writer.h"
#include "api/ops/script.h"
#include "dormouse/status_macros.h"

namespace dormouse::ops {

using Fields = json::ObjectReader;
using Reply = json::Writer;

// An op names the fields that it takes, finishes reading them, and only then acts. It adds its
// results to a reply that is already open.
struct Op {
  const char* name;
  absl::Status (*run)(Script& script, Fields& fields, Reply& reply);
  bool needs_labels = false;
};

std::vector<Op> HostOps();   // The calls of an owner and of its locks.
std::vector<Op> StoreOps();  // Changes that need no lock.
std::vector<Op> QueryOps();  // Those that change nothing.

inline absl::Status Invalid(std::string_view message) {
  return MakeError(Error::kInvalid, message);
}

inline absl::StatusOr<InstanceId> FinishWithId(Fields& fields) {
  InstanceId id;
  fields.Required("id", id);
  DM_RETURN_IF_ERROR(fields.Finish());
  return id;
}

// A Summary, an Instance or a Grant as replies show it: a state or a version that it lacks is null,
// where the struct has an empty one.
template <class T>
struct Shown {
  const T* instance;

  static void Fields(const Shown& self, auto&& visit) {
    T::Fields(*self.instance, [&](const char* name, const auto& field) {
      self.Lacks(&field) ? visit(name, std::nullopt) : visit(name, field);
    });
  }

  bool Lacks(const void* field) const {
    if constexpr (std::derived_from<T, Instance>) {
      if (field == &instance->state) return !instance->initialized;
    }
    return field == &instance->version && instance->version.empty();
  }
};

}  // namespace dormouse::ops

#endif  // DORMOUSE_API_OPS_OP_H_
