// The page, and its three faces.

#ifndef DORMOUSE_TOOLS_DASHBOARD_PAGE_H_
#define DORMOUSE_TOOLS_DASHBOARD_PAGE_H_

#include <string>

#include "absl/status/statusor.h"
#include "tools/dashboard/html.h"
#include "tools/dashboard/source.h"

namespace dormouse::dashboard {

// What the URL asks for. Each part is text from the browser, and empty if it is not given.
struct Query {
  std::string id{};      // The instance to show in detail.
  std::string find{};    // A key, an id or the start of one.
  std::string prefix{};  // The start of an id.
  std::string type{};
  std::string status{};
  std::string due{};    // The name of a Span.
  std::string after{};  // A cursor, in base64.
  std::string live{};   // Reload every few seconds.
  bool is_search = false;

  static void Fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("find", self.find);
    visit("prefix", self.prefix);
    visit("type", self.type);
    visit("status", self.status);
    visit("due", self.due);
    visit("after", self.after);
    visit("live", self.live);
  }
};

struct Page {
  absl::Status status{};  // If it is not OK, the page says so.
  std::string markup{};
};

// `title` names the store.
Page RenderPage(const std::string& title, Source& source, const Query& query);

Html OverviewFace(const View& view);
absl::StatusOr<Html> SearchFace(Source& source, const View& view, const Query& query);
absl::StatusOr<Html> InstanceFace(const View& view, const std::string& id);

Html SearchForm(const Overview& overview, const Query& query);

// Their parts.
Html Card(const Html& title, const Html& content);
Html Hint(const Html& text);
Html StatusBadge(ExecutionStatus status);

}  // namespace dormouse::dashboard

#endif  // DORMOUSE_TOOLS_DASHBOARD_PAGE_H_
