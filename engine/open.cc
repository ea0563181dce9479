#include "engine/open.h"

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "dormouse/status_macros.h"
#include "dormouse/store.h"
#include "engine/io/memory_file_system.h"
#include "engine/store/core.h"
#include "engine/store/directory.h"

namespace dormouse::engine {
namespace {

// The embedded back end. It keeps the directory locked, lets calls through to the Core, and
// replaces a Core that has failed by the ordinary way of opening one.
class Engine final : public Backend {
 public:
  Engine(std::shared_ptr<io::FileSystem> files, std::string path, Options options,
         std::unique_ptr<io::FileLock> directory_lock)
      : files_(std::move(files)),
        path_(std::move(path)),
        options_(std::move(options)),
        directory_lock_(std::move(directory_lock)),
        observers_(options_) {}

  ~Engine() override { Close().IgnoreError(); }

  absl::Status Start() {
    DM_RETURN_IF_ERROR(OpenCore());
    recovery_worker_.emplace("dormouse-reopen", observers_.failure, [this] { return Recover(); });
    return absl::OkStatus();
  }

  bool Submit(Command&& command, Completion& completion, Caller caller) override {
    while (!Enter()) {
      if (absl::Status status = AwaitOpen(caller); !status.ok()) {
        completion.Complete(std::move(status), {});
        return false;
      }
    }
    const bool accepted = core_->Submit(std::move(command), completion, caller);
    Leave();
    return accepted;
  }

  void EndWaits() override {
    observers_.events.EndWaits();
    if (!Enter()) return;  // Shutting the door ends every wait.
    core_->EndWaits();
    Leave();
  }

  std::string directory() const override { return options_.persistence ? path_ : ""; }

  absl::Status Close() override {
    const std::lock_guard closing(close_mutex_);
    recovery_worker_.reset();
    absl::Status status = CloseCore(MakeError(Error::kClosed, "the store has been closed"));
    directory_lock_.reset();
    observers_.events.Stop();
    return status;
  }

 private:
  // door_ counts the calls inside in twos.
  static constexpr uint64_t kShut = 1;
  static constexpr uint64_t kOneCall = 2;

  bool Enter() {
    if ((door_.fetch_add(kOneCall, std::memory_order_acquire) & kShut) == 0) return true;
    Leave();
    return false;
  }
  void Leave() { door_.fetch_sub(kOneCall, std::memory_order_release); }

  absl::Status AwaitOpen(Caller caller) {
    std::unique_lock lock(mutex_);
    if (caller == Caller::kBlocking) {
      changed_.wait_for(lock,
                        absl::ToChronoNanoseconds(std::min(options_.busy_timeout, absl::Hours(24))),
                        [this] { return ErrorOf(why_shut_) != Error::kBusy; });
    }
    return why_shut_;
  }

  // Returns why it was shut before.
  absl::Status SetDoor(absl::Status why_shut) {
    const std::lock_guard lock(mutex_);
    why_shut.ok() ? door_.fetch_and(~kShut) : door_.fetch_or(kShut);
    changed_.notify_all();
    return std::exchange(why_shut_, std::move(why_shut));
  }

  absl::Status OpenCore() {
    auto core = Core::Open(files_, path_, options_, observers_);
    absl::Status status = core.status();
    if (core.ok()) core_ = *std::move(core);
    SetDoor(status).IgnoreError();
    return status;
  }

  absl::Status CloseCore(const absl::Status& why) {
    absl::Status before = SetDoor(why);
    if (core_ == nullptr) return ErrorOf(before) == Error::kClosed ? absl::OkStatus() : before;
    core_->Interrupt(why);
    while (door_.load() != kShut) absl::SleepFor(absl::Microseconds(100));
    return std::exchange(core_, nullptr)->Close();
  }

  absl::Duration Recover() {
    if (core_ != nullptr && !core_->failed()) return absl::InfiniteDuration();
    if (core_ != nullptr) {
      ++observers_.meter.recoveries;
      CloseCore(MakeError(Error::kBusy, "the store is recovering from a failure of its disk"))
          .IgnoreError();
    }
    if (OpenCore().ok()) return absl::InfiniteDuration();
    observers_.failure.Wait(
        absl::ZeroDuration());  // Or the attempt that failed would start the next at once.
    return absl::Milliseconds(250);
  }

  const std::shared_ptr<io::FileSystem> files_;
  const std::string path_;
  const Options options_;
  std::unique_ptr<io::FileLock> directory_lock_;
  Observers observers_;
  std::unique_ptr<Core> core_;  // Changes only while the door is shut and nobody is inside.

  std::atomic<uint64_t> door_ = kShut;
  std::mutex mutex_;
  std::condition_variable changed_;
  absl::Status why_shut_;

  std::mutex close_mutex_;
  std::optional<Worker> recovery_worker_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> Open(std::shared_ptr<io::FileSystem> files,
                                              const std::string& path, const Options& options) {
  DM_RETURN_IF_ERROR(CheckRanges(options));
  DM_ASSIGN_OR_RETURN(
      auto lock, options.guest
                     ? OpenDirectoryAsGuest(files, path)
                     : OpenDirectory(files, path, options.create_if_missing, options.busy_timeout));
  auto engine = std::make_unique<Engine>(std::move(files), path, options, std::move(lock));
  DM_RETURN_IF_ERROR(engine->Start());
  return engine;
}

}  // namespace dormouse::engine

namespace dormouse {

absl::StatusOr<Store> Store::Open(const std::string& path, const Options& options) {
  if (!options.persistence) {
    Options fresh = options;
    fresh.create_if_missing = true;
    DM_ASSIGN_OR_RETURN(auto backend, engine::Open(std::make_shared<io::MemoryFileSystem>(),
                                                   path.empty() ? "memory" : path, fresh));
    return Wrap(std::move(backend), options.polled);
  }
  std::error_code error;  // Absolute, since the host may change its working directory.
  const std::string absolute = std::filesystem::absolute(path, error);
  DM_ASSIGN_OR_RETURN(auto backend,
                      engine::Open(io::PosixFileSystem(), error ? path : absolute, options));
  return Wrap(std::move(backend), options.polled);
}

}  // namespace dormouse
