#include "api/remote/transport/pipe.h"

#include <grpc/byte_buffer_reader.h>
#include <grpc/support/log.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <optional>

namespace dormouse::remote {

void StartGrpc() {
  static std::once_flag once;
  std::call_once(once, grpc_init);
}

std::string_view ViewOf(const grpc_slice& slice) {
  return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice)};
}

gpr_timespec DeadlineIn(absl::Duration time) {
  if (time == absl::InfiniteDuration()) return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_micros(absl::ToInt64Microseconds(time), GPR_TIMESPAN));
}

class Poller::CorePipe final : public Pipe {
 public:
  CorePipe(Poller& poller, grpc_call* call, Side side, Headers headers)
      : poller_(poller),
        client_(side == Side::kClient),
        headers_(std::move(headers)),
        call_(call) {}

  void Begin(std::shared_ptr<Receiver> receiver) {
    const std::lock_guard lock(mutex_);
    receiver_ = std::move(receiver);
    poked_ = false;
    Poke();
  }

  void Send(std::string message) override {
    const std::lock_guard lock(mutex_);
    if (finish_ || broken_) return;
    unsent_ += message.size();
    outgoing_.push_back(std::move(message));
    Flush();
  }

  void Append(absl::FunctionRef<void(std::string&)> append) override {
    const std::lock_guard lock(mutex_);
    if (finish_ || broken_) return;
    if (outgoing_.empty() || outgoing_.back().size() >= kBatchBytes) {
      outgoing_.push_back(std::exchange(spare_, {}));
    }
    std::string& message = outgoing_.back();
    const size_t before = message.size();
    append(message);
    unsent_ += message.size() - before;
    Flush();
  }

  size_t unsent() const override { return unsent_; }

  void Finish(absl::Status status) override {
    const std::lock_guard lock(mutex_);
    if (!finish_) finish_ = std::move(status);
    Flush();
  }

  void Cancel() override {
    const std::lock_guard lock(mutex_);
    if (call_ == nullptr) return;
    cancelled_ = true;
    grpc_call_cancel(call_, nullptr);
    Poke();
  }

  void Resume() override {
    const std::lock_guard lock(mutex_);
    Poke();
  }

 private:
  // These three need the mutex.
  void Flush() {
    if (!attentive_ && !writing_) Poke();
  }
  // An empty batch completes at once, on the Poller's thread.
  void Poke() {
    if (call_ != nullptr && !std::exchange(poked_, true)) Start(nullptr, 0, on_poked_);
  }
  void Break() {
    broken_ = true;
    outgoing_.clear();
    unsent_ = 0;
  }

  void Start(const grpc_op* operations, size_t count, Tag& tag) {
    const grpc_call_error error = grpc_call_start_batch(call_, operations, count, &tag, nullptr);
    GPR_ASSERT(error == GRPC_CALL_OK);
  }

  // The rest runs on the Poller's thread. `note` records an event, under the mutex.
  void Advance(absl::FunctionRef<void()> note) {
    std::unique_lock lock(mutex_);
    note();
    attentive_ = true;
    const bool deaf = cancelled_ || receiver_ == nullptr || (!client_ && (closed_ || finish_));
    lock.unlock();
    if (!std::exchange(begun_, true)) AwaitClose();
    Read(deaf);
    lock.lock();
    attentive_ = false;
    if (closed_ && !poked_ && !writing_ && !reading_ && !held_) return End(lock);
    if (!writing_ && !broken_ && !finished_) Write(lock);
  }

  void AwaitClose() {
    std::array<grpc_op, 2> operations{};
    if (client_) {
      operations[0].op = GRPC_OP_RECV_STATUS_ON_CLIENT;
      operations[0].data.recv_status_on_client = {&trailers_, &code_, &details_, nullptr};
      operations[1].op = GRPC_OP_RECV_INITIAL_METADATA;
      operations[1].data.recv_initial_metadata.recv_initial_metadata = &their_headers_;
    } else {
      operations[0].op = GRPC_OP_RECV_CLOSE_ON_SERVER;
      operations[0].data.recv_close_on_server.cancelled = &was_cancelled_;
    }
    Start(operations.data(), client_ ? 2 : 1, on_closed_);
  }

  void Read(bool deaf) {
    if (reading_) return;
    if (held_) {
      if (!deaf && !receiver_->OnMessage(ViewOf(*held_))) return;
      grpc_slice_unref(*std::exchange(held_, std::nullopt));
    }
    if (deaf) return;
    if (read_all_) {
      if (!std::exchange(told_last_, true)) receiver_->OnLastMessage();
      return;
    }
    grpc_op operation{};
    operation.op = GRPC_OP_RECV_MESSAGE;
    operation.data.recv_message.recv_message = &incoming_;
    reading_ = true;
    Start(&operation, 1, on_read_);
  }

  void TakeIncoming() {
    reading_ = false;
    grpc_byte_buffer_reader reader;
    if (incoming_ != nullptr && grpc_byte_buffer_reader_init(&reader, incoming_) != 0) {
      held_ = grpc_byte_buffer_reader_readall(&reader);
      grpc_byte_buffer_reader_destroy(&reader);
    }
    read_all_ = !held_;
    grpc_byte_buffer_destroy(std::exchange(incoming_, nullptr));
  }

  void Write(std::unique_lock<std::mutex>& lock) {
    const bool has_message = !outgoing_.empty();
    finished_ = finish_ && outgoing_.size() <= 1;
    // A server's headers wait for something to go with.
    if (!has_message && !finished_ && (headers_sent_ || !client_)) return;
    writing_ = true;
    if (has_message) {
      if (leaving_.capacity() <= 2 * kBatchBytes) spare_ = std::move(leaving_);
      spare_.clear();
      leaving_ = std::move(outgoing_.front());
      outgoing_.pop_front();
    }
    lock.unlock();

    std::array<grpc_op, 3> operations{};
    grpc_op* next = operations.data();
    if (!std::exchange(headers_sent_, true)) {
      for (const auto& [name, value] : headers_) {
        metadata_.push_back({grpc_slice_from_static_buffer(name.data(), name.size()),
                             grpc_slice_from_copied_buffer(value.data(), value.size()),
                             {}});
      }
      next->op = GRPC_OP_SEND_INITIAL_METADATA;
      next->data.send_initial_metadata.count = metadata_.size();
      next++->data.send_initial_metadata.metadata = metadata_.data();
    }
    if (has_message) {
      grpc_slice slice = grpc_slice_from_copied_buffer(leaving_.data(), leaving_.size());
      written_ = grpc_raw_byte_buffer_create(&slice, 1);
      grpc_slice_unref(slice);
      next->op = GRPC_OP_SEND_MESSAGE;
      next++->data.send_message.send_message = written_;
    }
    if (finished_ && client_) next++->op = GRPC_OP_SEND_CLOSE_FROM_CLIENT;
    if (finished_ && !client_) {
      details_ =
          grpc_slice_from_copied_buffer(finish_->message().data(), finish_->message().size());
      next->op = GRPC_OP_SEND_STATUS_FROM_SERVER;
      next++->data.send_status_from_server = {
          0, nullptr, static_cast<grpc_status_code>(finish_->code()), &details_};
    }
    Start(operations.data(), next - operations.data(), on_written_);
  }

  void Written(bool ok) {
    writing_ = false;
    if (!broken_) unsent_ -= leaving_.size();
    leaving_.capacity() > 2 * kBatchBytes ? std::string().swap(leaving_) : leaving_.clear();
    grpc_byte_buffer_destroy(std::exchange(written_, nullptr));
    if (!ok) Break();
  }

  void End(std::unique_lock<std::mutex>& lock) {
    grpc_call* const call = std::exchange(call_, nullptr);
    lock.unlock();
    const absl::Status status(static_cast<absl::StatusCode>(code_), std::string(ViewOf(details_)));
    grpc_slice_unref(details_);
    for (const grpc_metadata& header : metadata_) grpc_slice_unref(header.value);
    grpc_metadata_array_destroy(&their_headers_);
    grpc_metadata_array_destroy(&trailers_);
    if (receiver_ != nullptr) std::exchange(receiver_, nullptr)->OnEnd(status);
    grpc_call_unref(call);

    Poller& poller = poller_;
    const std::lock_guard forgetting(poller.mutex_);
    poller.pipes_.erase(this);  // Which may destroy this.
    if (poller.pipes_.empty()) poller.emptied_.notify_all();
  }

  Poller& poller_;
  const bool client_;
  const Headers headers_;
  std::atomic<size_t> unsent_ = 0;

  std::mutex mutex_;
  grpc_call* call_;  // Null once it has ended.
  std::shared_ptr<Receiver> receiver_;
  std::deque<std::string> outgoing_;
  std::string spare_;
  std::optional<absl::Status> finish_;
  bool attentive_ = false;  // The Poller is about to look at what there is to send.
  bool poked_ = true;       // At first, so that nothing starts before Begin.
  bool writing_ = false;
  bool broken_ = false;
  bool cancelled_ = false;

  // The Poller's alone.
  bool begun_ = false;
  bool headers_sent_ = false;
  bool finished_ = false;
  bool reading_ = false;
  bool read_all_ = false;
  bool told_last_ = false;
  bool closed_ = false;
  std::optional<grpc_slice> held_;
  std::string leaving_;
  std::vector<grpc_metadata> metadata_;
  grpc_byte_buffer* incoming_ = nullptr;
  grpc_byte_buffer* written_ = nullptr;
  grpc_metadata_array their_headers_{};
  grpc_metadata_array trailers_{};
  grpc_status_code code_ = GRPC_STATUS_OK;
  grpc_slice details_ = grpc_empty_slice();
  int was_cancelled_ = 0;

  Tag on_poked_ = [this](bool /*ok*/) { Advance([this] { poked_ = false; }); };
  Tag on_written_ = [this](bool ok) { Advance([this, ok] { Written(ok); }); };
  Tag on_read_ = [this](bool /*ok*/) {
    TakeIncoming();
    Advance([] {});
  };
  Tag on_closed_ = [this](bool /*ok*/) {
    closed_ = true;
    Advance([this] { Break(); });
  };
};

Poller::Poller(grpc_completion_queue* queue, const char* name)
    : thread_([this, queue, name] {
        pthread_setname_np(pthread_self(), name);
        for (;;) {
          const grpc_event event =
              grpc_completion_queue_next(queue, DeadlineIn(absl::InfiniteDuration()), nullptr);
          if (event.type != GRPC_OP_COMPLETE) return;
          // The queue has ordered this after Adopt, but a thread sanitizer cannot see that.
          mutex_.lock();
          mutex_.unlock();
          (*static_cast<Tag*>(event.tag))(event.success != 0);
        }
      }) {}

std::shared_ptr<Pipe> Poller::Adopt(grpc_call* call, Side side, Headers headers,
                                    MakeReceiver make) {
  const auto pipe = std::make_shared<CorePipe>(*this, call, side, std::move(headers));
  std::shared_ptr<Receiver> receiver = make(pipe);
  const std::lock_guard lock(mutex_);
  pipes_.emplace(pipe.get(), pipe);
  pipe->Begin(std::move(receiver));
  return pipe;
}

void Poller::CancelAll() {
  const std::lock_guard lock(mutex_);
  for (const auto& [pipe, owned] : pipes_) pipe->Cancel();
}

void Poller::Await(absl::Duration patience) {
  std::unique_lock lock(mutex_);
  emptied_.wait_for(lock, absl::ToChronoNanoseconds(std::min(patience, absl::Hours(24 * 365))),
                    [this] { return pipes_.empty(); });
}

}  // namespace dormouse::remote
