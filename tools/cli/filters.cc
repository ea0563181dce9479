#include "tools/cli/filters.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_format.h"
#include "api/json/writer.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/cli/arguments.h"

namespace dormouse::cli {
namespace {

constexpr uint64_t kPageLimit = 1000;

constexpr const char* kFilterHelp =
    R"(An instance matches if it meets every option. TIME is RFC 3339 (2030-01-01T09:00:00Z),
now, or a time from now (-2h, +7d). In --property, 42, 4.2, true and RFC 3339 are a
number, a truth value and a time. Anything else is text, as is "42" with its quotes.)";

}  // namespace

void RangeOptions::Declare(Command& command, const std::string& name, const std::string& subject) {
  option_ = "--" + name;
  command.Optional(option_ + "-from TIME", from_, subject + " at or after TIME");
  command.Optional(option_ + "-until TIME", until_, subject + " before TIME");
}

absl::StatusOr<TimeRange> RangeOptions::Parse(absl::Time now) const {
  TimeRange range;
  if (from_) {
    DM_ASSIGN_OR_RETURN(range.from, ParseTime(option_ + "-from", *from_, now));
  }
  if (until_) {
    DM_ASSIGN_OR_RETURN(range.until, ParseTime(option_ + "-until", *until_, now));
  }
  if (range.from && range.until && *range.from >= *range.until) {
    return MakeError(Error::kInvalid,
                     absl::StrFormat("%s-from must be earlier than %s-until", option_, option_));
  }
  return range;
}

bool Contains(const TimeRange& range, absl::Time time) {
  return (!range.from || time >= *range.from) && (!range.until || time < *range.until);
}

void FilterOptions::Declare(Command& command) {
  command.Optional("--type TYPE", verbatim_.type, "Of this type");
  command.Optional("--version VERSION", verbatim_.version, "Of this version of its workflow");
  command.Optional("--status STATUS", status_, absl::StrJoin(Names(ExecutionStatus{}), ", "));
  command.Optional("--initialized", initialized_.yes, "It has saved a state");
  command.Optional("--uninitialized", initialized_.no, "It has never saved a state");
  command.Optional("--suspended", suspended_.yes, "It is suspended");
  command.Optional("--unsuspended", suspended_.no, "It is not suspended");
  command.Optional("--suspension-reason TEXT", verbatim_.suspension_reason,
                   "Suspended with this reason, such as quarantined");
  command.Optional("--locked", locked_.yes, "A host holds its lock");
  command.Optional("--unlocked", locked_.no, "No host holds its lock");
  command.Optional("--locked-by MACHINE", verbatim_.locked_by, "Locked by a host on this machine");
  command.Optional("--locked-for DURATION", locked_for_, "Locked for at least so long");
  command.Optional("--min-attempts N", min_attempts_, "Claimed at least N times without a save");
  due_.Declare(command, "due", "Its earliest timer is due");
  created_.Declare(command, "created", "Created");
  updated_.Declare(command, "updated", "Last saved");
  command.Optional("--property CONDITION", properties_, "NAME=VALUE, NAME>=VALUE or NAME<VALUE");
  command.details += (command.details.empty() ? "" : "\n\n") + std::string(kFilterHelp);
}

absl::StatusOr<Filter> FilterOptions::Parse(absl::Time now) const {
  Filter filter = verbatim_;
  for (const auto& [name, choice, field] :
       {std::tuple("initialized", initialized_, &filter.initialized),
        std::tuple("suspended", suspended_, &filter.suspended),
        std::tuple("locked", locked_, &filter.locked)}) {
    if (choice.yes && choice.no) {
      return MakeError(Error::kInvalid, absl::StrFormat("--%s excludes --un%s", name, name));
    }
    if (choice.yes || choice.no) *field = choice.yes;
  }
  if (status_) {
    DM_ASSIGN_OR_RETURN(filter.status, ParseName<ExecutionStatus>("--status", *status_));
  }
  if (locked_for_) {
    DM_ASSIGN_OR_RETURN(filter.locked_for, ParseDuration("--locked-for", *locked_for_));
  }
  filter.min_attempts =
      static_cast<uint32_t>(std::min<uint64_t>(min_attempts_.value_or(0), UINT32_MAX));
  DM_ASSIGN_OR_RETURN(filter.due, due_.Parse(now));
  DM_ASSIGN_OR_RETURN(filter.created, created_.Parse(now));
  DM_ASSIGN_OR_RETURN(filter.updated, updated_.Parse(now));
  for (const std::string& condition : properties_) {
    DM_ASSIGN_OR_RETURN(filter.properties.emplace_back(), ParseCondition("--property", condition));
  }
  return filter;
}

bool MatchesEverything(const Filter& filter) {
  return json::ToJson(filter) == json::ToJson(Filter{});
}

absl::Status ForEachMatch(const Reader& reader, const Filter& filter,
                          absl::FunctionRef<absl::StatusOr<bool>(const Summary&)> visit) {
  Paging paging{.limit = kPageLimit};
  do {
    DM_ASSIGN_OR_RETURN(const Listing page, reader.List(filter, paging));
    for (const Summary& instance : page.instances) {
      DM_ASSIGN_OR_RETURN(const bool go_on, visit(instance));
      if (!go_on) return absl::OkStatus();
    }
    paging.cursor = page.cursor;
  } while (!paging.cursor.empty());
  return absl::OkStatus();
}

void LetterOptions::Declare(Command& command) {
  command.Optional("NUMBER", verbatim_.number, "The number of one dead letter");
  command.Optional("--cause CAUSE", cause_, absl::StrJoin(Names(Undeliverable{}), ", "));
  command.Optional("--id ID", id_, "It was sent to this id, given in full");
  command.Optional("--key KEY", verbatim_.key, "It was sent to this key");
  died_.Declare(command, "died", "It became a dead letter");
}

absl::StatusOr<LetterFilter> LetterOptions::Parse(absl::Time now) const {
  LetterFilter filter = verbatim_;
  if (cause_) {
    DM_ASSIGN_OR_RETURN(filter.cause, ParseName<Undeliverable>("--cause", *cause_));
  }
  if (id_) {
    DM_ASSIGN_OR_RETURN(filter.id, InstanceId::Parse(*id_));
  }
  DM_ASSIGN_OR_RETURN(filter.died, died_.Parse(now));
  return filter;
}

absl::Status ForEachMatch(const Reader& reader, const LetterFilter& filter,
                          absl::FunctionRef<absl::StatusOr<bool>(const DeadLetter&)> visit) {
  const auto is = [](const auto& wanted, const auto& actual) {
    return !wanted || wanted == actual;
  };
  Paging paging{.limit = kPageLimit};
  do {
    DM_ASSIGN_OR_RETURN(const DeadLetterListing page, reader.DeadLetters(paging));
    for (const DeadLetter& letter : page.messages) {
      if (!is(filter.number, letter.number) || !is(filter.cause, letter.cause) ||
          !is(filter.id, letter.id) || !is(filter.key, letter.key) ||
          !Contains(filter.died, letter.died)) {
        continue;
      }
      DM_ASSIGN_OR_RETURN(const bool go_on, visit(letter));
      if (!go_on || filter.number) return absl::OkStatus();
    }
    paging.cursor = page.cursor;
  } while (!paging.cursor.empty());
  if (!filter.number) return absl::OkStatus();
  return MakeError(
      Error::kNotFound,
      absl::StrFormat("no dead letter that matches has the number %d", *filter.number));
}

}  // namespace dormouse::cli
