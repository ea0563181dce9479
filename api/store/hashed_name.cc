#include <md5.h>

#include <array>
#include <cstdint>
#include <locale>
#include <string>

#include "dormouse/id.h"

namespace dormouse {

InstanceId HashedName(std::string_view name) {
  const std::u8string text(name.begin(), name.end());
  std::u16string units(text.size(), 0);
  std::mbstate_t state{};
  const char8_t* read = text.data();
  char16_t* written = units.data();
  std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .in(state, read, read + text.size(), read, written, written + units.size(), written);

  MD5_CTX context;
  MD5Init(&context);
  MD5Update(&context, reinterpret_cast<const uint8_t*>(units.data()), 2 * (written - units.data()));
  MD5Update(&context, reinterpret_cast<const uint8_t*>(read), text.data() + text.size() - read);
  std::array<uint8_t, MD5_DIGEST_LENGTH> digest{};
  MD5Final(digest.data(), &context);

  InstanceId id;  // .NET reads the first three groups as little-endian.
  for (const int index : {3, 2, 1, 0, 5, 4, 7, 6}) id.high = id.high << 8 | digest[index];
  for (int index = 8; index < 16; ++index) id.low = id.low << 8 | digest[index];
  return id;
}

}  // namespace dormouse
