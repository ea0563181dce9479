#include "engine/admin/version.h"

#include <optional>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "format/version.h"

namespace dormouse::admin {

absl::StatusOr<std::string> ReadVersioned(io::FileSystem& files, const std::string& file) {
  DM_ASSIGN_OR_RETURN(std::string text, io::ReadWholeFile(files, file));
  const std::optional<uint32_t> version = format::DecodeVersion(text);
  if (!version) return MakeError(Error::kCorrupt, file + " is damaged, or is not a store's");
  if (*version <= format::kVersion) return text;
  return MakeError(Error::kNewerFormat,
                   absl::StrFormat("%s says format %d, and this release reads up to format %d",
                                   file, *version, format::kVersion));
}

}  // namespace dormouse::admin
