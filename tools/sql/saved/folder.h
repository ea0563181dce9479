#ifndef DORMOUSE_TOOLS_SQL_SAVED_FOLDER_H_
#define DORMOUSE_TOOLS_SQL_SAVED_FOLDER_H_

#include <string>

#include "absl/status/status.h"
#include "dormouse/admin.h"
#include "tools/sql/import.h"

namespace dormouse::sql {

// Gives `staging` the original's tables from `folder`, where people have saved them from SQL Server
// in the ways that docs/migration.md lists. It holds one row at a time. What is wrong with a file
// goes to Staging::Refuse, so an error means that the folder or `staging` has failed. `progress`
// counts bytes.
absl::Status ReadSavedFolder(const std::string& folder, Staging& staging,
                             const Progress& progress = {});

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_SAVED_FOLDER_H_
