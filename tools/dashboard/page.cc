#include "tools/dashboard/page.h"

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"

namespace dormouse::dashboard {
namespace {

Html Condition(const Overview& overview) {
  const auto badge = [](const char* tone, const std::string& text) {
    return Html::Of(R"(<span id="condition" class="badge {}">{}</span>)", tone, text);
  };
  if (overview.served) return badge("good", "served");
  if (overview.open_in_process) {
    return badge("good", absl::StrFormat("open in process %d", *overview.open_in_process));
  }
  return overview.crashed ? badge("bad", "crashed") : badge("plain", "closed");
}

Html Moment(const Overview& overview, const Query& query) {
  const std::string time =
      absl::FormatTime("%E4Y-%m-%d %H:%M:%S UTC", overview.now, absl::UTCTimeZone());
  Html moment = Html::Of(R"({}<span class="moment">as of {}</span>)", Condition(overview), time);
  if (query.is_search || !query.id.empty()) {
    moment += Html::Of(R"(<a href="./">Overview</a>)");
  } else {
    moment += query.live.empty() ? Html::Of(R"(<a href="?live=1">Keep up to date</a>)")
                                 : Html::Of(R"(<a href="./">Pause</a>)");
  }
  return moment;
}

absl::StatusOr<Html> Face(Source& source, const View& view, const Query& query) {
  if (!query.id.empty()) return InstanceFace(view, query.id);
  if (query.is_search) return SearchFace(source, view, query);
  return OverviewFace(view);
}

Html Failure(const absl::Status& status) {
  return Html::Of(R"(<p class="alert bad" role="alert">{}: {}</p>)",
                  NameOf(ErrorOf(status).value_or(Error::kIoError)), std::string(status.message()));
}

}  // namespace

Html Card(const Html& title, const Html& content) {
  return Html::Of("<section><h2>{}</h2>\n{}</section>\n", title, content);
}

Html Hint(const Html& text) { return Html::Of(R"(<p class="hint">{}</p>)", text); }

Html StatusBadge(ExecutionStatus status) {
  return Html::Of(R"(<span class="badge {}">{}</span>)", NameOf(status), NameOf(status));
}

Page RenderPage(const std::string& title, Source& source, const Query& query) {
  const absl::StatusOr<View> view = source.Look();
  const absl::StatusOr<Html> face = view.ok() ? Face(source, *view, query) : view.status();
  const Html page = Html::Of(
      R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">{}
<title>{} - Dormouse</title><link rel="stylesheet" href="style.css"></head>
<body><header><a class="brand" href="./">Dormouse</a><h1>{}</h1>{}</header>
<main>{}
{}</main></body></html>
)",
      query.live.empty() ? Html() : Html::Of(R"(<meta http-equiv="refresh" content="5">)"), title,
      title, view.ok() ? Moment(view->overview(), query) : Html(),
      view.ok() ? SearchForm(view->overview(), query) : Html(),
      face.ok() ? *face : Failure(face.status()));
  return {face.status(), page.markup()};
}

}  // namespace dormouse::dashboard
