// Markup in which text stays text. Only a literal in the source can make a tag.

#ifndef DORMOUSE_TOOLS_DASHBOARD_HTML_H_
#define DORMOUSE_TOOLS_DASHBOARD_HTML_H_

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace dormouse::dashboard {

// A literal with `kHoles` of "{}", which the compiler counts.
template <size_t kHoles>
struct Pattern {
  consteval Pattern(const char* literal) : text(literal) {
    size_t holes = 0;
    for (size_t i = 0; i + 1 < text.size(); ++i) holes += text[i] == '{' && text[i + 1] == '}';
    if (holes != kHoles) throw std::logic_error("each {} needs one argument");
  }
  std::string_view text;
};

class Html {
 public:
  Html() = default;
  // Text, escaped for an element or a quoted attribute. What cannot be printed is spelled out.
  Html(std::string_view text);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}
  Html(std::integral auto number) : markup_(std::to_string(number)) {}

  // Html::Of("<td>{}</td>", type). Each of `parts` is Html, text or a number.
  template <class... Parts>
  static Html Of(Pattern<sizeof...(Parts)> pattern, const Parts&... parts) {
    return Fill(pattern.text, {Html(parts)...});
  }

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  static Html Fill(std::string_view pattern, std::initializer_list<Html> parts);

  std::string markup_;
};

// "?name=value&...", percent-encoded. Empty values are left out.
std::string LinkTo(std::initializer_list<std::pair<std::string_view, std::string>> parameters);

}  // namespace dormouse::dashboard

#endif  // DORMOUSE_TOOLS_DASHBOARD_HTML_H_
