// How an Intake brings a call to an instance that another host has.
//
// It first asks that host to release the instance, which is safe to repeat and shows whether the
// host is alive. Only if the host keeps it is the call forwarded, one at a time to keep their
// order. A call from another host is never sent on, nor put behind one that was, so there is no
// loop.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "api/host/intake.h"

namespace dormouse::host {
namespace {

absl::Status NotHere() {
  return MakeError(Error::kWrongHost, "this host does not have the instance");
}

}  // namespace

// Takes a call that must not go the usual way.
bool Intake::Intercept(const Address& address, Calls& call) {
  if (shared_.options.peers == nullptr) return false;
  const std::optional<Errand> errand = call.front().errand;
  if (errand == Errand::kRelease) {
    if (!residents_.Yield(address, call)) Refuse(call, NotHere(), shared_.answered);
    return true;
  }
  const auto search = searches_.find(address);
  if (search == searches_.end() || !search->second.abroad) return false;
  if (errand) {
    if (!residents_.Offer(address, call)) Refuse(call, NotHere(), shared_.answered);
    return true;
  }
  if (search->second.forwarding) MoveAll(call, search->second.calls);
  return call.empty();
}

bool Intake::IsElsewhere(const absl::Status& why) const {
  const std::optional<Error> error = ErrorOf(why);
  return shared_.options.peers != nullptr &&
         (error == Error::kLocked || (error == Error::kWrongHost && !AddressOf(why).empty()));
}

void Intake::Pursue(const Address& address, Calls calls, const absl::Status& why) {
  Calls own;
  Calls guests;
  while (!calls.empty()) MoveFirst(calls, calls.front().errand ? guests : own);
  Refuse(guests, why, shared_.answered);
  if (own.empty()) return;
  searches_[address] = {.calls = std::move(own), .loading = true, .abroad = true};
  Approach(address, why, AddressOf(why));
}

void Intake::Approach(const Address& address, const absl::Status& why, const std::string& holder) {
  Peers& peers = *shared_.options.peers;
  if (holder.empty() || holder == peers.address()) return Pause(address, why);
  const auto answered = [this, address, why, holder](const absl::StatusOr<Bytes>& answer) {
    Calls& calls = searches_.at(address).calls;
    if (calls.empty()) return Resume(address);
    const std::optional<Error> error = ErrorOf(answer.status());
    const bool pinned = ErrorOf(why) == Error::kWrongHost;
    if (answer.ok() || (pinned && error == Error::kWrongHost)) return Forward(address, why, holder);
    if (error == Error::kWrongHost) return Pause(address, why);
    const absl::Status silent = WithAddress(
        MakeError(*ErrorOf(why), absl::StrFormat("%s, and that host cannot be reached: %s",
                                                 why.message(), answer.status().message())),
        holder);
    // A lock ends with its holder's lease, but a pin stays. One failure may be a stale
    // connection's.
    const bool sure = calls.front().first_refused && !calls.front().in_doubt;
    if (!pinned || !sure || error == Error::kBusy) return Pause(address, silent);
    Refuse(calls, silent, shared_.answered);
    Resume(address);
  };
  const Request& first = searches_.at(address).calls.front().request;
  peers.Send(holder, Errand::kRelease, {.id = first.id, .key = first.key},
             shared_.loop.Expect(answered));
}

void Intake::Forward(const Address& address, const absl::Status& why, const std::string& holder) {
  const auto answered = [this, address, why, holder](absl::StatusOr<Bytes> answer) {
    Search& search = searches_.at(address);
    search.forwarding = false;
    Call& call = search.calls.front();
    const std::optional<Error> error = ErrorOf(answer.status());
    // The store names one host of the machine that an instance is pinned to, and another may have
    // it.
    if (const std::string other = AddressOf(answer.status());
        error == Error::kLocked && other != holder && holder == AddressOf(why) && !stopping_) {
      return Approach(address, why, other);
    }
    if (error == Error::kLocked || error == Error::kWrongHost || error == Error::kClosed) {
      return Pause(address, why);
    }
    if (error == Error::kOutcomeUnknown && !call.request.request_id.empty()) {
      call.in_doubt = true;
      return Pause(address, answer.status());
    }
    call.answer = std::move(answer);
    MoveFirst(search.calls, shared_.answered);
    Resume(address);
  };
  Search& search = searches_.at(address);
  search.forwarding = true;
  shared_.options.peers->Send(holder, Errand::kRun, search.calls.front().request,
                              shared_.loop.Expect(answered));
}

// Tries again soon, but for the calls whose time is up.
void Intake::Pause(const Address& address, const absl::Status& why) {
  Calls& calls = searches_.at(address).calls;
  const bool first_time = !calls.front().first_refused;
  Calls late;
  absl::Duration delay = absl::InfiniteDuration();
  for (Calls all = std::exchange(calls, {}); !all.empty();) {
    const std::optional<absl::Duration> next = shared_.loop.NextDelay(all.front().first_refused);
    delay = std::min(delay, next.value_or(delay));
    MoveFirst(all, next ? calls : late);
  }
  Refuse(late, why, shared_.answered);
  if (first_time || calls.empty()) return Resume(address);
  shared_.loop.After(delay, [this, address] { Resume(address); });
}

void Intake::Resume(const Address& address) {
  Route(std::move(searches_.extract(address).mapped().calls));
}

}  // namespace dormouse::host
