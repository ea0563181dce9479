// Protobuf's binary form for any type that has Fields, with no copy into a generated class.
//
// A field's number is its place among the Fields, from 1. A variant is a message with a oneof, in
// the same order. A Named is a map. A vector that is optional, or in a variant, is a message whose
// field 1 repeats. An id is 16 bytes. What is absent keeps the C++ default, which need not be zero.

#ifndef DORMOUSE_API_REMOTE_PROTOBUF_H_
#define DORMOUSE_API_REMOTE_PROTOBUF_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "dormouse/instance.h"

namespace dormouse::remote {

// Specialized for a type that has no Fields, or needs others.
template <class T>
struct Layout {
  static void Fields(auto& self, auto&& visit) { T::Fields(self, visit); }
};

template <>
struct Layout<std::monostate> {
  static void Fields(auto& /*self*/, auto&& /*visit*/) {}
};

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

template <class T>
concept Varint = std::is_integral_v<T> || std::is_enum_v<T>;

class Encoder {
 public:
  explicit Encoder(std::string& out) : out_(out) {}

  template <class T>
  void Body(const T& value) {
    if constexpr (kIs<T, std::variant>) {
      OneOf(1, value);
    } else if constexpr (kIs<T, std::vector>) {
      Field(1, value);
    } else {
      uint32_t number = 0;
      Layout<T>::Fields(value, [&](const char*, const auto& field) { Field(++number, field); });
    }
  }

  template <class T>
  void Field(uint32_t number, const T& value) {
    if constexpr (kIs<T, std::optional>) {
      if (value) One(number, *value);
    } else if constexpr (kIs<T, std::vector>) {
      for (const auto& item : value) One(number, item);
    } else if constexpr (kIs<T, std::map>) {
      for (const auto& entry : value) {
        const size_t start = Open(number);
        One(1, entry.first);
        Field(2, entry.second);
        Close(start);
      }
    } else if constexpr (requires { value.empty(); }) {
      if (!value.empty()) One(number, value);
    } else {
      One(number, value);
    }
  }

  // Its alternatives have the numbers from `first` on.
  void OneOf(uint32_t first, const auto& variant) {
    const auto number = static_cast<uint32_t>(first + variant.index());
    std::visit([&](const auto& value) { One(number, value); }, variant);
  }

  // What is written between these is a field that holds a message.
  size_t Open(uint32_t number);
  void Close(size_t start);

  template <class T>
  void One(uint32_t number, const T& value) {
    if constexpr (Varint<T>) {
      Number(number, static_cast<uint64_t>(value));
    } else {
      const size_t start = Open(number);
      Body(value);
      Close(start);
    }
  }
  void One(uint32_t number, std::string_view bytes);
  void One(uint32_t number, const std::string& text) { One(number, std::string_view(text)); }
  void One(uint32_t number, const Bytes& bytes) { One(number, bytes.view()); }
  void One(uint32_t number, double value);
  void One(uint32_t number, InstanceId id);
  void One(uint32_t number, absl::Time time);
  void One(uint32_t number, absl::Duration duration);

 private:
  void Number(uint32_t number, uint64_t value);
  void Seconds(uint32_t number, int64_t seconds, int64_t nanos);

  std::string& out_;
};

struct WireField {
  enum Type : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

  uint64_t number = 0;
  Type type = kVarint;
  uint64_t value = 0;
  std::string_view bytes{};
};

// Each call returns whether it succeeded. After a failure, status() says why.
class Decoder {
 public:
  // A server refuses what it does not know, since to ignore part of a save would lose data.
  enum class Unknown : uint8_t { kRefuse, kIgnore };
  explicit Decoder(Unknown unknown) : unknown_(unknown) {}

  absl::Status status() const;

  // Calls `take(const WireField&)` for each field of `message`, until that returns false.
  bool ForEach(std::string_view message, auto&& take) {
    for (WireField field; !message.empty();) {
      if (!Next(message, field) || !take(std::as_const(field))) return false;
    }
    return true;
  }

  template <class T>
  bool Body(std::string_view message, T& value) {
    if constexpr (kIs<T, std::variant>) {
      bool given = false;
      const auto take = [&](const WireField& field) { return OneOf(field, 1, value, given); };
      return ForEach(message, take) && (given || Fail("has no value"));
    } else {
      return ForEach(message, [&](const WireField& field) { return Member(field, value); });
    }
  }

  template <class... Kinds>
  bool OneOf(const WireField& field, uint32_t first, std::variant<Kinds...>& value, bool& given) {
    uint64_t number = first;
    bool ok = false;
    const bool known =
        ((field.number == number++ && (ok = One(field, value.template emplace<Kinds>()), true)) ||
         ...);
    given |= known;
    return known ? ok : Skip(field);
  }

  template <class T>
  bool One(const WireField& field, T& value) {
    if constexpr (Varint<T>) {
      value = static_cast<T>(field.value);
      bool fits = static_cast<uint64_t>(value) == field.value;
      if constexpr (NamedEnum<T>) fits = fits && IsNamed(value);
      return Expect(field, WireField::kVarint) && (fits || Fail("is not one of its values"));
    } else {
      return Expect(field, WireField::kBytes) && Body(field.bytes, value);
    }
  }
  bool One(const WireField& field, std::string& text);
  bool One(const WireField& field, Bytes& bytes);
  bool One(const WireField& field, double& value);
  bool One(const WireField& field, InstanceId& id);
  bool One(const WireField& field, absl::Time& time);
  bool One(const WireField& field, absl::Duration& duration);

  bool Expect(const WireField& field, WireField::Type type) {
    return field.type == type || Fail("has the wrong type");
  }
  // For a field with a number that is not known.
  bool Skip(const WireField& field);
  bool Fail(std::string_view fault);

 private:
  template <class T>
  bool Member(const WireField& field, T& value) {
    if constexpr (kIs<T, std::vector>) {
      return field.number == 1 ? Field(field, value) : Skip(field);
    } else if constexpr (kIs<T, std::pair>) {
      if (field.number > 2) return Skip(field);
      return field.number == 1 ? One(field, value.first) : Field(field, value.second);
    } else {
      uint64_t number = 0;
      bool ok = true;
      Layout<T>::Fields(value, [&](const char* name, auto& member) {
        if (++number == field.number) ok = Field(field, member) || Within(name);
      });
      return field.number > number ? Skip(field) : ok;
    }
  }

  template <class T>
  bool Field(const WireField& field, T& value) {
    if constexpr (kIs<T, std::optional>) {
      return One(field, value ? *value : value.emplace());
    } else if constexpr (kIs<T, std::vector>) {
      if (!Varint<typename T::value_type> || field.type != WireField::kBytes) {
        return CountItem() && One(field, value.emplace_back());
      }
      WireField item;
      for (std::string_view packed = field.bytes; !packed.empty();) {
        if (!CountItem() || !Number(packed, item.value) || !One(item, value.emplace_back()))
          return false;
      }
      return true;
    } else if constexpr (kIs<T, std::map>) {
      std::pair<std::string, typename T::mapped_type> entry;
      if (!CountItem() || !One(field, entry)) return false;
      value.insert_or_assign(std::move(entry.first), std::move(entry.second));
      return true;
    } else {
      return One(field, value);
    }
  }

  bool Next(std::string_view& rest, WireField& field);
  bool Number(std::string_view& rest, uint64_t& value);
  bool LongNumber(std::string_view& rest, uint64_t& value);
  // An item of two bytes may take a hundred in memory.
  bool CountItem();
  bool Within(const char* name);

  const Unknown unknown_;
  uint64_t items_ = 0;
  std::string path_;
  std::string fault_;
};

std::string Encode(const auto& value) {
  std::string message;
  Encoder(message).Body(value);
  return message;
}

// Refuses: `invalid`.
absl::Status Decode(std::string_view message, auto& value, Decoder::Unknown unknown) {
  Decoder decoder(unknown);
  decoder.Body(message, value);
  return decoder.status();
}

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_PROTOBUF_H_
