#include "tools/sql/rows.h"

#include <algorithm>
#include <array>

#include "tools/sql/original.h"

namespace dormouse::sql {
namespace {

constexpr int64_t kNullIdentity = 1;
constexpr int64_t kNotEncoded = 0;

Value Cell(bool value) { return int64_t{value}; }
Value Cell(int64_t value) { return value; }
Value Cell(uint64_t value) { return static_cast<int64_t>(value); }
Value Cell(double value) { return value; }
Value Cell(const std::string& value) { return std::string_view(value); }
Value Cell(const Bytes& value) { return Blob{value.view()}; }
Value Cell(InstanceId value) { return value; }
Value Cell(absl::Time value) { return value; }
template <class T>
Value Cell(const std::optional<T>& value) {
  return value ? Cell(*value) : Value();
}
Value PropertyCell(const Property& property) {
  return std::visit([](const auto& value) { return Cell(value); }, property);
}

Value BlobNamed(const Named<Bytes>& values, std::string_view name) {
  const auto found = values.find(name);
  return found == values.end() ? Value() : Cell(found->second);
}

template <class T>
const T* PropertyNamed(const Summary& instance, std::string_view name) {
  const auto found = instance.properties.find(name);
  return found == instance.properties.end() ? nullptr : std::get_if<T>(&found->second);
}

Value TextNamed(const Summary& instance, std::string_view name) {
  const auto* text = PropertyNamed<std::string>(instance, name);
  return text != nullptr ? Cell(*text) : Value();
}

// SplitMix64's finalizer.
uint64_t Mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

bool Matches(std::string_view pattern, std::string_view version) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == version;
  return version.starts_with(pattern.substr(0, star)) &&
         version.substr(star).ends_with(pattern.substr(star + 1));
}

}  // namespace

Origin OriginOf(Table table) {
  switch (table) {
    case Table::kLockOwners:
    case Table::kIdentities:
    case Table::kIdentityOwners:
    case Table::kStoreVersion:
    case Table::kOurSettings:
      return Origin::kInfo;
    case Table::kDeployments:
      return Origin::kDeployments;
    case Table::kOurEarlyMessages:
    case Table::kOurDeadLetters:
    case Table::kOurRememberedIds:
      return Origin::kOtherEntry;
    default:
      return Origin::kInstance;
  }
}

int64_t SurrogateOf(InstanceId guid) {
  return static_cast<int64_t>(Mix(Mix(guid.high) + guid.low) >> 1);
}

std::optional<int64_t> DeploymentOf(const Summary& instance) {
  const auto* id = PropertyNamed<int64_t>(instance, kDeploymentId);
  return id != nullptr ? std::optional(*id) : std::nullopt;
}

Rows::Rows(const StoreInfo& info, Surrogates surrogates) : info_(info), surrogates_(surrogates) {
  identities_.emplace("", 0);
  for (const KindStats& kind : info.kinds) identities_.emplace(kind.version, 0);
  int64_t number = kNullIdentity;
  for (auto& [version, surrogate] : identities_) surrogate = number++;
  for (const OwnerInfo& owner : info.owners) owners_.emplace(owner.id, std::ssize(owners_) + 1);
}

void Rows::OfInfo(RowSink& sink) {
  sink_ = &sink;
  Identities();
  Owners();
  Emit(Table::kStoreVersion, {int64_t{4}, int64_t{6}, int64_t{0}, int64_t{0}, info_.now});
  for (const auto& [name, text] : dormouse::ToText(info_.settings)) {
    Emit(Table::kOurSettings, {Cell(name), Cell(text)});
  }
}

void Rows::OfInstance(const WholeInstance& instance, RowSink& sink) {
  sink_ = &sink;
  const int64_t surrogate =
      surrogates_ == Surrogates::kCounted ? ++instances_ : SurrogateOf(instance.id);
  for (const TableInfo& table : kTables) InTable(instance, surrogate, table.table);
}

void Rows::OfInstance(const WholeInstance& instance, Table table, RowSink& sink) {
  sink_ = &sink;
  InTable(instance, SurrogateOf(instance.id), table);
}

void Rows::OfOtherEntry(const Entry& entry, RowSink& sink) {
  sink_ = &sink;
  if (const auto* early = std::get_if<EarlyMessage>(&entry)) {
    EmitMessage(Table::kOurEarlyMessages, *early, {Cell(early->expires)});
  } else if (const auto* dead = std::get_if<DeadLetter>(&entry)) {
    EmitMessage(Table::kOurDeadLetters, *dead, {NameOf(dead->cause), dead->died});
  } else if (const auto* id = std::get_if<RememberedId>(&entry)) {
    Emit(Table::kOurRememberedIds, {Cell(id->id), Cell(id->key), Cell(id->message_id), id->until});
  }
}

void Rows::Emit(Table table, Row values, Row more) {
  row_.assign(values.begin(), values.end());
  row_.insert(row_.end(), more.begin(), more.end());
  for (size_t index = 0; index < row_.size(); ++index) {
    auto* text = std::get_if<std::string_view>(&row_[index]);
    if (text == nullptr) continue;
    if (NeedsMark(*text)) *text = marked_.emplace_back(Marked(*text));
    const size_t length = InfoOf(table).columns[index].length;
    if (length > 0) *text = CutToUnits(*text, length);
  }
  sink_->Add(table, row_);
  marked_.clear();
}

void Rows::EmitMessage(Table table, const Message& message, std::initializer_list<Value> more) {
  Emit(table,
       std::to_array<Value>({Cell(message.number), Cell(message.id), Cell(message.key),
                             Cell(message.message_id), message.arrived, Cell(message.payload)}),
       more);
}

void Rows::Identities() {
  for (const auto& [version, surrogate] : identities_) {
    const Identity identity = Identity::Parse(version);
    const auto part = [&](size_t index) {
      return index < identity.version.size() ? Cell(identity.version[index]) : Value();
    };
    const bool null = version.empty();
    Emit(Table::kIdentities,
         {surrogate, null ? InstanceId() : HashedName(version),
          null ? InstanceId() : identity.AnyRevisionHash(), null ? Value() : Cell(identity.name),
          Cell(identity.package), part(2), part(0), part(1), part(3)});
  }
}

void Rows::Owners() {
  // A lease follows no calendar. These are how the original shows a fresh one and an ended one.
  const absl::Time live_until = info_.now + absl::Minutes(1);
  const absl::Time ended = absl::FromCivil(absl::CivilDay(2000), absl::UTCTimeZone());
  for (const OwnerInfo& owner : info_.owners) {
    const int64_t surrogate = owners_[owner.id];
    Emit(Table::kLockOwners,
         {InstanceId{.low = static_cast<uint64_t>(owner.id)}, surrogate,
          owner.state == OwnerState::kLive ? live_until : ended,
          owner.types.empty() ? Value() : HostType(owner.types[0]), Cell(owner.machine),
          Cell(false), Cell(info_.settings.completion == CompletionAction::kDelete), Null(), Null(),
          Null(), Null(), kNotEncoded, /*Any, or else Exact*/ Cell(owner.versions.empty())});
    for (const auto& identity : identities_) {
      if (std::ranges::any_of(owner.versions, [&](const std::string& pattern) {
            return Matches(pattern, identity.first);
          })) {
        Emit(Table::kIdentityOwners, {identity.second, surrogate});
      }
    }
  }
}

void Rows::InTable(const WholeInstance& instance, int64_t surrogate, Table table) {
  switch (table) {
    case Table::kInstances:
      return Original(instance, surrogate);
    case Table::kRunnable:
      return Runnable(instance, surrogate);
    case Table::kKeys:
    case Table::kOurKeys:
      return Keys(instance, surrogate, table);
    case Table::kMetadataChanges:
      for (const auto& [name, value] : instance.metadata) {
        if (const std::optional<int64_t> time = ChangeTimeOf(name)) {
          Emit(table, {surrogate, *time, kNotEncoded, Cell(value)});
        }
      }
      return;
    case Table::kDeployments:
      return Deployment(instance);
    case Table::kPromotions:
      return Promotions(instance, surrogate);
    default:
      return Ours(instance, table);
  }
}

void Rows::Original(const WholeInstance& instance, int64_t surrogate) {
  // The imported text also names the activities, and holds until the bookmarks change.
  const auto* imported = PropertyNamed<std::string>(instance, kBlockingBookmarks);
  const bool unchanged = imported != nullptr && ParseBookmarks(*imported) == instance.bookmarks;
  const std::string bookmarks = unchanged ? *imported : FormatBookmarks(instance.bookmarks);
  const auto holder = instance.locked_by ? owners_.find(instance.holder) : owners_.end();
  const bool completed = IsCompleted(instance.status);
  const auto blob = [&](std::string_view name) { return BlobNamed(instance.metadata, name); };
  Emit(Table::kInstances,
       {instance.id,
        surrogate,
        holder != owners_.end() ? Cell(holder->second) : Value(),
        blob(kPrimitiveData),
        instance.initialized ? Cell(instance.state) : Value(),
        blob(kWriteOnlyPrimitiveData),
        blob(kWriteOnlyComplexData),
        blob(kMetadataProperties),
        kNotEncoded,
        kNotEncoded,
        /*Version*/ int64_t{1},
        Cell(instance.pending_timer),
        instance.created,
        instance.updated,
        HostType(instance.type),
        Cell(DeploymentOf(instance)),
        instance.suspended ? TextNamed(instance, kExceptionName) : Value(),
        Cell(instance.suspension_reason),
        unchanged || !bookmarks.empty() ? Cell(bookmarks) : Value(),
        instance.locked_by ? Cell(instance.locked_by) : TextNamed(instance, kLastMachine),
        instance.initialized || completed ? kStatusTexts[static_cast<size_t>(instance.status)]
                                          : Value(),
        Cell(instance.initialized),
        Cell(instance.suspended),
        Cell(instance.status == ExecutionStatus::kExecuting),
        Cell(completed),
        IdentityOf(instance.version)});
}

void Rows::Runnable(const WholeInstance& instance, int64_t surrogate) {
  if (!instance.initialized || instance.suspended || instance.locked_by ||
      IsCompleted(instance.status)) {
    return;
  }
  const absl::Time never = absl::InfiniteFuture();
  const bool ready = instance.status == ExecutionStatus::kExecuting || instance.message_count > 0;
  const absl::Time since =
      std::min({ready ? instance.updated : never, instance.pending_timer.value_or(never),
                instance.lost.value_or(never), instance.cancel_requested_at.value_or(never)});
  if (since == never) return;
  Emit(Table::kRunnable,
       {surrogate, HostType(instance.type), Cell(DeploymentOf(instance)),
        std::max(since, instance.retry_at.value_or(since)), IdentityOf(instance.version)});
}

void Rows::Keys(const WholeInstance& instance, int64_t surrogate, Table table) {
  for (const bool completed : {false, true}) {
    for (const std::string& key : completed ? instance.completed_keys : instance.keys) {
      const InstanceId guid = GuidOf(key);
      const Value value = BlobNamed(instance.key_values, key);
      if (table == Table::kOurKeys) {
        Emit(table, {instance.id, Cell(key), guid, Cell(completed), value});
      } else {
        Emit(table, {guid, surrogates_ == Surrogates::kCounted ? ++keys_ : SurrogateOf(guid),
                     surrogate, kNotEncoded, value, Cell(!completed)});
      }
    }
  }
}

void Rows::Deployment(const WholeInstance& instance) {
  const std::optional<int64_t> id = DeploymentOf(instance);
  if (!id || !deployments_.insert(*id).second) return;
  std::vector<Value> values = {*id};
  for (const Column& column : InfoOf(Table::kDeployments).columns.subspan(1)) {
    const auto found = instance.metadata.find(std::string(kDeploymentPrefix).append(column.name));
    const std::string_view text = found == instance.metadata.end() ? "" : found->second.view();
    values.push_back(column.type == Type::kGuid ? GuidOf(text) : Value(text));
  }
  Emit(Table::kDeployments, values);
}

void Rows::Promotions(const WholeInstance& instance, int64_t surrogate) {
  std::map<std::string_view, std::array<Value, kPromotedValues>> promotions;
  for (const auto& [name, value] : instance.properties) {
    const std::optional<Promoted> promoted = Promoted::Parse(name);
    if (!promoted ||
        std::holds_alternative<Bytes>(value) != (promoted->number > kPromotedScalars)) {
      continue;
    }
    auto& values = promotions[promoted->promotion];
    if (promoted->number > 0) values[promoted->number - 1] = PropertyCell(value);
  }
  for (const auto& [name, values] : promotions) {
    Emit(Table::kPromotions, std::to_array<Value>({surrogate, name}), values);
  }
}

void Rows::Ours(const WholeInstance& instance, Table table) {
  const InstanceId id = instance.id;
  int64_t ordinal = 0;
  switch (table) {
    case Table::kOurInstances:
      return Emit(table, {id,
                          Cell(instance.type),
                          Cell(instance.version),
                          NameOf(instance.status),
                          Cell(instance.initialized),
                          Cell(instance.suspended),
                          Cell(instance.suspension_reason),
                          Cell(instance.cancel_requested),
                          Cell(instance.cancel_requested_at),
                          int64_t{instance.attempts},
                          Cell(instance.retry_at),
                          Cell(instance.affinity),
                          Cell(instance.pending_timer),
                          Cell(instance.message_count),
                          Cell(instance.locked_by),
                          Cell(instance.locked_since),
                          Cell(instance.lost),
                          Cell(instance.last_error),
                          instance.created,
                          instance.updated});
    case Table::kOurTimers:
      for (const auto& [name, due] : instance.timers) Emit(table, {id, Cell(name), due});
      return;
    case Table::kOurBookmarks:
      for (const std::string& name : instance.bookmarks) Emit(table, {id, ++ordinal, Cell(name)});
      return;
    case Table::kOurMetadata:
      for (const auto& [name, value] : instance.metadata)
        Emit(table, {id, Cell(name), Cell(value)});
      return;
    case Table::kOurProperties:
      for (const auto& [name, value] : instance.properties) {
        std::array<Value, 2 + std::variant_size_v<Property>> values = {id, Cell(name)};
        values[2 + value.index()] = PropertyCell(value);
        Emit(table, values);
      }
      return;
    case Table::kOurEvents:
      for (const PastEvent& event : instance.events) {
        std::string reasons;
        for (const Reason reason : event.reasons) {
          reasons.append(reasons.empty() ? "" : ",") += NameOf(reason);
        }
        Emit(table, {id, ++ordinal, event.time, NameOf(event.kind), NameOf(event.cause),
                     reasons.empty() ? Value() : Cell(reasons)});
      }
      return;
    case Table::kOurMessages:
      for (const Message& message : instance.messages) EmitMessage(table, message, {id, ++ordinal});
      return;
    default:
      return;
  }
}

Value Rows::HostType(const std::string& type) {
  auto found = types_.find(type);
  if (found == types_.end()) found = types_.emplace(type, GuidOf(type)).first;
  return found->second.nil() ? Value() : found->second;
}

int64_t Rows::IdentityOf(const std::string& version) const {
  const auto found = identities_.find(version);
  return found == identities_.end() ? kNullIdentity : found->second;
}

}  // namespace dormouse::sql
