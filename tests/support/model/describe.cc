#include "tests/support/model/describe.h"

#include <functional>
#include <ranges>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"

namespace dormouse::test {
namespace {

// A class, so that the overloads see each other in any order.
struct Printer {
  static std::string Print(std::monostate /*value*/) { return "ok"; }
  static std::string Print(bool value) { return value ? "true" : "false"; }
  static std::string Print(int64_t value) { return std::to_string(value); }
  static std::string Print(uint32_t value) { return std::to_string(value); }
  static std::string Print(uint64_t value) { return std::to_string(value); }
  static std::string Print(double value) { return absl::StrFormat("%a", value); }
  static std::string Print(absl::Time value) {
    return absl::FormatTime(value, absl::UTCTimeZone());
  }
  static std::string Print(absl::Duration value) { return absl::FormatDuration(value); }
  static std::string Print(InstanceId value) { return value.ToString(); }
  static std::string Print(const Bytes& value) { return "b" + Quote(value.view()); }
  static std::string Print(const std::string& value) { return Quote(value); }

  template <class Enum>
    requires std::is_enum_v<Enum>
  static std::string Print(Enum value) {
    if constexpr (NamedEnum<Enum>) {
      if (IsNamed(value)) return std::string(NameOf(value));
    }
    return Print(static_cast<uint64_t>(value));
  }
  template <class T>
  static std::string Print(const std::optional<T>& value) {
    return value ? Print(*value) : "";
  }
  template <class Key, class Value>
  static std::string Print(const std::pair<Key, Value>& entry) {
    return Print(entry.first) + "=" + Print(entry.second);
  }
  template <class... Ts>
  static std::string Print(const std::variant<Ts...>& value) {
    return std::visit([](const auto& alternative) { return Print(alternative); }, value);
  }
  template <std::ranges::range Range>
  static std::string Print(const Range& values) {
    std::string text;
    for (const auto& value : values) text += (text.empty() ? "" : ", ") + Print(value);
    return "[" + text + "]";
  }
  template <HasFields T>
  static std::string Print(const T& value) {
    std::string text;
    T::Fields(value, [&](const char* name, const auto& field) {
      const std::string printed = Print(field);
      if (printed.empty() || (printed == "[]" && std::ranges::range<decltype(field)>)) return;
      absl::StrAppendFormat(&text, "%s%s: %s", text.empty() ? "" : ", ", name, printed);
    });
    return "{" + text + "}";
  }

  static std::string Print(const LockToken& lock) {
    return Call("Lock", lock.owner, lock.id, lock.fence);
  }
  static std::string Print(const command::Register& c) { return Call("Register", c.options); }
  static std::string Print(const command::Renew& c) { return Call("Renew", c.owner); }
  static std::string Print(const command::Unregister& c) { return Call("Unregister", c.owner); }
  static std::string Print(const command::Create& c) {
    return Call("Create", c.owner, c.instance, c.options);
  }
  static std::string Print(const command::Load& c) {
    return Call("Load", c.owner, c.id, c.options);
  }
  static std::string Print(const command::LoadByKey& c) {
    return Call("LoadByKey", c.owner, c.key, c.or_create, c.options);
  }
  static std::string Print(const command::Claim& c) { return Call("Claim", c.owner, c.options); }
  static std::string Print(const command::WaitRunnable& c) {
    return Call("WaitRunnable", c.owner, c.wait);
  }
  static std::string Print(const command::Save& c) { return Call("Save", c.lock, c.changes); }
  static std::string Print(const command::Release& c) {
    return Call("Release", c.lock, c.error, c.unstarted);
  }
  static std::string Print(const command::Get& c) { return Call("Get", c.id, c.snapshot); }
  static std::string Print(const command::Refresh& c) { return Call("Refresh", c.lock, c.wait); }
  static std::string Print(const command::Post& c) { return Call("Post", c.message); }
  static std::string Print(const command::Repost& c) { return Call("Repost", c.number, c.id); }
  static std::string Print(const command::Control& c) {
    return Call("Control", c.action, c.id, c.options);
  }
  static std::string Print(const command::Explain& c) { return Call("Explain", c.id); }
  static std::string Print(const command::Activatable& c) { return Call("Activatable", c.wait); }
  static std::string Print(const command::List& c) {
    return Call("List", c.filter, c.paging, c.snapshot);
  }
  static std::string Print(const command::Count& c) { return Call("Count", c.filter, c.snapshot); }
  static std::string Print(const command::DeadLetters& c) {
    return Call("DeadLetters", c.paging, c.snapshot);
  }
  static std::string Print(const command::TakeSnapshot& /*c*/) { return "TakeSnapshot()"; }
  static std::string Print(const command::DropSnapshot& c) {
    return Call("DropSnapshot", c.snapshot);
  }
  static std::string Print(const command::Purge& c) { return Call("Purge", c.filter); }
  static std::string Print(const command::Rejoin& c) { return Call("Rejoin", c.owner); }
  static std::string Print(const command::Follow& c) { return Call("Follow", c.cursor); }
  static std::string Print(const command::Backup& c) { return Call("Backup", c.directory); }
  static std::string Print(const command::Stats& /*c*/) { return "Stats()"; }

  static std::string Call(const std::string& name, const auto& first, const auto&... rest) {
    return ((name + "(" + Print(first)) + ... + (", " + Print(rest))) + ")";
  }
  static std::string Quote(std::string_view bytes) {
    if (bytes.size() > 48) {
      return absl::StrFormat("<%d bytes, %x>", bytes.size(), std::hash<std::string_view>()(bytes));
    }
    return "\"" + absl::CHexEscape({bytes.data(), bytes.size()}) + "\"";
  }
};

}  // namespace

std::string Describe(const Command& command) { return Printer::Print(command); }
std::string Describe(const Options& options) { return Printer::Print(options); }
std::string Describe(const Model& model) { return Printer::Print(model); }

std::string Describe(const Contents& contents) {
  std::string lines;
  Contents::Fields(contents, [&](const char* name, const auto& entries) {
    for (const auto& entry : entries) {
      absl::StrAppendFormat(&lines, "%s %s\n", name, Printer::Print(entry));
    }
  });
  return lines;
}

std::string Describe(const Outcome& outcome) {
  if (outcome.ok()) return Printer::Print(*outcome);
  const std::optional<Error> error = ErrorOf(outcome.status());
  return error ? Printer::Print(*error) : outcome.status().ToString();
}

}  // namespace dormouse::test
