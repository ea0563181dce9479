// Our types from JSON, in the forms of forms.h. A field that is left out keeps the value that it
// had. An unknown, repeated or ill-formed one is `invalid`, and the message starts with its path.

#ifndef DORMOUSE_API_JSON_READER_H_
#define DORMOUSE_API_JSON_READER_H_

#include <charconv>
#include <cstddef>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "api/json/forms.h"
#include "api/json/syntax.h"
#include "dormouse/bytes.h"
#include "dormouse/id.h"
#include "dormouse/instance.h"
#include "dormouse/names.h"
#include "dormouse/status_macros.h"

namespace dormouse::json {

// A value and the way to it, for messages. It must not outlive the value or its parent.
class Node {
 public:
  explicit Node(const Value& root) : value_(root) {}
  // `item` is one of the parent's items.
  Node(const Node& parent, const Value& item) : parent_(&parent), value_(item) {}

  const Value& value() const { return value_; }
  bool is(Value::Kind kind) const { return value_.kind == kind; }

  // The digits of a whole number, or else nothing. Scripts that work out a count in floating point
  // write 30000.0, so that is one too.
  std::string_view WholeNumber() const;

  // Such as `create.id` or `add_keys[2]`. Empty for the root.
  std::string Path() const;

  // Each returns `invalid`.
  absl::Status Refuse(std::string_view problem) const;
  absl::Status MustBe(std::string_view form) const;
  absl::Status MustBeOneOf(std::span<const char* const> names) const;
  absl::Status Repeated() const { return Refuse("is given twice"); }

 private:
  const Node* parent_ = nullptr;
  const Value& value_;
};

absl::Status Read(const Node& node, bool& out);
absl::Status Read(const Node& node, double& out);
absl::Status Read(const Node& node, std::string& out);
absl::Status Read(const Node& node, Bytes& out);
absl::Status Read(const Node& node, absl::Time& out);
absl::Status Read(const Node& node, absl::Duration& out);
absl::Status Read(const Node& node, InstanceId& out);
absl::Status Read(const Node& node, Fence& out);
absl::Status Read(const Node& node, Property& out);

// The byte string that a member's name stands for.
absl::StatusOr<std::string> ReadName(const Node& member);

// Reads an object whose members go to several places. Name each that it may have, then Finish.
class ObjectReader {
 public:
  explicit ObjectReader(const Node& node);

  void Optional(std::string_view name, auto& out) { ReadMember(name, out); }
  void Optional(std::string_view name, absl::Duration& out);
  void Optional(std::string_view name, std::optional<absl::Duration>& out);
  void Required(std::string_view name, auto& out) {
    Require({name});
    Optional(name, out);
  }
  // Each field of `out`, as Optional.
  template <HasFields T>
  void Members(T& out) {
    T::Fields(out, [&](std::string_view name, auto& field) { Optional(name, field); });
  }
  // Insists on members that another call reads.
  void Require(std::initializer_list<std::string_view> names);

  // The first problem with the members named so far.
  const absl::Status& status() const { return status_; }
  // The same, but a member that nobody named comes first: a misspelt name explains a missing one.
  absl::Status Finish() const;

 private:
  void ReadMember(std::string_view name, auto& out) {
    const Value* member = Take(name);
    if (member != nullptr && status_.ok()) status_ = Read(Node(node_, *member), out);
  }
  // The member `name`_ms, if there is one.
  std::optional<absl::Duration> Milliseconds(std::string_view name);
  const Value* Find(std::string_view name) const;
  const Value* Take(std::string_view name);

  const Node node_;
  std::span<const Value> members_;
  std::vector<bool> taken_;
  absl::Status status_;
};

// Whether all of `digits` is a number that fits in `out`.
bool ParseNumber(std::string_view digits, auto& out) {
  const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), out);
  return error == std::errc() && stop == digits.data() + digits.size();
}

template <Integer T>
absl::Status Read(const Node& node, T& out) {
  if (ParseNumber(node.WholeNumber(), out)) return absl::OkStatus();
  return node.MustBe("an integer from " + std::to_string(std::numeric_limits<T>::min()) + " to " +
                     std::to_string(std::numeric_limits<T>::max()));
}

template <NamedEnum T>
absl::Status Read(const Node& node, T& out) {
  const std::optional<T> named = FromName<T>(node.value().text);
  if (!node.is(Value::Kind::kString) || !named) return node.MustBeOneOf(Names(T{}));
  out = *named;
  return absl::OkStatus();
}

template <class T>
absl::Status Read(const Node& node, std::optional<T>& out) {
  out.reset();
  return node.is(Value::Kind::kNull) ? absl::OkStatus() : Read(node, out.emplace());
}

template <class T>
absl::Status Read(const Node& node, std::vector<T>& out) {
  if (!node.is(Value::Kind::kArray)) return node.MustBe("an array");
  out.clear();
  for (const Value& item : node.value().items) {
    DM_RETURN_IF_ERROR(Read(Node(node, item), out.emplace_back()));
  }
  return absl::OkStatus();
}

template <class T>
absl::Status Read(const Node& node, Named<T>& out) {
  if (!node.is(Value::Kind::kObject)) return node.MustBe("an object");
  out.clear();
  for (const Value& item : node.value().items) {
    const Node member(node, item);
    DM_ASSIGN_OR_RETURN(std::string name, ReadName(member));
    const auto [entry, added] = out.try_emplace(std::move(name));
    DM_RETURN_IF_ERROR(added ? Read(member, entry->second) : member.Repeated());
  }
  return absl::OkStatus();
}

absl::Status Read(const Node& node, HasFields auto& out) {
  ObjectReader object(node);
  object.Members(out);
  return object.Finish();
}

template <class T>
absl::StatusOr<T> FromJson(std::string_view text) {
  DM_ASSIGN_OR_RETURN(const Value root, Parse(text));
  T value{};
  DM_RETURN_IF_ERROR(Read(Node(root), value));
  return value;
}

}  // namespace dormouse::json

#endif  // DORMOUSE_API_JSON_READER_H_
