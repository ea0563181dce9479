// Brings a store's answers into the form in which the model gives them.

#ifndef DORMOUSE_TESTS_SUPPORT_MODEL_ANSWERS_H_
#define DORMOUSE_TESTS_SUPPORT_MODEL_ANSWERS_H_

#include "dormouse/backend.h"
#include "tests/support/model/choices.h"

namespace dormouse::test {

// Fetches and joins the pages that follow `outcome`, and drops the fields that the model leaves
// out. An instance that is listed twice stays so. Throws if a page is too long.
Outcome WholeAnswer(Backend& store, const Command& command, Outcome outcome);

// Choices::Of, and what a purge has spared, for which it asks `store`.
Choices ChoicesOf(Backend& store, const Outcome& outcome);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_MODEL_ANSWERS_H_
