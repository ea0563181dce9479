// The encoding, and its agreement with dormouse.proto.

#include <map>
#include <random>
#include <set>

#include "absl/strings/ascii.h"
#include "api/remote/layouts.h"
#include "api/remote/messages.h"
#include "api/remote/reflection.h"
#include "tests/api/remote/fixture.h"

namespace dormouse::test {
namespace {

using remote::kIs;

// The parts of descriptor.proto that are needed here.
struct Declared {
  Declared() = default;
  explicit Declared(std::string_view message) {
    remote::Decoder(remote::Decoder::Unknown::kIgnore).ForEach(message, [&](const auto& field) {
      parts.emplace(field.number, field);
      return true;
    });
  }
  std::string Text(uint64_t number) const {
    return std::string(parts.contains(number) ? parts.find(number)->second.bytes : "");
  }
  uint64_t Number(uint64_t number) const {
    return parts.contains(number) ? parts.find(number)->second.value : 0;
  }
  std::vector<Declared> All(uint64_t number) const {
    std::vector<Declared> all;
    for (auto [part, end] = parts.equal_range(number); part != end; ++part)
      all.emplace_back(part->second.bytes);
    return all;
  }
  std::string name() const { return Text(1); }

  std::multimap<uint64_t, remote::WireField> parts;
};

class Schema : public ::testing::Test {
 protected:
  enum Type : uint8_t {
    kDouble = 1,
    kInt64 = 3,
    kUint64 = 4,
    kBool = 8,
    kString = 9,
    kBytes = 12,
    kUint32 = 13
  };

  Schema() {
    const Declared file = Declared(remote::Descriptors()).All(1).back();
    for (const Declared& message : file.All(4)) {
      const std::string name = ".dormouse.v1." + message.name();
      for (const Declared& entry : message.All(3)) types_[name + '.' + entry.name()] = entry;
      types_[name] = message;
    }
    for (const Declared& values : file.All(5)) types_[".dormouse.v1." + values.name()] = values;
  }

  // The message `name` has exactly the fields of T, after the first `skipped`.
  template <class T>
  void Message(const std::string& name, size_t skipped = 0) {
    SCOPED_TRACE(name);
    seen_.insert(name);
    std::map<uint64_t, Declared> fields;
    for (const Declared& field : types_.at(name).All(2)) fields[field.Number(3)] = field;
    uint64_t number = skipped;
    T value{};
    if constexpr (kIs<T, std::variant>) {
      [&]<class... Kinds>(const std::variant<Kinds...>&) {
        (Value<Kinds>(fields.at(++number)), ...);
      }(value);
    } else if constexpr (kIs<T, std::vector>) {
      Field(value, fields.at(++number));
    } else if constexpr (kIs<T, std::pair>) {
      Field(value.first, fields.at(++number));
      Field(value.second, fields.at(++number));
    } else {
      remote::Layout<T>::Fields(value, [&](const char* member_name, const auto& member) {
        SameName(fields.at(++number), member_name);
        Field(member, fields.at(number));
      });
    }
    EXPECT_EQ(fields.size(), number);
  }

  template <class T>
  void Field(const T& by_default, const Declared& field) {
    Repeats(field, kIs<T, std::vector> || kIs<T, std::map>);
    if constexpr (kIs<T, std::optional>) {
      HasPresence(field);
      Value<typename T::value_type>(field);
    } else if constexpr (kIs<T, std::vector>) {
      Value<typename T::value_type>(field);
    } else if constexpr (kIs<T, std::map>) {
      Message<std::pair<std::string, typename T::mapped_type>>(field.Text(6));
    } else {
      if constexpr (remote::Varint<T>) {
        if (by_default != T{}) HasPresence(field);  // Or a client could not send zero.
      }
      Value<T>(field);
    }
  }

  template <class T>
  void Value(const Declared& field) {
    if constexpr (NamedEnum<T>) {
      const auto names = Names(T{});
      Enumerates(field, {names.begin(), names.end()});
    } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      const Type number = sizeof(T) == 4 ? kUint32 : std::is_signed_v<T> ? kInt64 : kUint64;
      IsOneOf(field, {std::is_same_v<T, bool>     ? kBool
                      : std::is_same_v<T, double> ? kDouble
                                                  : number});
    } else if constexpr (std::is_same_v<T, std::string>) {
      IsOneOf(field, {kString, kBytes});
    } else if constexpr (std::is_same_v<T, Bytes> || std::is_same_v<T, InstanceId>) {
      IsOneOf(field, {kBytes});
    } else if constexpr (std::is_same_v<T, absl::Time>) {
      EXPECT_EQ(field.Text(6), ".google.protobuf.Timestamp");
    } else if constexpr (std::is_same_v<T, absl::Duration>) {
      EXPECT_EQ(field.Text(6), ".google.protobuf.Duration");
    } else {
      Message<T>(field.Text(6));
    }
  }

  static void SameName(const Declared& field, const char* name) { EXPECT_EQ(field.name(), name); }
  static void Repeats(const Declared& field, bool repeats) {
    EXPECT_EQ(field.Number(4) == 3, repeats) << field.name();
  }
  static void HasPresence(const Declared& field) {
    EXPECT_TRUE(field.Number(17) == 1 || field.Number(5) == 11) << field.name();
  }
  static void IsOneOf(const Declared& field, const std::set<uint64_t>& types) {
    EXPECT_TRUE(types.contains(field.Number(5))) << field.name();
  }
  void Enumerates(const Declared& field, const std::vector<std::string>& names) {
    seen_.insert(field.Text(6));
    const std::vector<Declared> values = types_.at(field.Text(6)).All(2);
    ASSERT_EQ(values.size(), names.size()) << field.name();
    for (const Declared& value : values) {
      const std::string name = absl::AsciiStrToUpper('_' + names.at(value.Number(2)));
      EXPECT_TRUE(value.name().ends_with(name)) << value.name();
    }
  }

  std::map<std::string, Declared> types_;
  std::set<std::string> seen_;
};

TEST_F(Schema, HasEveryFieldOfEveryTypeByNameNumberAndType) {
  Message<Command>(".dormouse.v1.Call", /*skipped=*/1);
  Message<Reply>(".dormouse.v1.Answer", /*skipped=*/2);
  Message<remote::Question>(".dormouse.v1.Question");
  Message<remote::Finding>(".dormouse.v1.Finding");
  Message<remote::Plea>(".dormouse.v1.Plea");
  Message<remote::Outcome>(".dormouse.v1.Outcome");
  EXPECT_EQ(seen_.size() + 2, types_.size()) << "all but Calls and Answers";
}

std::string Encoded(const Command& command) {
  std::string message;
  remote::AppendCall(7, command, message);
  return message;
}

absl::StatusOr<Command> Decoded(std::string_view message) {
  absl::StatusOr<Command> result;
  const auto take = [&](uint64_t /*tag*/, absl::Status status, Command&& command) {
    result = status.ok() ? absl::StatusOr<Command>(std::move(command)) : status;
  };
  DM_RETURN_IF_ERROR(remote::ReadCalls(remote::Framing::kMany, message, 1 << 20, take, [] {}));
  return result;
}

const Changes& Varied() {
  static const Changes changes{
      .state = "",
      .affinity = "",
      .set_timers = {{"early", absl::FromUnixNanos(-1)}, {"never", absl::InfiniteFuture()}},
      .add_keys = {"", std::string("\0\xff", 2)},
      .bookmarks = std::vector<std::string>(),
      .metadata = {{"empty", Bytes()}, {"gone", std::nullopt}},
      .properties = {{"a", Property(false)},
                     {"b", Property(int64_t{-1})},
                     {"c", Property(-0.5)},
                     {"d", Property(std::string())},
                     {"e", Property(Bytes())},
                     {"f", std::nullopt},
                     {"g", Property(kStart)}},
      .ack = UINT64_MAX,
      .send = {{.key = "", .ttl = absl::ZeroDuration()},
               {.id = InstanceId{1, 2}, .payload = std::string(300, 'p'), .ttl = -kTick}}};
  return changes;
}

TEST(Wire, TellsEmptyFromAbsentAndKeepsExtremes) {
  const Changes& sent = Varied();
  const Changes got =
      std::get<command::Save>(Must(Decoded(Encoded(command::Save{{}, sent})))).changes;
  EXPECT_TRUE(got.state == sent.state && got.affinity == sent.affinity && !got.type);
  EXPECT_TRUE(got.set_timers == sent.set_timers && got.add_keys == sent.add_keys);
  EXPECT_TRUE(got.bookmarks == sent.bookmarks && got.metadata == sent.metadata);
  EXPECT_TRUE(got.properties == sent.properties && got.ack == sent.ack);
  for (size_t i = 0; i < 2; ++i) {
    const Outgoing& message = got.send.at(i);
    EXPECT_TRUE(message.id == sent.send[i].id && message.key == sent.send[i].key);
    EXPECT_TRUE(message.ttl == sent.send[i].ttl && message.payload == sent.send[i].payload);
  }
}

TEST(Wire, NamesTheFieldAtFault) {
  const Command odd = command::Save{{}, {.status = static_cast<ExecutionStatus>(9)}};
  EXPECT_ERROR(Decoded(Encoded(odd)), Error::kInvalid, "changes.status is not one of its values");
  EXPECT_ERROR(Decoded("\x0a\x02\x08\x01"), Error::kInvalid, "has no command");
  EXPECT_ERROR(Decoded("\x0a\x04\x1a\x02\x48\x01"), Error::kInvalid, "field 9");
  EXPECT_ERROR(Decoded("\x0a\x7f"), Error::kInvalid, "cut short");
}

TEST(Wire, WhateverItAcceptsOfADamagedCallItCanEncodeAgain) {
  const std::string whole = Encoded(command::Save{{}, Varied()});
  std::mt19937_64 random(1);
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string damaged = whole;
    for (int n = 0; n <= round % 3; ++n)
      damaged[random() % damaged.size()] = static_cast<char>(random());
    const absl::StatusOr<Command> command = Decoded(damaged);
    if (!command.ok()) continue;
    ++accepted;
    ASSERT_OK(Decoded(Encoded(*command)));
  }
  EXPECT_TRUE(accepted > 500 && accepted < 4500) << accepted;
}

}  // namespace
}  // namespace dormouse::test
