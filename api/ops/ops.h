// The commands of `dormouse batch` and of dormouse_json(). docs/batch.md describes each.

#ifndef DORMOUSE_API_OPS_OPS_H_
#define DORMOUSE_API_OPS_OPS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "api/ops/script.h"

namespace dormouse::ops {

// Carries out one command, and returns its reply. Both are JSON.
std::string Execute(Script& script, std::string_view command);

// The same, but a refusal is a status.
absl::StatusOr<std::string> TryExecute(Script& script, std::string_view command);

// The reply that reports `status`, which is not OK.
std::string Refusal(const absl::Status& status);

// The name of the error that `status` carries.
std::string_view ErrorName(const absl::Status& status);

std::vector<const char*> OpNames();

}  // namespace dormouse::ops

#endif  // DORMOUSE_API_OPS_OPS_H_
