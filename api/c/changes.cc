// Building the changes of a save.

#include <exception>
#include <optional>

#include "api/c/handles.h"

namespace dormouse::c {
namespace {

// With no changes to keep it in, a failure is not lost: a save refuses NULL too.
void Edit(dormouse_changes* changes, auto&& edit) noexcept {
  if (changes == nullptr || changes->failure) return;
  try {
    edit(changes->changes);
  } catch (...) {
    changes->failure = std::current_exception();
  }
}

std::optional<Property> ToProperty(const dormouse_value& value) {
  switch (value.kind) {
    case DORMOUSE_KIND_NONE:
      return std::nullopt;
    case DORMOUSE_KIND_BOOL:
      return value.integer != 0;
    case DORMOUSE_KIND_INTEGER:
      return value.integer;
    case DORMOUSE_KIND_REAL:
      return value.real;
    case DORMOUSE_KIND_TEXT:
      return ToString(value.bytes, "a property's value");
    case DORMOUSE_KIND_TIME:
      return absl::FromUnixMicros(value.integer);
    case DORMOUSE_KIND_BYTES:
      return Bytes(ToView(value.bytes, "a property's value"));
    default:
      Refuse("a property's kind", "is not a DORMOUSE_KIND_");
  }
}

}  // namespace

extern "C" {

dormouse_code dormouse_changes_new(dormouse_changes** changes, char** message) {
  return Guard(message, [&] {
    dormouse_changes*& out = Out(changes, "changes");
    out = new dormouse_changes;
    return absl::OkStatus();
  });
}

void dormouse_changes_reset(dormouse_changes* changes) {
  if (changes == nullptr) return;
  // Quicker than assigning to each field.
  std::destroy_at(changes);
  std::construct_at(changes);
}

void dormouse_changes_free(dormouse_changes* changes) { delete changes; }

void dormouse_changes_state(dormouse_changes* changes, dormouse_slice state) {
  Edit(changes, [&](Changes& to) { to.state.emplace(ToView(state, "state")); });
}

void dormouse_changes_status(dormouse_changes* changes, int32_t status) {
  Edit(changes, [&](Changes& to) {
    if (status < DORMOUSE_STATUS_IDLE || status > DORMOUSE_STATUS_CANCELED) {
      Refuse("status", "is not a DORMOUSE_STATUS_");
    }
    to.status = static_cast<ExecutionStatus>(status);
  });
}

void dormouse_changes_type(dormouse_changes* changes, dormouse_slice type) {
  Edit(changes, [&](Changes& to) { to.type = ToString(type, "type"); });
}

void dormouse_changes_version(dormouse_changes* changes, dormouse_slice version) {
  Edit(changes, [&](Changes& to) { to.version = ToString(version, "version"); });
}

void dormouse_changes_affinity(dormouse_changes* changes, dormouse_slice machine) {
  Edit(changes, [&](Changes& to) { to.affinity = ToString(machine, "affinity"); });
}

void dormouse_changes_set_timer(dormouse_changes* changes, dormouse_slice name, int64_t due) {
  Edit(changes, [&](Changes& to) {
    to.set_timers[ToString(name, "a timer's name")] = absl::FromUnixMicros(due);
  });
}

void dormouse_changes_clear_timer(dormouse_changes* changes, dormouse_slice name) {
  Edit(changes, [&](Changes& to) { to.clear_timers.push_back(ToString(name, "a timer's name")); });
}

void dormouse_changes_add_key(dormouse_changes* changes, dormouse_slice key, dormouse_slice value) {
  Edit(changes, [&](Changes& to) {
    to.add_keys.push_back(ToString(key, "key"));
    if (value.size != 0) to.key_values[to.add_keys.back()] = ToView(value, "a key's value");
  });
}

void dormouse_changes_complete_key(dormouse_changes* changes, dormouse_slice key) {
  Edit(changes, [&](Changes& to) { to.complete_keys.push_back(ToString(key, "key")); });
}

void dormouse_changes_free_key(dormouse_changes* changes, dormouse_slice key) {
  Edit(changes, [&](Changes& to) { to.free_keys.push_back(ToString(key, "key")); });
}

void dormouse_changes_bookmark(dormouse_changes* changes, dormouse_slice name) {
  Edit(changes, [&](Changes& to) {
    if (!to.bookmarks) to.bookmarks.emplace();
    to.bookmarks->push_back(ToString(name, "bookmark"));
  });
}

void dormouse_changes_no_bookmarks(dormouse_changes* changes) {
  Edit(changes, [](Changes& to) { to.bookmarks.emplace(); });
}

void dormouse_changes_set_metadata(dormouse_changes* changes, dormouse_slice name,
                                   dormouse_slice value) {
  Edit(changes, [&](Changes& to) {
    to.metadata[ToString(name, "a metadata name")].emplace(ToView(value, "a metadata value"));
  });
}

void dormouse_changes_remove_metadata(dormouse_changes* changes, dormouse_slice name) {
  Edit(changes, [&](Changes& to) { to.metadata[ToString(name, "a metadata name")].reset(); });
}

void dormouse_changes_property(dormouse_changes* changes, dormouse_slice name,
                               dormouse_value value) {
  Edit(changes, [&](Changes& to) {
    to.properties[ToString(name, "a property's name")] = ToProperty(value);
  });
}

void dormouse_changes_ack(dormouse_changes* changes, uint64_t count) {
  Edit(changes, [&](Changes& to) { to.ack = count; });
}

void dormouse_changes_ack_cancel(dormouse_changes* changes) {
  Edit(changes, [](Changes& to) { to.ack_cancel = true; });
}

void dormouse_changes_suspend(dormouse_changes* changes, dormouse_slice reason) {
  Edit(changes, [&](Changes& to) { to.suspend = ToString(reason, "reason"); });
}

void dormouse_changes_resume(dormouse_changes* changes) {
  Edit(changes, [](Changes& to) { to.resume = true; });
}

void dormouse_changes_spawn(dormouse_changes* changes, const dormouse_id* id, dormouse_slice type,
                            dormouse_slice state, dormouse_slice version) {
  Edit(changes, [&](Changes& to) {
    to.spawn.push_back({.id = ToId(id),
                        .type = ToString(type, "a spawn's type"),
                        .state = ToView(state, "a spawn's state"),
                        .version = ToString(version, "a spawn's version")});
  });
}

void dormouse_changes_send(dormouse_changes* changes, const dormouse_id* id, dormouse_slice key,
                           dormouse_slice payload, dormouse_slice message_id, int64_t ttl) {
  Edit(changes,
       [&](Changes& to) { to.send.push_back(ToOutgoing(id, key, payload, message_id, ttl)); });
}

void dormouse_changes_unlock(dormouse_changes* changes) {
  Edit(changes, [](Changes& to) { to.unlock = true; });
}

}  // extern "C"
}  // namespace dormouse::c
