// Lets tests/mysql/test_ddl_parser.py watch a tracker follow a server, one statement at a time.
//
// Usage: ddl_probe ADDRESS BINLOG_FILE. For each line of input it applies what the file has gained,
// describes what is undescribed, and prints one JSON object: the steps, the tracked tables with
// their rows, and the same tables as the catalog has them. Values are in their encoded form.

#include <cstdio>

#include "base/json.h"
#include "base/text.h"
#include "connectors/mysql/binlog/event_body.h"
#include "connectors/mysql/binlog/log_file.h"
#include "connectors/mysql/client/connection.h"
#include "connectors/mysql/ddl/schema_tracker.h"
#include "connectors/mysql/values/select.h"
#include "connectors/mysql/values/sql_text.h"
#include "kit/types/stored_table.h"

namespace tailrace::mysql {
namespace {

Json to_json(const Table& table) {
  return Json::parse(serialize_table(table)).value_or(Json());
}

void add_steps(const SchemaChange& change, Json& steps) {
  constexpr auto kKinds =
      std::to_array<std::string_view>({"create", "drop", "truncate", "rename", "alter", "suspend"});
  for (const TableChange& step : change.steps) {
    Json columns = Json::array();
    for (const ColumnSource& source : step.columns) {
      columns.push(source.before ? Json(*source.before) : Json(source.fill.to_hex()));
    }
    steps.push(Json()
                   .set("kind", kKinds[std::to_underlying(step.kind)])
                   .set("before", step.before ? Json(step.before->name.table) : Json())
                   .set("after", step.after ? Json(step.after->name.table) : Json())
                   .set("reload", step.reload)
                   .set("columns", std::move(columns)));
  }
}

Result<Json> read_rows(Connection& connection, const Table& table) {
  std::vector<std::string> expressions(table.columns.size());
  for (std::size_t i = 0; i < expressions.size(); ++i) {
    append_select_expression(expressions[i], table.columns[i]);
  }
  Json rows = Json::array();
  Arena arena;
  for (const TextRow& cells : TRY(connection.query(
           text("SELECT {} FROM {}", join(expressions, ", "), quote_table(table.name))))) {
    Json row = Json::array();
    for (std::size_t i = 0; i < cells.size(); ++i) {
      row.push(OwnedValue(TRY(CellDecoder(table.columns[i]).decode(cells[i], arena))).to_hex());
    }
    rows.push(std::move(row));
  }
  return rows;
}

// The statements that the file has after `offset`, which moves to its end.
class LogTail {
 public:
  explicit LogTail(std::string path) : path_(std::move(path)) {}

  template <typename Visit>
  Status read(Visit visit) {
    LogFile file = TRY(LogFile::open(path_));
    const FormatDescription format = TRY(parse_format_description(TRY(file.next()).event));
    if (offset_ > file.offset()) TRY(file.skip_to(offset_));
    for (auto item = TRY(file.next()); item.kind == LogFile::Item::Kind::kEvent;
         item = TRY(file.next())) {
      offset_ = file.offset();
      const EventHeader header = *read_event_header(item.event);
      if (header.type != EventType::kQuery) continue;
      std::string_view body = item.event.substr(kEventHeaderSize);
      body.remove_suffix(format.checksums ? kChecksumSize : 0);
      const auto query = parse_query_event(header.type, body);
      const auto statement = query ? describe_statement(header, *query, format) : std::nullopt;
      if (!statement) return fail(ErrorKind::kFatal, "a query event is malformed");
      visit(*statement);
    }
    return {};
  }

 private:
  std::string path_;
  std::uint64_t offset_ = 0;
};

Result<Json> report(Connection& connection, const Selection& selection,
                    const Checkpoint& checkpoint) {
  Json tracked = Json::array();
  for (const TablePtr& table : TRY(SchemaTracker::stored_tables(checkpoint))) {
    Result<Json> rows = read_rows(connection, *table);
    tracked.push(to_json(*table).set("rows", rows ? *std::move(rows) : rows.error().message));
  }
  Json catalog = Json::array();
  const Catalog read = TRY(read_catalog(connection, selection));
  for (const TablePtr& table : read.tables) catalog.push(to_json(*table));
  return Json().set("tracked", std::move(tracked)).set("catalog", std::move(catalog));
}

Status run(const char* source, const char* log_path) {
  const Address address = TRY(Address::parse(source));
  const auto connection = TRY(Connection::open(TRY(ConnectionSettings::from_address(address))));
  TRY(connection->execute("SET character_set_results = binary"));
  const Selection selection = TRY(Selection::compile({.database = address.path}));
  LogTail log(log_path);
  TRY(log.read([](const LogStatement&) {}));
  SchemaTracker tracker(selection, TRY(read_catalog(*connection, selection)));
  Checkpoint checkpoint;
  apply_edits(tracker.take_edits(), checkpoint);

  do {
    Json steps = Json::array();
    const auto record = [&](const SchemaChange& change) {
      add_steps(change, steps);
      apply_edits(change.state, checkpoint);
    };
    TRY(log.read([&](const LogStatement& statement) {
      record(tracker.apply(statement.query, context_of(statement)));
    }));
    const std::vector<TableName> names = tracker.undescribed();
    if (!names.empty()) record(tracker.describe(names, TRY(read_catalog(*connection, names))));
    Json answer = TRY(report(*connection, selection, checkpoint));
    answer.set("steps", std::move(steps)).set("fell_back", !names.empty());
    std::puts(answer.dump().c_str());
    std::fflush(stdout);
  } while (std::getchar() != EOF);
  return {};
}

}  // namespace
}  // namespace tailrace::mysql

int main(int count, char** arguments) {
  const tailrace::Status status =
      count == 3 ? tailrace::mysql::run(arguments[1], arguments[2])
                 : tailrace::fail(tailrace::ErrorKind::kConfig, "give an address and a log file");
  if (!status) std::fprintf(stderr, "%s\n", status.error().describe().c_str());
  return status ? 0 : 1;
}
