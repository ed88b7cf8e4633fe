#pragma once

#include <string>
#include <vector>

#include "connectors/mysql/source/source_server.h"

namespace tailrace::mysql {

// `Source::check`.
Result<std::vector<Finding>> check_source(const SourceServer& server, Connection& connection,
                                          const std::string& database);

// Of the settings that invite a gap.
std::vector<Finding> warn_of_log_risks(const SourceServer& server);
// How long the server keeps a closed log file. 0 is for ever.
std::int64_t log_retention_seconds(const SourceServer& server);

// Each of these fails with kConfig for what `check_source` calls a problem.

// The log is on and readable, and has checksums and rows, a replica's own updates included.
Status require_usable_log(const SourceServer& server, Connection& connection);
// The database that the address names exists and may be read.
Status require_database(const SourceServer& server, Connection& connection,
                        const std::string& database);
// The server's filters let the selected tables' rows into the log. Any filter can keep their DDL
// out, so there is none unless the user accepts that.
Status require_logged(const SourceServer& server, Connection& connection);

}  // namespace tailrace::mysql
