// `config show`, `config set` and `config import`.

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/admin.h"
#include "dormouse/config.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/cli/arguments.h"
#include "tools/cli/command.h"
#include "tools/cli/stores.h"
#include "tools/terminal/output.h"
#include "tools/terminal/table.h"
#include "tools/webconfig/convert.h"

namespace dormouse::cli {
namespace {

enum class Source : uint8_t { kBuiltIn, kFile, kStore };
constexpr auto Names(Source /*tag*/) { return std::array{"built_in", "file", "store"}; }

struct Setting {
  std::string value{};
  Source source = Source::kBuiltIn;
  std::optional<std::string> file{};
  std::optional<uint64_t> line{};
  std::optional<std::string> replaces{};  // What the store keeps until it is opened with `value`.

  static void Fields(auto& self, auto&& visit) {
    visit("value", self.value);
    visit("source", self.source);
    visit("file", self.file);
    visit("line", self.line);
    visit("replaces", self.replaces);
  }
};

// Of one store or service.
struct Report {
  std::optional<std::string> service{};
  std::optional<std::string> store{};
  std::optional<std::string> path{};
  bool exists = false;
  Named<Setting> settings{};

  static void Fields(auto& self, auto&& visit) {
    visit("service", self.service);
    visit("store", self.store);
    visit("path", self.path);
    visit("exists", self.exists);
    visit("settings", self.settings);
  }
};

// Reads each store once, however many services it has.
class KeptSettings {
 public:
  // Empty if there is no store yet.
  absl::StatusOr<Named<std::string>> At(const std::string& path, bool must_exist) {
    if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;
    const auto reader = Reader::Open(path);
    if (reader.ok()) return by_path_[path] = ToText((*reader)->info().settings);
    if (must_exist || ErrorOf(reader.status()) != Error::kNotFound) return reader.status();
    return by_path_[path];
  }

 private:
  Named<Named<std::string>> by_path_;
};

absl::StatusOr<Report> ReportOn(const Configured& given, const std::string& file,
                                KeptSettings& stores) {
  Report report;
  Named<std::string> kept;
  if (!given.store.empty()) report.store = given.store;
  if (given.options.persistence) {
    report.path = given.path;
    DM_ASSIGN_OR_RETURN(kept, stores.At(given.path, given.store.empty()));
    report.exists = !kept.empty();
  }
  Named<std::string> values = ToText(given.options);
  values.merge(ToText(given.locks));
  values.merge(ToText(given.host));
  values.merge(ToText(StoreSettings::Defaults()));
  for (const auto& [name, value] : values) {
    Setting& setting = report.settings[name] = {.value = value};
    const auto in_store = kept.find(name);
    if (const auto line = given.lines.find(name); line != given.lines.end()) {
      setting = {.value = value, .source = Source::kFile, .file = file, .line = line->second};
      if (in_store != kept.end() && in_store->second != value) setting.replaces = in_store->second;
    } else if (in_store != kept.end()) {
      setting = {.value = in_store->second, .source = Source::kStore};
    }
  }
  return report;
}

std::string SourceOf(const Setting& setting) {
  if (setting.source == Source::kBuiltIn) return "built in";
  if (setting.source == Source::kStore) return "kept in the store";
  std::string source = absl::StrFormat("%s:%d", *setting.file, *setting.line);
  if (setting.replaces) {
    absl::StrAppendFormat(&source, " (the store keeps \"%s\" until a host opens it)",
                          *setting.replaces);
  }
  return source;
}

absl::Status PrintReport(const Report& report) {
  std::string title = report.service ? "Service " + *report.service + ", store" : "Store";
  if (report.store) title += " " + *report.store;
  title += report.path ? " at " + *report.path : " in memory";
  if (report.path && !report.exists) title += " (not made yet)";
  DM_RETURN_IF_ERROR(terminal::PrintLine(title));
  terminal::Table table({{"SETTING"}, {"VALUE"}, {"FROM"}});
  for (const auto& [name, setting] : report.settings) {
    DM_RETURN_IF_ERROR(table.Add({name, setting.value, SourceOf(setting)}));
  }
  return table.Finish();
}

// A host opens a store with the file's settings, whether we are given its name or its directory.
absl::StatusOr<Configured> SettingsFor(const Config& config, const std::string& store) {
  DM_ASSIGN_OR_RETURN(Configured given, Resolve(config, store));
  for (const auto& [name, named] : config.stores()) {
    if (given.store.empty() && named.options.persistence && IsSamePlace(store, named.path)) {
      return named;
    }
  }
  return given;
}

struct ShowArguments {
  std::optional<std::string> store;
  std::optional<std::string> service;
  bool json = false;
};

absl::Status ShowSettings(const ShowArguments& arguments) {
  if (arguments.store && arguments.service) {
    return MakeError(Error::kInvalid, "give STORE or --service, not both");
  }
  DM_ASSIGN_OR_RETURN(const Config config, LoadConfig(/*required=*/!arguments.store));
  std::vector<std::pair<std::optional<std::string>, Configured>> wanted;
  if (arguments.store) {
    DM_ASSIGN_OR_RETURN(wanted.emplace_back().second, SettingsFor(config, *arguments.store));
  } else if (arguments.service) {
    DM_ASSIGN_OR_RETURN(Configured service, config.FindService(*arguments.service));
    wanted.emplace_back(arguments.service, std::move(service));
  } else {
    for (const auto& [name, store] : config.stores()) wanted.emplace_back(std::nullopt, store);
    wanted.insert(wanted.end(), config.services().begin(), config.services().end());
    if (wanted.empty()) terminal::Note(config.file() + " names no store or service");
  }
  KeptSettings stores;
  for (const auto& entry : wanted) {
    DM_ASSIGN_OR_RETURN(Report report, ReportOn(entry.second, config.file(), stores));
    report.service = entry.first;
    if (!arguments.json && &entry != wanted.data()) DM_RETURN_IF_ERROR(terminal::Print("\n"));
    DM_RETURN_IF_ERROR(arguments.json ? terminal::PrintJson(report) : PrintReport(report));
  }
  return absl::OkStatus();
}

absl::Status SetKeptSettings(const std::string& store, std::vector<std::string> words) {
  if (words.size() == 2 && words[0].find('=') == std::string::npos) {
    words = {words[0] + '=' + words[1]};
  }
  DM_ASSIGN_OR_RETURN(const StoreSettings settings, ParseSettings(words));
  DM_ASSIGN_OR_RETURN(const Config config, LoadConfig(/*required=*/false));
  DM_ASSIGN_OR_RETURN(const Configured given, SettingsFor(config, store));
  const Named<std::string> in_file = ToText(given.options.settings);
  for (const auto& [name, value] : ToText(settings)) {
    if (!in_file.contains(name) || in_file.at(name) == value) continue;
    return MakeError(Error::kInvalid,
                     absl::StrFormat("%s:%d sets %s to \"%s\", and a host would put that back: "
                                     "change it there",
                                     config.file(), given.lines.at(name), name, in_file.at(name)));
  }
  DM_ASSIGN_OR_RETURN(Location location, Locate(store));
  location.options.settings = settings;
  location.options.create_if_missing = false;
  DM_ASSIGN_OR_RETURN(Store opened, Store::Open(location.path, location.options));
  DM_RETURN_IF_ERROR(opened.Close());
  for (const auto& [name, value] : ToText(settings)) {
    DM_RETURN_IF_ERROR(terminal::PrintLine(absl::StrFormat("%s = %s", name, value)));
  }
  return absl::OkStatus();
}

absl::Status WriteNewFile(const std::string& path, std::string_view text) {
  const auto failure = [&](int error) {
    return MakeError(error == EEXIST ? Error::kAlreadyExists : Error::kIoError,
                     "cannot write " + path + ": " + std::generic_category().message(error));
  };
  FILE* file = std::fopen(path.c_str(), "wxe");
  if (file == nullptr) return failure(errno);
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) == 0 && written) return absl::OkStatus();
  const int error = errno;
  std::remove(path.c_str());
  return failure(error);
}

absl::Status ImportSettings(const std::vector<std::string>& files,
                            const std::optional<std::string>& out) {
  DM_ASSIGN_OR_RETURN(const webconfig::Conversion conversion, webconfig::Convert(files));
  if (!out) return terminal::Print(conversion.toml);
  DM_RETURN_IF_ERROR(WriteNewFile(*out, conversion.toml));
  for (const std::string& note : conversion.notes) terminal::Note(note);
  return terminal::PrintLine("Wrote " + *out);
}

}  // namespace

void AddConfigCommands(Commands& commands) {
  constexpr const char* kSection = "Settings";
  commands.Add(kSection, "config", "Show, change and convert settings").examples = {
      "config show", "config set orders.dm completion=keep", "config import Web.config"};

  Command& show = commands.Add(kSection, "config show", "Show each setting and where it came from");
  auto& shown = show.Keep<ShowArguments>();
  show.Optional("STORE", shown.store, "A store's directory or name. Else, all in dormouse.toml");
  show.Optional("--service NAME", shown.service, "A service in dormouse.toml");
  show.Optional("--json", shown.json, "Print a line of JSON for each store or service");
  AddConfigOption(show);
  show.examples = {"config show", "config show orders.dm", "config show --service checkout --json"};
  show.run = [&] { return ShowSettings(shown); };

  Command& set = commands.Add(kSection, "config set", "Change the settings that a store keeps");
  const std::string& store = AddStoreArgument(set);
  auto& words = set.Keep<std::vector<std::string>>();
  set.Required("SETTING", words, "NAME=VALUE. All are set, or none");
  set.examples = {"config set orders.dm completion=keep retention=720h"};
  set.run = [&] { return SetKeptSettings(store, words); };

  Command& convert =
      commands.Add(kSection, "config import", "Make a dormouse.toml from Web.config");
  auto& files = convert.Keep<std::vector<std::string>>();
  auto& out = convert.Keep<std::optional<std::string>>();
  convert.Required("FILE", files, "Web.config files, from the outermost inwards");
  convert.Optional("--out PATH", out, "A new file to write, in place of standard output");
  convert.details = "No connection string is copied.";
  convert.examples = {"config import Web.config",
                      "config import site/Web.config site/orders/Web.config --out dormouse.toml"};
  convert.run = [&] { return ImportSettings(files, out); };
}

}  // namespace dormouse::cli
