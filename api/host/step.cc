#include "api/host/step.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"

namespace dormouse::host {

void Refuse(Calls& calls, const absl::Status& status, Calls& answered) {
  for (Call& call : calls) call.answer = status;
  MoveAll(calls, answered);
}

InstanceId KeyOf(Call& call) {
  const Request& request = call.request;
  if (!call.key.nil()) return call.key;
  if (request.request_id.empty()) return call.key = InstanceId::Random();
  // By the address, since a retry may have to create the instance again, with another id.
  const std::string address =
      request.id ? request.id->ToString() : absl::BytesToHexString(*request.key);
  return call.key = HashedName(
             absl::StrFormat("request %s %s", address, absl::BytesToHexString(request.request_id)));
}

InstanceId KeyOf(Step& step) {
  if (!step.call.empty()) return KeyOf(step.call.front());
  if (!step.key.nil()) return step.key;
  return step.key = HashedName(absl::StrFormat(
             "%s %s %d %d %s %d %s", NameOf(step.occasion), step.instance.ToString(),
             absl::ToUnixMicros(step.created), step.message.number,
             absl::BytesToHexString(step.timer), absl::ToUnixMicros(step.due), step.salt.view()));
}

absl::Status Stopped() { return MakeError(Error::kClosed, "the host has been stopped"); }

}  // namespace dormouse::host
