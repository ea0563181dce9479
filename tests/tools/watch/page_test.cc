// The page and the metrics, without HTTP.

#include "tools/dashboard/page.h"

#include <set>
#include <string>

#include "absl/strings/str_format.h"
#include "dormouse/remote.h"
#include "tests/tools/watch/fixture.h"
#include "tools/dashboard/metrics.h"
#include "tools/dashboard/timers.h"

namespace dormouse::dashboard {
namespace {

using test::Must;
using test::Put;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// Each that follows `before`, up to `end`.
std::vector<std::string> Each(const std::string& text, const std::string& before, char end) {
  std::vector<std::string> found;
  for (size_t at = text.find(before); at != std::string::npos; at = text.find(before, at)) {
    at += before.size();
    found.push_back(text.substr(at, text.find(end, at) - at));
  }
  return found;
}

class Looking : public test::Watched {
 protected:
  std::string Show(const Query& query = {}) {
    const Page page = RenderPage("s", source_, query);
    EXPECT_OK(page.status);
    return page.markup;
  }
  std::vector<std::string> Search(Query query) {
    query.is_search = true;
    return Each(Show(query), "href=\"?id=", '"');
  }
  absl::Time Now() { return clock_->Now().wall; }

  std::shared_ptr<ManualClock> clock_ =
      std::make_shared<ManualClock>(absl::FromUnixSeconds(2'000'000'000));
  Store store_ = Open("s", {.settings = {.completion = CompletionAction::kKeep},
                            .durability = Durability::kProcess,
                            .clock = clock_});
  std::optional<dormouse::Server> server_;
  Source source_{scratch_ / "s",
                 [this] {
                   return Store::Connect(DefaultAddress(scratch_ / "s"),
                                         {.busy_timeout = absl::Milliseconds(200)});
                 },
                 clock_};
};

// Through the server, and from the files.
class EitherWay : public Looking, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (GetParam()) server_ = Must(dormouse::Server::Start(store_));
  }
};
INSTANTIATE_TEST_SUITE_P(Served, EitherWay, ::testing::Bool());

TEST_P(EitherWay, TheOverviewHasCountsAndOwnersAndSaysWhatItDoesNotKnow) {
  // First, since the saves then take it to the files.
  const Owner owner = Must(store_.Register(
      {.machine = "web-1", .address = "10.0.0.1:80", .types = {"order"}, .auto_renew = false}));
  Put(store_, "order", {.version = "1"});
  Put(store_, "order", {.version = "2"});
  Put(store_, "refund", {.status = ExecutionStatus::kExecuting});
  clock_->Advance(absl::Seconds(15));
  const std::string page = Show();
  EXPECT_THAT(page, HasSubstr("<dt>Instances</dt><dd>3</dd>"));
  EXPECT_THAT(page, HasSubstr("<dt>Longest wait</dt><dd>15s</dd>"));
  EXPECT_THAT(page, HasSubstr("?type=order&amp;status=idle\">2</a>"));
  EXPECT_THAT(page, HasSubstr("refund</a> <span class=\"badge warn\">no host"));
  EXPECT_THAT(page, AllOf(HasSubstr("web-1"), HasSubstr("10.0.0.1:80")));
  if (GetParam()) {
    EXPECT_THAT(page, AllOf(HasSubstr(">served<"), HasSubstr("45s left"), HasSubstr("p99.9")));
  } else {
    EXPECT_THAT(page, AllOf(HasSubstr(">open in process "), HasSubstr(">not known<"),
                            HasSubstr("Not known: only the process")));
  }
}

TEST_P(EitherWay, FindsByIdPrefixKeyTypeStatusAndDueTime) {
  const std::string a = "abc00000-0000-4000-8000-000000000001";
  const std::string b = "abd00000-0000-4000-8000-000000000002";
  const std::string c = "ffffffff-ffff-ffff-ffff-ffffffffffff";
  Put(store_, "order", {.set_timers = {{"t", Now() + absl::Minutes(5)}}, .add_keys = {"order/1"}},
      Must(InstanceId::Parse(a)));
  Put(store_, "order", {.status = ExecutionStatus::kFaulted}, Must(InstanceId::Parse(b)));
  Put(store_, HashedName("Old").ToString(), {.add_keys = {"abd"}, .suspend = "why"},
      Must(InstanceId::Parse(c)));
  EXPECT_THAT(Search({.find = " {ABC00000-0000-4000-8000-000000000001} "}), ElementsAre(a));
  EXPECT_THAT(Search({.find = "AB"}), ElementsAre(a, b));
  EXPECT_THAT(Search({.find = "f"}), ElementsAre(c));
  EXPECT_THAT(Search({.find = "order/1"}), ElementsAre(a));
  EXPECT_THAT(Search({.find = "abd"}), ElementsAre(c));
  EXPECT_THAT(Search({.prefix = "abd"}), ElementsAre(b));
  EXPECT_THAT(Search({.type = "order"}), ElementsAre(a, b));
  EXPECT_THAT(Search({.type = "Old"}), ElementsAre(c));
  EXPECT_THAT(Search({.type = "order", .status = "faulted"}), ElementsAre(b));
  EXPECT_THAT(Search({.status = "suspended"}), ElementsAre(c));
  EXPECT_THAT(Search({.due = "10m"}), ElementsAre(a));
  for (const Query& none : {Query{.find = "nobody"}, Query{.find = InstanceId().ToString()},
                            Query{.find = " "}, Query{.type = "x"}, Query{.status = "locked"},
                            Query{.status = "closed"}, Query{.due = "overdue"}}) {
    EXPECT_THAT(Search(none), ElementsAre());
  }
}

TEST_P(EitherWay, PagesHaveEachMatchOnce) {
  std::multiset<std::string> made;
  for (int i = 0; i < 120; ++i) made.insert(Put(store_, "order").ToString());
  std::multiset<std::string> listed;
  Query query{.type = "order", .is_search = true};
  for (std::vector<std::string> next{""}; !next.empty(); next = Each(Show(query), "after=", '"')) {
    query.after = next[0];
    for (const std::string& id : Search(query)) listed.insert(id);
  }
  EXPECT_EQ(listed, made);
}

TEST_P(EitherWay, AnInstanceIsExplainedAndItsStateIsNotShown) {
  const InstanceId id = Put(store_, "order",
                            {.set_timers = {{"remind", Now() + absl::Hours(2)}},
                             .add_keys = {"order/1"},
                             .properties = {{"total", int64_t{42}}}});
  EXPECT_THAT(Show({.id = id.ToString()}),
              AllOf(HasSubstr("It is asleep until timer &quot;remind&quot;"), HasSubstr("(in 2h)"),
                    HasSubstr("order/1"), HasSubstr("<b>total</b> 42"), HasSubstr("<td>saved</td>"),
                    Not(HasSubstr("the state"))));
}

TEST_P(EitherWay, StoredAndTypedTextStaysText) {
  const std::string text = "<x a='1'>\"{}&\n\xff\xe2\x80\xae";
  const InstanceId id = Put(store_, text,
                            {.version = text,
                             .affinity = text,
                             .set_timers = {{text, Now()}},
                             .add_keys = {text},
                             .bookmarks = {{text}},
                             .properties = {{text, text}, {"bytes", Bytes(text)}},
                             .suspend = text});
  const Owner owner = Must(store_.Register({.machine = text, .address = text, .types = {text}}));
  for (const Query& query :
       {Query(), Query{.id = id.ToString()}, Query{.find = text, .is_search = true},
        Query{.type = text, .is_search = true}, Query{.status = text, .is_search = true}}) {
    EXPECT_THAT(RenderPage(text, source_, query).markup,
                AllOf(HasSubstr(R"(&lt;x a=&#39;1&#39;&gt;&quot;{}&amp;\n\xff\u202e)"),
                      Not(HasSubstr("<x")), Not(HasSubstr("\xff"))));
  }
  EXPECT_THAT(Search({.type = R"(<x a='1'>"{}&\n\xff\u202e)"}), ElementsAre(id.ToString()));
  EXPECT_EQ(LinkTo({{"a", "<&= \xff"}, {"b", ""}, {"c", "x-1"}}), "?a=%3C%26%3D%20%FF&c=x-1");
}

TEST_P(EitherWay, ABadQueryIsRefusedOnThePage) {
  Put(store_, "order");
  const auto status = [&](Query query) {
    query.is_search = true;
    const Page page = RenderPage("s", source_, query);
    EXPECT_THAT(page.markup, HasSubstr("role=\"alert\""));
    return page.status;
  };
  EXPECT_ERROR(status({.id = "x"}), Error::kInvalid);
  EXPECT_ERROR(status({.id = InstanceId::Random().ToString()}), Error::kNotFound);
  EXPECT_ERROR(status({.status = "asleep"}), Error::kInvalid, "asleep");
  EXPECT_ERROR(status({.due = "soon"}), Error::kInvalid, "soon");
  EXPECT_ERROR(status({.after = "!"}), Error::kInvalid, "link");
  EXPECT_ERROR(status({.after = "AAAA"}), Error::kInvalid, "cursor");
}

TEST_P(EitherWay, TimersAreCountedInTheSpansThatTheirLinksList) {
  for (const int seconds : {-1, 0, 59, 60, 3599, 86'400, 400 * 86'400}) {
    Put(store_, "order", {.set_timers = {{"t", Now() + absl::Seconds(seconds)}}});
  }
  Put(store_, "order");
  const Outlook outlook = Must(Forecast(Must(source_.Look())));
  EXPECT_EQ(outlook.basis, Outlook::Basis::kAll);
  EXPECT_THAT(outlook.counts, ElementsAre(1, 2, 1, 1, 0, 0, 1, 0, 1));
  for (size_t i = 0; i < kSpans.size(); ++i) {
    EXPECT_EQ(Search({.due = kSpans[i].name}).size(), outlook.counts[i]) << kSpans[i].name;
  }
}

TEST_F(Looking, ASampleOfTimersIsScaledUpOnlyIfItIsFair) {
  const Changes overdue{.set_timers = {{"t", Now() - absl::Hours(1)}}};
  for (uint64_t i = 0; i < 128; ++i) Put(store_, "order", overdue, {i << 57, 1});
  Outlook outlook = Must(Forecast(Must(source_.Look()), 64));
  EXPECT_EQ(outlook.basis, Outlook::Basis::kSample);
  EXPECT_EQ(outlook.counts[0], 128);

  for (uint64_t i = 1; i <= 64; ++i) Put(store_, "order", overdue, {i, 1});
  clock_->Advance(absl::Seconds(2));
  outlook = Must(Forecast(Must(source_.Look()), 64));
  EXPECT_EQ(outlook.basis, Outlook::Basis::kFirst);
  EXPECT_EQ(outlook.counts[0], 64);
}

TEST_F(Looking, AReadingIsReusedForAMomentAndThenLetGo) {
  const std::weak_ptr<const Reader> reading = Must(source_.Files());
  Put(store_, "order");
  source_.Tidy();
  EXPECT_EQ(Must(source_.Look()).overview().stats.instances, 0);
  clock_->Advance(absl::Seconds(2));
  source_.Tidy();
  EXPECT_TRUE(reading.expired());
  EXPECT_EQ(Must(source_.Look()).overview().stats.instances, 1);
}

TEST_F(Looking, FollowsAServerThatComesAndGoes) {
  for (int i = 0; i < 2; ++i) {
    EXPECT_FALSE(Must(source_.Look()).overview().served);
    server_ = Must(dormouse::Server::Start(store_));
    EXPECT_TRUE(Must(source_.Look()).overview().served);
    server_.reset();
  }
}

TEST(Metrics, HaveTheirTypesAndUnits) {
  Overview overview{.now = absl::FromUnixSeconds(100), .served = true};
  Stats& stats = overview.stats;
  stats.kinds = {{.type = "order",
                  .by_status = {{"idle", 12'345'678}},
                  .runnable_since = absl::FromUnixSeconds(40),
                  .activatable = true}};
  stats.leases = {{.machine = "a", .locks = 2, .time_left = absl::Seconds(9)},
                  {.machine = "a", .locks = 3},
                  {.machine = "b"}};
  stats.lost_leases = 3;
  stats.write_back_lag = absl::Milliseconds(1500);
  Histogram saves;
  for (const int micros : {1, 3, 3}) saves.Add(std::chrono::microseconds(micros));
  saves.Add(std::chrono::hours(2));
  stats.save_us = saves.Describe();

  const std::string text = Metrics(overview);
  for (const char* line :
       {"# TYPE dormouse_lost_leases_total counter\ndormouse_lost_leases_total 3\n",
        "# TYPE dormouse_write_back_lag_seconds gauge\ndormouse_write_back_lag_seconds 1.5\n",
        R"(kind_instances{type="order",version="",affinity="",status="idle"} 12345678)",
        R"(kind_instances{type="order",version="",affinity="",status="closed"} 0)",
        R"(kind_overdue_seconds{type="order",version="",affinity=""} 60)",
        "machine_locks{machine=\"a\"} 5\n", "machine_lease_seconds{machine=\"a\"} 9\n",
        "# TYPE dormouse_save_seconds histogram\ndormouse_save_seconds_count 4\n"}) {
    EXPECT_THAT(text, HasSubstr(line));
  }
  EXPECT_THAT(text, Not(HasSubstr("lease_seconds{machine=\"b\"}")));
  EXPECT_NEAR(std::stod(Each(text, "save_seconds_sum ", '\n').at(0)), 7200, 72);
  const std::vector<std::string> buckets = Each(text, "save_seconds_bucket{le=\"", '\n');
  ASSERT_EQ(buckets.size(), 34);
  EXPECT_DOUBLE_EQ(std::stod(buckets[2]), 4.096e-6);
  EXPECT_THAT(buckets[1], ::testing::EndsWith("} 1"));
  EXPECT_THAT(buckets[2], ::testing::EndsWith("} 3"));
  EXPECT_THAT(buckets[32], ::testing::EndsWith("} 3"));
  EXPECT_EQ(buckets[33], "+Inf\"} 4");
}

TEST(Metrics, EachHasHelpAndIsInTheManual) {
  const std::string manual = test::ContentsOf(DORMOUSE_DOCS "/operations.md");
  const std::string text = Metrics(
      {.served = true, .stats = {.kinds = {{}}, .leases = {{.time_left = absl::Seconds(1)}}}});
  for (const std::string& name : Each(text, "# TYPE dormouse_", ' ')) {
    EXPECT_THAT(text, HasSubstr(absl::StrFormat("# HELP dormouse_%s ", name)));
    EXPECT_NE(manual.find(absl::StrFormat("`%s`", name)), std::string::npos) << name;
  }
}

TEST(Metrics, LeaveOutWhatIsNotKnown) {
  EXPECT_THAT(Metrics({}), AllOf(HasSubstr("dormouse_served 0\n"), HasSubstr("dormouse_locked 0\n"),
                                 Not(HasSubstr("_total")), Not(HasSubstr("histogram"))));
}

TEST(Metrics, LabelsAreEscapedUtf8AndDistinct) {
  const std::string text = Metrics(
      {.stats = {
           .kinds = {{.type = "a\"\n"}, {.type = "a\"\\n"}, {.type = "\xff"}, {.type = "é"}}}});
  EXPECT_THAT(Each(text, "kind_activatable{type=", ','),
              ElementsAre(R"("a\"\n")", R"("a\"\\n")", "\"\uFFFDbase64:/w==\"", "\"é\""));
}

}  // namespace
}  // namespace dormouse::dashboard
