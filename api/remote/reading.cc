#include "api/remote/reading.h"

#include <atomic>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "api/remote/layouts.h"
#include "api/remote/mailbox.h"

namespace dormouse::remote {

class Readings::Reading final : public Mailbox {
 public:
  explicit Reading(std::shared_ptr<Pipe> pipe) : pipe_(std::move(pipe)) {}

  void OnLastMessage() override { Mailbox::OnEnd(absl::OkStatus()); }
  void OnEnd(const absl::Status& status) override {
    ended_ = true;
    Mailbox::OnEnd(status);
  }

  void Refuse(const absl::Status& why) {
    pipe_->Send(Encode(Finding(Failure::Of(why))));
    pipe_->Finish(absl::OkStatus());
  }

  void Run(const std::string& directory) {
    if (const auto reader = Reader::Open(directory); reader.ok()) {
      Say((*reader)->info());
      for (auto message = Take(*pipe_); message.ok() && !ended_; message = Take(*pipe_)) {
        Question question;
        const absl::Status status = Decode(*message, question, Decoder::Unknown::kRefuse);
        Say(status.ok() ? Answer(**reader, question) : Failure::Of(status));
      }
      pipe_->Finish(absl::OkStatus());
    } else {
      Refuse(reader.status());
    }
    done_ = true;
  }

  Pipe& pipe() { return *pipe_; }
  bool done() const { return done_; }

 private:
  void Say(const Finding& finding) {
    while (pipe_->unsent() > 4 * Pipe::kBatchBytes) absl::SleepFor(absl::Milliseconds(1));
    pipe_->Send(Encode(finding));
  }

  template <class T>
  static Finding FindingOf(absl::StatusOr<T> result) {
    if (!result.ok()) return Failure::Of(result.status());
    return Finding(std::in_place_type<T>, *std::move(result));
  }

  Finding Answer(const Reader& reader, const Question& question) {
    if (const auto* get = std::get_if<command::Get>(&question))
      return FindingOf(reader.Get(get->id));
    if (const auto* list = std::get_if<command::List>(&question))
      return FindingOf(reader.List(list->filter, list->paging));
    if (const auto* count = std::get_if<command::Count>(&question))
      return FindingOf(reader.Count(count->filter));
    if (const auto* dead = std::get_if<command::DeadLetters>(&question))
      return FindingOf(reader.DeadLetters(dead->paging));
    if (const auto* explain = std::get_if<command::Explain>(&question))
      return FindingOf(reader.Explain(explain->id));
    if (const auto* scan = std::get_if<Scan>(&question)) {
      return FindingOf(reader.Scan(scan->from, scan->limit,
                                   scan->blobs ? Reader::With::kBlobs : Reader::With::kRecord));
    }
    const Reader::Visitor say = [this](Entry&& entry) {
      Say(Finding(std::in_place_type<Entry>, std::move(entry)));
      return ended_ ? MakeError(Error::kClosed, "the client has gone") : absl::OkStatus();
    };
    const absl::Status status =
        std::get<Walk>(question).instances ? reader.ForEach(say) : reader.ForEachButInstances(say);
    return status.ok() ? Finding(std::monostate()) : Failure::Of(status);
  }

  const std::shared_ptr<Pipe> pipe_;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> done_ = false;
};

std::shared_ptr<Receiver> Readings::Accept(const std::shared_ptr<Pipe>& pipe) {
  const auto reading = std::make_shared<Reading>(pipe);
  const std::lock_guard lock(mutex_);
  std::erase_if(readings_, [](const auto& earlier) { return earlier.first->done(); });
  if (stopped_) {
    reading->Refuse(MakeError(Error::kBusy, "the server is stopping"));
  } else if (directory_.empty()) {
    reading->Refuse(MakeError(Error::kInvalid, "the server's store has no files to read"));
  } else if (readings_.size() >= most_) {
    reading->Refuse(MakeError(Error::kBusy,
                              absl::StrFormat("%d readers are open, which is max_readers", most_)));
  } else {
    readings_.emplace_back(reading, [this, reading] { reading->Run(directory_); });
  }
  return reading;
}

void Readings::Stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  for (const auto& [reading, thread] : readings_) reading->pipe().Cancel();
}

}  // namespace dormouse::remote
