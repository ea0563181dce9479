// Finding instances.

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/cli/lookup.h"
#include "tools/cli/words.h"
#include "tools/dashboard/page.h"
#include "tools/dashboard/timers.h"
#include "tools/terminal/text.h"

namespace dormouse::dashboard {
namespace {

constexpr uint64_t kPageRows = 50;
constexpr uint64_t kMostExamined = 200'000;
constexpr size_t kMostSuggestions = 200;

struct Results {
  std::vector<Summary> instances{};
  Html footnote{};
};

// The type may be as stored, as the page shows it, or the name that an imported one is the hash of.
std::string StoredType(const std::string& text, const std::vector<KindStats>& kinds) {
  if (std::ranges::count(kinds, text, &KindStats::type) > 0) return text;
  const std::string hashed = HashedName(text).ToString();
  for (const KindStats& kind : kinds) {
    if (kind.type == hashed || terminal::Escape(kind.type) == text) return kind.type;
  }
  return text;
}

absl::StatusOr<Filter> FilterFor(const Query& query, const Overview& overview) {
  Filter filter;
  if (!query.type.empty()) filter.type = StoredType(query.type, overview.stats.kinds);
  if (query.status == "locked") {
    filter.locked = true;
  } else if (query.status == "suspended") {
    filter.suspended = true;
  } else if (!query.status.empty()) {
    filter.status = FromName<ExecutionStatus>(query.status);
    if (!filter.status) return MakeError(Error::kInvalid, "there is no status " + query.status);
  }
  if (!query.due.empty()) {
    const auto* span = std::ranges::find(kSpans, query.due, &Span::name);
    if (span == kSpans.end()) return MakeError(Error::kInvalid, "there is no span " + query.due);
    filter.due = RangeOf(span - kSpans.begin(), overview.now);
  }
  return filter;
}

// Whether the counts leave any hope, which saves reading every instance to find none.
bool MayMatch(const Filter& filter, const std::vector<KindStats>& kinds) {
  return std::ranges::any_of(kinds, [&](const KindStats& kind) {
    return filter.type.value_or(kind.type) == kind.type &&
           (!filter.status || kind.by_status.contains(NameOf(*filter.status)));
  });
}

absl::StatusOr<Results> ByFilter(const View& view, const Query& query) {
  DM_ASSIGN_OR_RETURN(const Filter filter, FilterFor(query, view.overview()));
  std::string cursor;
  if (!absl::WebSafeBase64Unescape(query.after, &cursor)) {
    return MakeError(Error::kInvalid, "the link to this page is damaged");
  }
  if (!MayMatch(filter, view.overview().stats.kinds)) return Results();
  DM_ASSIGN_OR_RETURN(
      Listing listing,
      view.List(filter, {.limit = kPageRows, .cursor = cursor, .max_examined = kMostExamined}));
  Results results{std::move(listing.instances)};
  if (listing.cursor.empty()) return results;
  const std::string next =
      LinkTo({{"type", query.type},
              {"status", query.status},
              {"due", query.due},
              {"after", absl::WebSafeBase64Escape(std::string(listing.cursor.view()))}});
  results.footnote =
      results.instances.size() == kPageRows
          ? Html::Of(R"(<a rel="next" href="{}">Next page</a>)", next)
          : Html::Of(R"(Not all have been looked at. <a rel="next" href="{}">Look further</a>)",
                     next);
  return results;
}

absl::StatusOr<Results> ByPrefix(Source& source, const std::string& text) {
  const std::optional<std::string> prefix = cli::AsPrefix(text);
  if (!prefix) return Results();
  // A server has no such query.
  const auto files = source.Files();
  if (!files.ok()) {
    return Results{.footnote = "Finding an id by its start needs the store's files, but " +
                               std::string(files.status().message())};
  }
  Results results;
  DM_ASSIGN_OR_RETURN(results.instances, cli::FindByPrefix(**files, *prefix));
  if (results.instances.size() > cli::kMaxCandidates) {
    results.instances.pop_back();
    results.footnote = "There are more. Give more of the id.";
  }
  return results;
}

absl::StatusOr<Results> ByName(Source& source, const View& view, const std::string& typed) {
  const std::string text(absl::StripAsciiWhitespace(typed));
  std::set<std::string> keys{typed, text};
  keys.erase("");
  Results results;
  const absl::StatusOr<InstanceId> id = InstanceId::Parse(text);
  if (id.ok()) {
    keys.insert(id->ToString());  // As an imported key is written.
    DM_ASSIGN_OR_RETURN(std::optional<Summary> instance, view.Find(*id));
    if (instance) results.instances.push_back(*std::move(instance));
  }
  for (const std::string& key : keys) {
    DM_ASSIGN_OR_RETURN(Listing holders, view.List({.key = key}, {}));
    for (Summary& holder : holders.instances) {
      if (std::ranges::count(results.instances, holder.id, &Summary::id) == 0) {
        results.instances.push_back(std::move(holder));
      }
    }
  }
  if (id.ok() || !cli::AsPrefix(text)) return results;
  if (results.instances.empty()) return ByPrefix(source, text);
  results.footnote = Html::Of(R"(Found by its key. <a href="{}">Find the ids that start so</a>)",
                              LinkTo({{"prefix", text}}));
  return results;
}

Html Row(const Summary& instance, absl::Time now) {
  const std::vector<std::string> cells = cli::InstanceRow(instance, now);
  Html row =
      Html::Of(R"(<td><a class="id" href="{}">{}</a></td><td class="text">{}</td><td>{}</td>)",
               LinkTo({{"id", cells[0]}}), cells[0], cells[1], StatusBadge(instance.status));
  for (size_t i = 3; i < cells.size(); ++i)
    row += Html::Of(R"(<td class="text">{}</td>)", cells[i]);
  return Html::Of("<tr>{}</tr>\n", row);
}

Html Option(const char* value, const char* label, const std::string& chosen) {
  return Html::Of(R"(<option value="{}"{}>{}</option>)", value, value == chosen ? " selected" : "",
                  label);
}

}  // namespace

Html SearchForm(const Overview& overview, const Query& query) {
  std::set<std::string_view> types;
  for (const KindStats& kind : overview.stats.kinds) {
    if (types.size() < kMostSuggestions) types.insert(kind.type);
  }
  Html suggestions;
  for (const std::string_view type : types) suggestions += Html::Of(R"(<option value="{}">)", type);
  Html statuses = Option("", "Any status", query.status);
  for (const char* name : Names(ExecutionStatus{})) statuses += Option(name, name, query.status);
  for (const char* name : {"locked", "suspended"}) statuses += Option(name, name, query.status);
  Html spans = Option("", "Due or not", query.due);
  for (const Span& span : kSpans) spans += Option(span.name, span.label, query.due);
  return Html::Of(
      R"(<div role="search"><form action="./">)"
      R"(<input name="find" value="{}" placeholder="A key, an id, or the start of one")"
      R"( aria-label="Key or id" required><button>Find</button></form><form action="./">)"
      R"(<input name="type" value="{}" list="names" placeholder="Any type" aria-label="Type">)"
      R"(<datalist id="names">{}</datalist><select name="status" aria-label="Status">{}</select>)"
      R"(<select name="due" aria-label="Due">{}</select><button>List</button></form></div>)",
      query.find + query.prefix, query.type, suggestions, statuses, spans);
}

absl::StatusOr<Html> SearchFace(Source& source, const View& view, const Query& query) {
  Results results;
  if (!query.find.empty()) {
    DM_ASSIGN_OR_RETURN(results, ByName(source, view, query.find));
  } else {
    DM_ASSIGN_OR_RETURN(
        results, query.prefix.empty() ? ByFilter(view, query) : ByPrefix(source, query.prefix));
  }
  Html content = Hint("None was found.");
  if (!results.instances.empty()) {
    Html rows;
    for (const terminal::Column& column : cli::InstanceColumns()) {
      rows += Html::Of("<th>{}</th>", column.heading);
    }
    rows = Html::Of("<tr>{}</tr>\n", rows);
    for (const Summary& instance : results.instances) rows += Row(instance, view.overview().now);
    content = Html::Of(R"(<table id="results">{}</table>)", rows);
  }
  if (!results.footnote.empty()) content += Hint(results.footnote);
  return Card("Instances", content);
}

}  // namespace dormouse::dashboard
