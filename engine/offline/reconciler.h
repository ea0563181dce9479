#ifndef DORMOUSE_ENGINE_OFFLINE_RECONCILER_H_
#define DORMOUSE_ENGINE_OFFLINE_RECONCILER_H_

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "format/keys.h"

namespace dormouse::offline {

// Compares the rows that should be there with those that are, given in any order, in flat memory.
// The first pass only adds up hashes, in buckets. If some do not come to zero, a second pass over
// the same rows keeps those of a few such buckets.
class Reconciler {
 public:
  struct Difference {
    format::RowKey row;
    bool expected = false;  // Whether it should be there,
    bool found = false;     // and whether it is. If both, the details differ.
  };

  // `detail` is whatever else about the row must agree.
  void Expect(format::Family family, std::string_view key, std::string_view detail = {}) {
    Note(family, key, detail, +1);
  }
  void Find(format::Family family, std::string_view key, std::string_view detail = {}) {
    Note(family, key, detail, -1);
  }

  // Ends the first pass, and returns in how many buckets there is a difference.
  uint64_t StartSecondPass(size_t most_buckets);
  std::vector<Difference> differences() const;
  // Those that the second pass did not look at.
  uint64_t buckets_left() const { return buckets_left_; }

 private:
  void Note(format::Family family, std::string_view key, std::string_view detail, int sign);

  std::vector<uint64_t> sums_ = std::vector<uint64_t>(size_t{1} << 14);
  std::set<size_t> suspects_;
  uint64_t buckets_left_ = 0;
  std::map<std::pair<format::RowKey, std::string>, int> balances_;
};

}  // namespace dormouse::offline

#endif  // DORMOUSE_ENGINE_OFFLINE_RECONCILER_H_
