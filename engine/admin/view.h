#ifndef DORMOUSE_ENGINE_ADMIN_VIEW_H_
#define DORMOUSE_ENGINE_ADMIN_VIEW_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "engine/rules/draft.h"
#include "engine/storage/database.h"

namespace dormouse::admin {

// The database at one moment, for one rule on one instance. It keeps the first failure.
class View final : public rules::View {
 public:
  // All the rows of Family::kBlobs within some range of instances, sorted.
  using Blobs = std::vector<std::pair<std::string, Bytes>>;

  // Its arguments must outlive it.
  View(const storage::Database& database, const storage::Moment& moment,
       const rules::Catalog& catalog, format::Micros now)
      : database_(database), moment_(moment), draft_(*this, catalog, now, /*next_number=*/0) {}

  rules::Draft& draft() { return draft_; }
  absl::Status status() const;
  // The rows that were asked for, and are absent or unreadable.
  const std::vector<format::RowKey>& missing() const { return missing_; }

  // These spare it reads. The first is false if the record is malformed.
  bool Decode(std::string_view record);
  void UseBlobs(const Blobs& blobs) { blobs_ = &blobs; }

  const format::Record* FindRecord(InstanceId id) override;
  const Bytes* FindState(InstanceId id) override {
    return FindRow({format::Family::kBlobs, format::StateKey(id)});
  }
  const Bytes* FindRow(const format::RowKey& row) override;

 private:
  void Read(format::Family family, std::string_view key,
            absl::FunctionRef<bool(std::string_view)> decode);

  const storage::Database& database_;
  const storage::Moment& moment_;
  const Blobs* blobs_ = nullptr;
  std::optional<format::Record> record_;
  std::optional<Bytes> row_;
  std::vector<format::RowKey> missing_;
  absl::Status status_;
  rules::Draft draft_;
};

}  // namespace dormouse::admin

#endif  // DORMOUSE_ENGINE_ADMIN_VIEW_H_
