#include "dormouse/pending.h"

#include "api/store/session.h"

namespace dormouse {

template <class T>
bool Pending<T>::ready() const {
  return call_ == nullptr || call_->answer().ready();
}

template <class T>
typename Pending<T>::Result Pending<T>::Wait() {
  if (call_ == nullptr) return MakeError(Error::kInvalid, "the answer has been handed on");
  return call_->answer().Take();
}

template <class T>
void Pending<T>::Then(absl::AnyInvocable<void(Result)> callback) && {
  const auto call = std::move(call_);
  if (call != nullptr) call->answer().Redirect(std::move(callback), call->dispatcher());
}

template class Pending<void>;
template class Pending<bool>;
template class Pending<uint64_t>;
template class Pending<BackupInfo>;
template class Pending<DeadLetterListing>;
template class Pending<Explanation>;
template class Pending<Happenings>;
template class Pending<Instance>;
template class Pending<Listing>;
template class Pending<Loaded>;
template class Pending<News>;
template class Pending<Owner>;
template class Pending<Purged>;
template class Pending<Snapshot>;
template class Pending<Stats>;
template class Pending<std::vector<std::string>>;
template class Pending<std::vector<Loaded>>;

}  // namespace dormouse
