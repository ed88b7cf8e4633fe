#pragma once

#include <string_view>

#include "connectors/mysql/ddl/schema_tracker.h"
#include "connectors/mysql/source/source_server.h"

namespace tailrace::mysql {

// MariaDB logs some DDL in the same words whatever it did. RENAME TABLE may have been of a
// temporary table that hides a real one, and a table that names no engine has its session's
// default.
//
// True if the statement is of no such kind, or if the catalog is now as the plain reading would
// leave it. Otherwise its tables must be read again, though later DDL may be the only reason.
// `tracker` has not yet followed the statement.
Result<bool> confirm_mariadb_ddl(std::string_view sql, const StatementContext& context,
                                 const ServerDialect& dialect, const SchemaTracker& tracker,
                                 Line& line);

}  // namespace tailrace::mysql
