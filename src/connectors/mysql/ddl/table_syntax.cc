// The grammar of CREATE TABLE and ALTER TABLE.

#include <utility>

#include "connectors/mysql/ddl/syntax.h"

namespace tailrace::mysql::ddl {
namespace {

// Table options that take one value, with or without `=`, and change neither columns nor rows.
constexpr std::string_view kPlainOptions =
    "auto_increment autoextend_size avg_row_length checksum table_checksum comment compression "
    "connection delay_key_write encryption engine_attribute insert_method key_block_size max_rows "
    "min_rows pack_keys page_checksum password row_format secondary_engine "
    "secondary_engine_attribute stats_auto_recalc stats_persistent stats_sample_pages tablespace "
    "storage transactional union algorithm lock";

// The name of an index, if one comes before its columns.
std::string parse_index_name(Tokens& tokens) {
  std::string name;
  if (!tokens.at_any("( using")) name = tokens.name();
  if (tokens.accept_any("using type")) tokens.skip();
  return name;
}

void parse_foreign_key(Tokens& tokens, const std::string& constraint, TableSpec& table) {
  const bool if_needed = tokens.accept("if not exists");
  const std::string index_name = parse_index_name(tokens);
  Index index{.name = constraint.empty() ? index_name : constraint,
              .parts = parse_index_parts(tokens)};
  ForeignKey key{.name = tokens.session().dialect.mariadb ? index.name : constraint};
  for (const Index::Part& part : index.parts) key.columns.push_back(part.column);
  parse_references(tokens, key);
  table.indexes.push_back({std::move(index), true, if_needed});
  table.foreign_keys.push_back({std::move(key), if_needed});
}

std::optional<Index::Kind> parse_index_kind(Tokens& tokens) {
  if (tokens.accept("primary key")) return Index::Kind::kPrimary;
  if (tokens.accept_any("key index")) return Index::Kind::kPlain;
  if (!tokens.at_any("unique fulltext spatial")) return std::nullopt;
  const std::string word = tokens.take().keyword;
  tokens.accept_any("key index");
  return word == "unique"     ? Index::Kind::kUnique
         : word == "fulltext" ? Index::Kind::kFullText
                              : Index::Kind::kSpatial;
}

// Passes the options of an index or a check, which in ALTER TABLE a partition clause may follow.
void skip_options(Tokens& tokens) {
  while (!tokens.at_end() && !tokens.at_any(", ) partition")) tokens.skip();
}

// Reads an index or a constraint, if that is next.
bool parse_constraint(Tokens& tokens, TableSpec& table) {
  std::string constraint;
  if (tokens.accept("constraint")) {
    tokens.accept("if not exists");
    if (!tokens.at_any("primary unique foreign check")) constraint = tokens.name();
  }
  if (tokens.accept("foreign key")) {
    parse_foreign_key(tokens, constraint, table);
  } else if (const auto kind = parse_index_kind(tokens)) {
    IndexSpec spec{.index = {.kind = *kind}, .if_needed = tokens.accept("if not exists")};
    spec.index.name = parse_index_name(tokens);
    if (spec.index.name.empty()) spec.index.name = constraint;
    spec.index.parts = parse_index_parts(tokens);
    table.indexes.push_back(std::move(spec));
    skip_options(tokens);
  } else if (tokens.at("period for system_time")) {
    tokens.fail(kIsVersioned);
  } else if (tokens.at("check") || (tokens.at("period for") && tokens.session().from_catalog)) {
    table.copies_rows = true;
    skip_options(tokens);
  } else {
    return false;
  }
  return true;
}

// From after the opening parenthesis.
void parse_elements(Tokens& tokens, TableSpec& table) {
  do {
    if (!parse_constraint(tokens, table)) parse_column(tokens, table);
  } while (tokens.accept(","));
  tokens.expect(")");
}

bool parse_table_option(Tokens& tokens, TableSpec& table) {
  tokens.accept("default");
  if (parse_charset_option(tokens, table.charset)) return true;
  if (tokens.accept("engine")) {
    tokens.accept("=");
    table.engine = tokens.option_word();
  } else if (tokens.at("with system") || tokens.at("sequence")) {
    tokens.fail(tokens.at("with") ? kIsVersioned : kIsSequence);
  } else if (tokens.accept_any(kPlainOptions) || tokens.accept("data directory") ||
             tokens.accept("index directory")) {
    tokens.accept("=");
    tokens.skip();
  } else if (tokens.peek().is_name() && tokens.peek(1).keyword == "=") {
    for (int i = 0; i < 3; ++i) tokens.skip();
  } else {
    return false;
  }
  return true;
}

bool starts_query(Tokens tokens) {
  while (tokens.accept("(")) {
  }
  return tokens.at_any("select as ignore replace with table values");
}

// How rows are spread over partitions is no concern of a copy.
void skip_partitioning(Tokens& tokens) {
  while (!tokens.at_end() && !tokens.at("start transaction") && !starts_query(tokens)) {
    tokens.skip();
  }
}

void skip_rest(Tokens& tokens) {
  while (!tokens.at_end()) tokens.take();
}

// Marks the keys that a column declared as depending on the same condition as the column.
void parse_altered_column(Tokens& tokens, TableSpec& table, const std::string& replaces,
                          bool if_needed) {
  const std::size_t indexes = table.indexes.size();
  parse_column(tokens, table);
  table.columns.back().replaces = replaces;
  table.columns.back().if_needed = if_needed;
  if (if_needed && table.indexes.size() > indexes) tokens.fail("a key depends on IF EXISTS");
}

void parse_add(Tokens& tokens, TableSpec& table) {
  if (tokens.accept("partition")) return skip_rest(tokens);
  if (tokens.at("system versioning") || tokens.at("period for")) return tokens.fail_here();
  if (!tokens.accept("column") && parse_constraint(tokens, table)) return;
  const bool if_needed = tokens.accept("if not exists");
  if (!tokens.accept("(")) return parse_altered_column(tokens, table, "", if_needed);
  do {
    if (!parse_constraint(tokens, table)) parse_altered_column(tokens, table, "", if_needed);
  } while (tokens.accept(","));
  tokens.expect(")");
}

void parse_drop(Tokens& tokens, TableSpec& table) {
  if (tokens.accept("partition")) {
    table.changes_rows = true;
    return skip_rest(tokens);
  }
  if (tokens.accept("primary key")) return table.drops.push_back({Drop::Kind::kIndex, "PRIMARY"});
  if (tokens.accept("check")) return tokens.skip();
  Drop drop;
  if (tokens.accept("foreign key")) {
    drop.kind = Drop::Kind::kForeignKey;
  } else if (tokens.accept_any("key index")) {
    drop.kind = Drop::Kind::kIndex;
  } else if (tokens.accept("constraint")) {
    drop.kind = Drop::Kind::kConstraint;
  } else {
    tokens.accept("column");
  }
  drop.if_needed = tokens.accept("if exists");
  drop.name = tokens.name();
  tokens.accept_any("restrict cascade");
  table.drops.push_back(std::move(drop));
}

void parse_edit(Tokens& tokens, TableSpec& table) {
  if (tokens.at_any("index key check constraint")) return skip_options(tokens);
  tokens.accept("column");
  ColumnEdit edit;
  edit.if_needed = tokens.accept("if exists");
  edit.column = tokens.name();
  if (tokens.accept("set default")) {
    edit.kind = ColumnEdit::Kind::kSetDefault;
    edit.default_value = parse_default(tokens);
  } else if (tokens.accept("drop default")) {
    edit.kind = ColumnEdit::Kind::kDropDefault;
  } else if (tokens.accept("set visible")) {
    edit.kind = ColumnEdit::Kind::kShow;
  } else {
    tokens.expect("set invisible");
    edit.kind = ColumnEdit::Kind::kHide;
  }
  table.edits.push_back(std::move(edit));
}

void parse_rename(Tokens& tokens, TableSpec& table) {
  if (!tokens.at_any("column index key")) {
    // The table's own new name is found by `parse_statement`, even where this parser fails.
    tokens.accept_any("to as =");
    tokens.table_name();
    return;
  }
  const bool column = tokens.take().keyword == "column";
  const bool if_needed = column && tokens.accept("if exists");
  std::string from = tokens.name();
  tokens.expect("to");
  if (column) {
    table.edits.push_back({ColumnEdit::Kind::kRename, from, tokens.name(), {}, if_needed});
  } else {
    table.index_renames.emplace_back(std::move(from), tokens.name());
  }
}

// These end the statement.
bool parse_partition_action(Tokens& tokens, TableSpec& table) {
  if (tokens.at("partition by") || tokens.at("remove partitioning")) {
    table.copies_rows = true;
    skip_rest(tokens);
    return true;
  }
  if (!is_one_of(tokens.peek(1).keyword, "partition tablespace")) return false;
  if (tokens.accept_any("truncate exchange import repair")) {
    table.changes_rows = true;
  } else if (!tokens.accept_any("reorganize coalesce rebuild optimize analyze check discard")) {
    return false;
  }
  // Reorganizing a LIST deletes the rows whose values it no longer lists.
  while (!tokens.at_end()) {
    table.changes_rows |= tokens.at("values in");
    tokens.take();
  }
  return true;
}

bool parse_alteration(Tokens& tokens, TableSpec& table) {
  if (parse_partition_action(tokens, table)) return true;
  if (tokens.accept("add")) {
    parse_add(tokens, table);
  } else if (tokens.accept("drop")) {
    parse_drop(tokens, table);
  } else if (tokens.at_any("change modify")) {
    const bool renames = tokens.take().keyword == "change";
    tokens.accept("column");
    const bool if_needed = tokens.accept("if exists");
    const std::string replaces = renames ? tokens.name() : tokens.peek().text;
    parse_altered_column(tokens, table, replaces, if_needed);
  } else if (tokens.accept("alter")) {
    parse_edit(tokens, table);
  } else if (tokens.accept("rename")) {
    parse_rename(tokens, table);
  } else if (tokens.accept("convert to")) {
    while (parse_charset_option(tokens, table.convert_to)) {
    }
  } else if (tokens.accept("algorithm = copy") || tokens.accept("algorithm copy")) {
    table.copies_rows = true;
  } else if (tokens.at_any("algorithm lock")) {
    table.names_method = parse_table_option(tokens, table);
  } else if (tokens.accept("force") || parse_table_option(tokens, table)) {
    table.rebuilds = true;
  } else if (tokens.accept("order by")) {
    table.copies_rows = true;
    do {
      tokens.table_name();
      tokens.accept_any("asc desc");
    } while (tokens.accept(","));
  } else {
    return tokens.accept_any("secondary_load secondary_unload") || tokens.accept("enable keys") ||
           tokens.accept("disable keys") || tokens.accept("with validation") ||
           tokens.accept("without validation");
  }
  return true;
}

}  // namespace

std::vector<Index::Part> parse_index_parts(Tokens& tokens) {
  std::vector<Index::Part> parts;
  tokens.expect("(");
  do {
    Index::Part part;
    if (tokens.at("(")) {
      tokens.skip();
    } else {
      part.column = tokens.name();
      if (tokens.accept("(")) {
        part.prefix = static_cast<std::uint32_t>(tokens.number());
        tokens.expect(")");
      }
    }
    part.descending = tokens.accept("desc");
    tokens.accept("asc");
    parts.push_back(std::move(part));
  } while (tokens.accept(","));
  tokens.expect(")");
  return parts;
}

TableSpec parse_create_table(Tokens& tokens) {
  TableSpec table;
  const bool parenthesis = tokens.accept("(");
  if (tokens.accept("like")) {
    table.like = tokens.table_name();
    return table;
  }
  if (!parenthesis) tokens.fail_here();
  parse_elements(tokens, table);
  while (!tokens.at_end()) {
    if (tokens.accept("start transaction")) {
      table.starts_transaction = true;
    } else if (tokens.accept("partition by")) {
      skip_partitioning(tokens);
    } else if (!tokens.accept(",") && !parse_table_option(tokens, table)) {
      tokens.fail_here();
    }
  }
  return table;
}

TableSpec parse_alter_table(Tokens& tokens) {
  TableSpec table;
  if (tokens.accept("wait")) tokens.skip();
  tokens.accept("nowait");
  while (!tokens.at_end()) {
    if (!tokens.accept(",") && !parse_alteration(tokens, table)) tokens.fail_here();
  }
  return table;
}

}  // namespace tailrace::mysql::ddl
