// Reads `dormouse.toml`, which names stores and services and gives their settings. The CMake
// target is dormouse::config.
//
//   [defaults]
//   time_to_unload = "5m"
//
//   [stores.orders]
//   path = "orders.dm"
//   completion = "keep"
//
//   [services.checkout]
//   store = "orders"
//   locked_action = "wait"
//
// A store inherits from [defaults], and a service from its store. The settings are those that
// SetByName knows, in dormouse/options.h.

#ifndef DORMOUSE_CONFIG_H_
#define DORMOUSE_CONFIG_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "dormouse/instance.h"
#include "dormouse/options.h"

namespace dormouse {

// What the file comes to for one store or service.
struct Configured {
  std::string store{};  // The store's name. Empty for a service without persistence.
  std::string path{};   // For Store::Open. Absolute, unless there is no persistence.
  Options options{};    // Of `options.settings`, only those that the file gives have a value.
  LockSettings locks{};
  HostSettings host{};
  // By type: the arguments with which `dormouse manage` starts a host for it.
  Named<std::vector<std::string>> commands{};
  Named<uint32_t> lines{};  // The line that each setting came from. The others are built in.
};

class Config {
 public:
  // Checks the whole file, which may be 1 MiB, and touches no store. Refuses `not_found`,
  // `too_large`, `io_error`, or `invalid` with the file, the line and the name.
  static absl::StatusOr<Config> Load(const std::string& file = "dormouse.toml");
  // The same, as if `file` held `text`.
  static absl::StatusOr<Config> Parse(std::string_view text, const std::string& file);

  // `not_found` lists the names that there are.
  absl::StatusOr<Configured> FindStore(std::string_view name) const;
  absl::StatusOr<Configured> FindService(std::string_view name) const;

  const std::string& file() const { return file_; }
  const Named<Configured>& stores() const { return stores_; }
  const Named<Configured>& services() const { return services_; }

 private:
  std::string file_;
  Named<Configured> stores_;
  Named<Configured> services_;
};

}  // namespace dormouse

#endif  // DORMOUSE_CONFIG_H_
