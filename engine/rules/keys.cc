#include "engine/rules/keys.h"

#include <string>

#include "absl/container/btree_map.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/rules/messages.h"
#include "engine/rules/records.h"
#include "engine/rules/validate.h"
#include "format/mail.h"
#include "format/parts.h"

namespace dormouse::rules {
namespace {

struct Key {
  int64_t flags = 0;
  bool added = false;
  bool freed = false;
  std::optional<format::Waiting> waiting{};
};
using Keys = absl::btree_map<std::string_view, Key>;

absl::Status AddKeys(Draft& draft, const Changes& changes, Keys& keys) {
  absl::Status taken;
  for (const std::string& name : changes.add_keys) {
    const auto [key, is_new] = keys.try_emplace(name, Key{.added = true});
    if (!is_new) continue;
    const KeyState state = FindKey(draft, name);
    key->second.waiting = state.waiting;
    if (state.holder && taken.ok()) {
      taken = MakeError(Error::kKeyTaken, absl::StrFormat("key %s belongs to instance %s",
                                                          Quoted(name), state.holder->ToString()));
    }
  }
  for (const auto& [name, value] : changes.key_values) {
    if (Key& key = keys[name]; key.added) key.flags = format::KeyValueFlags(value.size());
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

void Free(Draft& draft, InstanceId id, const format::Item& key) {
  draft.PutRow(format::KeyRow(key.name), std::nullopt);
  if ((key.number & format::kKeyHasValue) != 0)
    draft.PutRow(format::KeyValueRow(id, key.name), std::nullopt);
}

}  // namespace

KeyState FindKey(Draft& draft, std::string_view key) {
  const Bytes* row = draft.FindRow(format::KeyRow(key));
  if (row == nullptr) return {};
  const KeyState state{format::DecodeId(row->view()), format::DecodeStruct<format::Waiting>(*row)};
  if (!state.holder && !state.waiting) draft.NoteDamage();
  return state;
}

absl::Status FindByKey(Draft& draft, std::string_view key, Working*& instance) {
  instance = nullptr;
  const std::optional<InstanceId> holder = FindKey(draft, key).holder;
  if (!holder) return absl::OkStatus();
  instance = draft.Find(*holder);
  const std::optional<int64_t> flags =
      instance == nullptr ? std::nullopt : format::FindItem(instance->part(format::kKeys), key);
  if (!flags) draft.NoteDamage();
  if (flags && (*flags & format::kKeyCompleted) == 0) return absl::OkStatus();
  return MakeError(Error::kKeyCompleted, absl::StrFormat("instance %s has completed key %s",
                                                         holder->ToString(), Quoted(key)));
}

absl::Status EditKeys(Draft& draft, Working& instance, const Changes& changes) {
  if (changes.add_keys.empty() && changes.complete_keys.empty() && changes.free_keys.empty())
    return absl::OkStatus();
  Keys keys;
  for (const format::Item& item : format::ReadItems(instance.part(format::kKeys))) {
    keys.emplace_hint(keys.end(), item.name, Key{.flags = item.number});
  }
  const size_t before = keys.size();
  DM_RETURN_IF_ERROR(AddKeys(draft, changes, keys));
  DM_RETURN_IF_ERROR(CompleteAndFreeKeys(changes, instance.id, keys));

  format::Items after;
  for (const auto& [name, key] : keys) {
    if (key.waiting) CollectEarly(draft, instance, *key.waiting);
    if (key.freed) {
      Free(draft, instance.id, {name, key.flags});
      continue;
    }
    after.push_back({name, key.flags});
    if (!key.added) continue;
    draft.PutRow(format::KeyRow(name), format::EncodeId(instance.id));
    if ((key.flags & format::kKeyHasValue) != 0) {
      draft.PutRow(format::KeyValueRow(instance.id, name), changes.key_values.find(name)->second);
    }
  }
  DM_RETURN_IF_ERROR(CheckGrowth("the keys would number", before, after.size(), "max_keys",
                                 *draft.settings().max_keys));
  DM_ASSIGN_OR_RETURN(Bytes part, format::BuildItems(after));
  instance.Set(format::kKeys, std::move(part));
  return absl::OkStatus();
}

void FreeAllKeys(Draft& draft, Working& instance) {
  if (instance.part(format::kKeys).empty()) return;
  for (const format::Item& key : format::ReadItems(instance.part(format::kKeys)))
    Free(draft, instance.id, key);
  instance.Set(format::kKeys, {});
}

}  // namespace dormouse::rules
