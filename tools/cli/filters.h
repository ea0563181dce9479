// Choosing instances and dead letters by options, and going through those that match.

#ifndef DORMOUSE_TOOLS_CLI_FILTERS_H_
#define DORMOUSE_TOOLS_CLI_FILTERS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "dormouse/admin.h"
#include "tools/cli/command.h"

namespace dormouse::cli {

// --NAME-from and --NAME-until.
class RangeOptions {
 public:
  void Declare(Command& command, const std::string& name, const std::string& subject);
  absl::StatusOr<TimeRange> Parse(absl::Time now) const;

 private:
  std::string option_;
  std::optional<std::string> from_;
  std::optional<std::string> until_;
};

bool Contains(const TimeRange& range, absl::Time time);

// An option for each field of a Filter but `key`, which some commands take as the instance's name.
class FilterOptions {
 public:
  void Declare(Command& command);
  absl::StatusOr<Filter> Parse(absl::Time now) const;

 private:
  struct Choice {
    bool yes = false;
    bool no = false;
  };

  Filter verbatim_;
  std::optional<std::string> status_;
  Choice initialized_;
  Choice suspended_;
  Choice locked_;
  std::optional<std::string> locked_for_;
  std::optional<uint64_t> min_attempts_;
  RangeOptions due_;
  RangeOptions created_;
  RangeOptions updated_;
  std::vector<std::string> properties_;
};

bool MatchesEverything(const Filter& filter);

// `visit` returns whether to go on.
absl::Status ForEachMatch(const Reader& reader, const Filter& filter,
                          absl::FunctionRef<absl::StatusOr<bool>(const Summary&)> visit);

struct LetterFilter {
  std::optional<uint64_t> number{};
  std::optional<Undeliverable> cause{};
  std::optional<InstanceId> id{};
  std::optional<std::string> key{};
  TimeRange died{};

  bool MatchesEverything() const {
    return !number && !cause && !id && !key && !died.from && !died.until;
  }
};

class LetterOptions {
 public:
  void Declare(Command& command);
  absl::StatusOr<LetterFilter> Parse(absl::Time now) const;

 private:
  LetterFilter verbatim_;
  std::optional<std::string> cause_;
  std::optional<std::string> id_;
  RangeOptions died_;
};

// In the order of their arrival. `visit` returns whether to go on.
absl::Status ForEachMatch(const Reader& reader, const LetterFilter& filter,
                          absl::FunctionRef<absl::StatusOr<bool>(const DeadLetter&)> visit);

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_FILTERS_H_
