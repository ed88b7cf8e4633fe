// Statements for a schema tracker to follow, each ended by a semicolon and a line feed. The first
// three bytes choose the server and the SQL mode.

#include <algorithm>

#include "base/bytes.h"
#include "base/fuzzing.h"
#include "connectors/mysql/ddl/schema_tracker.h"
#include "kit/types/stored_table.h"

namespace tailrace {
namespace {

void check(const TableChange& step) {
  if (!step.after) return;
  const Table& table = *step.after;
  require(std::ranges::all_of(table.key, [&](std::size_t i) { return i < table.columns.size(); }),
          "a key is made of the table's columns");
  const Result<TablePtr> stored = parse_table(serialize_table(table));
  require(stored && **stored == table, "a definition survives the checkpoint");
  if (step.kind != TableChange::Kind::kAlter || step.reload) return;
  require(step.columns.size() == table.columns.size(), "every column has a source");
  for (const ColumnSource& source : step.columns) {
    require(!source.before || *source.before < step.before->columns.size(),
            "a column continues one that there was");
  }
}

}  // namespace

void fuzz(std::string_view input) {
  constexpr std::uint32_t kUtf8mb4 = 45;
  constexpr std::uint32_t kGbk = 28;
  constexpr std::string_view kEnd = ";\n";
  ByteReader reader(input);
  const std::uint8_t flags = reader.u8();
  const bool mariadb = (flags & 1) != 0;
  const mysql::ServerDialect dialect{mariadb, mariadb ? 101106U : 80402U, (flags >> 1) & 1};
  const std::uint32_t collation = (flags & 4) != 0 ? kGbk : kUtf8mb4;
  const std::uint64_t modes = reader.u16();
  const mysql::StatementContext context{.database = "shop",
                                        .sql_mode = (modes & 0x3ff) | (modes >> 10 << 20),
                                        .client_collation = collation,
                                        .connection_collation = collation,
                                        .server_collation = kUtf8mb4};
  mysql::SchemaTracker tracker(
      Selection(), {.dialect = dialect, .database_collations = {{"shop", "utf8mb4_general_ci"}}});
  while (!reader.empty()) {
    const std::size_t end = reader.rest().find(kEnd);
    const std::string_view statement = reader.take(std::min(end, reader.rest().size()));
    reader.take(kEnd.size());
    mysql::classify_statement(statement, context, dialect);
    mysql::named_objects(statement, context, dialect);
    std::ignore = tracker.may_write_selected(statement, context);
    for (const TableChange& step : tracker.apply(statement, context).steps) check(step);
  }
}

}  // namespace tailrace
