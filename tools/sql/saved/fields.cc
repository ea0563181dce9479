#include "tools/sql/saved/fields.h"

#include <csv.h>

namespace dormouse::sql::saved {
namespace {

constexpr size_t kMaxFields = 1 << 20;

}  // namespace

Fields::Fields() : parser_(std::make_unique<csv_parser>()) {
  csv_init(parser_.get(), CSV_STRICT);
  csv_set_space_func(parser_.get(), [](unsigned char /*c*/) { return 0; });  // Trims nothing.
  csv_set_blk_size(parser_.get(), 1 << 20);
}

Fields::~Fields() { csv_free(parser_.get()); }

void Fields::Start(char separator) {
  if (quoting_ != Quoting::kNone) csv_fini(parser_.get(), nullptr, nullptr, nullptr);
  separator_ = separator;
  quoting_ = Quoting::kNone;
  text_.clear();
  starts_.assign(1, 0);
  ending_.clear();
  bytes_ = 0;
}

void Fields::Add(Line line, bool may_quote) {
  bytes_ += line.text.size() + line.ending.size();
  size_t at = 0;
  if (quoting_ == Quoting::kNone) {
    // The blobs come before any text, and memchr passes over them many times faster than libcsv.
    const auto quote_at = [&] { return may_quote && line.text.substr(at).starts_with('"'); };
    text_ += ending_;
    bool quoted = ending_.empty() && quote_at();
    while (!quoted && !overgrown()) {
      at = line.text.find(separator_, at);
      if (at == std::string_view::npos) break;
      starts_.push_back(text_.size() + ++at);
      quoted = quote_at();
    }
    text_ += line.text.substr(0, at);
    ending_ = line.ending;
    if (!quoted) return;
    quoting_ = Quoting::kOpen;
    csv_set_delim(parser_.get(), separator_);
  }
  AddQuoted(line.text.substr(at));
  AddQuoted(line.ending.empty() ? "\n" : line.ending);
}

void Fields::AddQuoted(std::string_view text) {
  const auto on_field = [](void* field, size_t size, void* self) {
    Fields& fields = *static_cast<Fields*>(self);
    if (fields.overgrown()) return;
    fields.text_.append(static_cast<const char*>(field), size) += fields.separator_;
    fields.starts_.push_back(fields.text_.size());
  };
  const auto on_row = [](int /*terminator*/, void* self) {
    Fields& fields = *static_cast<Fields*>(self);
    if (fields.overgrown()) return;
    fields.text_.pop_back();
    fields.starts_.pop_back();
    fields.quoting_ = Quoting::kClosed;
  };
  if (quoting_ == Quoting::kOpen &&
      csv_parse(parser_.get(), text.data(), text.size(), on_field, on_row, this) != text.size()) {
    quoting_ = Quoting::kBroken;
  }
}

bool Fields::overgrown() const { return bytes_ > kMaxRowBytes || size() > kMaxFields; }

std::string_view Fields::operator[](size_t index) const {
  const size_t end = index + 1 < size() ? starts_[index + 1] - 1 : text_.size();
  return std::string_view(text_).substr(starts_[index], end - starts_[index]);
}

void Fields::Join(size_t index, size_t count) {
  const auto first = starts_.begin() + static_cast<ptrdiff_t>(index) + 1;
  starts_.erase(first, first + static_cast<ptrdiff_t>(count));
}

}  // namespace dormouse::sql::saved
