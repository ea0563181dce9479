#include "tools/sql/saved/lines.h"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/strings/str_format.h"

namespace dormouse::sql::saved {
namespace {

std::string LastError() { return "it cannot be read: " + std::generic_category().message(errno); }

// The first CR or LF from `from` on, or the size. Going by blocks keeps the speed of memchr without
// searching far for the one that a file never has.
size_t FindLineEnd(std::string_view text, size_t from) {
  constexpr size_t kBlock = 512;
  for (; from < text.size(); from += kBlock) {
    const std::string_view block = text.substr(from, kBlock);
    const size_t found = std::min(block.find('\n'), block.find('\r'));
    if (found != std::string_view::npos) return from + found;
  }
  return text.size();
}

}  // namespace

Lines::Lines(const std::string& path) : file_(path, std::ios::binary) {
  if (!file_) Fail(LastError());
  ReadRaw();
  const char* encoding = nullptr;
  if (raw_.starts_with("\xEF\xBB\xBF")) {
    raw_.erase(0, 3);
  } else if (raw_.starts_with("\xFF\xFE") || raw_.starts_with("\xFE\xFF")) {
    encoding = "UTF-16";
  } else if (raw_.size() > 1 && raw_[1] == '\0') {
    encoding = "UTF-16LE";
  }
  if (encoding == nullptr) return;
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    Fail(LastError());
  } else {
    from_utf16_ = converter;
  }
}

Lines::~Lines() {
  if (from_utf16_) iconv_close(*from_utf16_);
}

void Lines::Fail(std::string cause) {
  if (failure_.empty()) failure_ = std::move(cause);
}

void Lines::ReadRaw() {
  constexpr size_t kChunk = 64 << 10;
  const size_t held = raw_.size();
  raw_.resize(held + kChunk);
  file_.read(raw_.data() + held, kChunk);
  if (file_.bad()) Fail(LastError());
  raw_.resize(held + file_.gcount());
  bytes_read_ += file_.gcount();
}

bool Lines::Fill() {
  ReadRaw();
  if (raw_.empty() || !failure_.empty()) return false;
  if (!from_utf16_) {
    text_ += raw_;
    raw_.clear();
    return true;
  }
  char* in = raw_.data();
  size_t in_left = raw_.size();
  size_t out_left = raw_.size() * 3 / 2 + 1;
  text_.resize(text_.size() + out_left);
  char* out = text_.data() + text_.size() - out_left;
  while (iconv(*from_utf16_, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1)) {
    if (errno == EINVAL && !file_.eof()) break;  // The rest of the character is still to come.
    const size_t unit = std::min<size_t>(in_left, 2);
    in += unit;
    in_left -= unit;
    *out++ = '\xFF';
    --out_left;
  }
  text_.resize(text_.size() - out_left);
  raw_.erase(0, raw_.size() - in_left);
  return true;
}

std::optional<Line> Lines::Peek() {
  if (!failure_.empty()) return std::nullopt;
  if (next_) return next_;
  size_t end = FindLineEnd(text_, start_);
  while (end + 1 >= text_.size()) {  // A CR may have its LF in the next chunk.
    text_.erase(0, start_);
    end -= std::exchange(start_, 0);
    if (end > kMaxRowBytes) Fail(absl::StrFormat("line %d is over 512 MiB", number()));
    if (!Fill()) break;
    end = FindLineEnd(text_, end);
  }
  if (start_ == text_.size() || !failure_.empty()) return std::nullopt;
  const std::string_view all = text_;
  next_ = Line{.text = all.substr(start_, end - start_),
               .ending = all.substr(end, all.substr(end).starts_with("\r\n") ? 2 : 1)};
  return next_;
}

void Lines::Pop() {
  start_ += next_->text.size() + next_->ending.size();
  next_.reset();
  ++popped_;
}

}  // namespace dormouse::sql::saved
