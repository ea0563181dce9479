// `dormouse batch`, as another program would drive it.

#include <array>
#include <memory>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "dormouse/store.h"
#include "tests/support/testing.h"
#include "tests/tools/cli/shell.h"

namespace dormouse {
namespace {

using test::Must;
using ::testing::HasSubstr;

// To keep commands short: ' stands for ", and #1 for the id that ends in 1.
std::string Expand(const std::string& text) {
  return absl::StrReplaceAll(text, {{"'", "\""}, {"#", "00000000-0000-4000-8000-00000000000"}});
}

// The JSON of the first member of `reply`, at any depth, that is called `name`. It is a scalar.
std::string Member(const std::string& reply, const std::string& name) {
  const std::string start = '"' + name + "\":";
  const size_t at = reply.find(start);
  if (at == std::string::npos) return "absent";
  const std::string rest = reply.substr(at + start.size());
  return rest.substr(0, rest.find_first_of(",}"));
}

class Batch : public ::testing::Test {
 protected:
  // Kills the last process, if it still runs, and starts another with the owner `a`.
  void Start(const std::string& options = "--manual-clock=2030-01-01T00:00:00Z") {
    shell_.reset();
    shell_ = std::make_unique<test::Shell>(scratch_.path(), "exec dormouse batch store " + options);
    Ok("{'op':'register','owner':'a','machine':'A','types':['t']}");
  }

  void Close() {
    const auto [exit_code, output] = shell_->Finish();
    EXPECT_EQ(exit_code, 0);
    EXPECT_EQ(output, "");
  }

  // Each reply is awaited with the input still open, so one that is not flushed hangs the test.
  std::string Call(const std::string& command) {
    shell_->Write(Expand(command) + "\n");
    return shell_->ReadLine().value_or("no reply");
  }

  void Ok(const std::string& command, const std::string& part = "") {
    const std::string reply = Call(command);
    EXPECT_THAT(reply, ::testing::StartsWith(Expand("{'ok':true"))) << command;
    EXPECT_THAT(reply, HasSubstr(Expand(part))) << command;
  }

  void Refused(const std::string& command, const std::string& error, const std::string& part = "") {
    const std::string reply = Call(command);
    EXPECT_THAT(reply, ::testing::StartsWith(Expand("{'ok':false,'error':'" + error + "'")))
        << command;
    EXPECT_THAT(reply, HasSubstr(part)) << command;
  }

  void Create(const std::string& lock, const std::string& id) {
    Ok("{'op':'create','owner':'a','lock':'" + lock + "','id':'" + id + "','type':'t'}");
  }

  test::ScratchDirectory scratch_;
  std::unique_ptr<test::Shell> shell_;
};

TEST_F(Batch, AnInstanceSleepsAndIsClaimed) {
  Start();
  Create("l", "#1");
  Ok("{'op':'get','id':'#1'}", "'version':null,'status':'idle','initialized':false");
  Ok("{'op':'get','id':'#1'}", "'state':null");
  Ok("{'op':'save','lock':'l','state':'','set_timers':{'t':'2030-01-01T02:00:10+02:00'},"
     "'properties':{'n':1,'r':1.0},'unlock':true}");
  Ok("{'op':'get','id':'#1'}", "'state':'',");
  Ok("{'op':'get','id':'#1'}", "'properties':{'n':1,'r':1.0}");
  Ok("{'op':'wait_runnable','owner':'a','wait_ms':1}", "'runnable':false");
  Ok("{'op':'claim','owner':'a','locks':['l']}", "'claimed':[]");
  Ok("{'op':'clock','advance_ms':10000}", "'now':'2030-01-01T00:00:10Z'");
  Ok("{'op':'wait_runnable','owner':'a'}", "'runnable':true");
  Ok("{'op':'claim','owner':'a','locks':['l','m']}", "'due_timers':['t'],'reasons':['timer']");
  Refused("{'op':'release','lock':'m'}", "invalid", "no lock has the label");
  Ok("{'op':'release','lock':'l','error':'boom'}");
  Ok("{'op':'get','id':'#1'}", "'locked_by':null,'locked_since':null,'last_error':'boom'");
  Close();
}

TEST_F(Batch, LoadsByKeyOrCreates) {
  Start();
  Refused("{'op':'load','owner':'a','lock':'l','key':'k'}", "key_not_found");
  Ok("{'op':'load','owner':'a','lock':'l','key':'k','create':{'id':'#1','type':'t'}}", "['k']");
  Ok("{'op':'release','lock':'l'}");
  Ok("{'op':'load','owner':'a','lock':'l','key':'k','accept_uninitialized':true}", "'id':'#1'");
}

TEST_F(Batch, AHolderHearsOfMessages) {
  Start();
  Create("l", "#1");
  Ok("{'op':'post','id':'#1','payload':'YQ==','message_id':'m'}", "'duplicate':false");
  Ok("{'op':'post','id':'#1','payload':'YQ==','message_id':'m'}", "'duplicate':true");
  Ok("{'op':'refresh','lock':'l'}", "'payload':'YQ=='");
  Ok("{'op':'refresh','lock':'l','wait_ms':1}", "'messages':[],'message_count':1");
  Ok("{'op':'save','lock':'l','state':'','ack':1}");
  Ok("{'op':'get','id':'#1'}", "'messages':[]");
}

TEST_F(Batch, ADeadLetterIsPostedAgainOrPurged) {
  Start();
  Create("l", "#1");
  Refused("{'op':'post','key':'k','payload':'','ttl_ms':0}", "key_not_found");
  Ok("{'op':'save','lock':'l','send':[{'key':'k','payload':'YQ==','ttl_ms':5},"
     "{'key':'k','payload':'Yg==','ttl':'6ms'}]}");
  Ok("{'op':'clock','advance_ms':4}");
  Ok("{'op':'dead_letters'}", "'messages':[],'cursor':''");
  Ok("{'op':'clock','advance':'2ms'}");
  const std::string page = Call("{'op':'dead_letters','limit':1}");
  Ok("{'op':'dead_letters','cursor':" + Member(page, "cursor") + "}", "'payload':'Yg=='");
  Ok("{'op':'repost','id':'#1','number':" + Member(page, "number") + "}");
  Ok("{'op':'get','id':'#1'}", "'payload':'YQ=='");
  Ok("{'op':'purge','older_than':'1h'}", "'dead_letters':0");
  Ok("{'op':'purge'}", "'instances':0,'dead_letters':1,'more':false");
}

TEST_F(Batch, EachActionIsAnOp) {
  Start();
  Create("l", "#1");
  Ok("{'op':'save','lock':'l','state':'','affinity':'A'}");
  Ok("{'op':'suspend','id':'#1','reason':'audit'}");
  Ok("{'op':'cancel','id':'#1'}");
  Ok("{'op':'refresh','lock':'l'}", "'cancel_requested':true,'suspension_reason':'audit'");
  Ok("{'op':'resume','id':'#1'}");
  Ok("{'op':'unpin','id':'#1'}");
  Ok("{'op':'get','id':'#1'}", "'suspended':false");
  Ok("{'op':'get','id':'#1'}", "'affinity':null");
  Refused("{'op':'terminate','id':'#1'}", "locked");
  Ok("{'op':'terminate','id':'#1','reason':'stuck','force':true}");
  Refused("{'op':'refresh','lock':'l'}", "lock_lost");
  Ok("{'op':'get','id':'#1'}", "'last_error':'stuck'");
  Ok("{'op':'delete','id':'#1'}");
  Refused("{'op':'get','id':'#1'}", "not_found");
}

TEST_F(Batch, AnUnstartedReleaseGivesTheAttemptBack) {
  Start();
  Create("l", "#1");
  Ok("{'op':'save','lock':'l','state':'','status':'executing','unlock':true}");
  Ok("{'op':'claim','owner':'a','locks':['l']}", "'attempts':1");
  Ok("{'op':'release','lock':'l','unstarted':true}");
  Ok("{'op':'get','id':'#1'}", "'attempts':0");
}

TEST_F(Batch, FindsAndExplainsInstances) {
  Start("--manual-clock=2030-01-01T00:00:00Z --set indexed_properties=total");
  Create("l", "#1");
  Ok("{'op':'activatable'}", "'types':[]");
  Ok("{'op':'save','lock':'l','state':'','properties':{'total':7},"
     "'spawn':[{'id':'#2','type':'u','state':''},{'id':'#3','type':'u','state':''}]}");
  Ok("{'op':'count'}", "'count':3");
  Ok("{'op':'count','type':'u'}", "'count':2");
  Ok("{'op':'list','properties':[{'name':'total','from':6.5}]}",
     "'instances':[{'id':'#1','type':'t','version':null");
  const std::string page = Call("{'op':'list','type':'u','limit':1}");
  const std::string next = Call("{'op':'list','type':'u','cursor':" + Member(page, "cursor") + "}");
  EXPECT_THAT((std::array{Member(page, "id"), Member(next, "id")}),
              ::testing::UnorderedElementsAre(Expand("'#2'"), Expand("'#3'")));
  Ok("{'op':'activatable'}", "'types':['u']");
  Ok("{'op':'explain','id':'#2'}", "'runnable':true,'activatable':true");
  Ok("{'op':'explain','id':'#2'}", "'kind':'created','cause':'save'");
  Ok("{'op':'stats'}", "'instances':3,'locked':1,'owners':1");
}

TEST_F(Batch, OwnersRenewOnlyWhenTold) {
  Start("--manual-clock 2030-01-01T00:00:00Z --set lock_renewal_period=2s --set lock_grace=1s");
  for (int i = 0; i < 2; ++i) {
    Ok("{'op':'clock','advance_ms':2999}");
    Ok("{'op':'renew','owner':'a'}");
  }
  Ok("{'op':'clock','set':'2040-01-01T00:00:00Z'}");
  Ok("{'op':'renew','owner':'a'}");
  Ok("{'op':'clock','advance_ms':2999}");
  Ok("{'op':'clock','advance_ms':1}");
  Refused("{'op':'renew','owner':'a'}", "lease_expired");
}

TEST_F(Batch, ReusingALabelReleasesNothing) {
  Start();
  Create("l", "#1");
  Create("l", "#2");
  Ok("{'op':'register','owner':'a','machine':'B','types':['t']}");
  Ok("{'op':'release','lock':'l'}");
  Ok("{'op':'get','id':'#1'}", "'locked_by':'A'");
  Ok("{'op':'get','id':'#2'}", "'locked_by':null");
}

TEST_F(Batch, ARefusalLeavesTheLabel) {
  Start();
  Create("l", "#1");
  Refused("{'op':'load','owner':'a','lock':'l','id':'#2'}", "not_found");
  Refused("{'op':'register','owner':'a','machine':'','types':['t']}", "invalid");
  Ok("{'op':'save','lock':'l','state':''}");
  Ok("{'op':'unregister','owner':'a'}");
  Ok("{'op':'get','id':'#1'}", "'locked_by':null");
}

TEST_F(Batch, ALabelOutlivesItsLock) {
  Start();
  Create("old", "#1");
  Ok("{'op':'unlock','id':'#1'}");
  Create("new", "#1");
  Refused("{'op':'save','lock':'old'}", "lock_lost");
  Ok("{'op':'release','lock':'old'}");
  Create("new", "#2");
  Ok("{'op':'get','id':'#1'}", "'locked_by':'A'");
}

TEST_F(Batch, ABadLineIsRefusedAndTheRunGoesOn) {
  Start();
  Create("l", "#1");
  Refused("not json", "invalid", "bad JSON");
  Refused("\x1b[2J\xff", "invalid", "bad JSON");
  Refused("[]", "invalid", "must be an object");
  Refused("{}", "invalid", "op is missing");
  Refused("{'op':'sing'}", "invalid", "one of register, renew");
  Refused("{'op':'get','op':'unlock','id':'#1'}", "invalid", "op is given twice");
  Refused("{'op':'get'}", "invalid", "id is missing");
  Refused("{'op':'get','ID':'#1'}", "invalid", "ID is not a known field");
  Refused("{'op':'get','id':'1'}", "invalid", "must be a UUID");
  Refused("{'op':'renew','owner':'b'}", "invalid", "no owner has the label");
  Refused("{'op':'save','lock':'l','state':'','unlock':true,'colour':1}", "invalid", "colour");
  Refused("{'op':'load','owner':'a','lock':'m'}", "invalid", "either id or key");
  Refused("{'op':'load','owner':'a','lock':'m','id':'#1','key':'k'}", "invalid", "either");
  Refused("{'op':'load','owner':'a','lock':'m','id':'#1','create':{}}", "invalid", "with key");
  Refused("{'op':'claim','owner':'a','locks':['m','m']}", "invalid", "all different");
  Refused("{'op':'clock','advance_ms':-1}", "invalid", "advance_ms");
  Refused("{'op':'clock','advance_ms':18446744073709551615}", "invalid", "year 9999");
  Refused("{'op':'clock','advance':'-1s'}", "invalid", "negative");
  Refused("{'op':'release','lock':'l','error':'e','unstarted':true}", "invalid", "either");
  Refused("{'op':'post','id':'#1'}", "invalid", "payload is missing");
  Refused("{'op':'post','payload':''}", "invalid");
  Refused("{'op':'list','due':{'to':null}}", "invalid", "due.to is not a known field");
  Refused("{'op':'purge','older':'1h'}", "invalid", "older is not a known field");
  Refused("{'op':'clock'}", "invalid", "either advance_ms or set");
  Ok("{'op':'get','id':'#1'}", "'initialized':false");
  Close();
}

TEST_F(Batch, TheMachinesClockCannotBeMoved) {
  Start("");
  Refused("{'op':'clock','advance_ms':1}", "invalid", "--manual-clock");
}

TEST_F(Batch, TakesLinesAsEditorsSaveThem) {
  Start();
  const std::string renew = Expand("{'op':'renew','owner':'a'}");
  shell_->Write("\uFEFF\r\n\uFEFF" + renew + "\r\n\r\n \t\n\n" + renew);
  const auto [exit_code, output] = shell_->Finish();
  EXPECT_EQ(output, Expand("{'ok':true}\n{'ok':true}\n"));
  EXPECT_EQ(exit_code, 0);
}

TEST_F(Batch, RefusesALongLineBeforeItEnds) {
  Start("--max-line-bytes 100");
  std::string renew = "{'op':'renew','owner':'a'}";
  renew.resize(100, ' ');
  Ok(renew);
  Refused(renew + " ", "too_large", "--max-line-bytes");
  shell_->Write(std::string(101, 'x'));
  EXPECT_THAT(shell_->ReadLine().value_or(""), HasSubstr("too_large"));
  shell_->Write(std::string(300'000, 'x') + "\n");
  Ok(renew);
  Close();
}

TEST_F(Batch, CarriesALargeState) {
  Start();
  const std::string state = absl::Base64Escape(std::string(1'000'000, '\xa7'));
  Create("l", "#1");
  Ok("{'op':'save','lock':'l','state':'" + state + "'}");
  EXPECT_NE(Call("{'op':'get','id':'#1'}").find('"' + state + '"'), std::string::npos);
}

TEST_F(Batch, TheEndOfInputReleasesLocksAndAKillLosesThem) {
  Start();
  Create("l", "#1");
  Ok("{'op':'save','lock':'l','state':''}");
  Close();
  Start();
  Ok("{'op':'claim','owner':'a','locks':['l']}", "'claimed':[]");
  Ok("{'op':'load','owner':'a','lock':'l','id':'#1'}");
  Ok("{'op':'save','lock':'l','state':''}");
  Start();
  Ok("{'op':'claim','owner':'a','locks':['l']}", "'reasons':['recovered']");
}

TEST_F(Batch, TheStoreKeepsItsSettings) {
  Start("--set completion=keep --set max_state_bytes=2");
  Close();
  Start();
  Create("l", "#1");
  Refused("{'op':'save','lock':'l','state':'YWJj'}", "too_large");
  Ok("{'op':'save','lock':'l','state':'','status':'closed'}");
  Ok("{'op':'get','id':'#1'}", "'status':'closed'");
}

TEST_F(Batch, ReachesAKeyThatIsNotUtf8) {
  {
    Store store = Must(Store::Open(scratch_ / "store"));
    Owner owner = Must(store.Register({.machine = "A", .types = {"t"}}));
    Loaded loaded = Must(owner.Create(Must(InstanceId::Parse(Expand("#1"))), "t"));
    ASSERT_OK(loaded.lock.Save({.state = "", .add_keys = {"\xff"}}));
  }
  Start();
  Ok("{'op':'get','id':'#1'}", "'keys':['\uFFFDbase64:/w==']");
  Ok("{'op':'load','owner':'a','lock':'l','key':'\\ufffdbase64:/w=='}", "'id':'#1'");
}

}  // namespace
}  // namespace dormouse
