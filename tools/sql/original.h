// How a store keeps what is peculiar to the original's tables, for both directions.

#ifndef DORMOUSE_TOOLS_SQL_ORIGINAL_H_
#define DORMOUSE_TOOLS_SQL_ORIGINAL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dormouse/id.h"
#include "dormouse/instance.h"

namespace dormouse::sql {

// Names of metadata.
inline constexpr std::string_view kPrimitiveData = "sql:PrimitiveDataProperties";
inline constexpr std::string_view kWriteOnlyPrimitiveData = "sql:WriteOnlyPrimitiveDataProperties";
inline constexpr std::string_view kWriteOnlyComplexData = "sql:WriteOnlyComplexDataProperties";
inline constexpr std::string_view kMetadataProperties = "sql:MetadataProperties";
inline constexpr std::string_view kChangePrefix = "sql:Change:";          // Then ChangeTime.
inline constexpr std::string_view kDeploymentPrefix = "sql:Deployment:";  // Then a column's name.
inline constexpr std::string_view kFreedKeyPrefix = "sql:FreedKey:";      // Then the key.

// Names of properties, which can be read without the blobs.
inline constexpr std::string_view kDeploymentId = "sql:ServiceDeploymentId";
inline constexpr std::string_view kExceptionName = "sql:SuspensionExceptionName";
inline constexpr std::string_view kBlockingBookmarks = "sql:BlockingBookmarks";
inline constexpr std::string_view kLastMachine = "sql:LastMachineRunOn";
inline constexpr std::string_view kOddStatus = "sql:ExecutionStatus";

inline constexpr std::string_view kTimerName = "PendingTimer";

// In the order of ExecutionStatus.
inline constexpr std::array<std::string_view, 5> kStatusTexts = {"Idle", "Executing", "Closed",
                                                                 "Faulted", "Canceled"};

// The GUID that stands for a type or a key.
InstanceId GuidOf(std::string_view name);

// These sort as the times do. REQUIRES: change_time >= 0.
std::string ChangeName(int64_t change_time);
std::optional<int64_t> ChangeTimeOf(std::string_view metadata_name);

// A value of a promotion is the property "Order.Value1". Value0 marks a row of NULLs.
struct Promoted {
  std::string_view promotion;
  size_t number = 0;

  static std::optional<Promoted> Parse(std::string_view property_name);
  std::string ToString() const;
};

// BlockingBookmarks has "[name: activity]" and CR LF for each.
std::vector<std::string> ParseBookmarks(std::string_view text);
std::string FormatBookmarks(const std::vector<std::string>& names);

// A definition's identity, whose text is an instance's version.
struct Identity {
  std::string name{};
  std::vector<int64_t> version{};  // Major, minor, build and revision, as far as it has them.
  std::optional<std::string> package{};

  // Text of any other form is all name, so ToString always gives it back.
  static Identity Parse(std::string_view text);
  // "Order; Version=1.2.3.4; Package=Sales"
  std::string ToString() const;
  InstanceId AnyRevisionHash() const;
};

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_ORIGINAL_H_
