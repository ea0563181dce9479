// One instance: its record, why it is or is not running, and its last events. Never its state.

#include <algorithm>
#include <optional>
#include <ranges>
#include <variant>
#include <vector>

#include "absl/strings/str_replace.h"
#include "api/json/writer.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/cli/words.h"
#include "tools/dashboard/page.h"
#include "tools/terminal/text.h"

namespace dormouse::dashboard {
namespace {

// The fields of a record, each of which is empty if it has nothing to say.
class Describer {
 public:
  explicit Describer(absl::Time now) : now_(now) {}

  Html Show(bool flag) const { return flag ? "yes" : ""; }
  Html Show(uint32_t count) const { return Show(uint64_t{count}); }
  Html Show(uint64_t count) const { return count == 0 ? "" : terminal::FormatCount(count); }
  Html Show(const std::string& text) const { return cli::Shortened(text, kMostBytes); }
  Html Show(InstanceId id) const {
    return Html::Of(R"(<span class="id">{}</span>)", id.ToString());
  }
  Html Show(ExecutionStatus status) const { return StatusBadge(status); }
  Html Show(absl::Time time) const { return cli::TimeAndFromNow(time, now_); }
  Html Show(const Property& value) const {
    if (const auto* time = std::get_if<absl::Time>(&value)) return cli::TimeText(*time);
    if (const auto* bytes = std::get_if<Bytes>(&value)) return cli::Preview(*bytes);
    const auto* text = std::get_if<std::string>(&value);
    return text != nullptr ? Show(*text) : Html(json::ToJson(value));
  }
  template <class T>
  Html Show(const std::optional<T>& value) const {
    return value ? Show(*value) : Html();
  }
  template <class T>
  Html Show(const std::pair<const std::string, T>& entry) const {
    return Html::Of("<b>{}</b> {}", entry.first, Show(entry.second));
  }
  Html Show(const std::ranges::range auto& items) const {
    Html lines;
    size_t shown = 0;
    for (const auto& item : items) {
      if (shown == kMostItems) {
        return lines += Hint("And " + terminal::FormatCount(items.size() - shown) + " more.");
      }
      lines += Html::Of("<div>{}</div>", Show(item));
      ++shown;
    }
    return lines;
  }

 private:
  static constexpr size_t kMostBytes = 2000;
  static constexpr size_t kMostItems = 100;

  absl::Time now_;
};

std::string InWords(std::string_view name) {
  return absl::StrReplaceAll(std::string(name), {{"_", " "}});
}

Html Record(const Summary& instance, absl::Time now) {
  Html rows;
  Summary::Fields(instance, [&](const char* name, const auto& field) {
    const Html value = Describer(now).Show(field);
    if (value.empty()) return;
    rows += Html::Of(R"(<tr><th>{}</th><td class="text">{}</td></tr>)", InWords(name), value);
  });
  return Html::Of(R"(<table id="record">{}</table>)", rows);
}

Html History(const std::vector<Event>& events, absl::Time now) {
  if (events.empty()) return Hint("None is recorded.");
  Html rows;
  for (const Event& event : events) {
    std::string why = event.cause == Cause::kHost ? "" : InWords(NameOf(event.cause));
    for (const Reason reason : event.reasons) {
      why.append(why.empty() ? "" : ", ").append(NameOf(reason));
    }
    rows += Html::Of("<tr><td>{}</td><td>{}</td><td>{}</td></tr>",
                     cli::TimeAndFromNow(event.time, now), InWords(NameOf(event.kind)), why);
  }
  return Html::Of(R"(<table id="events"><tr><th>When</th><th>What</th><th>Why</th></tr>{}</table>)",
                  rows);
}

}  // namespace

absl::StatusOr<Html> InstanceFace(const View& view, const std::string& id) {
  DM_ASSIGN_OR_RETURN(const InstanceId parsed, InstanceId::Parse(id));
  DM_ASSIGN_OR_RETURN(const std::optional<Summary> instance, view.Find(parsed));
  if (!instance) return MakeError(Error::kNotFound, "no instance has the id " + id);
  DM_ASSIGN_OR_RETURN(const Explanation explanation, view.Explain(parsed));
  const absl::Time now = view.overview().now;
  return Html::Of(R"(<p id="explain" class="alert {}">{}</p><div class="cards">{}{}</div>)",
                  explanation.activatable ? "warn" : "idle", explanation.text,
                  Card("Instance", Record(*instance, now)),
                  Card("Last events", History(explanation.events, now)));
}

}  // namespace dormouse::dashboard
