#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/offline/entries.h"
#include "engine/offline/wreck.h"
#include "engine/rules/messages.h"
#include "engine/rules/records.h"
#include "engine/store/directory.h"
#include "engine/store/owners.h"
#include "format/mail.h"
#include "format/parts.h"
#include "format/payload.h"

namespace dormouse::offline {
namespace {

using format::Family;
using format::MailTag;

constexpr const char* kSalvagedReason = "damaged: see the report of the repair";

// Takes out of `instance` the parts whose rows are `missing`, and says what each was.
std::vector<std::string> DropMissing(const std::vector<format::RowKey>& missing,
                                     WholeInstance& instance) {
  const absl::btree_set<format::RowKey> gone(missing.begin(), missing.end());
  std::vector<std::string> lost;
  if (gone.empty() && std::ranges::none_of(instance.messages, [](const Message& message) {
        return message.number == 0;
      }))
    return lost;
  if (gone.contains({Family::kBlobs, format::StateKey(instance.id)})) {
    instance.initialized = false;
    lost.emplace_back("its state, so it is now uninitialized");
  }
  const auto drop = [&](Named<Bytes>& values, const auto& row_of, const char* what) {
    std::erase_if(values, [&](const auto& named) {
      if (!gone.contains(row_of(instance.id, named.first))) return false;
      lost.push_back(what + rules::Quoted(named.first));
      return true;
    });
  };
  drop(instance.metadata, format::MetadataRow, "metadata ");
  drop(instance.key_values, format::KeyValueRow, "the value of key ");
  const size_t messages = std::erase_if(instance.messages, [&](const Message& message) {
    return message.number == 0 || gone.contains(format::PayloadRow(message.number));
  });
  if (messages > 0)
    lost.push_back(absl::StrFormat("%d of its %d messages", messages, instance.message_count));
  return lost;
}

class Salvager {
 public:
  Salvager(format::Micros now, const std::function<void(const Loss&)>& on_loss,
           const Progress& progress)
      : now_(now), on_loss_(on_loss), progress_(progress) {}

  absl::StatusOr<Salvage> Run(const Files& files, const std::string& path, const std::string& to) {
    std::vector<std::string> notes;  // Held back until `to` is known to be good.
    DM_ASSIGN_OR_RETURN(wreck_, Wreck::Open(files, path, [&](std::string what) {
                          notes.push_back(std::move(what));
                        }));
    DM_ASSIGN_OR_RETURN(loader_, CreateLoader(files, to, wreck_->catalog().settings()));
    for (std::string& what : notes) Lose({}, std::move(what));
    for (const auto& [number, kind] : wreck_->catalog().kinds()) total_ += rules::InstancesOf(kind);
    not_yet_seen_ = wreck_->set_back();

    const auto take = [this](std::string_view key, std::string_view value) {
      const std::optional<InstanceId> id = format::DecodeId(key);
      return id ? TakeInstance(*id, format::DecodeRecord(value), /*kind=*/0) : absl::OkStatus();
    };
    DM_ASSIGN_OR_RETURN(const auto gaps, wreck_->ScanAround({Family::kInstances}, take));
    if (!gaps.empty()) DM_RETURN_IF_ERROR(SearchGaps(gaps));
    for (const InstanceId id : not_yet_seen_)
      Lose(id, "all of it, since it was created after the damage in the journal");
    DM_RETURN_IF_ERROR(TakeMessages(MailTag::kEarly, "early messages", ReadEarly));
    DM_RETURN_IF_ERROR(TakeMessages(MailTag::kDeadLetter, "dead letters", rules::ReadDeadLetter));
    DM_RETURN_IF_ERROR(TakeRemembered());
    DM_RETURN_IF_ERROR(loader_->Finish());
    return salvage_;
  }

 private:
  void Lose(std::optional<InstanceId> id, std::string what) {
    ++salvage_.losses;
    if (on_loss_) on_loss_({id, std::move(what)});
  }

  // Returns whether it was fit to add.
  absl::StatusOr<bool> Add(std::optional<InstanceId> id, const Entry& entry) {
    const absl::Status status = loader_->Add(entry);
    if (ErrorOf(status) != Error::kInvalid && ErrorOf(status) != Error::kTooLarge) {
      DM_RETURN_IF_ERROR(status);
      return true;
    }
    Lose(id, absl::StrFormat("%s, which makes no sense: %s", id ? "all of it" : "a message",
                             status.message()));
    return false;
  }

  // `record` is none if it is lost. `kind` is then what the index says, or 0.
  absl::Status TakeInstance(InstanceId id, std::optional<format::Record> record, uint64_t kind) {
    const bool set_back = not_yet_seen_.erase(id) > 0;
    std::vector<std::string> lost;
    if (!record) {
      record.emplace().head = format::Head(kind, now_, now_, format::kNever, format::kNever, 0, 0,
                                           0, /*_initialized=*/true, false);
      lost.emplace_back(
          "its record, with its status, timers, keys, metadata, properties and messages");
    }
    wreck_->Vouch(*record, now_);
    admin::View view = wreck_->NewView(now_);
    WholeInstance instance =
        ReadWhole(view.draft(), view.draft().Adopt(id, *record), Reader::With::kBlobs);
    if (wreck_->made_up(record->head.kind()))
      lost.push_back("its type, version and affinity, so its type is now " + instance.type);
    std::ranges::move(DropMissing(view.missing(), instance), std::back_inserter(lost));
    if (set_back) lost.push_back("its changes after " + rules::TimeText(record->head.saved()));
    if (!lost.empty() && !IsCompleted(instance.status) && !instance.suspended) {
      instance.suspended = true;
      instance.suspension_reason = kSalvagedReason;
    }

    const size_t messages = instance.messages.size();
    DM_ASSIGN_OR_RETURN(const bool added, Add(id, std::move(instance)));
    if (!added) return absl::OkStatus();
    if (!lost.empty()) Lose(id, absl::StrJoin(lost, "; "));
    salvage_.messages += messages;
    if (++salvage_.instances % 1024 == 0 && progress_)
      progress_(salvage_.instances, std::max(total_, salvage_.instances));
    return absl::OkStatus();
  }

  // The index, the states and the journal say which instances were there. One damaged block stops a
  // scan of all the keys that it spans, but most of those are in other tables, where a Get finds
  // them.
  absl::Status SearchGaps(const std::vector<storage::Range>& gaps) {
    std::map<InstanceId, uint64_t> kinds;
    const auto consider = [&](std::optional<InstanceId> id, uint64_t kind) {
      const std::string key = id ? format::EncodeId(*id) : "";
      const auto spans = [&](const storage::Range& gap) {
        return key >= gap.from && (gap.until.empty() || key < gap.until);
      };
      if (id && std::ranges::any_of(gaps, spans)) kinds.emplace(*id, kind);
      return absl::OkStatus();
    };
    const auto in_index = [&](std::string_view key, std::string_view /*value*/) {
      const std::optional<InstanceId> id = format::IdAtEnd(key);
      return consider(id, id ? format::NumberAt(key, 1) : 0);
    };
    DM_ASSIGN_OR_RETURN(
        const auto index_gaps,
        wreck_->ScanAround(
            storage::Under({Family::kIndex, format::IndexPrefix(format::IndexTag::kKind)}),
            in_index));
    if (!index_gaps.empty()) {
      Lose({},
           "records and their index are both damaged, so instances with no state may be lost and "
           "not listed");
      const auto in_blobs = [&](std::string_view key, std::string_view /*value*/) {
        return consider(format::DecodeId(key.substr(0, 16)), 0);
      };
      DM_RETURN_IF_ERROR(wreck_->ScanAround({Family::kBlobs}, in_blobs).status());
    }
    for (const InstanceId id : wreck_->replayed()) DM_RETURN_IF_ERROR(consider(id, 0));

    for (const auto& [id, kind] : kinds) {
      std::optional<format::Record> record;
      const auto decode = [&](std::string_view bytes) {
        return (record = format::DecodeRecord(bytes)).has_value();
      };
      const bool read =
          wreck_->database()
              .Get(Family::kInstances, format::EncodeId(id), storage::Reach::kDisk, decode)
              .ok();
      if (record || !read) DM_RETURN_IF_ERROR(TakeInstance(id, std::move(record), kind));
    }
    return absl::OkStatus();
  }

  absl::Status TakeMessages(MailTag tag, const char* sort, const auto& read) {
    bool malformed = false;
    const auto take = [&](std::string_view /*key*/, std::string_view value) {
      const std::optional<format::EnvelopeT> envelope = format::EnvelopeIn(value);
      malformed = malformed || !envelope;
      if (!envelope) return absl::OkStatus();
      admin::View view = wreck_->NewView(now_);
      const auto message = read(view.draft(), *envelope);
      if (!view.status().ok()) {
        Lose({}, absl::StrFormat(
                     "one of the %s: number %d, to %s", sort, message.number,
                     message.key ? "key " + rules::Quoted(*message.key) : message.id->ToString()));
        return absl::OkStatus();
      }
      DM_ASSIGN_OR_RETURN(const bool added, Add({}, message));
      salvage_.messages += added ? 1 : 0;
      return absl::OkStatus();
    };
    DM_ASSIGN_OR_RETURN(const auto gaps,
                        wreck_->ScanAround(storage::Under(format::MailRow(tag)), take));
    if (malformed || !gaps.empty())
      Lose({}, absl::StrFormat("any %s that were in a damaged part of the database", sort));
    return absl::OkStatus();
  }

  absl::Status TakeRemembered() {
    bool malformed = false;
    const auto take = [&](std::string_view key, std::string_view value) {
      const std::optional<RememberedId> remembered = RememberedIn(key, value);
      malformed = malformed || !remembered;
      return remembered ? Add({}, *remembered).status() : absl::OkStatus();
    };
    DM_ASSIGN_OR_RETURN(const auto gaps,
                        wreck_->ScanAround(storage::Under(format::MailRow(MailTag::kSeen)), take));
    if (malformed || !gaps.empty())
      Lose({}, "some remembered message ids, so a repeat of such a message would be delivered");
    return absl::OkStatus();
  }

  const format::Micros now_;
  const std::function<void(const Loss&)>& on_loss_;
  const Progress& progress_;
  std::unique_ptr<Wreck> wreck_;
  std::unique_ptr<Loader> loader_;
  absl::btree_set<InstanceId> not_yet_seen_;  // Of those that the journal changes after its hole.
  Salvage salvage_;
  uint64_t total_ = 0;
};

}  // namespace

absl::StatusOr<Salvage> Repair(const Files& files, const std::string& path, const std::string& to,
                               Clock& clock, const std::function<void(const Loss&)>& on_loss,
                               const Progress& progress) {
  DM_RETURN_IF_ERROR(engine::CheckDamagedStore(*files, path));
  // A writer would reuse the journal's files under it, which would look like damage.
  DM_ASSIGN_OR_RETURN(const auto lock, files->Lock(path));
  return Salvager(engine::Owners::Read(clock).wall, on_loss, progress).Run(files, path, to);
}

}  // namespace dormouse::offline
