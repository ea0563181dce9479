// Chromium, driven by its DevTools protocol through a pipe. A failure throws, which fails the test.

#ifndef DORMOUSE_TESTS_TOOLS_WATCH_BROWSER_H_
#define DORMOUSE_TESTS_TOOLS_WATCH_BROWSER_H_

#include <unistd.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "api/json/syntax.h"
#include "api/json/writer.h"
#include "tests/tools/watch/fixture.h"

namespace dormouse::test {

class Browser {
 public:
  // It can reach 127.0.0.1 alone. Its messages end in NUL, and a Shell reads lines.
  Browser()
      : shell_(home_.path(),
               absl::StrFormat(
                   "HOME=$PWD timeout 300 chromium %s --headless --disable-gpu --disable-quic "
                   "--no-first-run --disable-background-networking --disable-component-update "
                   "--disable-sync --disable-dev-shm-usage --no-proxy-server "
                   "--host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' "
                   "--user-data-dir=profile --remote-debugging-pipe 3<&0 4>&1 >log 2>&1 "
                   "| stdbuf -o0 tr '\\0' '\\n'",
                   geteuid() == 0 ? "--no-sandbox" : "")) {
    const json::Value tab = Call("Target.createTarget", R"({"url":"about:blank"})");
    const std::string attach =
        absl::StrFormat(R"({"targetId":"%s","flatten":true})", Member(tab, "targetId").text);
    session_ = Member(Call("Target.attachToTarget", attach), "sessionId").text;
    Call("Page.enable", "{}");
    Call("Log.enable", "{}");
  }
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser() { shell_.Finish(); }  // It exits when its input ends.

  // The value of a JavaScript expression, as text.
  std::string Evaluate(const std::string& expression) {
    const std::string arguments =
        absl::StrFormat(R"({"expression":%s})", json::ToJson("String(" + expression + ")"));
    return Member(Member(Call("Runtime.evaluate", arguments), "result"), "value").text;
  }

  // Evaluates what leads to another page, and waits until that has been loaded.
  void Go(const std::string& expression) {
    const int before = loads_;
    Evaluate("setTimeout(() => {" + expression + "})");
    while (loads_ == before) Next();
  }

  // What it has logged of the pages, such as all that their policy blocked.
  const std::string& complaints() const { return complaints_; }

 private:
  static const json::Value& Member(const json::Value& object, const std::string& name) {
    const auto found = std::ranges::find(object.items, name, &json::Value::name);
    if (found == object.items.end()) throw std::runtime_error("Chromium's answer has no " + name);
    return *found;
  }

  std::string Next() {
    const std::optional<std::string> line = shell_.ReadLine();
    if (!line) throw std::runtime_error("Chromium has ended: " + ContentsOf(home_ / "log"));
    if (line->starts_with(R"({"method":"Page.loadEventFired")")) ++loads_;
    if (line->starts_with(R"({"method":"Log.entryAdded")")) complaints_ += *line;
    return *line;
  }

  json::Value Call(const std::string& method, const std::string& arguments) {
    const std::string start = absl::StrFormat(R"({"id":%d,)", ++calls_);
    const std::string session = session_.empty() ? "" : R"(,"sessionId":")" + session_ + '"';
    shell_.Write(absl::StrFormat(R"(%s"method":"%s","params":%s%s}%c)", start, method, arguments,
                                 session, '\0'));
    std::string line;
    while (!line.starts_with(start)) line = Next();
    return Member(Must(json::Parse(line)), "result");
  }

  const ScratchDirectory home_;
  Shell shell_;
  std::string session_;
  std::string complaints_;
  int calls_ = 0;
  int loads_ = 0;
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_TOOLS_WATCH_BROWSER_H_
