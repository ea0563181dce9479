#include "tests/support/model/checks.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <variant>

namespace dormouse::test {
namespace {

class Checker {
 public:
  explicit Checker(const StoreSettings& settings) : settings_(settings) {}

  absl::Status status() const {
    if (invalid_) return Refuse(Error::kInvalid);
    return too_large_ ? Refuse(Error::kTooLarge) : absl::OkStatus();
  }

  void Check(const command::Register& command) {
    const OwnerOptions& options = command.options;
    NewName(options.machine);
    Text(options.address);
    for (const std::string& type : options.types) NewName(type);
    for (const std::string& version : options.versions) {
      Text(version);
      Require(std::ranges::count(version, '*') <= 1);
    }
    Require(options.locks.lock_renewal_period > absl::ZeroDuration());
    Require(IsNamed(options.locks.locked_action));
  }
  void Check(const command::Renew& /*command*/) {}
  void Check(const command::Unregister& /*command*/) {}
  void Check(const command::Create& command) {
    Id(command.instance.id);
    NewName(command.instance.type);
    Check(command.options);
  }
  void Check(const command::Load& command) {
    Id(command.id);
    Check(command.options);
  }
  void Check(const command::LoadByKey& command) {
    Name(command.key);
    if (command.or_create) {
      Id(command.or_create->id);
      Name(command.or_create->type);
    }
    Check(command.options);
  }
  void Check(const command::Claim& command) { Require(command.options.max >= 1); }
  void Check(const command::WaitRunnable& /*command*/) {}
  void Check(const command::Save& command) {
    Id(command.lock.id);
    const Changes& changes = command.changes;
    if (changes.state) Limit(changes.state->size(), settings_.max_state_bytes);
    if (changes.status) Require(IsNamed(*changes.status));
    if (changes.type) NewName(*changes.type);
    if (changes.version) Text(*changes.version);
    Entries(changes.set_timers);
    for (const std::string& name : changes.clear_timers) Name(name);
    for (const std::string& key : changes.add_keys) NewName(key);
    for (const auto& [key, value] : changes.key_values) {
      Require(std::ranges::count(changes.add_keys, key) > 0);
      Value(value);
    }
    for (const std::string& key : changes.complete_keys) Name(key);
    for (const std::string& key : changes.free_keys) Name(key);
    if (changes.bookmarks) {
      Limit(changes.bookmarks->size(), settings_.max_bookmarks);
      for (const std::string& bookmark : *changes.bookmarks) Text(bookmark);
    }
    Entries(changes.metadata);
    Entries(changes.properties);
    if (changes.affinity) Text(*changes.affinity);
    Require(!changes.suspend || !changes.resume);
    for (const Spawn& spawn : changes.spawn) Check(spawn);
    for (const Outgoing& message : changes.send) Check(message);
  }
  void Check(const command::Release& /*command*/) {}
  void Check(const command::Get& command) { Id(command.id); }
  void Check(const command::Refresh& /*command*/) {}
  void Check(const command::Post& command) { Check(command.message); }
  void Check(const command::Repost& command) {
    if (command.id) Id(*command.id);
  }
  void Check(const command::Control& command) {
    Require(IsNamed(command.action));
    Id(command.id);
  }
  void Check(const command::Explain& command) { Id(command.id); }
  void Check(const command::Activatable& /*command*/) {}
  void Check(const command::List& command) { Check(command.paging); }
  void Check(const command::Count& /*command*/) {}
  void Check(const command::DeadLetters& command) { Check(command.paging); }
  void Check(const command::TakeSnapshot& /*command*/) {}
  void Check(const command::DropSnapshot& /*command*/) {}
  void Check(const command::Purge& command) {
    Require(command.filter.older_than >= absl::ZeroDuration());
  }
  void Check(const command::Stats& /*command*/) {}
  static void Check(const command::Rejoin& /*command*/) {}
  static void Check(const command::Follow& /*command*/) {}
  void Check(const command::Backup& command) {
    Require(!command.directory.empty() && command.options.keep != 0U);
  }

 private:
  void Check(const LoadOptions& options) {
    if (options.locked_action) Require(IsNamed(*options.locked_action));
  }
  void Check(const Spawn& spawn) {
    Id(spawn.id);
    NewName(spawn.type);
    Limit(spawn.state.size(), settings_.max_state_bytes);
    Text(spawn.version);
  }
  void Check(const Outgoing& message) {
    Require(message.id.has_value() != message.key.has_value());
    if (message.id) Id(*message.id);
    if (message.key) NewName(*message.key);
    Value(message.payload);
    Text(message.message_id);
    Require(message.ttl >= absl::ZeroDuration());
  }
  void Check(const Paging& paging) {
    Require(1 <= paging.limit && paging.limit <= kMaxPage);
    Require(paging.cursor.empty());  // The model hands out none.
  }

  void Require(bool valid) { invalid_ |= !valid; }
  void Limit(size_t size, std::optional<uint64_t> limit) { too_large_ |= size > limit; }

  void Id(InstanceId id) { Require(!id.nil()); }
  // One that is only looked up has no limit, so that lowering the limit strands nothing.
  void Name(const std::string& name) { Require(!name.empty()); }
  void Text(const std::string& text) { Limit(text.size(), settings_.max_name_bytes); }
  void NewName(const std::string& name) {
    Name(name);
    Text(name);
  }

  void Value(bool /*value*/) {}
  void Value(int64_t /*value*/) {}
  void Value(double value) { Require(std::isfinite(value)); }
  void Value(absl::Time value) { Require(FirstTime() <= value && value <= LastTime()); }
  void Value(const std::string& value) { Limit(value.size(), settings_.max_value_bytes); }
  void Value(const Bytes& value) { Limit(value.size(), settings_.max_value_bytes); }
  void Value(const Property& value) {
    std::visit([this](const auto& alternative) { Value(alternative); }, value);
  }

  template <class T>
  void Entry(const std::string& name, const T& value) {
    NewName(name);
    Value(value);
  }
  template <class T>
  void Entry(const std::string& name, const std::optional<T>& value) {
    value ? Entry(name, *value) : Name(name);
  }
  template <class T>
  void Entries(const Named<T>& entries) {
    for (const auto& [name, value] : entries) Entry(name, value);
  }

  const StoreSettings& settings_;
  bool invalid_ = false;
  bool too_large_ = false;
};

}  // namespace

absl::Status Check(const Command& command, const StoreSettings& settings) {
  Checker checker(settings);
  std::visit([&](const auto& alternative) { checker.Check(alternative); }, command);
  return checker.status();
}

}  // namespace dormouse::test
