// Redis with `appendfsync always`, pipelined. A lock is a key that holds a token of the client's,
// which spares it a script and a rising fence. A save is a script, since it must check that token.

#include <hiredis/hiredis.h>

#include <array>
#include <fstream>

#include "bench/remote/contender.h"
#include "dormouse/errors.h"

namespace dormouse::bench {
namespace {

constexpr std::string_view kSaveScript = R"lua(
  if redis.call('GET', KEYS[1]) ~= ARGV[1] then return redis.error_reply('lock lost') end
  redis.call('SET', KEYS[2], ARGV[2])
  redis.call('ZADD', KEYS[3], ARGV[3], KEYS[2])
  return redis.call('DEL', KEYS[1]))lua";

class RedisLane final : public Lane {
 public:
  absl::Status Connect(const Site& site) {
    context_.reset(redisConnect("127.0.0.1", site.port));
    if (context_->err != 0) return MakeError(Error::kIoError, context_->errstr);
    Send({"AUTH", site.secret});
    Send({"SCRIPT", "LOAD", kSaveScript});
    return Receive(2, [this](size_t /*place*/, std::string_view text) { script_ = text; });
  }

  absl::Status Insert(Ids ids, MakeState make, absl::Time timer) override {
    const std::string due = std::to_string(absl::ToUnixMicros(timer));
    for (size_t i = 0; i < ids.size(); ++i) {
      Send({"SET", BytesOf(ids[i]), make(i)});
      Send({"ZADD", "timers", due, BytesOf(ids[i])});
    }
    return Receive(2 * ids.size(), [](size_t /*place*/, std::string_view /*text*/) {});
  }

  absl::Status Load(Ids ids, TakeState take) override {
    token_ = std::to_string(InstanceId::Random().low >> 1);
    for (const InstanceId& id : ids) {
      Send({"SET", LockKey(id), token_, "NX"});
      Send({"GET", BytesOf(id)});
    }
    return Receive(2 * ids.size(), [&](size_t place, std::string_view text) {
      if (place % 2 == 1) take(place / 2, text);
    });
  }

  absl::Status Save(Ids ids, MakeState make, absl::Time timer) override {
    const std::string due = std::to_string(absl::ToUnixMicros(timer));
    for (size_t i = 0; i < ids.size(); ++i)
      Send({"EVALSHA", script_, "3", LockKey(ids[i]), BytesOf(ids[i]), "timers", token_, make(i),
            due});
    return Receive(ids.size(), [](size_t /*place*/, std::string_view /*text*/) {});
  }

 private:
  static std::string LockKey(const InstanceId& id) { return std::string(BytesOf(id)) + 'L'; }

  void Send(std::initializer_list<std::string_view> words) {
    std::array<const char*, 9> values{};
    std::array<size_t, 9> sizes{};
    int count = 0;
    for (const std::string_view word : words) {
      values[count] = word.data();
      sizes[count++] = word.size();
    }
    redisAppendCommandArgv(context_.get(), count, values.data(), sizes.data());
  }

  absl::Status Receive(size_t count, TakeState take) {
    for (size_t i = 0; i < count; ++i) {
      void* received = nullptr;
      if (redisGetReply(context_.get(), &received) != REDIS_OK)
        return MakeError(Error::kIoError, context_->errstr);
      const std::unique_ptr<redisReply, void (*)(void*)> reply(static_cast<redisReply*>(received),
                                                               freeReplyObject);
      if (reply->type == REDIS_REPLY_ERROR) return MakeError(Error::kIoError, reply->str);
      if (reply->type == REDIS_REPLY_NIL) return MakeError(Error::kIoError, "locked or absent");
      take(i, {reply->str, reply->len});
    }
    return absl::OkStatus();
  }

  std::unique_ptr<redisContext, void (*)(redisContext*)> context_{nullptr, redisFree};
  std::string script_;
  std::string token_;
};

absl::StatusOr<std::unique_ptr<Process>> StartRedis(const Site& site) {
  // Its log is never rewritten, and it takes no snapshots.
  std::ofstream(site.directory + "/redis.conf")
      << "bind 127.0.0.1\nport " << site.port << "\nrequirepass " << site.secret
      << "\nappendonly yes\nappendfsync always\nauto-aof-rewrite-percentage 0\nsave \"\"\n"
      << "latency-tracking no\nslowlog-log-slower-than -1\n";
  return Process::Start({site.directory, {"redis-server", "./redis.conf"}});
}

absl::StatusOr<std::unique_ptr<Lane>> ConnectToRedis(const Site& site) {
  auto lane = std::make_unique<RedisLane>();
  DM_RETURN_IF_ERROR(lane->Connect(site));
  return lane;
}

}  // namespace

Contender RedisContender() { return {"Redis", StartRedis, ConnectToRedis}; }

}  // namespace dormouse::bench
