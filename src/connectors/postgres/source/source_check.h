#pragma once

#include "connectors/postgres/source/source_server.h"

namespace tailrace::postgres {

// The problems with the server's settings and the account, which would keep any run from starting.
Result<std::vector<Finding>> check_server(Connection& connection, const SourceServer& server);
Result<std::vector<Finding>> check_tables(Connection& connection, const SourceServer& server);
// A query on an inheritance parent shows its children's rows, which are theirs in the log.
Result<std::vector<Finding>> find_children_left_out(Connection& connection,
                                                    const SourceServer& server);

}  // namespace tailrace::postgres
