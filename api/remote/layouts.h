// The types behind the messages of dormouse.proto that have no Fields of their own. A test compares
// every name, number and type with that file.

#ifndef DORMOUSE_API_REMOTE_LAYOUTS_H_
#define DORMOUSE_API_REMOTE_LAYOUTS_H_

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "api/remote/protobuf.h"
#include "dormouse/admin.h"
#include "dormouse/backend.h"
#include "dormouse/peers.h"

namespace dormouse::remote {

#define DM_FIELD(name) visit(#name, self.name)
// For a command, `Answer` is its reply.
#define DM_LAYOUT(Type, ReplyType, ...)                                              \
  template <>                                                                        \
  struct Layout<Type> {                                                              \
    using Answer = ReplyType;                                                        \
    static void Fields([[maybe_unused]] auto& self, [[maybe_unused]] auto&& visit) { \
      (__VA_ARGS__);                                                                 \
    }                                                                                \
  }

DM_LAYOUT(command::Register, OwnerId, DM_FIELD(options));
DM_LAYOUT(command::Renew, std::monostate, DM_FIELD(owner));
DM_LAYOUT(command::Unregister, std::monostate, DM_FIELD(owner));
DM_LAYOUT(command::Rejoin, std::monostate, DM_FIELD(owner), DM_FIELD(held));
DM_LAYOUT(command::Create, Grant, DM_FIELD(owner), DM_FIELD(instance), DM_FIELD(options));
DM_LAYOUT(command::Load, Grant, DM_FIELD(owner), DM_FIELD(id), DM_FIELD(options));
DM_LAYOUT(command::LoadByKey, Grant, DM_FIELD(owner), DM_FIELD(key), DM_FIELD(or_create),
          DM_FIELD(options));
DM_LAYOUT(command::Claim, std::vector<Grant>, DM_FIELD(owner), DM_FIELD(options));
DM_LAYOUT(command::WaitRunnable, bool, DM_FIELD(owner), DM_FIELD(wait));
DM_LAYOUT(command::Save, std::monostate, DM_FIELD(lock), DM_FIELD(changes), DM_FIELD(request),
          DM_FIELD(settled));
DM_LAYOUT(command::Release, std::monostate, DM_FIELD(lock), DM_FIELD(error), DM_FIELD(unstarted));
DM_LAYOUT(command::Refresh, News, DM_FIELD(lock), DM_FIELD(wait), DM_FIELD(resume_after));
DM_LAYOUT(command::Post, bool, DM_FIELD(message));
DM_LAYOUT(command::Repost, std::monostate, DM_FIELD(number), DM_FIELD(id));
DM_LAYOUT(command::Control, std::monostate, DM_FIELD(action), DM_FIELD(id), DM_FIELD(options));
DM_LAYOUT(command::Explain, Explanation, DM_FIELD(id));
DM_LAYOUT(command::Activatable, std::vector<std::string>, DM_FIELD(wait));
DM_LAYOUT(command::Get, Instance, DM_FIELD(id), DM_FIELD(snapshot));
DM_LAYOUT(command::List, Listing, DM_FIELD(filter), DM_FIELD(paging), DM_FIELD(snapshot));
DM_LAYOUT(command::Count, uint64_t, DM_FIELD(filter), DM_FIELD(snapshot));
DM_LAYOUT(command::DeadLetters, DeadLetterListing, DM_FIELD(paging), DM_FIELD(snapshot));
DM_LAYOUT(command::TakeSnapshot, SnapshotId, void());
DM_LAYOUT(command::DropSnapshot, std::monostate, DM_FIELD(snapshot));
DM_LAYOUT(command::Purge, Purged, DM_FIELD(filter));
DM_LAYOUT(command::Stats, Stats, void());
DM_LAYOUT(command::Follow, Happenings, DM_FIELD(cursor), DM_FIELD(wait));
DM_LAYOUT(command::Backup, BackupInfo, DM_FIELD(directory), DM_FIELD(options));

DM_LAYOUT(LockToken, void, DM_FIELD(owner), DM_FIELD(id), DM_FIELD(fence));
DM_LAYOUT(OwnerInfo, void, OwnerInfo::Fields(self, visit), DM_FIELD(id));
DM_LAYOUT(WholeInstance, void, WholeInstance::Fields(self, visit), DM_FIELD(holder));
DM_LAYOUT(Request, void, DM_FIELD(id), DM_FIELD(key), DM_FIELD(type), DM_FIELD(payload),
          DM_FIELD(request_id));

// A status that is not OK.
struct Failure {
  static Failure Of(const absl::Status& status);
  absl::Status ToStatus() const;

  std::string error{};
  std::string message{};
  std::string address{};
  uint32_t code = 0;
};
DM_LAYOUT(Failure, void, DM_FIELD(error), DM_FIELD(message), DM_FIELD(address), DM_FIELD(code));

struct Scan {
  InstanceId from{};
  uint64_t limit = 0;
  bool blobs = false;
};
DM_LAYOUT(Scan, void, DM_FIELD(from), DM_FIELD(limit), DM_FIELD(blobs));

struct Walk {
  bool instances = false;
};
DM_LAYOUT(Walk, void, DM_FIELD(instances));

using Question = std::variant<command::Get, command::List, command::Count, command::DeadLetters,
                              command::Explain, Scan, Walk>;
using Finding =
    std::variant<Failure, StoreInfo, WholeInstance, Listing, uint64_t, DeadLetterListing,
                 Explanation, std::vector<WholeInstance>, Entry, std::monostate>;

struct Plea {
  Errand errand{};
  Request request{};
};
DM_LAYOUT(Plea, void, DM_FIELD(errand), DM_FIELD(request));

using Outcome = std::variant<Failure, Bytes>;

#undef DM_LAYOUT
#undef DM_FIELD

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_LAYOUTS_H_
