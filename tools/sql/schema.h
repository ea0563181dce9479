// The tables, once for queries, export and import: those of the SQL Workflow Instance Store, with
// its names, order and types, and ours for what it lacks. docs/sql.md says what the columns hold.

#ifndef DORMOUSE_TOOLS_SQL_SCHEMA_H_
#define DORMOUSE_TOOLS_SQL_SCHEMA_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

namespace dormouse::sql {

inline constexpr std::string_view kSchemaName = "System.Activities.DurableInstancing";

// With SQL Server's type, and the alternative of Value (value.h) that a column of it takes.
enum class Type : uint8_t {
  kGuid,      // uniqueidentifier: InstanceId.
  kBigint,    // int64_t.
  kTinyint,   // int64_t, from 0 to 255.
  kBit,       // int64_t, 0 or 1.
  kDatetime,  // absl::Time.
  kText,      // nvarchar: UTF-8.
  kBlob,      // varbinary(max): Blob.
  kVariant,   // sql_variant: any but Blob.
  kInstant,   // datetimeoffset(6): absl::Time. Only in our tables.
  kReal,      // float: double. Only in our tables.
};

enum Trait : uint8_t {
  kRequired = 1,  // NOT NULL.
  kIdentity = 2,  // IDENTITY(1, 1).
  kDefaultsTo0 = 4,
  kSince45 = 8,     // Schema 4.0 lacks it. Such a column is the last of its table.
  kUnique = 16,     // Has a unique index.
  kIndexed = 32,    // Has an index.
  kFromBlobs = 64,  // Comes from an instance's state, metadata, key values or messages.
};

struct Column {
  std::string_view name{};
  Type type{};
  int traits = 0;
  size_t length = 0;  // Of text, in UTF-16 units. 0 for no limit.

  constexpr bool Is(Trait trait) const { return (traits & trait) != 0; }
};

enum class Table : uint8_t {
  kInstances,
  kRunnable,
  kKeys,
  kLockOwners,
  kMetadataChanges,
  kDeployments,
  kPromotions,
  kIdentities,
  kIdentityOwners,
  kStoreVersion,
  // Ours.
  kOurInstances,
  kOurTimers,
  kOurKeys,
  kOurBookmarks,
  kOurMetadata,
  kOurProperties,
  kOurEvents,
  kOurMessages,
  kOurEarlyMessages,
  kOurDeadLetters,
  kOurRememberedIds,
  kOurSettings,
};

inline constexpr size_t kPromotedScalars = 32;  // Value1 to Value32. The rest are blobs.
inline constexpr size_t kPromotedValues = 64;

namespace columns {

using enum Type;

inline constexpr auto kInstances = std::to_array<Column>({
    {"Id", kGuid, kRequired | kUnique},
    {"SurrogateInstanceId", kBigint, kRequired | kIdentity | kUnique},
    {"SurrogateLockOwnerId", kBigint},
    {"PrimitiveDataProperties", kBlob, kFromBlobs},
    {"ComplexDataProperties", kBlob, kFromBlobs},
    {"WriteOnlyPrimitiveDataProperties", kBlob, kFromBlobs},
    {"WriteOnlyComplexDataProperties", kBlob, kFromBlobs},
    {"MetadataProperties", kBlob, kFromBlobs},
    {"DataEncodingOption", kTinyint, kDefaultsTo0},
    {"MetadataEncodingOption", kTinyint, kDefaultsTo0},
    {"Version", kBigint, kRequired},
    {"PendingTimer", kDatetime},
    {"CreationTime", kDatetime, kRequired},
    {"LastUpdated", kDatetime},
    {"WorkflowHostType", kGuid},
    {"ServiceDeploymentId", kBigint},
    {"SuspensionExceptionName", kText, 0, 450},
    {"SuspensionReason", kText},
    {"BlockingBookmarks", kText},
    {"LastMachineRunOn", kText, 0, 450},
    {"ExecutionStatus", kText, 0, 450},
    {"IsInitialized", kBit, kDefaultsTo0},
    {"IsSuspended", kBit, kDefaultsTo0},
    {"IsReadyToRun", kBit, kDefaultsTo0},
    {"IsCompleted", kBit, kDefaultsTo0},
    {"SurrogateIdentityId", kBigint, kRequired | kSince45},
});

inline constexpr auto kRunnable = std::to_array<Column>({
    {"SurrogateInstanceId", kBigint, kRequired | kUnique},
    {"WorkflowHostType", kGuid},
    {"ServiceDeploymentId", kBigint},
    {"RunnableTime", kDatetime, kRequired},
    {"SurrogateIdentityId", kBigint, kRequired | kSince45},
});

// Id is not unique here, since one key of a store can be the hash of another.
inline constexpr auto kKeys = std::to_array<Column>({
    {"Id", kGuid, kRequired | kIndexed},
    {"SurrogateKeyId", kBigint, kRequired | kIdentity},
    {"SurrogateInstanceId", kBigint, kIndexed},
    {"EncodingOption", kTinyint},
    {"Properties", kBlob, kFromBlobs},
    {"IsAssociated", kBit},
});

inline constexpr auto kLockOwners = std::to_array<Column>({
    {"Id", kGuid, kRequired | kUnique},
    {"SurrogateLockOwnerId", kBigint, kRequired | kIdentity | kUnique},
    {"LockExpiration", kDatetime, kRequired},
    {"WorkflowHostType", kGuid},
    {"MachineName", kText, kRequired, 128},
    {"EnqueueCommand", kBit, kRequired},
    {"DeletesInstanceOnCompletion", kBit, kRequired},
    {"PrimitiveLockOwnerData", kBlob},
    {"ComplexLockOwnerData", kBlob},
    {"WriteOnlyPrimitiveLockOwnerData", kBlob},
    {"WriteOnlyComplexLockOwnerData", kBlob},
    {"EncodingOption", kTinyint, kDefaultsTo0},
    {"WorkflowIdentityFilter", kTinyint, kRequired | kSince45},
});

inline constexpr auto kMetadataChanges = std::to_array<Column>({
    {"SurrogateInstanceId", kBigint, kRequired | kIndexed},
    {"ChangeTime", kBigint, kRequired | kIdentity},
    {"EncodingOption", kTinyint, kRequired},
    {"Change", kBlob, kRequired},
});

inline constexpr auto kDeployments = std::to_array<Column>({
    {"Id", kBigint, kRequired | kIdentity | kUnique},
    {"ServiceDeploymentHash", kGuid, kRequired},
    {"SiteName", kText, kRequired},
    {"RelativeServicePath", kText, kRequired},
    {"RelativeApplicationPath", kText, kRequired},
    {"ServiceName", kText, kRequired},
    {"ServiceNamespace", kText, kRequired},
});

// "Value1" to "Value64", each followed by a NUL.
inline constexpr auto kValueNames = [] {
  std::array<std::array<char, 8>, kPromotedValues> names{};
  for (size_t number = 1; number <= names.size(); ++number) {
    auto& name = names[number - 1] = {'V', 'a', 'l', 'u', 'e'};
    if (number >= 10) name[5] = static_cast<char>('0' + number / 10);
    name[number >= 10 ? 6 : 5] = static_cast<char>('0' + number % 10);
  }
  return names;
}();

inline constexpr auto kPromotions = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array{
      Column{"SurrogateInstanceId", kBigint, kRequired | kIndexed},
      Column{"PromotionName", kText, kRequired, 400},
      (kIndex < kPromotedScalars ? Column{kValueNames[kIndex].data(), kVariant, 0, 4000}
                                 : Column{kValueNames[kIndex].data(), kBlob})...};
}(std::make_index_sequence<kPromotedValues>());

inline constexpr auto kIdentities = std::to_array<Column>({
    {"SurrogateIdentityId", kBigint, kRequired | kIdentity | kUnique},
    {"DefinitionIdentityHash", kGuid, kRequired},
    {"DefinitionIdentityAnyRevisionHash", kGuid, kRequired},
    {"Name", kText},
    {"Package", kText},
    {"Build", kBigint},
    {"Major", kBigint},
    {"Minor", kBigint},
    {"Revision", kBigint},
});

inline constexpr auto kIdentityOwners = std::to_array<Column>({
    {"SurrogateIdentityId", kBigint, kRequired},
    {"SurrogateLockOwnerId", kBigint, kRequired},
});

inline constexpr auto kStoreVersion = std::to_array<Column>({
    {"Major", kBigint, kRequired},
    {"Minor", kBigint, kRequired},
    {"Build", kBigint, kRequired},
    {"Revision", kBigint, kRequired},
    {"LastUpdated", kDatetime},
});

inline constexpr Column kInstanceId = {"InstanceId", kGuid, kRequired | kIndexed};

inline constexpr auto kOurInstances = std::to_array<Column>({
    {"InstanceId", kGuid, kRequired | kUnique},
    {"Type", kText, kRequired},
    {"Version", kText, kRequired},
    {"Status", kText, kRequired},
    {"IsInitialized", kBit, kRequired},
    {"IsSuspended", kBit, kRequired},
    {"SuspensionReason", kText},
    {"IsCancelRequested", kBit, kRequired},
    {"CancelRequestedAt", kInstant},
    {"Attempts", kBigint, kRequired},
    {"RetryAt", kInstant},
    {"Affinity", kText},
    {"PendingTimer", kInstant},
    {"MessageCount", kBigint, kRequired},
    {"LockedBy", kText},
    {"LockedSince", kInstant},
    {"LockLostAt", kInstant},
    {"LastError", kText},
    {"Created", kInstant, kRequired},
    {"Updated", kInstant, kRequired},
});

inline constexpr auto kOurTimers = std::to_array<Column>({
    kInstanceId,
    {"Name", kText, kRequired},
    {"Due", kInstant, kRequired},
});

inline constexpr auto kOurKeys = std::to_array<Column>({
    kInstanceId,
    {"Name", kText, kRequired},
    {"KeyId", kGuid, kRequired},
    {"IsCompleted", kBit, kRequired},
    {"Value", kBlob, kFromBlobs},
});

inline constexpr auto kOurBookmarks = std::to_array<Column>({
    kInstanceId,
    {"Ordinal", kBigint, kRequired},
    {"Name", kText, kRequired},
});

inline constexpr auto kOurMetadata = std::to_array<Column>({
    kInstanceId,
    {"Name", kText, kRequired},
    {"Value", kBlob, kRequired},
});

// The values are in the order of Property's alternatives, and a row has exactly one.
inline constexpr auto kOurProperties = std::to_array<Column>({
    kInstanceId,
    {"Name", kText, kRequired},
    {"BoolValue", kBit},
    {"IntegerValue", kBigint},
    {"RealValue", kReal},
    {"TextValue", kText},
    {"TimeValue", kInstant},
    {"BytesValue", kBlob},
});

inline constexpr auto kOurEvents = std::to_array<Column>({
    kInstanceId,
    {"Ordinal", kBigint, kRequired},
    {"Happened", kInstant, kRequired},
    {"Kind", kText, kRequired},
    {"Cause", kText, kRequired},
    {"Reasons", kText},
});

// A Message, and then `more`.
constexpr auto MessageAnd(auto... more) {
  return std::array{Column{"Number", kBigint, kRequired},
                    Column{"ToId", kGuid},
                    Column{"ToKey", kText},
                    Column{"MessageId", kText, kRequired},
                    Column{"Arrived", kInstant, kRequired},
                    Column{"Payload", kBlob, kRequired},
                    more...};
}
inline constexpr auto kOurMessages = MessageAnd(kInstanceId, Column{"Ordinal", kBigint, kRequired});
inline constexpr auto kOurEarlyMessages = MessageAnd(Column{"Expires", kInstant});
inline constexpr auto kOurDeadLetters =
    MessageAnd(Column{"Cause", kText, kRequired}, Column{"Died", kInstant, kRequired});

inline constexpr auto kOurRememberedIds = std::to_array<Column>({
    {"ToId", kGuid},
    {"ToKey", kText},
    {"MessageId", kText, kRequired},
    {"Expires", kInstant, kRequired},
});

inline constexpr auto kOurSettings = std::to_array<Column>({
    {"Name", kText, kRequired},
    {"Value", kText, kRequired},
});

}  // namespace columns

struct TableInfo {
  Table table{};
  std::string_view name{};
  std::span<const Column> columns{};
  int traits = 0;  // kSince45, or kFromBlobs if the rows themselves do.

  constexpr bool Is(Trait trait) const { return (traits & trait) != 0; }
  constexpr bool ours() const { return table >= Table::kOurInstances; }
  // The position of the column with this name, or columns.size().
  constexpr size_t Find(std::string_view column) const {
    size_t index = 0;
    while (index < columns.size() && columns[index].name != column) ++index;
    return index;
  }
};

// In the order of Table.
inline constexpr auto kTables = std::to_array<TableInfo>({
    {Table::kInstances, "InstancesTable", columns::kInstances},
    {Table::kRunnable, "RunnableInstancesTable", columns::kRunnable},
    {Table::kKeys, "KeysTable", columns::kKeys},
    {Table::kLockOwners, "LockOwnersTable", columns::kLockOwners},
    {Table::kMetadataChanges, "InstanceMetadataChangesTable", columns::kMetadataChanges,
     kFromBlobs},
    {Table::kDeployments, "ServiceDeploymentsTable", columns::kDeployments, kFromBlobs},
    {Table::kPromotions, "InstancePromotedPropertiesTable", columns::kPromotions},
    {Table::kIdentities, "DefinitionIdentityTable", columns::kIdentities, kSince45},
    {Table::kIdentityOwners, "IdentityOwnerTable", columns::kIdentityOwners, kSince45},
    {Table::kStoreVersion, "SqlWorkflowInstanceStoreVersionTable", columns::kStoreVersion},
    {Table::kOurInstances, "DormouseInstances", columns::kOurInstances},
    {Table::kOurTimers, "DormouseTimers", columns::kOurTimers},
    {Table::kOurKeys, "DormouseKeys", columns::kOurKeys},
    {Table::kOurBookmarks, "DormouseBookmarks", columns::kOurBookmarks},
    {Table::kOurMetadata, "DormouseMetadata", columns::kOurMetadata, kFromBlobs},
    {Table::kOurProperties, "DormouseProperties", columns::kOurProperties},
    {Table::kOurEvents, "DormouseEvents", columns::kOurEvents},
    {Table::kOurMessages, "DormouseMessages", columns::kOurMessages, kFromBlobs},
    {Table::kOurEarlyMessages, "DormouseEarlyMessages", columns::kOurEarlyMessages},
    {Table::kOurDeadLetters, "DormouseDeadLetters", columns::kOurDeadLetters},
    {Table::kOurRememberedIds, "DormouseRememberedIds", columns::kOurRememberedIds},
    {Table::kOurSettings, "DormouseSettings", columns::kOurSettings},
});

constexpr const TableInfo& InfoOf(Table table) { return kTables[static_cast<size_t>(table)]; }

// The original's tables that an import reads.
inline constexpr std::array kSavedTables = {Table::kInstances,       Table::kKeys,
                                            Table::kMetadataChanges, Table::kDeployments,
                                            Table::kPromotions,      Table::kIdentities};

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_SCHEMA_H_
