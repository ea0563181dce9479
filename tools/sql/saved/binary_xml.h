#ifndef DORMOUSE_TOOLS_SQL_SAVED_BINARY_XML_H_
#define DORMOUSE_TOOLS_SQL_SAVED_BINARY_XML_H_

#include <string_view>

namespace dormouse::sql::saved {

// Whether `bytes` are .NET binary XML (MC-NBFX), as the original's blobs are, and end before their
// root element does. False for anything else, and if they use a dictionary.
bool IsUnfinishedBinaryXml(std::string_view bytes);

}  // namespace dormouse::sql::saved

#endif  // DORMOUSE_TOOLS_SQL_SAVED_BINARY_XML_H_
