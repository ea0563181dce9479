// How a file declares commands of the `dormouse` program. Only main.cc knows the parser.
//
//   void AddGreetingCommands(Commands& commands) {
//     Command& greet = commands.Add("Greeting", "greet", "Say hello");
//     auto& name = greet.Keep<std::string>();
//     greet.Required("NAME", name, "Whom to greet");
//     greet.examples = {"greet world"};
//     greet.run = [&] { return terminal::PrintLine("Hello, " + name); };
//   }

#ifndef DORMOUSE_TOOLS_CLI_COMMAND_H_
#define DORMOUSE_TOOLS_CLI_COMMAND_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"

namespace dormouse::cli {

struct Parameter {
  // Where the value goes. What is there already is the default. A bool is a flag, and a vector is
  // an option that may be repeated or the rest of the arguments.
  using Target = std::variant<
      std::reference_wrapper<bool>, std::reference_wrapper<double>,
      std::reference_wrapper<uint64_t>, std::reference_wrapper<std::optional<uint64_t>>,
      std::reference_wrapper<std::string>, std::reference_wrapper<std::optional<std::string>>,
      std::reference_wrapper<std::vector<std::string>>>;

  std::string usage;  // "STORE", "--json" or "--out PATH".
  Target target;
  std::string help;
  bool required = false;
};

struct Command {
  std::string section{};  // The heading that it has in `dormouse --help`.
  std::string name{};     // Such as "list", or "state get" once "state" has been added.
  std::string summary{};
  std::vector<Parameter> parameters{};
  std::string details{};                // Shown in its help, as it is.
  std::vector<std::string> examples{};  // Each without the leading "dormouse ".
  // Empty if it only holds other commands. An error is printed, and decides the exit code.
  std::function<absl::Status()> run{};
  std::vector<std::shared_ptr<void>> kept{};

  // A new T that lasts as long as the command, for its parameters to fill.
  template <class T>
  T& Keep() {
    return *static_cast<T*>(kept.emplace_back(std::make_shared<T>()).get());
  }

  void Required(std::string usage, auto& target, std::string help) {
    parameters.push_back({std::move(usage), std::ref(target), std::move(help), true});
  }
  void Optional(std::string usage, auto& target, std::string help) {
    parameters.push_back({std::move(usage), std::ref(target), std::move(help), false});
  }
};

class Commands {
 public:
  // The reference stays valid.
  Command& Add(std::string section, std::string name, std::string summary) {
    return all_.emplace_back(Command{
        .section = std::move(section), .name = std::move(name), .summary = std::move(summary)});
  }

  const std::deque<Command>& all() const { return all_; }

 private:
  std::deque<Command> all_;
};

// Sections of `dormouse --help`.
inline constexpr const char* kReading = "Reading a store";
inline constexpr const char* kChanging = "Changing instances";
inline constexpr const char* kKeeping = "Looking after a store";

// Declares --json, and returns where its value will be.
inline const bool& AddJsonFlag(Command& command) {
  auto& as_json = command.Keep<bool>();
  command.Optional("--json", as_json, "Print JSON");
  return as_json;
}

// Each is in the file of its name, and main.cc calls them all.
void AddListCommands(Commands& commands);
void AddTimersCommand(Commands& commands);
void AddShowCommands(Commands& commands);
void AddDumpCommands(Commands& commands);
void AddPayloadCommands(Commands& commands);
void AddControlCommands(Commands& commands);
void AddPurgeCommand(Commands& commands);
void AddStoreCommands(Commands& commands);
void AddServerCommands(Commands& commands);
void AddBackupCommands(Commands& commands);
void AddConfigCommands(Commands& commands);
void AddSqlCommands(Commands& commands);
void AddWatchCommands(Commands& commands);
void AddWorkloadCommands(Commands& commands, const char* program);

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_COMMAND_H_
