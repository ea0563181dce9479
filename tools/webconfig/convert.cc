#include "tools/webconfig/convert.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "dormouse/config.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/webconfig/behaviors.h"
#include "tools/webconfig/time_span.h"

namespace dormouse::webconfig {
namespace {

constexpr const char* kStoreElement = "sqlWorkflowInstanceStore";
constexpr const char* kDefaultConnection = "DefaultSqlWorkflowInstanceStoreConnectionString";

// How one attribute becomes one setting.
struct Rule {
  const char* element;
  const char* attribute;
  const char* fallback;  // The original's default.
  const char* setting;
  const char* choices = nullptr;  // "Theirs=ours ...". Without them, it is a TimeSpan.
  int least_seconds = 0;
  // For a setting that a store keeps: what wins if its services disagree.
  const char* prevailing = nullptr;
};

constexpr std::array kRules{
    Rule{kStoreElement, "instanceCompletionAction", "DeleteAll", "completion",
         "DeleteAll=delete DeleteNothing=keep", 0, "keep"},
    Rule{kStoreElement, "instanceEncodingOption", "GZip", "encoding", "None=none GZip=gzip", 0,
         "gzip"},
    Rule{kStoreElement, "instanceLockedExceptionAction", "NoRetry", "locked_action",
         "NoRetry=none BasicRetry=basic AggressiveRetry=aggressive"},
    Rule{kStoreElement, "hostLockRenewalPeriod", "00:00:30", "lock_renewal_period", nullptr, 1},
    Rule{kStoreElement, "runnableInstancesDetectionPeriod", "00:00:05", "detection_period", nullptr,
         1},
    Rule{"workflowIdle", "timeToPersist", "Infinite", "time_to_persist"},
    Rule{"workflowIdle", "timeToUnload", "00:01:00", "time_to_unload"},
    Rule{"workflowUnhandledException", "action", "AbandonAndSuspend", "unhandled_action",
         "Abandon=abandon Cancel=cancel Terminate=terminate AbandonAndSuspend=abandon_and_suspend"},
};

// Removes the attribute, so that any that remain are unknown.
std::optional<std::string> TakeAttribute(Element& element, const char* name) {
  auto taken = element.attributes.extract(absl::AsciiStrToLower(name));
  if (!taken) return std::nullopt;
  return std::string(absl::StripAsciiWhitespace(taken.mapped()));
}

absl::Status BadValue(const Element& element, const char* attribute, const std::string& text,
                      const std::string& expected) {
  return MakeError(Error::kInvalid,
                   absl::StrFormat("%s: %s is \"%s\", but must be %s", element.where, attribute,
                                   Harmless(text), expected));
}

absl::StatusOr<std::string> Translate(const Rule& rule, const Element& element,
                                      const std::string& text) {
  if (rule.choices == nullptr) {
    const std::optional<absl::Duration> span = ParseTimeSpan(text);
    if (span == absl::InfiniteDuration()) return "off";
    if (span >= absl::Seconds(rule.least_seconds)) return absl::FormatDuration(*span);
    return BadValue(element, rule.attribute, text,
                    absl::StrFormat("a TimeSpan such as 1.02:30:00, of at least 00:00:%02d",
                                    rule.least_seconds));
  }
  std::vector<std::string> known;
  for (const absl::string_view choice : absl::StrSplit(rule.choices, ' ')) {
    const std::pair<std::string, std::string> names = absl::StrSplit(choice, '=');
    if (absl::EqualsIgnoreCase(text, names.first)) return names.second;
    known.push_back(names.first);
  }
  return BadValue(element, rule.attribute, text, "one of " + absl::StrJoin(known, ", "));
}

bool IsBare(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; }

// `wanted`, or else it with a number, with nothing that TOML would need escaped.
std::string Unique(std::string wanted, std::set<std::string>& taken) {
  std::ranges::replace_if(
      wanted, [](char c) { return absl::ascii_iscntrl(c) || c == '"' || c == '\\'; }, '_');
  std::string name = wanted;
  for (int n = 2; !taken.insert(name).second; ++n) name = absl::StrFormat("%s-%d", wanted, n);
  return name;
}

std::string Heading(const char* section, const std::string& name) {
  const char* quote = std::ranges::all_of(name, IsBare) ? "" : "\"";
  return absl::StrFormat("\n[%s.%s%s%s]\n", section, quote, name, quote);
}

std::string Comment(std::string text) {
  std::ranges::replace_if(text, absl::ascii_iscntrl, '?');
  return text;
}

struct Value {
  std::string text;
  std::string source;
};

std::string Line(const std::string& setting, const Value& value) {
  return absl::StrFormat("%-42s # %s\n", setting + " = \"" + value.text + '"',
                         Comment(value.source));
}

class Converter {
 public:
  explicit Converter(std::vector<std::string> notes) : notes_(std::move(notes)) {}

  absl::Status Add(Service service) {
    // A plain WCF service is left out, but not one whose folder has removed all that it inherited.
    if (std::ranges::any_of(kRules,
                            [&](const Rule& rule) { return Find(service, rule.element); })) {
      workflows_.insert(service.name);
    } else if (!workflows_.contains(service.name)) {
      return absl::OkStatus();
    }
    std::string name = service.name.empty() ? "default" : Harmless(service.name);
    if (!service.folder.empty()) name = Harmless(service.folder) + '/' + name;
    services_ += Heading("services", Unique(name, service_names_));

    Store* store = nullptr;
    if (Element* element = Find(service, kStoreElement)) {
      DM_ASSIGN_OR_RETURN(store, StoreOf(*element, service.connections));
      services_ += "store = \"" + store->name + "\"\n";
    } else {
      services_ += "persistence = false\n";
    }
    for (const Rule& rule : kRules) {
      if (store == nullptr && std::string_view(rule.element) == kStoreElement) continue;
      DM_ASSIGN_OR_RETURN(Value value, ValueOf(rule, Find(service, rule.element)));
      if (rule.prevailing != nullptr) {
        Keep(rule, std::move(value), *store);
      } else {
        services_ += Line(rule.setting, value);
      }
    }
    for (const Rule& rule : kRules) {
      const Element* element = Find(service, rule.element);
      if (element == nullptr || element->attributes.empty()) continue;
      return MakeError(Error::kInvalid,
                       absl::StrFormat("%s: <%s> has no attribute \"%s\"", element->where,
                                       rule.element, element->attributes.begin()->first));
    }
    return absl::OkStatus();
  }

  bool empty() const { return services_.empty(); }

  Conversion Finish() && {
    std::string toml =
        "# Converted by `dormouse config import`. Paths start at this file's folder.\n";
    for (const std::string& note : notes_) toml += "# " + Comment(note) + '\n';
    for (const auto& [database, store] : stores_) {
      toml += Heading("stores", store.name) + "path = \"" + store.name + ".dm\"\n";
      for (const auto& [setting, value] : store.kept) toml += Line(setting, value);
    }
    return {.toml = toml + services_, .notes = std::move(notes_)};
  }

 private:
  struct Store {
    std::string name;
    Named<Value> kept;
  };

  static Element* Find(Service& service, const char* element) {
    const auto found = service.elements.find(absl::AsciiStrToLower(element));
    return found == service.elements.end() ? nullptr : &found->second;
  }

  void Note(std::string note) {
    if (std::ranges::count(notes_, note) == 0) notes_.push_back(std::move(note));
  }

  absl::StatusOr<Value> ValueOf(const Rule& rule, Element* element) {
    const auto given = element != nullptr ? TakeAttribute(*element, rule.attribute) : std::nullopt;
    if (!given) return Value{*Translate(rule, {}, rule.fallback), "the original's default"};
    DM_ASSIGN_OR_RETURN(std::string text, Translate(rule, *element, *given));
    if (std::ranges::count(*given, ':') == 2 && !absl::StrContains(*given, '.') &&
        ParseTimeSpan(*given) >= absl::Hours(24)) {
      Note(absl::StrFormat("%s: .NET reads %s, %s, as days, hours and minutes.", element->where,
                           rule.attribute, *given));
    }
    return Value{std::move(text), element->where};
  }

  void Keep(const Rule& rule, Value value, Store& store) {
    Value& kept = store.kept.emplace(rule.setting, value).first->second;
    if (kept.text == value.text) return;
    if (value.text == rule.prevailing) kept = std::move(value);
    Note(absl::StrFormat("The services of %s differ in %s. A store has one %s, so it is %s.",
                         store.name, rule.attribute, rule.setting, rule.prevailing));
  }

  // One store for each database.
  absl::StatusOr<Store*> StoreOf(Element& element, const Named<std::string>& connections) {
    if (const auto retries = TakeAttribute(element, "maxConnectionRetries")) {
      if (uint32_t count = 0; !absl::SimpleAtoi(*retries, &count)) {
        return BadValue(element, "maxConnectionRetries", *retries, "a whole number");
      }
      Note(element.where + ": maxConnectionRetries is left out, as there is no connection.");
    }
    std::string database = TakeAttribute(element, "connectionString").value_or("");
    std::string name = TakeAttribute(element, "connectionStringName").value_or("");
    if (!database.empty() && !name.empty()) {
      return MakeError(Error::kInvalid,
                       element.where + ": give connectionString or connectionStringName, not both");
    }
    if (database.empty()) {
      const std::string sought = name.empty() ? kDefaultConnection : name;
      database = absl::AsciiStrToLower(sought);
      if (const auto found = connections.find(database); found != connections.end()) {
        database = found->second;
      } else {
        Note(
            absl::StrFormat("%s: no file defines the connection %s, so it is taken to be a "
                            "database of its own.",
                            element.where, Harmless(sought)));
      }
    }
    Store& store = stores_[database];
    if (store.name.empty()) {
      if (name.empty() || name == kDefaultConnection || Harmless(name) != name) name = "instances";
      std::ranges::replace_if(name, [](char c) { return !IsBare(c); }, '_');
      store.name = Unique(name, store_names_);
    }
    return &store;
  }

  std::vector<std::string> notes_;
  Named<Store> stores_;  // By connection string.
  std::set<std::string> store_names_;
  std::set<std::string> service_names_;
  std::set<std::string> workflows_;
  std::string services_;
};

}  // namespace

absl::StatusOr<Conversion> Convert(const std::vector<std::string>& files) {
  DM_ASSIGN_OR_RETURN(Site site, ReadSite(files));
  Converter converter(std::move(site.notes));
  for (Service& service : site.services) DM_RETURN_IF_ERROR(converter.Add(std::move(service)));
  if (converter.empty()) {
    return MakeError(Error::kInvalid, "no service behavior in " + absl::StrJoin(files, ", ") +
                                          " has <sqlWorkflowInstanceStore>, <workflowIdle> or "
                                          "<workflowUnhandledException>");
  }
  Conversion conversion = std::move(converter).Finish();
  DM_RETURN_IF_ERROR(Config::Parse(conversion.toml, "the converted settings").status());
  return conversion;
}

}  // namespace dormouse::webconfig
