#ifndef DORMOUSE_TESTS_API_HOST_FIXTURE_H_
#define DORMOUSE_TESTS_API_HOST_FIXTURE_H_

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "dormouse/host.h"
#include "engine/io/memory_file_system.h"
#include "engine/open.h"
#include "tests/api/host/meddler.h"
#include "tests/support/testing.h"

namespace dormouse::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

inline constexpr InstanceId kOne{0, 1};
inline constexpr InstanceId kTwo{0, 2};

// What the workflows of a test do and have done, saved or not.
class Script {
 public:
  using Act = std::function<void(Context&)>;

  // A step is named by its payload, by its timer, or as "start" or "cancel".
  void On(const std::string& step, Act act) {
    const std::lock_guard lock(mutex_);
    acts_[step] = std::move(act);
  }

  void Play(const std::string& step, Context& context) {
    std::unique_lock lock(mutex_);
    steps_.push_back(step);
    keys_[step].push_back(context.idempotency_key());
    const Act act = acts_[step];
    lock.unlock();
    if (act) act(context);
  }

  std::vector<std::string> steps() {
    const std::lock_guard lock(mutex_);
    return steps_;
  }
  // The idempotency key of each run of it.
  std::vector<std::string> keys(const std::string& step) {
    const std::lock_guard lock(mutex_);
    return keys_[step];
  }
  bool AwaitRuns(const std::string& step, size_t count = 1) {
    return Eventually([&] { return keys(step).size() >= count; });
  }

  std::atomic<int> in_memory = 0;
  std::atomic<int> most_in_memory = 0;

 private:
  std::mutex mutex_;
  Named<Act> acts_;
  std::vector<std::string> steps_;
  Named<std::vector<std::string>> keys_;
};

// Its state, which is also its reply, is the names of its steps, each with a full stop.
class Diary final : public Workflow {
 public:
  explicit Diary(Script* script) : script_(script) {
    const int count = ++script_->in_memory;
    int most = script_->most_in_memory;
    while (most < count && !script_->most_in_memory.compare_exchange_weak(most, count)) {
    }
  }
  ~Diary() override { --script_->in_memory; }

  Bytes Save() const override { return text_; }
  void Restore(const Bytes& state) override {
    if (state == "garbage") throw std::runtime_error("not a diary");
    text_ = state.view();
  }
  void OnRequest(Context& context, const Bytes& request) override {
    context.Reply(text_ + std::string(request.view()) + ".");
    Note(context, request.view());
  }
  void OnMessage(Context& context, const Message& message) override {
    Note(context, message.payload.view());
  }
  void OnTimer(Context& context, std::string_view name) override { Note(context, name); }
  void OnStart(Context& context) override { Note(context, "start"); }
  void OnCancel(Context& context) override { Note(context, "cancel"); }

 private:
  void Note(Context& context, std::string_view step) {
    text_.append(step).append(".");
    script_->Play(std::string(step), context);
  }

  Script* script_;
  std::string text_;
};

inline void Throw(Context& /*context*/) { throw std::runtime_error("out of tea"); }
inline void Finish(Context& context) { context.Complete(); }

// Holds the steps that it is the act of until it is opened.
class Gate {
 public:
  void Open() const { *open_ = true; }
  void operator()(Context& /*context*/) const {
    EXPECT_TRUE(Eventually([this] { return open_->load(); }));
  }

 private:
  std::shared_ptr<std::atomic<bool>> open_ = std::make_shared<std::atomic<bool>>(false);
};

// The answer to a CallAsync.
class Answer {
 public:
  Answer(Host& host, Request request) {
    std::promise<absl::StatusOr<Bytes>> promise;
    future_ = promise.get_future();
    EXPECT_OK(host.CallAsync(std::move(request),
                             [waiting = std::move(promise)](absl::StatusOr<Bytes> reply) mutable {
                               waiting.set_value(std::move(reply));
                             }));
  }

  bool ready(absl::Duration wait = absl::ZeroDuration()) const {
    return future_.wait_for(absl::ToChronoMilliseconds(wait)) == std::future_status::ready;
  }
  absl::StatusOr<Bytes> Wait() const {
    return ready(kLongWait) ? future_.get() : absl::DeadlineExceededError("no answer");
  }
  std::string Text() const { return std::string(Must(Wait()).view()); }

 private:
  std::shared_future<absl::StatusOr<Bytes>> future_;
};

// A store in memory with a manual clock. Start gives it a host, "web-1", that serves "diary".
class HostTest : public ::testing::Test {
 protected:
  Host NewHost(HostOptions options) {
    if (options.machine.empty()) options.machine = "web-1";
    options.clock = clock_;
    return Must(Host::Start(store_, {{"diary", Factory<Diary>(&script_)}}, std::move(options)));
  }
  void Start(HostOptions options = {}) {
    host_.reset();
    host_ = NewHost(std::move(options));
  }

  // Each creates the instance if need be.
  static Request To(InstanceId id, std::string_view step, std::string request_id = "") {
    return {.id = id, .type = "diary", .payload = step, .request_id = std::move(request_id)};
  }
  static Request To(std::string key, std::string_view step, std::string request_id = "") {
    return {.key = std::move(key),
            .type = "diary",
            .payload = step,
            .request_id = std::move(request_id)};
  }
  Answer Ask(Request request) { return {*host_, std::move(request)}; }
  std::string Call(Request request) { return Ask(std::move(request)).Text(); }

  void Post(InstanceId id, std::string_view step) {
    EXPECT_OK(store_.Post({.id = id, .payload = step}));
  }
  // Makes an instance without a host.
  void Put(InstanceId id, Changes changes, std::string type = "diary") {
    Owner owner = Must(store_.Register({.machine = "other"}));
    if (!changes.state) changes.state = "";
    changes.unlock = true;
    EXPECT_OK(Must(owner.Create(id, std::move(type))).lock.Save(std::move(changes)));
  }

  void CatchUp() { EXPECT_OK(host_->CatchUp()); }
  // The host catches up before and after.
  void Pass(absl::Duration time) {
    CatchUp();
    clock_->Advance(time);
    CatchUp();
  }

  Instance Get(InstanceId id) { return Must(store_.Get(id)); }
  std::string Saved(InstanceId id) { return std::string(Get(id).state.view()); }

  void Reopen(const StoreSettings& settings = {}) {
    host_.reset();
    EXPECT_OK(store_.Close());
    store_ = OpenStore(settings);
  }
  Store OpenStore(const StoreSettings& settings = {}) {
    auto meddler = std::make_unique<Meddler>(
        Must(engine::Open(files_, path_, {.settings = settings, .clock = clock_})));
    meddler_ = meddler.get();
    return Must(Store::Wrap(std::move(meddler)));
  }

  const ScratchDirectory scratch_;
  std::string path_ = "store";
  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>(kStart);
  std::shared_ptr<io::FileSystem> files_ = std::make_shared<io::MemoryFileSystem>();
  Script script_;
  Meddler* meddler_ = nullptr;
  Store store_ = OpenStore();
  std::optional<Host> host_;
};

inline constexpr HostSettings kUnloadAtOnce{.time_to_unload = absl::ZeroDuration()};
inline constexpr HostSettings kNeverUnload{.time_to_unload = absl::InfiniteDuration()};

// For what must be the same whether or not an instance stays in memory.
class HostEitherWay : public HostTest, public ::testing::WithParamInterface<bool> {
 protected:
  static HostSettings settings() { return GetParam() ? kNeverUnload : kUnloadAtOnce; }
  void SetUp() override { Start({.settings = settings()}); }
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_API_HOST_FIXTURE_H_
