// What the original's rows mean in a store.

#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "tools/sql/builder.h"
#include "tools/sql/inflater.h"
#include "tools/sql/original.h"

namespace dormouse::sql {
namespace {

template <class T>
using Nullable = std::optional<T>;

class OriginalReader {
 public:
  OriginalReader(Source& source, Builder& builder, uint64_t max_blob_bytes)
      : source_(source), builder_(builder), inflater_(max_blob_bytes) {}

  absl::Status Run() {
    source_.RefuseDuplicates(Table::kInstances, "Id");
    source_.RefuseDuplicates(Table::kInstances, kLink);
    source_.RefuseDuplicates(Table::kKeys, "Id");
    ReadIdentities();
    ReadDeployments();
    builder_.Expect(source_.Count(Table::kInstances));
    while (row_.Next()) DM_RETURN_IF_ERROR(builder_.Add(ReadInstance(), row_));
    keys_.RefuseRestAsOrphans(Table::kInstances);
    changes_.RefuseRestAsOrphans(Table::kInstances);
    promotions_.RefuseRestAsOrphans(Table::kInstances);
    return absl::OkStatus();
  }

 private:
  using InstanceRow = Cursor<Table::kInstances>;

  static constexpr std::string_view kLink = "SurrogateInstanceId";

  void ReadIdentities() {
    source_.RefuseDuplicates(Table::kIdentities, "SurrogateIdentityId");
    for (Cursor<Table::kIdentities> row(source_, "SurrogateIdentityId"); row.Next();) {
      Identity identity{.name = row.Get<Nullable<std::string>>("Name").value_or(""),
                        .package = row.Get<Nullable<std::string>>("Package")};
      for (const Nullable<int64_t>& part :
           {row.Get<Nullable<int64_t>>("Major"), row.Get<Nullable<int64_t>>("Minor"),
            row.Get<Nullable<int64_t>>("Build"), row.Get<Nullable<int64_t>>("Revision")}) {
        if (!part || *part < 0) break;  // .NET has -1 for a part that is missing.
        identity.version.push_back(*part);
      }
      versions_[row.link()] = identity.ToString();
    }
  }

  void ReadDeployments() {
    source_.RefuseDuplicates(Table::kDeployments, "Id");
    const std::span<const Column> columns = InfoOf(Table::kDeployments).columns;
    for (Cursor<Table::kDeployments> row(source_, "Id"); row.Next();) {
      Named<Bytes>& metadata = deployments_[row.link()];
      for (size_t index = 1; index < columns.size(); ++index) {
        metadata.emplace(std::string(kDeploymentPrefix).append(columns[index].name),
                         columns[index].type == Type::kGuid ? row.Get<InstanceId>(index).ToString()
                                                            : row.Get<std::string>(index));
      }
    }
  }

  template <Table kTable>
  static bool IsGzip(const Cursor<kTable>& row, typename Cursor<kTable>::Place column) {
    const int64_t option = row.template Get<Nullable<int64_t>>(column).value_or(0);
    if (option != 0 && option != 1) {
      row.Refuse(column.index, absl::StrFormat("is %d, and not 0 (None) or 1 (GZip)", option));
    }
    return option == 1;
  }

  template <Table kTable>
  Nullable<Bytes> Decoded(const Cursor<kTable>& row, typename Cursor<kTable>::Place column,
                          bool gzip) {
    const auto blob = row.template Get<Nullable<Blob>>(column);
    if (!blob) return std::nullopt;
    if (!gzip || blob->bytes.empty()) return Bytes(blob->bytes);
    const absl::StatusOr<std::string_view> bytes = inflater_.Inflate(blob->bytes);
    if (!bytes.ok()) row.Refuse(column.index, std::string(bytes.status().message()));
    return Bytes(bytes.value_or(""));
  }

  bool Flag(InstanceRow::Place column) const {
    return row_.Get<Nullable<bool>>(column).value_or(false);
  }

  // Keeps the text as a property, and returns it.
  std::string Keep(InstanceRow::Place column, std::string_view name, WholeInstance& instance) {
    const auto text = row_.Get<Nullable<std::string>>(column);
    if (text) instance.properties.emplace(name, *text);
    return text.value_or("");
  }

  WholeInstance ReadInstance() {
    WholeInstance instance;
    row_.Read("Id", instance.id);
    instance.type =
        row_.Get<Nullable<InstanceId>>("WorkflowHostType").value_or(InstanceId()).ToString();
    row_.Read("CreationTime", instance.created);
    instance.updated = row_.Get<Nullable<absl::Time>>("LastUpdated").value_or(instance.created);
    instance.initialized = Flag("IsInitialized");
    instance.bookmarks = ParseBookmarks(Keep("BlockingBookmarks", kBlockingBookmarks, instance));
    Keep("SuspensionExceptionName", kExceptionName, instance);
    const std::string machine = Keep("LastMachineRunOn", kLastMachine, instance);
    ReadStatus(instance);
    if (!IsCompleted(instance.status)) {
      instance.suspended = Flag("IsSuspended");
      if (instance.suspended) row_.Read("SuspensionReason", instance.suspension_reason);
      if (const auto due = row_.Get<Nullable<absl::Time>>("PendingTimer")) {
        instance.timers.emplace(kTimerName, *due);
      }
      if (row_.Get<Nullable<int64_t>>("SurrogateLockOwnerId")) instance.locked_by = machine;
    }
    ReadReferences(instance);
    const bool gzip = IsGzip(row_, "DataEncodingOption");
    ReadBlobs(gzip, instance);
    while (keys_.NextOf(row_.link(), Table::kInstances)) ReadKey(instance);
    while (changes_.NextOf(row_.link(), Table::kInstances)) ReadChange(instance);
    promoted_.clear();
    while (promotions_.NextOf(row_.link(), Table::kInstances)) ReadPromotion(gzip, instance);
    return instance;
  }

  // The flags decide, since the text is whatever a host wrote.
  void ReadStatus(WholeInstance& instance) {
    const auto text = row_.Get<Nullable<std::string>>("ExecutionStatus");
    const std::optional<ExecutionStatus> named = FromName<ExecutionStatus>(text.value_or(""));
    if (Flag("IsCompleted")) {
      instance.status = named && IsCompleted(*named) ? *named : ExecutionStatus::kClosed;
    } else if (Flag("IsReadyToRun") || named == ExecutionStatus::kExecuting) {
      instance.status = ExecutionStatus::kExecuting;
    }
    if (text && named != instance.status) instance.properties.emplace(kOddStatus, *text);
  }

  void ReadReferences(WholeInstance& instance) {
    const InstanceRow::Place identity = "SurrogateIdentityId";
    const auto surrogate = source_.Has(Table::kIdentities) ? row_.Get<int64_t>(identity)
                                                           : row_.Get<Nullable<int64_t>>(identity);
    if (const auto found = surrogate ? versions_.find(*surrogate) : versions_.end();
        found != versions_.end()) {
      instance.version = found->second;
    } else if (surrogate) {
      row_.RefuseReference(identity.index, Table::kIdentities);
    }

    const InstanceRow::Place deployment = "ServiceDeploymentId";
    const auto id = row_.Get<Nullable<int64_t>>(deployment);
    if (const auto found = id ? deployments_.find(*id) : deployments_.end();
        found != deployments_.end()) {
      instance.metadata = found->second;
      instance.properties.emplace(kDeploymentId, *id);
    } else if (id) {
      row_.RefuseReference(deployment.index, Table::kDeployments);
    }
  }

  void ReadBlobs(bool gzip, WholeInstance& instance) {
    instance.state = Decoded(row_, "ComplexDataProperties", gzip).value_or(Bytes());
    const auto keep = [&](InstanceRow::Place column, std::string_view name, bool encoded) {
      if (auto bytes = Decoded(row_, column, encoded)) instance.metadata.emplace(name, *bytes);
    };
    keep("PrimitiveDataProperties", kPrimitiveData, gzip);
    keep("WriteOnlyPrimitiveDataProperties", kWriteOnlyPrimitiveData, gzip);
    keep("WriteOnlyComplexDataProperties", kWriteOnlyComplexData, gzip);
    keep("MetadataProperties", kMetadataProperties, IsGzip(row_, "MetadataEncodingOption"));
  }

  void ReadKey(WholeInstance& instance) {
    const std::string key = keys_.Get<InstanceId>("Id").ToString();
    const Bytes value = Decoded(keys_, "Properties", IsGzip(keys_, "EncodingOption")).value_or("");
    if (IsCompleted(instance.status)) {
      instance.metadata.emplace(std::string(kFreedKeyPrefix) + key, value);
      builder_.CountFreedKey();
      return;
    }
    const bool associated = keys_.Get<Nullable<bool>>("IsAssociated").value_or(true);
    (associated ? instance.keys : instance.completed_keys).push_back(key);
    if (!value.empty()) instance.key_values.emplace(key, value);
  }

  void ReadChange(WholeInstance& instance) {
    const auto time = static_cast<int64_t>(changes_.Get<uint64_t>("ChangeTime"));
    const Nullable<Bytes> change = Decoded(changes_, "Change", IsGzip(changes_, "EncodingOption"));
    if (!change) {
      changes_.Refuse("Change is NULL");
    } else if (!instance.metadata.emplace(ChangeName(time), *change).second) {
      changes_.Refuse(absl::StrFormat("its instance already has a ChangeTime of %d", time));
    }
  }

  void ReadPromotion(bool gzip, WholeInstance& instance) {
    const auto name = promotions_.Get<std::string>("PromotionName");
    if (!promoted_.insert(name).second) {
      return promotions_.Refuse("its instance already has the promotion " + name);
    }
    const size_t before = instance.properties.size();
    for (size_t number = 1; number <= kPromotedValues; ++number) {
      const size_t column = number + 1;
      Nullable<Property> value;
      if (number > kPromotedScalars) {
        if (auto bytes = Decoded(promotions_, column, gzip)) value = *std::move(bytes);
      } else if (const auto scalar = promotions_.Get<Value>(column);
                 !std::holds_alternative<Null>(scalar)) {
        value = ToText(scalar);
      }
      if (value) instance.properties.emplace(Promoted{name, number}.ToString(), *std::move(value));
    }
    if (instance.properties.size() == before) {
      instance.properties.emplace(Promoted{name, 0}.ToString(), true);
    }
  }

  Source& source_;
  Builder& builder_;
  Inflater inflater_;
  std::map<Link, std::string> versions_;
  std::map<Link, Named<Bytes>> deployments_;
  std::set<std::string> promoted_;  // Of the instance being read.
  InstanceRow row_{source_, kLink};
  Cursor<Table::kKeys> keys_{source_, kLink};
  Cursor<Table::kMetadataChanges> changes_{source_, kLink};
  Cursor<Table::kPromotions> promotions_{source_, kLink};
};

}  // namespace

absl::Status ReadOriginal(Source& source, Builder& builder, uint64_t max_blob_bytes) {
  return OriginalReader(source, builder, max_blob_bytes).Run();
}

}  // namespace dormouse::sql
