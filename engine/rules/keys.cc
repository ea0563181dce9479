#include "engine/rules/keys.h"

#include <string>

#include "absl/container/btree_map.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/rules/records.h"
#include "engine/rules/validate.h"
#include "format/parts.h"

namespace dormouse::rules {
namespace {

struct Key {
  int64_t flags = 0;
  bool added = false;
  bool freed = false;
};
using Keys = absl::btree_map<std::string_view, Key>;

absl::Status AddKeys(const Changes& changes, View& view, Keys& keys) {
  absl::Status taken;
  for (const std::string& name : changes.add_keys) {
    if (!keys.try_emplace(name, Key{.added = true}).second) continue;
    if (const std::optional<InstanceId> holder = KeyHolder(view, name); holder && taken.ok()) {
      taken = MakeError(Error::kKeyTaken, absl::StrFormat("key %s belongs to instance %s",
                                                          Quoted(name), holder->ToString()));
    }
  }
  for (const auto& [name, value] : changes.key_values) {
    if (Key& key = keys[name]; key.added && !value.empty()) key.flags |= format::kKeyHasValue;
  }
  return taken;
}

absl::Status CompleteAndFreeKeys(const Changes& changes, InstanceId id, Keys& keys) {
  for (const auto* names : {&changes.complete_keys, &changes.free_keys}) {
    for (const std::string& name : *names) {
      const auto held = keys.find(name);
      if (held == keys.end() || held->second.freed) {
        return MakeError(Error::kKeyNotFound, absl::StrFormat("instance %s does not hold key %s",
                                                              id.ToString(), Quoted(name)));
      }
      if (names == &changes.free_keys) {
        held->second.freed = true;
      } else {
        held->second.flags |= format::kKeyCompleted;
      }
    }
  }
  return absl::OkStatus();
}

void EditRows(const Changes& changes, InstanceId id, std::string_view name, const Key& key,
              format::Change& change) {
  if (key.added == key.freed) return;
  format::RowEdit& holder = change.rows.emplace_back(format::KeyRow(name));
  if (key.added) holder.value = format::EncodeId(id);
  if ((key.flags & format::kKeyHasValue) == 0) return;
  format::RowEdit& value = change.rows.emplace_back(format::KeyValueRow(id, name));
  if (key.added) value.value = changes.key_values.find(name)->second;
}

}  // namespace

std::optional<InstanceId> KeyHolder(View& view, std::string_view key) {
  const Bytes* holder = view.FindRow(format::KeyRow(key));
  if (holder == nullptr) return std::nullopt;
  // A malformed row keeps the key taken, by an instance that no load will find.
  return format::DecodeId(holder->view()).value_or(InstanceId{});
}

absl::Status EditKeys(const Changes& changes, bool free_all, const format::Record& record,
                      Context& context, format::InstanceEdit& edit, format::Change& change) {
  const Bytes& part = record.parts[format::kKeys];
  if (changes.add_keys.empty() && changes.complete_keys.empty() && changes.free_keys.empty() &&
      (!free_all || part.empty())) {
    return absl::OkStatus();
  }
  Keys keys;
  for (const format::Item& item : format::ReadItems(part)) {
    keys.emplace_hint(keys.end(), item.name, Key{.flags = item.number});
  }
  const size_t before = keys.size();
  DM_RETURN_IF_ERROR(AddKeys(changes, context.view, keys));
  DM_RETURN_IF_ERROR(CompleteAndFreeKeys(changes, edit.id, keys));

  format::Items after;
  for (const auto& [name, key] : keys) {
    if (!key.freed) after.push_back({name, key.flags});
  }
  if (after.size() > before) {
    DM_RETURN_IF_ERROR(CheckLimit("the keys would number", after.size(), "max_keys",
                                  *context.catalog.settings().max_keys));
  }
  if (free_all) after.clear();
  for (auto& [name, key] : keys) {
    key.freed = key.freed || free_all;
    EditRows(changes, edit.id, name, key, change);
  }
  DM_ASSIGN_OR_RETURN(edit.parts[format::kKeys], format::BuildItems(after));
  return absl::OkStatus();
}

}  // namespace dormouse::rules
