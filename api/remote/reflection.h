// What any gRPC server is expected to say of itself: its health, and its services by reflection.

#ifndef DORMOUSE_API_REMOTE_REFLECTION_H_
#define DORMOUSE_API_REMOTE_REFLECTION_H_

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "api/remote/transport/transport.h"

namespace dormouse::remote {

// The FileDescriptorSet of dormouse.proto and its imports.
std::string_view Descriptors();

// Thread-safe. It must outlive its calls.
class Reflection {
 public:
  explicit Reflection(std::string service) : service_(std::move(service)) {}

  // Null unless `path` is one of its methods.
  std::shared_ptr<Receiver> Accept(std::string_view path, const std::shared_ptr<Pipe>& pipe);
  // From now on it is not serving. Tells those who watch, and ends their calls.
  void Stop();

 private:
  void Check(std::string_view request, const std::shared_ptr<Pipe>& pipe, bool watch);
  void Reflect(std::string_view request, Pipe& pipe) const;

  const std::string service_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Pipe>> watchers_;
  bool stopped_ = false;
};

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_REFLECTION_H_
