// ConnectReader: a client's side of Read.

#include <mutex>

#include "api/remote/client.h"
#include "api/remote/layouts.h"
#include "api/remote/mailbox.h"
#include "api/remote/messages.h"
#include "dormouse/status_macros.h"

namespace dormouse {
namespace remote {
namespace {

class RemoteReader final : public Reader {
 public:
  explicit RemoteReader(std::string address) : address_(std::move(address)) {}

  absl::Status Connect(const ConnectOptions& options) {
    DM_ASSIGN_OR_RETURN(dialer_, Dialer::Create(options.credentials, kServerPatience));
    DM_ASSIGN_OR_RETURN(pipe_, dialer_->Call({address_, kReadPath}, mailbox_));
    // The server must first read its journal.
    DM_ASSIGN_OR_RETURN(info_, Hear<StoreInfo>(options.connect_timeout + options.busy_timeout));
    return absl::OkStatus();
  }

  const StoreInfo& info() const override { return info_; }

  absl::StatusOr<WholeInstance> Get(InstanceId id) const override {
    return Ask<WholeInstance>(command::Get{id});
  }
  absl::StatusOr<Listing> List(const Filter& filter, const Paging& paging) const override {
    return Ask<Listing>(command::List{filter, paging});
  }
  absl::StatusOr<uint64_t> Count(const Filter& filter) const override {
    return Ask<uint64_t>(command::Count{filter});
  }
  absl::StatusOr<DeadLetterListing> DeadLetters(const Paging& paging) const override {
    return Ask<DeadLetterListing>(command::DeadLetters{paging});
  }
  absl::StatusOr<Explanation> Explain(InstanceId id) const override {
    return Ask<Explanation>(command::Explain{id});
  }
  absl::StatusOr<std::vector<WholeInstance>> Scan(InstanceId from, size_t limit,
                                                  With with) const override {
    return Ask<std::vector<WholeInstance>>(remote::Scan{from, limit, with == With::kBlobs});
  }
  absl::Status ForEach(const Visitor& visit) const override { return Visit({true}, visit); }
  absl::Status ForEachButInstances(const Visitor& visit) const override {
    return Visit({false}, visit);
  }

 private:
  absl::StatusOr<Finding> Next(absl::Duration patience = absl::InfiniteDuration()) const {
    const absl::StatusOr<std::string> message = mailbox_->Take(*pipe_, patience);
    if (!message.ok()) return Unreachable(address_, message.status());
    Finding finding;
    if (const absl::Status fault = Decode(*message, finding, Decoder::Unknown::kIgnore);
        !fault.ok()) {
      pipe_->Cancel();
      return Unreachable(address_, fault);
    }
    if (const auto* failure = std::get_if<Failure>(&finding)) return failure->ToStatus();
    return finding;
  }

  template <class T>
  absl::StatusOr<T> Hear(absl::Duration patience = absl::InfiniteDuration()) const {
    DM_ASSIGN_OR_RETURN(Finding finding, Next(patience));
    if (T* found = std::get_if<T>(&finding)) return std::move(*found);
    return MakeError(Error::kIoError, address_ + " has answered another question");
  }

  // The answers to a Walk that was cut short come first.
  void Put(const Question& question) const {
    while (walking_) {
      const absl::StatusOr<Finding> finding = Next();
      walking_ = finding.ok() && IsAny<Entry>(*finding);
    }
    pipe_->Send(Encode(question));
  }

  template <class T>
  absl::StatusOr<T> Ask(const Question& question) const {
    const std::lock_guard lock(mutex_);
    Put(question);
    return Hear<T>();
  }

  absl::Status Visit(Walk walk, const Visitor& visit) const {
    const std::lock_guard lock(mutex_);
    Put(walk);
    for (;;) {
      absl::StatusOr<Finding> finding = Next();
      walking_ = finding.ok() && IsAny<Entry>(*finding);
      if (!walking_) return finding.status();
      DM_RETURN_IF_ERROR(visit(std::get<Entry>(*std::move(finding))));
    }
  }

  const std::string address_;
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::unique_ptr<Dialer> dialer_;
  std::shared_ptr<Pipe> pipe_;
  StoreInfo info_;
  mutable std::mutex mutex_;
  mutable bool walking_ = false;
};

}  // namespace
}  // namespace remote

absl::StatusOr<std::unique_ptr<Reader>> ConnectReader(const std::string& address,
                                                      const ConnectOptions& options) {
  auto reader = std::make_unique<remote::RemoteReader>(address);
  DM_RETURN_IF_ERROR(reader->Connect(options));
  return reader;
}

}  // namespace dormouse
