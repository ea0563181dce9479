#ifndef DORMOUSE_TOOLS_WEBCONFIG_CONVERT_H_
#define DORMOUSE_TOOLS_WEBCONFIG_CONVERT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace dormouse::webconfig {

struct Conversion {
  std::string toml{};                // Config::Parse has accepted it.
  std::vector<std::string> notes{};  // What a person should check. They head `toml` too.
};

// Turns the workflow settings of Web.config files, outermost first, into a dormouse.toml. No
// connection string, nor any part of one, appears in the result or in an error.
absl::StatusOr<Conversion> Convert(const std::vector<std::string>& files);

}  // namespace dormouse::webconfig

#endif  // DORMOUSE_TOOLS_WEBCONFIG_CONVERT_H_
