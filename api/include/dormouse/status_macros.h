// Early returns for absl::Status, used throughout the project. No other public header includes it.

#ifndef DORMOUSE_STATUS_MACROS_H_
#define DORMOUSE_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"

#define DM_RETURN_IF_ERROR(expression) \
  DM_RETURN_IF_ERROR_IMPL(DM_CONCATENATE(dm_status_, __COUNTER__), expression)

// DM_ASSIGN_OR_RETURN(auto file, files.Open(path, mode));
#define DM_ASSIGN_OR_RETURN(target, expression) \
  DM_ASSIGN_OR_RETURN_IMPL(DM_CONCATENATE(dm_result_, __COUNTER__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared.
#define DM_RETURN_IF_ERROR_IMPL(status, expression)                      \
  do {                                                                   \
    if (absl::Status status = (expression); !status.ok()) return status; \
  } while (false)

#define DM_ASSIGN_OR_RETURN_IMPL(result, target, expression) \
  auto result = (expression);                                \
  if (!result.ok()) return std::move(result).status();       \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define DM_CONCATENATE(a, b) DM_CONCATENATE_IMPL(a, b)
#define DM_CONCATENATE_IMPL(a, b) a##b

#endif  // DORMOUSE_STATUS_MACROS_H_
