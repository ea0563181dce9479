// A store behind a server on loopback TCP. Each does the same work for a cycle, pipelines it, and
// answers a lock or a save only once that would survive a power cut.

#ifndef DORMOUSE_BENCH_REMOTE_CONTENDER_H_
#define DORMOUSE_BENCH_REMOTE_CONTENDER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "bench/remote/process.h"
#include "dormouse/id.h"
#include "dormouse/status_macros.h"

namespace dormouse::bench {

// One connection. Each call sends a request for each of `ids`, and then waits for all the answers.
class Lane {
 public:
  using Ids = std::span<const InstanceId>;
  // Both take a place in `ids`. A state is valid until the next is made.
  using MakeState = absl::FunctionRef<std::string_view(size_t)>;
  using TakeState = absl::FunctionRef<void(size_t, std::string_view)>;

  virtual ~Lane() = default;

  // Makes unlocked instances.
  virtual absl::Status Insert(Ids ids, MakeState make, absl::Time timer) = 0;
  // Locks each, and gives its state.
  virtual absl::Status Load(Ids ids, TakeState take) = 0;
  // For each of the last Load: checks its fence, replaces its state, moves its timer and unlocks.
  virtual absl::Status Save(Ids ids, MakeState make, absl::Time timer) = 0;
};

struct Site {
  std::string directory{};  // Empty, and the contender's own.
  uint16_t port = 0;
  std::string secret{};
};

struct Contender {
  const char* name;
  absl::StatusOr<std::unique_ptr<Process>> (*start)(const Site&);
  // Fails until the server is up.
  absl::StatusOr<std::unique_ptr<Lane>> (*connect)(const Site&);
};

Contender DormouseContender();
Contender PostgresContender();
Contender RedisContender();

// The 16 bytes of an id, in any order.
inline std::string_view BytesOf(const InstanceId& id) {
  return {reinterpret_cast<const char*>(&id), sizeof id};
}

}  // namespace dormouse::bench

#endif  // DORMOUSE_BENCH_REMOTE_CONTENDER_H_
