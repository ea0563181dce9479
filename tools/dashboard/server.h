// Serves the page and the metrics on 127.0.0.1, to whoever knows a secret.
//
// The page's secret is new at each start and is the first part of its path. It is no cookie, which
// a browser would send to every other port too. A scraper needs a token that lasts, and would give
// it to anyone who took the port while we were down, so the token opens the metrics alone.

#ifndef DORMOUSE_TOOLS_DASHBOARD_SERVER_H_
#define DORMOUSE_TOOLS_DASHBOARD_SERVER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "tools/dashboard/source.h"

namespace dormouse::dashboard {

struct ServerOptions {
  std::string title{};
  uint16_t port = 0;            // Or any that is free.
  std::string metrics_token{};  // Unless empty, its bearer may read /metrics.
};

class Server {
 public:
  // `source` must outlive it. Refuses: `io_error` (the port cannot be had).
  static absl::StatusOr<std::unique_ptr<Server>> Start(Source& source, ServerOptions options);
  // Finishes the requests under way.
  virtual ~Server() = default;

  virtual std::string origin() const = 0;     // "http://127.0.0.1:PORT".
  virtual std::string page_path() const = 0;  // "/SECRET/".
};

// The token in `file`, which is made if it is absent. Refuses as `invalid` a file that all may read
// or write, or whose token is short.
absl::StatusOr<std::string> TokenIn(const std::string& file);

}  // namespace dormouse::dashboard

#endif  // DORMOUSE_TOOLS_DASHBOARD_SERVER_H_
