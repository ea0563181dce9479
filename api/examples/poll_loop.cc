// Reminders, on the bare store, in one thread that waits nowhere but in poll().
//
//   printf '300 tea\n100 toast\n' | poll_example reminders.dm
//
// Each line is a number of milliseconds and a text, which is printed when they have passed. Stop
// the program sooner, and its next run prints it.

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "dormouse/remote.h"
#include "dormouse/store.h"

namespace {

// A server would try again after `busy`.
void Check(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << '\n';
  std::_Exit(1);
}

class Reminders {
 public:
  // Starting up may block. Nothing does after it.
  explicit Reminders(dormouse::Store& store)
      : owner_(store.Register({.machine = "loop", .types = {"reminder"}}).value()),
        outstanding_(store.Count({.type = "reminder", .initialized = true}).value()) {
    AwaitDue();
  }

  bool done() const { return outstanding_ == 0; }

  void Add(absl::Time due, std::string text) {
    ++outstanding_;
    owner_.CreateAsync(dormouse::InstanceId::Random(), "reminder")
        .Then([due, state = std::move(text)](absl::StatusOr<dormouse::Loaded> created) {
          Check(created.status());
          created->lock.SaveAsync({.state = state, .set_timers = {{"due", due}}, .unlock = true})
              .Then(Check);
        });
  }

 private:
  // While a claim is pending, the store's descriptor also tells of due timers.
  void AwaitDue() {
    owner_.ClaimAsync({.max = 64, .wait = absl::InfiniteDuration()})
        .Then([this](absl::StatusOr<std::vector<dormouse::Loaded>> due) {
          if (dormouse::ErrorOf(due.status()) == dormouse::Error::kClosed) return;
          Check(due.status());
          for (dormouse::Loaded& reminder : *due) Remind(reminder);
          AwaitDue();
        });
  }

  void Remind(dormouse::Loaded& reminder) {
    std::cout << reminder.state.view() << '\n' << std::flush;
    reminder.lock.SaveAsync({.status = dormouse::ExecutionStatus::kClosed})
        .Then([this](const absl::Status& saved) {
          Check(saved);
          --outstanding_;
        });
  }

  dormouse::Owner owner_;
  uint64_t outstanding_;
};

// Adds the whole lines that have come. Returns false at the end of the input.
bool ReadInput(std::string& input, Reminders& reminders) {
  std::array<char, 4096> buffer{};
  const ssize_t size = read(STDIN_FILENO, buffer.data(), buffer.size());
  input.append(size > 0 ? std::string(buffer.data(), size) : "\n");
  for (size_t end = 0; (end = input.find('\n')) != std::string::npos; input.erase(0, end + 1)) {
    std::istringstream line(input.substr(0, end));
    int milliseconds = 0;
    std::string text;
    if (line >> milliseconds >> std::ws && std::getline(line, text)) {
      reminders.Add(absl::Now() + absl::Milliseconds(milliseconds), text);
    } else if (end > 0) {
      std::cerr << "a line needs a number of milliseconds and a text\n";
    }
  }
  return size > 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: poll_example STORE\n";
    return 2;
  }
  absl::StatusOr<dormouse::Store> store = dormouse::Store::Open(argv[1], {.polled = true});
  Check(store.status());
  const absl::StatusOr<dormouse::Server> server =
      dormouse::Server::Start(*store);  // For the tools.
  Check(server.status());
  Reminders reminders(*store);

  std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {store->descriptor(), POLLIN, 0}}};
  std::string input;
  while (watched[0].fd >= 0 || !reminders.done()) {
    if (poll(watched.data(), watched.size(), -1) < 0) {
      if (errno == EINTR) continue;
      return 1;
    }
    if (watched[0].revents != 0 && !ReadInput(input, reminders)) watched[0].fd = -1;
    if (watched[1].revents != 0) store->Poll();
  }
  Check(store->Close());
}
