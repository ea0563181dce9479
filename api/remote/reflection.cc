// The numbers here are those of gRPC's health.proto and reflection.proto.

#include "api/remote/reflection.h"

#include <functional>

#include "api/remote/protobuf.h"

namespace dormouse::remote {
namespace {

enum class Health : uint8_t { kServing = 1, kNotServing = 2, kServiceUnknown = 3 };

std::string Report(Health health) {
  std::string message;
  Encoder(message).One(1, health);
  return message;
}

// The values of the field `number`, which holds text or a message.
std::vector<std::string_view> Texts(std::string_view message, uint64_t number) {
  std::vector<std::string_view> texts;
  Decoder(Decoder::Unknown::kIgnore).ForEach(message, [&](const WireField& field) {
    if (field.number == number && field.type == WireField::kBytes) texts.push_back(field.bytes);
    return true;
  });
  return texts;
}

std::string TextOf(std::string_view message, uint64_t number) {
  const std::vector<std::string_view> texts = Texts(message, number);
  return std::string(texts.empty() ? "" : texts.back());
}

// Whether a FileDescriptorProto has `symbol`, or a message, enumeration or service that would.
bool Defines(std::string_view file, const std::string& symbol) {
  for (const uint64_t kind : {4, 5, 6}) {
    for (const std::string_view defined : Texts(file, kind)) {
      if ((symbol + '.').starts_with(TextOf(file, 2) + '.' + TextOf(defined, 1) + '.')) return true;
    }
  }
  return false;
}

class Responder final : public Receiver {
 public:
  Responder(std::shared_ptr<Pipe> pipe, bool ends_with_requests,
            std::function<void(std::string_view)> respond)
      : pipe_(std::move(pipe)),
        ends_with_requests_(ends_with_requests),
        respond_(std::move(respond)) {}

  bool OnMessage(std::string_view message) override {
    if (pipe_->unsent() > Pipe::kBatchBytes) return false;
    if (!std::exchange(asked_, true) || ends_with_requests_) respond_(message);
    return true;
  }
  void OnLastMessage() override {
    if (ends_with_requests_ || !asked_) pipe_->Finish(absl::OkStatus());
  }

 private:
  const std::shared_ptr<Pipe> pipe_;
  const bool ends_with_requests_;
  const std::function<void(std::string_view)> respond_;
  bool asked_ = false;
};

}  // namespace

std::string_view Descriptors() {
  static constexpr char kBytes[] =
#include "remote/descriptors.inc"
      ;
  return {kBytes, sizeof kBytes - 1};
}

std::shared_ptr<Receiver> Reflection::Accept(std::string_view path,
                                             const std::shared_ptr<Pipe>& pipe) {
  if (path == "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo" ||
      path == "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo") {
    return std::make_shared<Responder>(
        pipe, true, [this, pipe](std::string_view request) { Reflect(request, *pipe); });
  }
  const bool watch = path == "/grpc.health.v1.Health/Watch";
  if (!watch && path != "/grpc.health.v1.Health/Check") return nullptr;
  return std::make_shared<Responder>(
      pipe, false, [this, pipe, watch](std::string_view request) { Check(request, pipe, watch); });
}

void Reflection::Check(std::string_view request, const std::shared_ptr<Pipe>& pipe, bool watch) {
  const std::string service = TextOf(request, 1);
  const bool known = service.empty() || service == service_;
  if (!known && !watch) return pipe->Finish(absl::NotFoundError("there is no such service"));
  const std::lock_guard lock(mutex_);
  pipe->Send(Report(!known     ? Health::kServiceUnknown
                    : stopped_ ? Health::kNotServing
                               : Health::kServing));
  if (!watch || stopped_) return pipe->Finish(absl::OkStatus());
  std::erase_if(watchers_, [](const std::weak_ptr<Pipe>& watcher) { return watcher.expired(); });
  watchers_.push_back(pipe);
}

void Reflection::Stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  for (const std::weak_ptr<Pipe>& watcher : watchers_) {
    if (const std::shared_ptr<Pipe> pipe = watcher.lock()) {
      pipe->Send(Report(Health::kNotServing));
      pipe->Finish(absl::OkStatus());
    }
  }
}

void Reflection::Reflect(std::string_view request, Pipe& pipe) const {
  enum Asked : uint8_t { kFileByName = 3, kFileBySymbol = 4, kServices = 7 };
  enum Told : uint8_t { kOriginalRequest = 2, kFiles = 4, kServiceList = 6, kError = 7 };
  std::vector<std::string_view> files;
  const std::vector<std::string_view> all = Texts(Descriptors(), 1);
  for (const std::string_view file : all) {
    if (TextOf(file, 1) != TextOf(request, kFileByName) &&
        !Defines(file, TextOf(request, kFileBySymbol)))
      continue;
    files = {file};
    // Ours is the last, and imports the others.
    if (file == all.back()) files.insert(files.end(), all.begin(), all.end() - 1);
  }
  std::string response;
  Encoder encoder(response);
  encoder.One(kOriginalRequest, request);
  if (!Texts(request, kServices).empty()) {
    encoder.One(kServiceList, std::vector<std::vector<std::string>>{{service_}});
  } else if (!files.empty()) {
    encoder.One(kFiles, files);
  } else {
    const size_t start = encoder.Open(kError);
    encoder.One(1, absl::StatusCode::kNotFound);
    encoder.One(2, std::string_view("not found"));
    encoder.Close(start);
  }
  pipe.Send(std::move(response));
}

}  // namespace dormouse::remote
