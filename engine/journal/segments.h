// The journal's directory: segment files, and the index that lists those in use, in order.

#ifndef DORMOUSE_ENGINE_JOURNAL_SEGMENTS_H_
#define DORMOUSE_ENGINE_JOURNAL_SEGMENTS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/io/file_system.h"
#include "format/record.h"

namespace dormouse::journal {

using format::Position;

inline constexpr const char* kIndexName = "INDEX";

struct OpenSegment {
  format::Segment entry;
  std::shared_ptr<io::File> file;
};

// Not thread-safe. Every call may wait for the disk.
class Segments {
 public:
  // An empty journal, for a database that holds the stream up to `start`.
  static absl::Status Create(io::FileSystem& files, const std::string& directory,
                             Position start = 0);
  static absl::StatusOr<Segments> Load(std::shared_ptr<io::FileSystem> files,
                                       const std::string& directory);

  // For reading beside a writer. It pins the segments, so that they are not reused, and holds them
  // open, so that they may be deleted.
  static absl::StatusOr<Segments> Pin(const std::shared_ptr<io::FileSystem>& files,
                                      const std::string& directory);
  // Takes whatever segments there are, as they are, and if the index is damaged works it out from
  // them. Tells `note` of each file that is missing or damaged.
  static absl::StatusOr<Segments> Salvage(const std::shared_ptr<io::FileSystem>& files,
                                          const std::string& directory,
                                          absl::FunctionRef<void(std::string)> note);

  // Makes void all that is written from now on, part of which might be read before the rest. Syncs
  // the rest if it can, so that no power cut takes back what is read.
  absl::Status EndHere();

  const format::JournalIndexT& index() const { return index_; }
  std::string IndexPath() const;
  std::string PathOf(const format::Segment& segment) const;
  absl::StatusOr<std::string> Read(const format::Segment& segment) const;

  // A segment with a fresh salt, which counts only once an index lists it. It reuses a spare file
  // of any size that is not pinned, or else writes a new one of `size` in full, since overwriting
  // syncs faster than appending and cannot run out of space.
  absl::StatusOr<OpenSegment> Make(uint64_t size);

  // Durably replaces the index. The files that it no longer lists become spares, as does `made`
  // if this fails.
  absl::Status Publish(format::JournalIndexT index, const OpenSegment* made = nullptr);

  bool has_spare() const { return !spares_.empty(); }
  // Deletes the spares smaller than `size`.
  absl::Status RemoveSpares(uint64_t size);
  // Deletes the files that a crash left unlisted.
  absl::Status RemoveStrays();

 private:
  Segments(std::shared_ptr<io::FileSystem> files, std::string directory,
           format::JournalIndexT index);

  absl::StatusOr<std::unique_ptr<io::File>> WriteNew(const format::Segment& segment);
  absl::Status RemoveLastSpare();
  absl::Status GuessIndex();

  std::shared_ptr<io::FileSystem> files_;
  std::string directory_;
  format::JournalIndexT index_;
  bool index_in_doubt_ = false;  // A failed Publish may still have reached the disk.
  std::vector<format::Segment> spares_;
  uint64_t next_file_ = 1;
};

}  // namespace dormouse::journal

#endif  // DORMOUSE_ENGINE_JOURNAL_SEGMENTS_H_
