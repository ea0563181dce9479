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
template class Pending<Instance>;
template class Pending<Loaded>;
template class Pending<Owner>;
template class Pending<std::vector<Loaded>>;

}  // namespace dormouse
