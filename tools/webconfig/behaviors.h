// Works out what WCF would make of some Web.config files: which elements each service ends up with.

#ifndef DORMOUSE_TOOLS_WEBCONFIG_BEHAVIORS_H_
#define DORMOUSE_TOOLS_WEBCONFIG_BEHAVIORS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "dormouse/instance.h"

namespace dormouse::webconfig {

// A child of <behavior>.
struct Element {
  std::string where{};              // "Web.config:12".
  Named<std::string> attributes{};  // By their names in lower case.
};

// A <service>, or a <behavior> for the services that are not listed.
struct Service {
  std::string folder{};              // Below the outermost file, or empty.
  std::string name{};                // Empty for the nameless behavior.
  Named<Element> elements{};         // By their names in lower case.
  Named<std::string> connections{};  // The connection strings in force, by lower-case name.
};

struct Site {
  // A folder has entries only for what its own settings mention.
  std::vector<Service> services{};
  std::vector<std::string> notes{};
};

// `files` go from the outermost inwards. One that lies below an earlier one's folder stands for
// that subfolder. Any other stands for the same place as the file before it.
absl::StatusOr<Site> ReadSite(const std::vector<std::string>& files);

// `text`, unless it could be a connection string that has strayed.
std::string Harmless(const std::string& text);

}  // namespace dormouse::webconfig

#endif  // DORMOUSE_TOOLS_WEBCONFIG_BEHAVIORS_H_
