#include "tests/support/model/answers.h"

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <variant>
#include <vector>

#include "tests/support/model/call.h"
#include "tests/support/model/checks.h"

namespace dormouse::test {
namespace {

// Far more than any listing of a game needs.
constexpr int kMaxPages = 10'000;

template <class Page, class Query>
Page Fetch(Backend& store, const Query& query) {
  absl::StatusOr<Page> page = Ask<Page>(store, query);
  if (!page.ok()) throw std::runtime_error("a page was refused: " + page.status().ToString());
  return *std::move(page);
}

template <class Query, class Page, class Item>
Page Join(Backend& store, Query query, Page page, std::vector<Item> Page::* items) {
  Page whole;
  for (int pages = 0; pages < kMaxPages; ++pages) {
    if ((page.*items).size() > query.paging.limit) throw std::runtime_error("a page is too long");
    for (Item& item : page.*items) (whole.*items).push_back(std::move(item));
    if (page.cursor.empty()) return whole;
    query.paging.cursor = page.cursor;
    page = Fetch<Page>(store, query);
  }
  throw std::runtime_error("the pages never end");
}

}  // namespace

Outcome WholeAnswer(Backend& store, const Command& command, Outcome outcome) {
  if (!outcome.ok()) return outcome;
  if (auto* listing = std::get_if<Listing>(&*outcome)) {
    *listing = Join(store, std::get<command::List>(command), *listing, &Listing::instances);
    std::ranges::sort(listing->instances, {}, &Summary::id);
  } else if (auto* letters = std::get_if<DeadLetterListing>(&*outcome)) {
    *letters = Join(store, std::get<command::DeadLetters>(command), *letters,
                    &DeadLetterListing::messages);
  } else if (auto* why = std::get_if<Explanation>(&*outcome)) {
    *why = {.runnable = why->runnable, .activatable = why->activatable};
  } else if (auto* stats = std::get_if<Stats>(&*outcome)) {
    *stats = {.kinds = stats->kinds,
              .instances = stats->instances,
              .locked = stats->locked,
              .owners = stats->owners,
              .early_messages = stats->early_messages,
              .dead_letters = stats->dead_letters,
              .oldest_overdue = stats->oldest_overdue};
  }
  return outcome;
}

Choices ChoicesOf(Backend& store, const Outcome& outcome) {
  Choices choices = Choices::Of(outcome);
  const Purged* purged = outcome.ok() ? std::get_if<Purged>(&*outcome) : nullptr;
  if (purged == nullptr || !purged->more) return choices;
  const Paging all{.limit = kMaxPage};
  for (const Summary& left : Fetch<Listing>(store, command::List{.paging = all}).instances) {
    choices.spared_instances.insert(left.id);
  }
  for (const Message& left : Fetch<DeadLetterListing>(store, command::DeadLetters{all}).messages) {
    choices.spared_letters.insert(left.number);
  }
  return choices;
}

}  // namespace dormouse::test
