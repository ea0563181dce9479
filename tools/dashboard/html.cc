#include "tools/dashboard/html.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "tools/terminal/text.h"

namespace dormouse::dashboard {

Html::Html(std::string_view text)
    : markup_(absl::StrReplaceAll(
          terminal::Escape(text),
          {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}})) {}

Html Html::Fill(std::string_view pattern, std::initializer_list<Html> parts) {
  Html whole;
  for (const Html& part : parts) {
    const size_t hole = pattern.find("{}");
    whole.markup_.append(pattern.substr(0, hole)).append(part.markup_);
    pattern.remove_prefix(hole + 2);
  }
  whole.markup_ += pattern;
  return whole;
}

std::string LinkTo(std::initializer_list<std::pair<std::string_view, std::string>> parameters) {
  std::string link = "?";
  for (const auto& [name, value] : parameters) {
    if (value.empty()) continue;
    absl::StrAppendFormat(&link, "%s%s=", link.size() > 1 ? "&" : "", name);
    for (const char c : value) {
      if (absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_') {
        link += c;
      } else {
        absl::StrAppendFormat(&link, "%%%02X", static_cast<unsigned char>(c));
      }
    }
  }
  return link;
}

}  // namespace dormouse::dashboard
