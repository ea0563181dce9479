// One call's window on the image: it notes what the call missed, and then fetches it.

#ifndef DORMOUSE_ENGINE_CACHE_READER_H_
#define DORMOUSE_ENGINE_CACHE_READER_H_

#include <cstddef>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/cache/image.h"
#include "engine/rules/draft.h"
#include "engine/storage/database.h"

namespace dormouse::cache {

// Every call, the destructor included, REQUIRES the mutex that guards the image.
//
// A miss leaves a pinned, empty entry in the image. Any change to that key then goes through the
// entry, so if it is still empty once the database has answered, the answer is current. What has
// been fetched stays pinned, so a call makes progress however small the budget.
class Reader final : public rules::View {
 public:
  explicit Reader(Image& image) : image_(image) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { Unpin(); }

  const format::Record* FindRecord(InstanceId id) override;
  const Bytes* FindState(InstanceId id) override;
  const Bytes* FindRow(const format::RowKey& row) override;

  // The first `max` instances that are due in `queues`, their records in memory, unless missed().
  // Fewer, but at least one, if finding more would take many pages.
  std::vector<InstanceId> Front(std::span<const format::QueueId> queues, size_t max);

  // If Front came across this instance, keeps it from failing the next call too.
  void SetAside(InstanceId id);

  bool missed() const { return missed_; }
  // The latest changes that the Finds have shown.
  Stamp seen() const { return seen_; }

  // Reads what was missed, with `lock` released. Returns false if some of it is beyond `reach`.
  absl::StatusOr<bool> Fetch(std::unique_lock<std::mutex>& lock, const storage::Database& database,
                             storage::Reach reach);

  // Lets go of what was fetched or missed.
  void Unpin();

 private:
  template <class Entry, class Value>
  struct Wanted {
    Entry* entry;
    InstanceId needed_by;
    std::optional<Value> value{};
  };
  template <class Entry, class Value>
  struct Pins {
    std::vector<Wanted<Entry, Value>> entries;
    size_t fetched = 0;  // Those before this index are done with.
    auto wanted() { return std::span(entries).subspan(fetched); }
  };

  void Miss(auto& entry, auto& pins);
  void See(auto& entry);
  absl::StatusOr<bool> Read(const storage::Database& database, storage::Reach reach);

  absl::Status Fill(const storage::Database& database);

  Image& image_;
  Pins<InstanceTable::Entry, format::Record> records_;
  Pins<InstanceTable::Entry, Bytes> states_;
  Pins<RowTable::Entry, Bytes> rows_;
  InstanceId current_;  // The instance that the call last asked about.
  std::vector<schedule::Page> pages_;
  size_t paging_rounds_ = 0;
  std::vector<format::Place> front_;
  InstanceId unreadable_;
  Stamp seen_;
  bool missed_ = false;
};

}  // namespace dormouse::cache

#endif  // DORMOUSE_ENGINE_CACHE_READER_H_
