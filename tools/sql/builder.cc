#include "tools/sql/builder.h"

#include <filesystem>
#include <utility>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"

namespace dormouse::sql {
namespace {

constexpr size_t kBatchBytes = 4 << 20;

// Roughly.
size_t MemoryOf(const WholeInstance& instance) {
  constexpr size_t kItem = 128;
  size_t bytes = instance.state.size() +
                 (kItem * (instance.timers.size() + instance.keys.size() +
                           instance.completed_keys.size() + instance.bookmarks.size()));
  for (const auto* values : {&instance.metadata, &instance.key_values}) {
    for (const auto& [name, value] : *values) bytes += kItem + value.size();
  }
  for (const auto& [name, value] : instance.properties) {
    const auto* text = std::get_if<std::string>(&value);
    const auto* blob = std::get_if<Bytes>(&value);
    bytes += kItem + (text != nullptr ? text->size() : 0) + (blob != nullptr ? blob->size() : 0);
  }
  for (const Message& message : instance.messages) bytes += kItem + message.payload.size();
  return bytes;
}
size_t MemoryOf(const Message& message) { return message.payload.size(); }
size_t MemoryOf(const RememberedId& /*id*/) { return 0; }

}  // namespace

absl::Status Builder::Start(const std::string& store, const StoreSettings& settings) {
  if (!options_.dry_run) {
    DM_ASSIGN_OR_RETURN(loader_, Loader::Create(store, settings));
    return absl::OkStatus();
  }
  std::error_code error;
  if (!std::filesystem::exists(store, error) ||
      (std::filesystem::is_directory(store, error) && std::filesystem::is_empty(store, error))) {
    return absl::OkStatus();
  }
  return MakeError(Error::kAlreadyExists, store + " is not an empty directory");
}

absl::Status Builder::Add(Entry entry, const UntypedCursor& row) {
  if (source_.refusals() == refusals_seen_) {
    const absl::Status checked = Loader::Check(entry);
    if (!checked.ok()) row.Refuse(std::string(checked.message()));
  }
  refusals_seen_ = source_.refusals();
  if (const auto* instance = std::get_if<WholeInstance>(&entry)) {
    ++imported_.instances;
    if (instance->locked_by) ++imported_.recovered;
    if (options_.progress) options_.progress(imported_.instances, expected_);
  }
  if (loader_ == nullptr || refusals_seen_ > 0) return absl::OkStatus();
  batch_bytes_ += sizeof entry + std::visit([](const auto& held) { return MemoryOf(held); }, entry);
  batch_.push_back(std::move(entry));
  return batch_bytes_ < kBatchBytes ? absl::OkStatus() : HandOver();
}

absl::StatusOr<Imported> Builder::Finish() {
  DM_RETURN_IF_ERROR(source_.Verdict());
  if (loader_ != nullptr) {
    DM_RETURN_IF_ERROR(HandOver());
    DM_RETURN_IF_ERROR(loaded_.get());
    DM_RETURN_IF_ERROR(loader_->Finish());
  }
  imported_.rows = source_.RowCounts();
  return imported_;
}

absl::Status Builder::HandOver() {
  if (loaded_.valid()) DM_RETURN_IF_ERROR(loaded_.get());
  loading_.swap(batch_);
  batch_.clear();
  batch_bytes_ = 0;
  loaded_ = std::async([this] {
    for (const Entry& entry : loading_) DM_RETURN_IF_ERROR(loader_->Add(entry));
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

}  // namespace dormouse::sql
