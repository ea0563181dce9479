#include "dormouse/config.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "toml++/toml.h"

namespace dormouse {
namespace {

constexpr size_t kMaxFileBytes = 1 << 20;

std::string InQuotes(std::string_view text) {
  return '"' + absl::Utf8SafeCHexEscape({text.data(), text.size()}) + '"';
}

template <class Settings>
bool Has(std::string_view name) {
  bool found = false;
  const Settings settings{};
  Settings::Fields(settings,
                   [&](const char* field, const auto& /*value*/) { found |= name == field; });
  return found;
}

std::string NamesIn(const Named<Configured>& all) {
  if (all.empty()) return "none";
  return absl::StrJoin(all, ", ",
                       [](std::string* out, const auto& entry) { *out += InQuotes(entry.first); });
}

// The members of a table, by their names in lower case.
using Members = Named<const toml::node*>;

// Removes the member, so that what remains at the end is settings or mistakes.
const toml::node* Take(Members& members, const std::string& name) {
  const auto taken = members.extract(name);
  return taken ? taken.mapped() : nullptr;
}

class Interpreter {
 public:
  Interpreter(std::string file, std::filesystem::path folder)
      : file_(std::move(file)), folder_(std::move(folder)) {}

  absl::Status Read(const toml::table& root) {
    DM_ASSIGN_OR_RETURN(Members sections, MembersOf("the file", root));
    const toml::node* defaults = Take(sections, "defaults");
    const toml::node* stores = Take(sections, "stores");
    const toml::node* services = Take(sections, "services");
    if (!sections.empty()) {
      const auto& [name, node] = *sections.begin();
      return Refuse(*node, InQuotes(name) +
                               " is unknown here: settings go under [defaults], "
                               "[stores.NAME] or [services.NAME]");
    }
    if (defaults != nullptr) {
      DM_ASSIGN_OR_RETURN(Members members, MembersOf("defaults", *defaults));
      default_store_ = Take(members, "store");
      DM_RETURN_IF_ERROR(Apply(members, defaults_));
    }
    DM_RETURN_IF_ERROR(ReadEach("stores", stores, &Interpreter::ReadStore));
    if (default_store_ != nullptr) DM_RETURN_IF_ERROR(StoreNamedBy(*default_store_).status());
    return ReadEach("services", services, &Interpreter::ReadService);
  }

  Named<Configured>& stores() { return stores_; }
  Named<Configured>& services() { return services_; }

 private:
  absl::Status Refuse(const toml::node& node, std::string_view why) const {
    return MakeError(Error::kInvalid,
                     absl::StrFormat("%s:%d: %s", file_, node.source().begin.line, why));
  }

  absl::StatusOr<Members> MembersOf(const std::string& what, const toml::node& node) const {
    if (!node.is_table()) return Refuse(node, what + " must be a table");
    Members members;
    for (const auto& [key, value] : *node.as_table()) {
      if (!members.emplace(absl::AsciiStrToLower(std::string(key.str())), &value).second) {
        return Refuse(value, InQuotes(key.str()) + " is given twice");
      }
    }
    return members;
  }

  absl::Status ReadEach(const std::string& section, const toml::node* node,
                        absl::Status (Interpreter::*read)(const std::string&, const toml::node&)) {
    if (node == nullptr) return absl::OkStatus();
    if (!node->is_table()) {
      return Refuse(*node, absl::StrFormat("write each of the %s as [%s.NAME]", section, section));
    }
    for (const auto& [key, value] : *node->as_table()) {
      if (!value.is_table()) {
        return Refuse(value,
                      absl::StrFormat("%s must be under [%s.NAME]", InQuotes(key.str()), section));
      }
      DM_RETURN_IF_ERROR((this->*read)(std::string(key.str()), value));
    }
    return absl::OkStatus();
  }

  // As SetByName takes it.
  absl::StatusOr<std::string> TextOf(const std::string& name, const toml::node& node) const {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* number = node.as_integer()) return std::to_string(number->get());
    if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
    if (!node.is_array()) {
      return Refuse(node, name + " must be text in quotes, a whole number, true, false or a list");
    }
    std::vector<std::string> items;
    for (const toml::node& item : *node.as_array()) {
      if (!item.is_string() || item.as_string()->get().find(',') != std::string::npos) {
        return Refuse(item, "each item of " + name + " must be text in quotes, with no comma");
      }
      items.push_back(item.as_string()->get());
    }
    return absl::StrJoin(items, ",");
  }

  absl::Status Apply(const Members& members, Configured& to) const {
    for (const auto& [name, node] : members) {
      if (!Has<Options>(name) && !Has<LockSettings>(name) && !Has<HostSettings>(name)) {
        return Refuse(*node, "there is no setting " + InQuotes(name) + " in this table");
      }
      DM_ASSIGN_OR_RETURN(const std::string text, TextOf(name, *node));
      const absl::Status set = Has<Options>(name)        ? SetByName(to.options, name, text)
                               : Has<LockSettings>(name) ? SetByName(to.locks, name, text)
                                                         : SetByName(to.host, name, text);
      if (!set.ok()) return Refuse(*node, std::string(set.message()));
      to.lines[name] = node->source().begin.line;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> PathOf(const toml::node& node) const {
    const std::string text = node.value_or(std::string());
    if (text.empty() || std::ranges::any_of(text, absl::ascii_iscntrl)) {
      return Refuse(node, "path must be text in quotes, not empty, with no control character");
    }
    if (text.starts_with('~')) return Refuse(node, "path starts with ~, which is not expanded");
    // ".." stays, since what it means depends on symbolic links.
    std::filesystem::path path;
    for (const std::filesystem::path& part : folder_ / text) {
      if (!part.empty() && part != ".") path /= part;
    }
    return path.string();
  }

  absl::Status ReadCommands(const toml::node& table, Configured& store) const {
    if (!table.is_table()) return Refuse(table, "commands must be a table of TYPE = [\"program\"]");
    if (!store.options.persistence) {
      return Refuse(table, "a store with persistence = false can have no commands");
    }
    for (const auto& [type, node] : *table.as_table()) {
      const std::string whose = "the command for " + InQuotes(type.str());
      if (node.is_table()) {
        return Refuse(node, whose + " is a table: put a type that has a dot in quotes");
      }
      if (!node.is_array() || !node.is_homogeneous(toml::node_type::string)) {
        return Refuse(node, whose + R"( must be a list such as ["program", "argument"])");
      }
      std::vector<std::string>& arguments = store.commands[std::string(type.str())];
      for (const toml::node& item : *node.as_array()) {
        if (arguments.emplace_back(item.as_string()->get()).find('\0') != std::string::npos) {
          return Refuse(item, whose + " has a NUL character");
        }
      }
      if (arguments[0].empty()) return Refuse(node, whose + " names no program");
      if (arguments[0].starts_with('~')) {
        return Refuse(node, whose + " starts with ~, which is not expanded");
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadStore(const std::string& name, const toml::node& table) {
    // So that on a command line, whatever is plainly a path is never a name.
    if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) {
      return Refuse(table, "the store's name " + InQuotes(name) +
                               " is empty, starts with a dot or has a slash");
    }
    DM_ASSIGN_OR_RETURN(Members members, MembersOf(name, table));
    const toml::node* path = Take(members, "path");
    const toml::node* commands = Take(members, "commands");
    Configured store = defaults_;
    store.store = store.path = name;
    DM_RETURN_IF_ERROR(Apply(members, store));
    if (commands != nullptr) DM_RETURN_IF_ERROR(ReadCommands(*commands, store));
    if (path != nullptr) {
      DM_ASSIGN_OR_RETURN(store.path, PathOf(*path));
      const auto [other, fresh] = store_at_.emplace(store.path, name);
      if (!fresh) {
        return Refuse(*path, absl::StrFormat("the stores %s and %s have the same path",
                                             InQuotes(other->second), InQuotes(name)));
      }
    } else if (store.options.persistence) {
      return Refuse(table, "the store " + InQuotes(name) + " needs a path, or persistence = false");
    }
    stores_.emplace(name, std::move(store));
    return absl::OkStatus();
  }

  absl::StatusOr<Configured> StoreNamedBy(const toml::node& node) const {
    if (!node.is_string()) return Refuse(node, "store must be a store's name, in quotes");
    const std::string& name = node.as_string()->get();
    if (const auto found = stores_.find(name); found != stores_.end()) return found->second;
    return Refuse(node, absl::StrFormat("there is no store %s. The file has: %s", InQuotes(name),
                                        NamesIn(stores_)));
  }

  absl::Status ReadService(const std::string& name, const toml::node& table) {
    DM_ASSIGN_OR_RETURN(Members members, MembersOf(name, table));
    const toml::node* store = Take(members, "store");
    if (store == nullptr) store = default_store_;
    Configured service = defaults_;
    if (store != nullptr) {
      DM_ASSIGN_OR_RETURN(service, StoreNamedBy(*store));
    }
    DM_RETURN_IF_ERROR(Apply(members, service));
    if (!service.options.persistence) {
      service.store.clear();
      service.path = name;
    } else if (!store_at_.contains(service.path)) {
      return Refuse(table, "the service " + InQuotes(name) +
                               " needs a store that has a path, or persistence = false");
    } else {
      for (const auto& [setting, node] : members) {
        if (!Has<StoreSettings>(setting)) continue;
        return Refuse(*node, absl::StrFormat("%s is kept in the store, for all of its services: "
                                             "set it in the table of the store %s",
                                             setting, InQuotes(service.store)));
      }
    }
    services_.emplace(name, std::move(service));
    return absl::OkStatus();
  }

  const std::string file_;
  const std::filesystem::path folder_;
  Configured defaults_;
  const toml::node* default_store_ = nullptr;
  Named<std::string> store_at_;  // By path.
  Named<Configured> stores_;
  Named<Configured> services_;
};

absl::StatusOr<Configured> Find(const Named<Configured>& all, std::string_view name,
                                const char* kind, const std::string& file) {
  if (const auto found = all.find(name); found != all.end()) return found->second;
  return MakeError(Error::kNotFound, absl::StrFormat("%s has no %s %s. It has: %s", file, kind,
                                                     InQuotes(name), NamesIn(all)));
}

absl::Status CannotRead(const std::string& file, std::error_code error) {
  return MakeError(
      error == std::errc::no_such_file_or_directory ? Error::kNotFound : Error::kIoError,
      absl::StrFormat("cannot read %s: %s", file, error.message()));
}

}  // namespace

absl::StatusOr<Config> Config::Load(const std::string& file) {
  const auto close = [](FILE* stream) { std::fclose(stream); };
  const std::unique_ptr<FILE, decltype(close)> stream(std::fopen(file.c_str(), "rbe"));
  if (stream == nullptr) return CannotRead(file, {errno, std::generic_category()});
  std::string text(kMaxFileBytes + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), stream.get()));
  if (std::ferror(stream.get()) != 0) return CannotRead(file, {errno, std::generic_category()});
  return Parse(text, file);
}

absl::StatusOr<Config> Config::Parse(std::string_view text, const std::string& file) {
  if (text.size() > kMaxFileBytes) return MakeError(Error::kTooLarge, file + " is over 1 MiB");
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(file, error);
  if (error) return CannotRead(file, error);
  Interpreter interpreter(file, absolute.parent_path());
  try {
    DM_RETURN_IF_ERROR(interpreter.Read(toml::parse(text)));
  } catch (const toml::parse_error& fault) {
    return MakeError(Error::kInvalid, absl::StrFormat("%s:%d: %s", file, fault.source().begin.line,
                                                      fault.description()));
  }
  Config config;
  config.file_ = file;
  config.stores_ = std::move(interpreter.stores());
  config.services_ = std::move(interpreter.services());
  return config;
}

absl::StatusOr<Configured> Config::FindStore(std::string_view name) const {
  return Find(stores_, name, "store", file_);
}

absl::StatusOr<Configured> Config::FindService(std::string_view name) const {
  return Find(services_, name, "service", file_);
}

}  // namespace dormouse
