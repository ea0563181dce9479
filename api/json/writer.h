// Our types as JSON, in the forms of forms.h. Writing cannot fail. What has no form (a double that
// is not finite, a time outside the years 1 to 9999, an enumerator with no name) is null.

#ifndef DORMOUSE_API_JSON_WRITER_H_
#define DORMOUSE_API_JSON_WRITER_H_

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "api/json/forms.h"
#include "dormouse/bytes.h"
#include "dormouse/id.h"
#include "dormouse/instance.h"
#include "dormouse/names.h"

namespace dormouse::json {

// Text for a person. If it is not UTF-8, it is shown with C escapes and does not read back.
struct Prose {
  std::string_view text;
};

// Appends compact JSON to a string, with no raw control character and so no line break.
class Writer {
 public:
  explicit Writer(std::string& out) : out_(out) {}

  // An object whose members come from several places: OpenObject, Member and Members, CloseObject.
  void OpenObject() { out_ += '{'; }
  void CloseObject() { out_ += '}'; }
  void Member(std::string_view name, const auto& value) {
    if (out_.back() != '{') out_ += ',';
    Write(name);
    out_ += ':';
    Write(value);
  }
  template <HasFields T>
  void Members(const T& value) {
    T::Fields(value, [&](std::string_view name, const auto& field) { Member(name, field); });
  }

  void Write(std::nullopt_t /*none*/) { out_ += "null"; }
  void Write(std::same_as<bool> auto value) { out_ += value ? "true" : "false"; }
  void Write(Integer auto value) { out_ += std::to_string(value); }
  void Write(double value);
  void Write(std::string_view text);
  void Write(const std::string& text) { Write(std::string_view(text)); }
  void Write(Prose prose);
  void Write(const Bytes& bytes);
  void Write(absl::Time time);
  void Write(absl::Duration duration);
  void Write(InstanceId id);
  void Write(Fence fence);
  void Write(const Property& property);

  void Write(NamedEnum auto value) { IsNamed(value) ? Write(NameOf(value)) : Write(std::nullopt); }

  template <class T>
  void Write(const std::optional<T>& value) {
    value ? Write(*value) : Write(std::nullopt);
  }

  template <class T>
  void Write(const std::vector<T>& items) {
    out_ += '[';
    for (const T& item : items) {
      if (out_.back() != '[') out_ += ',';
      Write(item);
    }
    out_ += ']';
  }

  template <class T>
  void Write(const Named<T>& members) {
    OpenObject();
    for (const auto& [name, value] : members) Member(name, value);
    CloseObject();
  }

  void Write(const HasFields auto& value) {
    OpenObject();
    Members(value);
    CloseObject();
  }

 private:
  void WriteBase64(std::string_view prefix, std::string_view bytes);
  void WriteTagged(std::string_view tag, const auto& value);

  std::string& out_;
};

std::string ToJson(const auto& value) {
  std::string text;
  Writer(text).Write(value);
  return text;
}

}  // namespace dormouse::json

#endif  // DORMOUSE_API_JSON_WRITER_H_
