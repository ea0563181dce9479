#include <string>
#include <utility>
#include <vector>

#include "dormouse/config.h"
#include "tests/tools/migration/files.h"
#include "tools/webconfig/convert.h"
#include "tools/webconfig/time_span.h"

namespace dormouse::webconfig {
namespace {

using test::Must;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;

TEST(TimeSpan, ReadsWhatDotNetDoes) {
  const absl::Duration day = absl::Hours(24);
  const std::vector<std::pair<const char*, absl::Duration>> cases = {
      {"00:00:30", absl::Seconds(30)},
      {" 1:5 ", absl::Minutes(65)},
      {"0", absl::ZeroDuration()},
      {"7", 7 * day},
      {"2.03:04", 2 * day + absl::Minutes(184)},
      {"1.00:00:01.5", day + absl::Milliseconds(1500)},
      {"1:00:00:01", day + absl::Seconds(1)},
      {"00:00:00.0000001", absl::Nanoseconds(100)},
      {"23:59:59", day - absl::Seconds(1)},
      {"24:00:00", 24 * day},
      {"infinite", absl::InfiniteDuration()},
      {"10675199.02:48:05.4775807", absl::InfiniteDuration()},
  };
  for (const auto& [text, span] : cases) EXPECT_EQ(ParseTimeSpan(text), span) << text;
  for (const char* text :
       {"", "-00:00:01", "30s", "1.5", "00:60:00", "00:00:60", "24:00", "1.24:00", "1::2", "0:0:0.",
        "0:0:0.12345678", "10675200", "99999999999", "0: 1"}) {
    EXPECT_EQ(ParseTimeSpan(text), std::nullopt) << text;
  }
}

std::string Behaviors(const std::string& inner, const std::string& beside = "") {
  return "<system.serviceModel>" + beside + "<behaviors><serviceBehaviors>\n" + inner +
         "</serviceBehaviors></behaviors></system.serviceModel>";
}

std::string Nameless(const std::string& elements) {
  return Behaviors("<behavior>" + elements + "</behavior>");
}

class WebConfig : public test::WithFiles {
 protected:
  void Add(const std::string& name, const std::string& sections) {
    files_.push_back(Write(name, "<configuration>" + sections + "</configuration>"));
  }
  Config Converted() {
    return Must(Config::Parse(Must(Convert(files_)).toml, "/srv/dormouse.toml"));
  }
  Configured Service(const std::string& name) { return Must(Converted().FindService(name)); }

  std::vector<std::string> files_;
};

TEST_F(WebConfig, WritesOutTheOriginalsDefaults) {
  Add("Web.config", Nameless("<sqlWorkflowInstanceStore/>"));
  const Configured service = Service("default");
  EXPECT_EQ(service.path, "/srv/instances.dm");
  EXPECT_EQ(service.options.settings.encoding, Encoding::kGzip);
  EXPECT_EQ(service.options.settings.completion, CompletionAction::kDelete);
  EXPECT_EQ(service.options.detection_period, absl::Seconds(5));
  EXPECT_EQ(service.locks.lock_renewal_period, absl::Seconds(30));
  EXPECT_EQ(service.host.time_to_persist, absl::InfiniteDuration());
  EXPECT_EQ(service.host.time_to_unload, absl::Minutes(1));
}

TEST_F(WebConfig, ConvertsEveryAttribute) {
  Add("Web.config", Nameless(R"(<sqlWorkflowInstanceStore connectionStringName="Order DB"
      instanceEncodingOption="None" instanceCompletionAction="DeleteNothing"
      instanceLockedExceptionAction="AggressiveRetry" hostLockRenewalPeriod="00:00:10"
      runnableInstancesDetectionPeriod="00:00:02.5" maxConnectionRetries="9"/>
      <workflowIdle timeToPersist="00:00:00" timeToUnload="24:00:00"/>
      <workflowUnhandledException action="Cancel"/><serviceDebug anything="else"/>)"));
  const Configured service = Service("default");
  EXPECT_EQ(service.store, "Order_DB");
  EXPECT_EQ(service.options.settings.encoding, Encoding::kNone);
  EXPECT_EQ(service.options.settings.completion, CompletionAction::kKeep);
  EXPECT_EQ(service.options.detection_period, absl::Milliseconds(2500));
  EXPECT_EQ(service.locks.locked_action, LockedAction::kAggressive);
  EXPECT_EQ(service.locks.lock_renewal_period, absl::Seconds(10));
  EXPECT_EQ(service.host.time_to_persist, absl::ZeroDuration());
  EXPECT_EQ(service.host.time_to_unload, absl::Hours(24 * 24));
  EXPECT_EQ(service.host.unhandled_action, UnhandledAction::kCancel);
  const std::vector<std::string> notes = Must(Convert(files_)).notes;
  EXPECT_THAT(notes,
              Contains(HasSubstr("Web.config:6: .NET reads timeToUnload, 24:00:00, as days")));
  EXPECT_THAT(notes, Contains(HasSubstr("maxConnectionRetries is left out")));
}

constexpr const char* kStoreAndIdle =
    R"(<sqlWorkflowInstanceStore/><workflowIdle timeToPersist="0:0:1" timeToUnload="0:0:2"/>)";

TEST_F(WebConfig, AnInnerElementReplacesTheOuterOneWhole) {
  Add("root/web.config", Nameless(kStoreAndIdle));
  Add("app/Web.config", Nameless(R"(<workflowIdle timeToUnload="0:0:3"/>)"));
  const Configured service = Service("default");
  EXPECT_EQ(service.store, "instances");
  EXPECT_EQ(service.host.time_to_unload, absl::Seconds(3));
  EXPECT_EQ(service.host.time_to_persist, absl::InfiniteDuration());
}

TEST_F(WebConfig, SubfoldersAndLocationsInheritAndCancel) {
  Add("Web.config", Nameless(kStoreAndIdle) + R"(<location path="B/x.xamlx">)" +
                        Nameless(R"(<workflowUnhandledException action="Abandon"/>)") +
                        "</location>");
  Add("a/Web.config", Nameless(R"(<remove name="workflowIdle"/>)"));
  Add("b/Web.config", Nameless(R"(<remove name="sqlWorkflowInstanceStore"/>)"));
  Add("c/Web.config", Nameless("<clear/>"));
  Add("d/Web.config", Behaviors("<clear/><behavior><workflowIdle/></behavior>"));
  EXPECT_EQ(Service("default").host.time_to_unload, absl::Seconds(2));
  EXPECT_EQ(Service("a/default").host.time_to_unload, absl::Minutes(1));
  EXPECT_TRUE(Service("a/default").options.persistence);
  EXPECT_EQ(Service("b/default").host.time_to_unload, absl::Seconds(2));
  EXPECT_EQ(Service("b/default").host.unhandled_action, UnhandledAction::kAbandonAndSuspend);
  EXPECT_EQ(Service("b/x.xamlx/default").host.unhandled_action, UnhandledAction::kAbandon);
  for (const char* name : {"b/default", "b/x.xamlx/default", "c/default", "d/default"}) {
    EXPECT_FALSE(Service(name).options.persistence) << name;
  }
}

TEST_F(WebConfig, ALocationCanKeepItsSettingsFromChildApplications) {
  Add("Web.config", R"(<location path="." inheritInChildApplications="false">)" +
                        Nameless(kStoreAndIdle) + "</location>");
  Add("a/Web.config", Nameless("<workflowIdle/>"));
  EXPECT_TRUE(Service("default").options.persistence);
  EXPECT_FALSE(Service("a/default").options.persistence);
}

TEST_F(WebConfig, ANamedBehaviorTakesNothingFromTheNamelessOne) {
  Add("Web.config", Behaviors(std::string("<behavior name=''>") + kStoreAndIdle + R"(</behavior>
      <behavior name="quick"><workflowIdle timeToUnload="0"/></behavior>
      <behavior name="spare &quot;1&quot;"><workflowIdle/></behavior>
      <behavior name="wcf"><serviceMetadata/></behavior>)",
                              R"(<services><service name="Shop.Orders"/>
      <service name="Shop.Quotes" behaviorConfiguration="quick"/></services>)"));
  EXPECT_THAT(Converted().services(), ElementsAre(Key("Shop.Orders"), Key("Shop.Quotes"),
                                                  Key("default"), Key("spare _1_")));
  EXPECT_TRUE(Service("Shop.Orders").options.persistence);
  EXPECT_FALSE(Service("Shop.Quotes").options.persistence);
  EXPECT_EQ(Service("Shop.Quotes").host.time_to_unload, absl::ZeroDuration());
}

TEST_F(WebConfig, FollowsConfigSource) {
  Write("parts/b.config", std::string("<behaviors><serviceBehaviors><behavior>") + kStoreAndIdle +
                              "</behavior></serviceBehaviors></behaviors>");
  Add("Web.config", R"(<connectionStrings configSource="secret.config"/><system.serviceModel>
      <behaviors configSource="parts\b.config"/></system.serviceModel>)");
  EXPECT_EQ(Service("default").host.time_to_unload, absl::Seconds(2));
}

TEST_F(WebConfig, EachDatabaseIsOneStoreAndItsStringIsNeverCopied) {
  Add("Web.config", R"(<connectionStrings><add name="Main" connectionString="Pwd=hunter1"/>
      </connectionStrings>)" +
                        Behaviors(R"(
      <behavior name="a"><sqlWorkflowInstanceStore connectionStringName="Main"/></behavior>
      <behavior name="b"><sqlWorkflowInstanceStore connectionString="Pwd=hunter1"
          instanceCompletionAction="DeleteNothing"/></behavior>
      <behavior name="c"><sqlWorkflowInstanceStore connectionString="Pwd=hunter2"/></behavior>
      <behavior name="d"><sqlWorkflowInstanceStore connectionStringName="Pwd=hunter3"/></behavior>)"));
  Add("sub/Web.config", R"(<connectionStrings><remove name="main"/>
      <add name="main" connectionString="Pwd=hunter4"/></connectionStrings>)");
  EXPECT_EQ(Service("b").store, "Main");
  EXPECT_EQ(Service("sub/a").store, "Main-2");
  EXPECT_EQ(Service("a").options.settings.completion, CompletionAction::kKeep);
  EXPECT_EQ(Converted().stores().size(), 4U);
  EXPECT_THAT(Must(Convert(files_)).notes,
              Contains(HasSubstr("differ in instanceCompletionAction")));
  EXPECT_THAT(Must(Convert(files_)).toml, Not(HasSubstr("hunter")));
}

TEST_F(WebConfig, RefusalsNameTheCauseButNoSecret) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"(connectionString="Pwd=hunter" connectionStringName="a")", "Web.config:2: give conn"},
      {R"(connectionString="Pwd="hunter"")", "Web.config:2: it is not well-formed"},
      {R"(hostLockRenewalPeriod="Pwd=hunter")", "hostLockRenewalPeriod is \"withheld\""},
      {R"(hostLockRenewalPeriod="00:00:00.5")", "at least 00:00:01"},
      {R"(instanceEncodingOption="Zip")", "\"Zip\", but must be one of None, GZip"},
      {R"(instanceEncodingAction="None")", "has no attribute \"instanceencodingaction\""},
      {R"(maxConnectionRetries="-1")", "maxConnectionRetries is \"-1\""},
  };
  for (const auto& [attributes, message] : cases) {
    files_.clear();
    Add("Web.config", Nameless("<sqlWorkflowInstanceStore " + attributes + "/>"));
    EXPECT_ERROR(Convert(files_), Error::kInvalid, message);
    EXPECT_THAT(Convert(files_).status().ToString(), Not(HasSubstr("hunter")));
  }
  EXPECT_ERROR(Convert({Write("e", "<configuration/>")}), Error::kInvalid, "no service behavior");
  EXPECT_ERROR(Convert({Write("e", "<html/>")}), Error::kInvalid, "not <configuration>");
  EXPECT_ERROR(Convert({scratch_ / "absent"}), Error::kNotFound, "absent");
}

TEST_F(WebConfig, TheCommandWritesANewFileThatLoads) {
  Add("Web.config", Nameless(kStoreAndIdle));
  Run(0, "dormouse config import Web.config --out dormouse.toml");
  Run(0, "dormouse config import Web.config | cmp - dormouse.toml");
  EXPECT_THAT(Run(1, "dormouse config import Web.config --out dormouse.toml"), HasSubstr("exists"));
  EXPECT_THAT(Run(0, "dormouse config show --service default"),
              HasSubstr("time_to_unload 2s dormouse.toml:"));
}

}  // namespace
}  // namespace dormouse::webconfig
