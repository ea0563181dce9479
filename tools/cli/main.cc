// The `dormouse` program: its command line, its help and its exit codes.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "dormouse/errors.h"
#include "tools/cli/command.h"
#include "tools/terminal/output.h"

namespace dormouse::cli {
namespace {

constexpr int kExitOk = 0;
constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitInUse = 3;
constexpr int kExitReaderLeft = 128 + SIGPIPE;

constexpr const char* kFooter = R"(Examples:
  dormouse demo
  dormouse info orders.dm
  dormouse list orders.dm --suspended
  dormouse explain orders.dm order/1042
  dormouse resume orders.dm --suspension-reason quarantined --dry-run
  dormouse list --help

Exit codes:
  0    Done. In batch, a refused command is a reply and not a failure.
  1    Failed, was refused or found damage. Standard error has the cause.
  2    An argument, a setting or the input is invalid.
  3    Another process has the store open, and its server is absent or cannot do this.
  141  The output was a pipe, and its reader left.)";

Commands AllCommands(const char* program) {
  Commands commands;
  AddListCommands(commands);
  AddTimersCommand(commands);
  AddShowCommands(commands);
  AddPayloadCommands(commands);
  AddControlCommands(commands);
  AddPurgeCommand(commands);
  AddStoreCommands(commands);
  AddServerCommands(commands);
  AddBackupCommands(commands);
  AddDumpCommands(commands);
  AddSqlCommands(commands);
  AddConfigCommands(commands);
  AddWatchCommands(commands);
  AddWorkloadCommands(commands, program);
  return commands;
}

// CLI11 alone would wrap "-1" round to a huge count, and read "010" as octal.
std::string ToPlainDecimal(std::string& text) {
  uint64_t count = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || stop != text.data() + text.size()) {
    return text + " is not a whole number";
  }
  text = std::to_string(count);
  return "";
}

template <class T>
CLI::Option* Bind(CLI::App& app, const std::string& name, T& target) {
  if constexpr (std::is_same_v<T, bool>) {
    return app.add_flag(name, target, "");
  } else if constexpr (std::is_same_v<T, std::optional<std::string>>) {
    // CLI11 alone would take an empty value for none, and so widen a filter.
    return app.add_option_function<std::string>(name, [&](const auto& text) { target = text; });
  } else {
    CLI::Option* option = app.add_option(name, target);
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      return option->allow_extra_args(option->get_positional());
    } else {
      if (std::is_same_v<T, uint64_t> || std::is_same_v<T, std::optional<uint64_t>>) {
        option->transform(CLI::Validator(ToPlainDecimal, ""));
      }
      return option->capture_default_str();
    }
  }
}

void Declare(const Command& command, CLI::App& app) {
  for (const Parameter& parameter : command.parameters) {
    const size_t space = parameter.usage.find(' ');
    const auto bind = [&](auto target) {
      return Bind(app, parameter.usage.substr(0, space), target.get());
    };
    std::visit(bind, parameter.target)
        ->description(parameter.help)
        ->type_name(space == std::string::npos ? "" : parameter.usage.substr(space + 1))
        ->required(parameter.required);
  }
  std::string footer = command.details;
  if (!command.examples.empty()) footer += footer.empty() ? "Examples:" : "\n\nExamples:";
  for (const std::string& example : command.examples) footer += "\n  dormouse " + example;
  app.footer(footer)->group(command.section)->require_subcommand(command.run ? 0 : 1);
}

// A store's file must never get the number of a closed standard stream, or replies would be written
// into it. Each stand-in is opened the wrong way round, so that using it still fails.
void OccupyStandardDescriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) >= 0) continue;
    open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

// A Reader holds a descriptor for each of the database's files.
void RaiseDescriptorLimit() {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

int Finish(absl::Status status) {
  const absl::Status printed = terminal::Flush();
  if (terminal::ReaderHasLeft() && (status.ok() || status == printed)) return kExitReaderLeft;
  status.Update(printed);
  if (!std::cout.flush()) status.Update(MakeError(Error::kIoError, "cannot write the output"));
  if (status.ok()) return kExitOk;
  terminal::Note("dormouse: " + std::string(NameOf(ErrorOf(status).value_or(Error::kIoError))) +
                 ": " + std::string(status.message()));
  if (ErrorOf(status) == Error::kInvalid) return kExitUsage;
  return ErrorOf(status) == Error::kInUse ? kExitInUse : kExitFailed;
}

absl::Status Misuse(const CLI::App& app, const CLI::ParseError& error) {
  std::string path = "dormouse";
  const CLI::App* chosen = &app;
  while (!chosen->get_subcommands().empty()) {
    chosen = chosen->get_subcommands().front();
    path += ' ' + chosen->get_name();
  }
  const bool needs_command = chosen == &app || chosen->get_require_subcommand_min() > 0;
  const std::vector<std::string> unknown = chosen->remaining();
  const std::string cause = needs_command && !unknown.empty()
                                ? "there is no command \"" + unknown.front() + '"'
                                : error.what();
  return MakeError(Error::kInvalid, cause + "; see " + path + " --help");
}

int Main(int argc, char** argv) {
  OccupyStandardDescriptors();
  RaiseDescriptorLimit();
  std::signal(SIGPIPE, SIG_IGN);  // A reader that leaves must not stop the store from closing.

  CLI::App app("Dormouse keeps sleeping workflow instances, and wakes them on time.", "dormouse");
  app.set_version_flag("--version", "dormouse " DORMOUSE_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1)->footer(kFooter);
  const Commands commands = AllCommands(argv[0]);
  std::map<std::string, CLI::App*> parsers;
  for (const Command& command : commands.all()) {
    const size_t space = command.name.find(' ');
    CLI::App& parent =
        space == std::string::npos ? app : *parsers.at(command.name.substr(0, space));
    parsers[command.name] = parent.add_subcommand(command.name.substr(space + 1), command.summary);
    Declare(command, *parsers[command.name]);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error) + Finish(absl::OkStatus());
    return Finish(Misuse(app, error));
  }
  for (const Command& command : commands.all()) {
    if (command.run && parsers[command.name]->parsed()) return Finish(command.run());
  }
  std::cerr << app.help();
  return kExitUsage;
}

}  // namespace
}  // namespace dormouse::cli

int main(int argc, char** argv) {
  try {
    return dormouse::cli::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "dormouse: " << error.what() << '\n';
    return dormouse::cli::kExitFailed;
  }
}
