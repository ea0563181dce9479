// The real program, over HTTP.

#include <string>

#include "dormouse/remote.h"
#include "httplib.h"
#include "tests/tools/watch/browser.h"
#include "tests/tools/watch/fixture.h"

namespace dormouse::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kMarkup = "<img src=x onerror=\"document.title='ran'\">";

class Dashboard : public Watched {
 protected:
  void SetUp() override {
    Store store = Open();
    id_ = Put(store, "order",
              {.set_timers = {{"remind", absl::Now() + absl::Hours(2)}}, .add_keys = {"order/1"}});
    Put(store, kMarkup);
  }
  void TearDown() override { Stop(); }

  void Start(const std::string& arguments = "s") {
    daemon_.emplace(scratch_, "dashboard " + arguments);
    daemon_->Await("Ctrl-C");
    const std::string url = LinesOf(daemon_->Output()).at(0);
    origin_ = url.substr(0, url.find('/', 7));
    path_ = url.substr(origin_.size());
  }
  void Stop() {
    if (!daemon_) return;
    EXPECT_EQ(daemon_->Stop(), 0) << daemon_->Output();
    daemon_.reset();
  }
  std::string Port() const { return origin_.substr(origin_.rfind(':') + 1); }

  httplib::Response Send(const std::string& path, const httplib::Headers& headers = {},
                         const std::string& method = "GET") {
    httplib::Client client(origin_);
    client.set_read_timeout(60);
    httplib::Request request;
    request.method = method;
    request.path = path;
    request.headers = headers;
    const httplib::Result result = client.send(request);
    if (!result) throw std::runtime_error("no answer: " + httplib::to_string(result.error()));
    return *result;
  }

  InstanceId id_;
  std::optional<Daemon> daemon_;
  std::string origin_;
  std::string path_;
};

TEST_F(Dashboard, IsOnlyForWhoeverHasTheAddress) {
  const auto files = FilesOf("s");
  Start();
  EXPECT_THAT(origin_ + path_, ::testing::MatchesRegex("http://127.0.0.1:[0-9]+/[0-9a-f]{32}/"));
  const httplib::Response page = Send(path_);
  EXPECT_EQ(page.status, 200);
  EXPECT_THAT(page.body, HasSubstr(">closed</span>"));
  EXPECT_THAT(page.body, Not(HasSubstr(path_.substr(1, 32))));
  EXPECT_THAT(page.get_header_value("Content-Security-Policy"), HasSubstr("default-src 'none'"));
  EXPECT_EQ(page.get_header_value("Referrer-Policy"), "no-referrer");
  EXPECT_EQ(page.get_header_value("Cache-Control"), "no-store");
  EXPECT_FALSE(page.has_header("Set-Cookie"));

  std::string wrong = path_;
  wrong[32] = 'x';
  for (const std::string& path :
       {std::string("/"), wrong, wrong + "metrics", path_.substr(0, 20)}) {
    EXPECT_EQ(Send(path).status, 403) << path;
  }
  EXPECT_EQ(Send("/metrics", {{"Authorization", "Bearer "}}).status, 401);
  EXPECT_EQ(Send(path_ + "other").status, 404);
  EXPECT_EQ(Send(path_ + "?id=x").status, 400);
  EXPECT_EQ(Send(path_, {}, "DELETE").status, 405);
  EXPECT_TRUE(FilesOf("s") == files);
  EXPECT_OK(Store::Open(scratch_ / "s"));
}

TEST_F(Dashboard, ChecksTheHost) {
  Start();
  for (const char* host : {"localhost:8000", "LOCALHOST", "127.0.0.1:1", "[::1]:80"}) {
    EXPECT_EQ(Send(path_, {{"Host", host}}).status, 200) << host;
  }
  for (const char* host :
       {"a.example", "localhost.example:80", "127.0.0.12", "localhost:1@a", "1"}) {
    EXPECT_EQ(Send(path_, {{"Host", host}}).status, 403) << host;
  }
  EXPECT_EQ(Send(path_, {{"Host", "localhost"}, {"Host", "a.example"}}).status, 403);
}

TEST_F(Dashboard, TheTokenLastsAndOpensOnlyTheMetrics) {
  Start("s --metrics-token-file token");
  EXPECT_EQ(Expect(0, "stat -c %a token"), "600\n");
  const std::string token = LinesOf(ContentsOf(scratch_ / "token")).at(0);
  const std::string first_path = path_;
  Stop();
  Start("s --metrics-token-file token");
  EXPECT_EQ(Send(first_path).status, 403);
  const httplib::Response metrics = Send("/metrics", {{"Authorization", "Bearer " + token}});
  EXPECT_THAT(metrics.body, HasSubstr("\ndormouse_instances 2\n"));
  EXPECT_THAT(metrics.get_header_value("Content-Type"), HasSubstr("text/plain; version=0.0.4"));
  EXPECT_EQ(Send(path_ + "metrics").body, metrics.body);
  EXPECT_EQ(Expect(0, "dormouse metrics s"), metrics.body);
  EXPECT_EQ(Send("/metrics").status, 401);
  EXPECT_EQ(Send("/metrics", {{"Authorization", "Bearer x" + token.substr(1)}}).status, 401);
  EXPECT_EQ(Send("/" + token + "/", {{"Authorization", "Bearer " + token}}).status, 403);
}

TEST_F(Dashboard, RefusesWhatItCannotServeSafely) {
  Start();
  Expect(1, "dormouse dashboard s --port " + Port(), "Address already in use");
  Expect(2, "dormouse dashboard s --port 65536", "over 65535");
  Expect(1, "dormouse dashboard absent", "there is no store");
  const std::string with_token = "; dormouse dashboard s --metrics-token-file t";
  Expect(2, "echo 0123456789abcdef >t; chmod 644 t" + with_token, "open to all users");
  Expect(2, "echo short >t; chmod 600 t" + with_token, "16 to");
  Expect(1, "true" + with_token + "/x", "t/x");
}

TEST_F(Dashboard, TakesAServersAddressAndSaysWhenItHasGone) {
  Store store = Open();
  Server server = Must(Server::Start(store));
  Start(server.address());
  EXPECT_THAT(Send(path_ + "metrics").body, HasSubstr("\ndormouse_served 1\n"));
  EXPECT_THAT(Send(path_ + "?find=order%2F1").body, HasSubstr(id_.ToString()));
  EXPECT_THAT(Send(path_ + "?find=ab").body, HasSubstr("needs the store&#39;s files"));
  server.Stop();
  EXPECT_EQ(Send(path_).status, 503);
  EXPECT_EQ(Send(path_ + "metrics").status, 503);
}

#ifdef DORMOUSE_TEST_IN_BROWSER
TEST_F(Dashboard, WorksInChromium) {
  Start();
  Browser browser;
  const auto text_of = [&](const std::string& selector) {
    return browser.Evaluate("document.querySelector('" + selector + "').textContent");
  };
  browser.Go("location = '" + origin_ + path_ + "'");
  EXPECT_EQ(browser.Evaluate("getComputedStyle(document.querySelector('.cards')).display"), "grid");
  EXPECT_THAT(text_of("#types"), HasSubstr(kMarkup));
  EXPECT_EQ(browser.Evaluate("document.querySelectorAll('img, script').length"), "0");
  EXPECT_EQ(browser.Evaluate("[...document.querySelectorAll('#timers rect')]"
                             ".map(bar => +(bar.getBBox().height > 0)).join('')"),
            "000010000");

  browser.Go("document.querySelector('#types a').click()");
  EXPECT_THAT(text_of("#results"), HasSubstr(kMarkup));
  browser.Go("document.forms[0].find.value = 'order/1'; document.querySelector('button').click()");
  browser.Go("document.querySelector('#results a').click()");
  EXPECT_THAT(text_of("#explain"), HasSubstr("It is asleep until timer \"remind\""));
  EXPECT_THAT(text_of("#record"), HasSubstr(id_.ToString()));
  EXPECT_EQ(browser.Evaluate("document.referrer + document.cookie"), "");
  EXPECT_EQ(browser.complaints(), "");

  // Even markup that got in would not run.
  EXPECT_EQ(browser.Evaluate("document.body.appendChild(Object.assign("
                             "document.createElement('script'), {text: 'ran = 1'})) && window.ran"),
            "undefined");
}
#endif

}  // namespace
}  // namespace dormouse::test
