// The store's answers as C sees them: structs that point into the C++ values and copy no bytes.

#include <utility>

#include "api/c/handles.h"

namespace dormouse::c {
namespace {

// These numbers are on disk, so they are as fixed as those of the header.
static_assert(DORMOUSE_STATUS_CANCELED == static_cast<int>(ExecutionStatus::kCanceled));
static_assert(DORMOUSE_REASON_TIMER == 1 << static_cast<int>(Reason::kTimer));

dormouse_slice SliceOf(const std::string& text) { return {text.data(), text.size()}; }
dormouse_slice SliceOf(const Bytes& bytes) { return {bytes.data(), bytes.size()}; }
dormouse_slice SliceOf(const std::optional<std::string>& text) {
  return text ? SliceOf(*text) : dormouse_slice{};
}

dormouse_value ValueOf(bool flag) { return {DORMOUSE_KIND_BOOL, flag, 0, {}}; }
dormouse_value ValueOf(int64_t integer) { return {DORMOUSE_KIND_INTEGER, integer, 0, {}}; }
dormouse_value ValueOf(double real) { return {DORMOUSE_KIND_REAL, 0, real, {}}; }
dormouse_value ValueOf(const std::string& text) {
  return {DORMOUSE_KIND_TEXT, 0, 0, SliceOf(text)};
}
dormouse_value ValueOf(absl::Time time) {
  return {DORMOUSE_KIND_TIME, absl::ToUnixMicros(time), 0, {}};
}
dormouse_value ValueOf(const Bytes& bytes) { return {DORMOUSE_KIND_BYTES, 0, 0, SliceOf(bytes)}; }
dormouse_value ValueOf(const Property& property) {
  return std::visit([](const auto& value) { return ValueOf(value); }, property);
}

dormouse_messages Show(const std::vector<Message>& messages, std::vector<dormouse_message>& shown) {
  shown.reserve(messages.size());
  for (const Message& message : messages) {
    shown.push_back({.number = message.number,
                     .id = FromId(message.id.value_or(InstanceId{})),
                     .key = SliceOf(message.key),
                     .payload = SliceOf(message.payload),
                     .message_id = SliceOf(message.message_id),
                     .arrived = absl::ToUnixMicros(message.arrived)});
  }
  return {shown.data(), shown.size()};
}

// These two append a list to `all`, which must have room, since earlier lists point into it.
template <class Value>
dormouse_entries List(const Named<Value>& values, std::vector<dormouse_entry>& all) {
  const dormouse_entries list{all.data() + all.size(), values.size()};
  for (const auto& [name, value] : values) all.push_back({SliceOf(name), ValueOf(value)});
  return list;
}

template <class Value>
dormouse_entries List(const std::vector<std::string>& names, const Named<Value>& values,
                      std::vector<dormouse_entry>& all) {
  const dormouse_entries list{all.data() + all.size(), names.size()};
  for (const std::string& name : names) {
    const auto value = values.find(name);
    all.push_back(
        {SliceOf(name), value == values.end() ? dormouse_value{} : ValueOf(value->second)});
  }
  return list;
}

dormouse_instance Show(const Grant& grant, std::vector<dormouse_message>& messages,
                       std::vector<dormouse_entry>& entries) {
  entries.reserve(grant.timers.size() + grant.due_timers.size() + grant.keys.size() +
                  grant.completed_keys.size() + grant.bookmarks.size() + grant.metadata.size() +
                  grant.properties.size());
  uint32_t reasons = 0;
  for (const Reason reason : grant.reasons) reasons |= 1U << static_cast<int>(reason);
  return {.id = FromId(grant.id),
          .fence = static_cast<uint64_t>(grant.fence),
          .state = SliceOf(grant.state),
          .type = SliceOf(grant.type),
          .version = SliceOf(grant.version),
          .status = static_cast<int32_t>(grant.status),
          .reasons = reasons,
          .attempts = grant.attempts,
          .initialized = grant.initialized,
          .suspended = grant.suspended,
          .cancel_requested = grant.cancel_requested,
          .suspension_reason = SliceOf(grant.suspension_reason),
          .affinity = SliceOf(grant.affinity),
          .last_error = SliceOf(grant.last_error),
          .created = absl::ToUnixMicros(grant.created),
          .updated = absl::ToUnixMicros(grant.updated),
          .message_count = grant.message_count,
          .messages = Show(grant.messages, messages),
          .timers = List(grant.timers, entries),
          .due_timers = List(grant.due_timers, grant.timers, entries),
          .keys = List(grant.keys, grant.key_values, entries),
          .completed_keys = List(grant.completed_keys, grant.key_values, entries),
          .bookmarks = List(grant.bookmarks, Named<bool>(), entries),
          .metadata = List(grant.metadata, entries),
          .properties = List(grant.properties, entries)};
}

// What a dormouse_news* really points to.
struct HeldNews : dormouse_news {
  explicit HeldNews(News&& from) : dormouse_news(), news(std::move(from)) {
    messages = Show(news.messages, shown);
    message_count = news.message_count;
    cancel_requested = news.cancel_requested;
    suspension_reason = SliceOf(news.suspension_reason);
  }

  News news;
  std::vector<dormouse_message> shown;
};

}  // namespace

absl::Status Yield(absl::StatusOr<Loaded>&& result, Home home, dormouse_lock*& lock) {
  if (!result.ok()) return result.status();
  lock = new dormouse_lock(*std::move(result), home);
  return absl::OkStatus();
}

absl::Status Yield(absl::StatusOr<std::vector<Loaded>>&& result, Home home, dormouse_lock** locks,
                   size_t& count) {
  if (!result.ok()) return result.status();
  // All or none, should memory run out.
  std::vector<std::unique_ptr<dormouse_lock>> made;
  made.reserve(result->size());
  for (Loaded& loaded : *result) {
    made.push_back(std::make_unique<dormouse_lock>(std::move(loaded), home));
  }
  for (auto& lock : made) locks[count++] = lock.release();
  return absl::OkStatus();
}

absl::Status Yield(absl::StatusOr<Owner>&& result, Home home, dormouse_owner*& owner) {
  if (!result.ok()) return result.status();
  owner = new dormouse_owner{*std::move(result), home};
  return absl::OkStatus();
}

absl::Status Yield(absl::StatusOr<News>&& result, dormouse_news*& news) {
  if (!result.ok()) return result.status();
  news = new HeldNews(*std::move(result));
  return absl::OkStatus();
}

absl::Status Yield(const absl::StatusOr<bool>& result, int32_t* flag) {
  if (flag != nullptr) *flag = result.value_or(false);
  return result.status();
}

extern "C" {

const dormouse_instance* dormouse_lock_instance(const dormouse_lock* lock) {
  return lock == nullptr ? nullptr : &lock->instance;
}

void dormouse_owner_free(dormouse_owner* owner) { delete owner; }
void dormouse_lock_free(dormouse_lock* lock) { delete lock; }
void dormouse_news_free(dormouse_news* news) { delete static_cast<HeldNews*>(news); }

}  // extern "C"
}  // namespace dormouse::c

dormouse_lock::dormouse_lock(dormouse::Loaded&& from, dormouse::c::Home store)
    : loaded(std::move(from)),
      home(store),
      instance(dormouse::c::Show(loaded, messages, entries)) {}
