// The keys of Family::kIndex, which queries scan. Each is one of these prefixes and then an
// instance's id, and has no value. An index only narrows a search: what it finds is checked.

#ifndef DORMOUSE_FORMAT_INDEX_H_
#define DORMOUSE_FORMAT_INDEX_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "dormouse/instance.h"
#include "format/record.h"

namespace dormouse::format {

enum class IndexTag : char {
  kAttempted = 'A',
  kCompleted = 'C',  // By time of update.
  kKind = 'K',       // By number.
  kProperty = 'P',
  kSuspended = 'S',
  kUninitialized = 'U',  // And not completed, by time of update.
};

std::string IndexPrefix(IndexTag tag);
std::string TimePrefix(IndexTag tag, Micros time);
std::string KindPrefix(uint64_t kind);

// Each of these starts with the one before. By the third, values of one type sort in order, though
// close ones may tie. The fourth adds a hash, which all but singles out the value.
std::string PropertyPrefix(std::string_view name);
std::string PropertyTypePrefix(std::string_view name, const Property& value);
std::string PropertyOrderPrefix(std::string_view name, const Property& value);
std::string PropertyValuePrefix(std::string_view name, const Property& value);

// The first key after all that start with `prefix`. REQUIRES: it is not all 0xff.
std::string PastPrefix(std::string prefix);

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_INDEX_H_
