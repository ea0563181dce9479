// Commands and replies as text, to show and to compare. Every field in a `Fields` list takes part,
// and is left out only when it is absent or an empty list. A long string becomes its size and hash.

#ifndef DORMOUSE_TESTS_SUPPORT_MODEL_DESCRIBE_H_
#define DORMOUSE_TESTS_SUPPORT_MODEL_DESCRIBE_H_

#include <string>

#include "dormouse/backend.h"
#include "tests/support/model/contents.h"
#include "tests/support/model/model.h"

namespace dormouse::test {

std::string Describe(const Command& command);
std::string Describe(const Options& options);
// A refusal is given by its name alone.
std::string Describe(const Outcome& outcome);
// What it would keep through a close.
std::string Describe(const Model& model);
// One entry a line.
std::string Describe(const Contents& contents);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_MODEL_DESCRIBE_H_
