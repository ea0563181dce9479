// How the hosts of a farm reach each other. ListenForPeers, in dormouse/remote.h, makes one.

#ifndef DORMOUSE_PEERS_H_
#define DORMOUSE_PEERS_H_

#include <array>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "dormouse/host.h"

namespace dormouse {

// What one host asks of another, which never passes it on.
enum class Errand : uint8_t {
  // To save and release the request's instance, if that is idle and not pinned. The answer is OK if
  // the host keeps it, and `wrong_host` once it does not have it.
  kRelease,
  // As Host::Call, but that `locked` and `wrong_host` are answered at once.
  kRun,
};
constexpr auto Names(Errand /*tag*/) { return std::array{"release", "run"}; }

// It belongs to one Host, which alone calls it. Thread-safe.
class Peers {
 public:
  // As Host::CallAsync.
  using Handler = std::function<absl::Status(Errand, Request, Host::Callback)>;

  virtual ~Peers() = default;

  // Where other hosts find this one.
  virtual const std::string& address() const = 0;

  // Gives `handler` the errands that come. Refuses: `invalid` (it has had one already).
  virtual absl::Status Serve(Handler handler) = 0;

  // Calls `done` once, on any thread, with the other host's answer. If none comes, that is
  // `outcome_unknown`. Does not block.
  virtual void Send(const std::string& to, Errand errand, const Request& request,
                    Host::Callback done) = 0;

  // Gives the errands under way a little time, and ends them. No handler is called afterwards, and
  // a Send gives `closed`.
  virtual void Stop() = 0;
};

}  // namespace dormouse

#endif  // DORMOUSE_PEERS_H_
