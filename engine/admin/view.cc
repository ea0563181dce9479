#include "engine/admin/view.h"

#include <algorithm>

#include "engine/rules/records.h"
#include "format/payload.h"

namespace dormouse::admin {

absl::Status View::status() const {
  return status_.ok() && draft_.damaged() ? rules::Damaged(*draft_.damaged()) : status_;
}

bool View::Decode(std::string_view record) {
  record_ = format::DecodeRecord(record);
  if (record_ && !draft_.catalog().Knows(*record_)) record_.reset();
  return record_.has_value();
}

const format::Record* View::FindRecord(InstanceId id) {
  if (!record_) {
    Read(format::Family::kInstances, format::EncodeId(id),
         [this](std::string_view bytes) { return Decode(bytes); });
  }
  return record_ ? &*record_ : nullptr;
}

const Bytes* View::FindRow(const format::RowKey& row) {
  if (blobs_ != nullptr && row.family == format::Family::kBlobs) {
    const auto found = std::ranges::lower_bound(*blobs_, row.key, {}, &Blobs::value_type::first);
    if (found != blobs_->end() && found->first == row.key) return &found->second;
  } else {
    row_.reset();
    Read(row.family, row.key, [this](std::string_view bytes) {
      return (row_ = format::DecodePayload(bytes)).has_value();
    });
    if (row_) return &*row_;
  }
  missing_.push_back(row);
  return nullptr;
}

void View::Read(format::Family family, std::string_view key,
                absl::FunctionRef<bool(std::string_view)> decode) {
  status_.Update(database_.Get(family, key, storage::Reach::kDisk, decode, moment_).status());
}

}  // namespace dormouse::admin
