#include "engine/rules/validate.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "engine/rules/records.h"
#include "format/payload.h"
#include "format/record.h"

namespace dormouse::rules {
namespace {

// Keeps the first fault of each of the two sorts.
class Checker {
 public:
  explicit Checker(const StoreSettings& settings) : settings_(settings) {}

  absl::Status result() const { return invalid_.ok() ? too_large_ : invalid_; }

  void operator()(const command::Register& command) {
    const OwnerOptions& owner = command.options;
    NewName("the machine name", owner.machine);
    Text("the address", owner.address);
    for (const std::string& type : owner.types) NewName("a type", type);
    for (const std::string& version : owner.versions) {
      Text("a version", version);
      if (std::ranges::count(version, '*') > 1) {
        Invalid("version " + Quoted(version) + " has more than one *");
      }
    }
    invalid_.Update(CheckRanges(owner.locks));
  }
  void operator()(const command::Create& command) {
    Id(command.instance.id);
    NewName("the type", command.instance.type);
    Known("locked_action", command.options.locked_action);
  }
  void operator()(const command::Load& command) {
    Id(command.id);
    Known("locked_action", command.options.locked_action);
  }
  void operator()(const command::LoadByKey& command) {
    Name("the key", command.key);
    Known("locked_action", command.options.locked_action);
    if (!command.or_create) return;
    // Their lengths matter only if it comes to creating, since no limit may stop a load.
    Id(command.or_create->id);
    Name("the type", command.or_create->type);
  }
  void operator()(const command::Claim& command) {
    Require(command.options.max > 0, "a claim's max must be at least 1");
  }
  void operator()(const command::Save& command) {
    const Changes& changes = command.changes;
    Require(command.settled <= command.request, "a save cannot settle its own request");
    if (changes.state) State(*changes.state);
    Known("status", changes.status);
    if (changes.type) NewName("the type", *changes.type);
    if (changes.version) Text("the version", *changes.version);
    if (changes.affinity) Text("the affinity", *changes.affinity);
    for (const auto& [name, due] : changes.set_timers) {
      NewName("a timer's name", name);
      Time("timer", name, due);
    }
    for (const std::string& name : changes.clear_timers) Name("a timer's name", name);
    Keys(changes);
    if (changes.bookmarks) {
      Limit("the bookmarks number", changes.bookmarks->size(), "max_bookmarks",
            *settings_.max_bookmarks);
      for (const std::string& name : *changes.bookmarks) Text("a bookmark", name);
    }
    for (const auto& [name, value] : changes.metadata) {
      value ? NewName("a metadata name", name) : Name("a metadata name", name);
      if (value) Value(value->size());
    }
    for (const auto& [name, value] : changes.properties) {
      value ? NewName("a property's name", name) : Name("a property's name", name);
      if (value) PropertyValue(name, *value);
    }
    Require(!changes.suspend || !changes.resume, "a save cannot both suspend and resume");
    for (const Spawn& spawn : changes.spawn) {
      Id(spawn.id);
      NewName("a spawn's type", spawn.type);
      Text("a spawn's version", spawn.version);
      State(spawn.state);
    }
    for (const Outgoing& message : changes.send) Message(message);
  }
  void operator()(const command::Post& command) { Message(command.message); }
  void operator()(const command::Repost& command) {
    if (command.id) Id(*command.id);
  }
  void operator()(const command::Control& command) {
    Id(command.id);
    Known("the action", command.action);
  }
  void operator()(const command::List& command) {
    Query(command.filter);
    Page(command.paging);
  }
  void operator()(const command::Count& command) { Query(command.filter); }
  void operator()(const command::DeadLetters& command) { Page(command.paging); }
  void operator()(const command::Purge& command) {
    Require(command.filter.older_than >= absl::ZeroDuration(), "older_than must not be negative");
  }
  void operator()(const command::Backup& command) {
    Require(!command.directory.empty(), "the directory's path is empty");
    Require(command.options.keep != 0U, "keep must be at least 1");
  }
  void operator()(const command::Get& command) { Id(command.id); }
  void operator()(const command::Explain& command) { Id(command.id); }
  // No value of the other commands' fields is wrong.
  void operator()(const auto& /*command*/) {}

  void operator()(const WholeInstance& instance) {
    Id(instance.id);
    Name("the type", instance.type);
    Known("status", instance.status);
    State(instance.state);
    Require(instance.initialized || instance.state.empty(),
            "it has a state, but is not initialized");
    Require(instance.attempts <= UINT16_MAX, "attempts can be 65,535 at most");
    for (const auto& [name, due] : instance.timers) {
      Name("a timer's name", name);
      Time("timer", name, due);
    }
    for (const auto& [name, value] : instance.metadata) {
      Name("a metadata name", name);
      Value(value.size());
    }
    for (const auto& [name, value] : instance.properties) {
      Name("a property's name", name);
      PropertyValue(name, value);
    }
    Keys(instance);
    Require(
        !IsCompleted(instance.status) ||
            (instance.timers.empty() && instance.keys.empty() && instance.completed_keys.empty() &&
             instance.messages.empty() && !instance.suspended && !instance.cancel_requested),
        "a completed instance can have no timer, key, message, suspension or request to cancel");
    Field("created", instance.created);
    Field("updated", instance.updated);
    Field("locked_since", instance.locked_since);
    Field("lost", instance.lost);
    Field("cancel_requested_at", instance.cancel_requested_at);
    Field("retry_at", instance.retry_at);
    for (const dormouse::Message& message : instance.messages) Stored(message);
    for (const PastEvent& event : instance.events) {
      Field("an event's time", event.time);
      Known("an event's kind", event.kind);
      Known("an event's cause", event.cause);
      for (const Reason reason : event.reasons) Known("an event's reason", reason);
    }
  }
  void operator()(const EarlyMessage& message) {
    Stored(message);
    Require(message.key.has_value(), "an early message needs a key");
    Field("expires", message.expires);
  }
  void operator()(const DeadLetter& message) {
    Stored(message);
    Known("cause", message.cause);
    Field("died", message.died);
  }
  void operator()(const RememberedId& remembered) {
    Address(remembered);
    Name("message_id", remembered.message_id);
    Field("until", remembered.until);
  }

 private:
  void Invalid(std::string_view message) {
    if (invalid_.ok()) invalid_ = MakeError(Error::kInvalid, message);
  }
  void Require(bool condition, std::string_view message) {
    if (!condition) Invalid(message);
  }
  void Limit(std::string_view what, uint64_t amount, std::string_view setting, uint64_t limit) {
    if (amount > limit && too_large_.ok()) too_large_ = CheckLimit(what, amount, setting, limit);
  }

  void Known(const char* field, NamedEnum auto value) {
    if (!IsNamed(value)) Invalid(absl::StrFormat("%s is not one of its values", field));
  }
  template <class Enum>
  void Known(const char* field, std::optional<Enum> value) {
    if (value) Known(field, *value);
  }
  void Id(InstanceId id) { Require(!id.nil(), "the nil UUID cannot name an instance"); }
  void Name(const char* what, std::string_view name) {
    if (name.empty()) Invalid(absl::StrFormat("%s is empty", what));
  }
  void Text(const char* what, std::string_view text) {
    if (text.size() <= *settings_.max_name_bytes) return;
    Limit(absl::StrFormat("%s has", what), text.size(), "max_name_bytes",
          *settings_.max_name_bytes);
  }
  void NewName(const char* what, std::string_view name) {
    Name(what, name);
    Text(what, name);
  }
  void Value(size_t size) {
    Limit("a value has", size, "max_value_bytes", *settings_.max_value_bytes);
  }
  void Time(const char* what, std::string_view name, absl::Time time) {
    if (time < absl::FromUnixMicros(format::kFirstTime) ||
        time > absl::FromUnixMicros(format::kLastTime)) {
      Invalid(absl::StrFormat("%s %s is outside the years 1 to 9999", what, Quoted(name)));
    }
  }

  void State(const Bytes& state) {
    Limit("the state has", state.size(), "max_state_bytes", *settings_.max_state_bytes);
  }

  void Address(const auto& message) {
    Require(message.id.has_value() != message.key.has_value(),
            "a message needs an id or a key to go to, and not both");
    if (message.id) Id(*message.id);
    if (message.key) NewName("a message's key", *message.key);
  }

  void Stored(const dormouse::Message& message) {
    Address(message);
    Require(message.number > 0 && message.number < uint64_t{1} << 53,
            "a message's number must be from 1 to 2^53 - 1");
    Field("arrived", message.arrived);
    Value(message.payload.size());
  }

  void Field(const char* name, std::optional<absl::Time> time) {
    if (time) Time("the field", name, *time);
  }

  void Keys(const WholeInstance& instance) {
    absl::flat_hash_set<std::string_view> held;
    for (const auto* keys : {&instance.keys, &instance.completed_keys}) {
      for (const std::string& key : *keys) {
        Name("a key", key);
        if (!held.insert(key).second) Invalid("key " + Quoted(key) + " is given twice");
      }
    }
    for (const auto& [key, value] : instance.key_values) {
      if (!held.contains(key))
        Invalid("key_values has " + Quoted(key) + ", which is not one of its keys");
      Value(value.size());
    }
  }

  void Message(const Outgoing& message) {
    Address(message);
    Text("a message_id", message.message_id);
    Require(message.ttl >= absl::ZeroDuration(), "a message's ttl must not be negative");
    Value(message.payload.size());
  }

  void Query(const Filter& filter) {
    Known("status", filter.status);
    for (const PropertyFilter& property : filter.properties) {
      Name("a property's name", property.name);
      for (const auto* bound : {&property.equals, &property.from, &property.until}) {
        if (*bound) Finite(property.name, **bound);
      }
    }
  }

  void Page(const Paging& paging) {
    Require(paging.limit >= 1 && paging.limit <= 10'000, "limit must be from 1 to 10,000");
  }

  void Keys(const Changes& changes) {
    for (const std::string& key : changes.add_keys) NewName("a key", key);
    for (const std::string& key : changes.complete_keys) Name("a key", key);
    for (const std::string& key : changes.free_keys) Name("a key", key);
    if (changes.key_values.empty()) return;
    const absl::flat_hash_set<std::string_view> added(changes.add_keys.begin(),
                                                      changes.add_keys.end());
    for (const auto& [key, value] : changes.key_values) {
      if (!added.contains(key)) Invalid("key_values has " + Quoted(key) + ", but add_keys has not");
      Value(value.size());
    }
  }

  void PropertyValue(std::string_view name, const Property& value) {
    if (const auto* text = std::get_if<std::string>(&value)) Value(text->size());
    if (const auto* bytes = std::get_if<Bytes>(&value)) Value(bytes->size());
    if (const auto* time = std::get_if<absl::Time>(&value)) Time("property", name, *time);
    Finite(name, value);
  }

  void Finite(std::string_view name, const Property& value) {
    if (const auto* real = std::get_if<double>(&value); real != nullptr && !std::isfinite(*real)) {
      Invalid("property " + Quoted(name) + " is not a finite number");
    }
  }

  const StoreSettings& settings_;
  absl::Status invalid_;
  absl::Status too_large_;
};

}  // namespace

absl::Status Validate(const Command& command, const StoreSettings& settings) {
  Checker checker(settings);
  std::visit(checker, command);
  return checker.result();
}

absl::Status Validate(const Entry& entry) {
  const StoreSettings highest{.max_state_bytes = format::kMaxPayloadBytes,
                              .max_value_bytes = format::kMaxPayloadBytes,
                              .max_name_bytes = UINT64_MAX};
  Checker checker(highest);
  std::visit(checker, entry);
  return checker.result();
}

absl::Status CheckLimit(std::string_view what, uint64_t amount, std::string_view setting,
                        uint64_t limit) {
  if (amount <= limit) return absl::OkStatus();
  return MakeError(Error::kTooLarge,
                   absl::StrFormat("%s %d%s, and %s is %d", what, amount,
                                   setting.ends_with("_bytes") ? " bytes" : "", setting, limit));
}

}  // namespace dormouse::rules
