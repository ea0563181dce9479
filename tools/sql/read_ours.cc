// The inverse of what rows.cc puts in our tables.

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "dormouse/status_macros.h"
#include "tools/sql/builder.h"

namespace dormouse::sql {
namespace {

template <Table kTable>
void ReadMessage(const Cursor<kTable>& row, Message& message) {
  row.Read("Number", message.number);
  row.Read("ToId", message.id);
  row.Read("ToKey", message.key);
  row.Read("MessageId", message.message_id);
  row.Read("Arrived", message.arrived);
  row.Read("Payload", message.payload);
}

PastEvent ReadEvent(const Cursor<Table::kOurEvents>& row) {
  PastEvent event;
  row.Read("Happened", event.time);
  row.Read("Kind", event.kind);
  row.Read("Cause", event.cause);
  const auto reasons = row.Get<std::optional<std::string>>("Reasons");
  if (!reasons) return event;
  for (const absl::string_view name : absl::StrSplit(*reasons, ',')) {
    const std::optional<Reason> reason = FromName<Reason>({name.data(), name.size()});
    if (!reason) row.Refuse(absl::StrFormat("Reasons has %s, which is not a known name", name));
    event.reasons.push_back(reason.value_or(Reason()));
  }
  return event;
}

Property ReadProperty(const Cursor<Table::kOurProperties>& row) {
  Property property;
  int values = 0;
  const auto take = [&](auto value) {
    values += value ? 1 : 0;
    if (value) property = *std::move(value);
  };
  take(row.Get<std::optional<bool>>("BoolValue"));
  take(row.Get<std::optional<int64_t>>("IntegerValue"));
  take(row.Get<std::optional<double>>("RealValue"));
  take(row.Get<std::optional<std::string>>("TextValue"));
  take(row.Get<std::optional<absl::Time>>("TimeValue"));
  take(row.Get<std::optional<Bytes>>("BytesValue"));
  if (values != 1) row.Refuse(absl::StrFormat("it has %d values, and not one", values));
  return property;
}

class OurReader {
 public:
  OurReader(Source& source, Builder& builder) : source_(source), builder_(builder) {}

  absl::Status Run() {
    builder_.Expect(source_.Count(kOwners));
    for (std::optional<Link> last; row_.Next(); last = row_.link()) {
      if (row_.link() == last) {
        row_.Refuse("an earlier row has the same InstanceId");
      } else {
        DM_RETURN_IF_ERROR(builder_.Add(ReadInstance(), row_));
      }
    }
    for (UntypedCursor* rows :
         std::initializer_list<UntypedCursor*>{&states_, &timers_, &keys_, &bookmarks_, &metadata_,
                                               &properties_, &events_, &messages_}) {
      rows->RefuseRestAsOrphans(kOwners);
    }
    return ReadOtherEntries();
  }

 private:
  static constexpr Table kOwners = Table::kOurInstances;
  static constexpr std::string_view kLink = "InstanceId";

  bool NextOfThis(UntypedCursor& rows) const { return rows.NextOf(row_.link(), kOwners); }

  // `read()` gives the value in the row that `rows` is at.
  template <Table kTable, class T>
  void ReadNamed(Cursor<kTable>& rows, Named<T>& values, const auto& read) const {
    while (NextOfThis(rows)) {
      const auto [at, is_new] = values.emplace(rows.template Get<std::string>("Name"), read());
      if (!is_new) rows.Refuse("its instance already has the Name " + at->first);
    }
  }

  template <Table kTable, class T>
  void ReadList(Cursor<kTable>& rows, std::vector<T>& values, const auto& read) const {
    std::vector<std::pair<int64_t, T>> numbered;
    while (NextOfThis(rows)) numbered.emplace_back(rows.template Get<int64_t>("Ordinal"), read());
    const auto ordinal = &std::pair<int64_t, T>::first;
    if (!std::ranges::is_sorted(numbered, {}, ordinal)) std::ranges::sort(numbered, {}, ordinal);
    values.reserve(numbered.size());
    for (auto& item : numbered) values.push_back(std::move(item.second));
  }

  WholeInstance ReadInstance() {
    WholeInstance instance;
    instance.id = std::get<InstanceId>(row_.link());
    row_.Read("Type", instance.type);
    row_.Read("Version", instance.version);
    row_.Read("Status", instance.status);
    row_.Read("IsInitialized", instance.initialized);
    row_.Read("IsSuspended", instance.suspended);
    row_.Read("SuspensionReason", instance.suspension_reason);
    row_.Read("IsCancelRequested", instance.cancel_requested);
    row_.Read("CancelRequestedAt", instance.cancel_requested_at);
    row_.Read("Attempts", instance.attempts);
    row_.Read("RetryAt", instance.retry_at);
    row_.Read("Affinity", instance.affinity);
    row_.Read("LockedBy", instance.locked_by);
    row_.Read("LockedSince", instance.locked_since);
    row_.Read("LockLostAt", instance.lost);
    row_.Read("LastError", instance.last_error);
    row_.Read("Created", instance.created);
    row_.Read("Updated", instance.updated);

    if (NextOfThis(states_)) {
      instance.state = states_.Get<std::optional<Bytes>>("ComplexDataProperties").value_or(Bytes());
    } else {
      row_.RefuseReference(0, Table::kInstances);
    }
    while (NextOfThis(keys_)) {
      auto key = keys_.Get<std::string>("Name");
      if (auto value = keys_.Get<std::optional<Bytes>>("Value")) instance.key_values[key] = *value;
      (keys_.Get<bool>("IsCompleted") ? instance.completed_keys : instance.keys)
          .push_back(std::move(key));
    }
    ReadNamed(timers_, instance.timers, [&] { return timers_.Get<absl::Time>("Due"); });
    ReadNamed(metadata_, instance.metadata, [&] { return metadata_.Get<Bytes>("Value"); });
    ReadNamed(properties_, instance.properties, [&] { return ReadProperty(properties_); });
    ReadList(bookmarks_, instance.bookmarks, [&] { return bookmarks_.Get<std::string>("Name"); });
    ReadList(events_, instance.events, [&] { return ReadEvent(events_); });
    ReadList(messages_, instance.messages, [&] {
      Message message;
      ReadMessage(messages_, message);
      return message;
    });
    return instance;
  }

  absl::Status ReadOtherEntries() {
    for (Cursor<Table::kOurEarlyMessages> row(source_); row.Next();) {
      EarlyMessage message;
      ReadMessage(row, message);
      row.Read("Expires", message.expires);
      DM_RETURN_IF_ERROR(builder_.Add(std::move(message), row));
    }
    for (Cursor<Table::kOurDeadLetters> row(source_); row.Next();) {
      DeadLetter message;
      ReadMessage(row, message);
      row.Read("Cause", message.cause);
      row.Read("Died", message.died);
      DM_RETURN_IF_ERROR(builder_.Add(std::move(message), row));
    }
    for (Cursor<Table::kOurRememberedIds> row(source_); row.Next();) {
      RememberedId remembered;
      row.Read("ToId", remembered.id);
      row.Read("ToKey", remembered.key);
      row.Read("MessageId", remembered.message_id);
      row.Read("Expires", remembered.until);
      DM_RETURN_IF_ERROR(builder_.Add(std::move(remembered), row));
    }
    return absl::OkStatus();
  }

  Source& source_;
  Builder& builder_;
  Cursor<kOwners> row_{source_, kLink};
  Cursor<Table::kInstances> states_{source_, "Id"};
  Cursor<Table::kOurTimers> timers_{source_, kLink};
  Cursor<Table::kOurKeys> keys_{source_, kLink};
  Cursor<Table::kOurBookmarks> bookmarks_{source_, kLink};
  Cursor<Table::kOurMetadata> metadata_{source_, kLink};
  Cursor<Table::kOurProperties> properties_{source_, kLink};
  Cursor<Table::kOurEvents> events_{source_, kLink};
  Cursor<Table::kOurMessages> messages_{source_, kLink};
};

}  // namespace

StoreSettings ReadOurSettings(Source& source) {
  Options options;
  for (Cursor<Table::kOurSettings> row(source); row.Next();) {
    const auto name = row.Get<std::string>("Name");
    const absl::Status set = SetByName(options, name, row.Get<std::string>("Value"));
    if (!set.ok()) row.Refuse(std::string(set.message()));
  }
  return options.settings;
}

absl::Status ReadOurs(Source& source, Builder& builder) { return OurReader(source, builder).Run(); }

}  // namespace dormouse::sql
