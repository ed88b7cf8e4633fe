#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connectors/mysql/ddl/tokens.h"
#include "model/schema.h"

// What CREATE TABLE and ALTER TABLE say, before the server's rules give it a meaning.

namespace tailrace::mysql::ddl {

struct Literal {
  enum class Kind { kNull, kNumber, kString, kHex, kBits, kNow, kExpression };

  Kind kind = Kind::kExpression;
  std::string text;  // For kNow, the digits of fraction if they are given.
  const Charset* introducer = nullptr;
};

// Either may be empty, or the word `default`.
struct CharsetClause {
  [[nodiscard]] bool empty() const { return charset.empty() && collation.empty(); }

  std::string charset;
  std::string collation;
};

struct ColumnSpec {
  std::string name;
  std::string type;  // With synonyms resolved.
  std::optional<std::uint64_t> length;
  std::optional<std::uint64_t> scale;
  std::vector<Literal> labels;
  bool is_unsigned = false;
  bool zerofill = false;
  CharsetClause charset;
  bool binary_collation = false;
  std::optional<bool> nullable;
  std::optional<Literal> default_value;
  bool on_update = false;
  bool auto_increment = false;
  std::string generated;            // Empty, virtual or stored.
  std::vector<std::string> inputs;  // The words of its expression that may name columns.
  bool invisible = false;
  std::optional<std::uint32_t> srid;

  // In ALTER TABLE.
  std::string replaces;    // The column that CHANGE or MODIFY names.
  bool if_needed = false;  // IF EXISTS, or for a new column IF NOT EXISTS.
  bool first = false;
  std::string after;
};

struct IndexSpec {
  Index index;            // Its name is empty if the server chooses one.
  bool implicit = false;  // For a foreign key; it is left out if another index serves.
  bool if_needed = false;
};

struct ForeignKeySpec {
  ForeignKey key;  // Its parent's database is empty if the statement gives none.
  bool if_needed = false;
};

// A change to one column that does not restate its type.
struct ColumnEdit {
  enum class Kind { kRename, kSetDefault, kDropDefault, kShow, kHide };

  Kind kind = Kind::kRename;
  std::string column;
  std::string new_name;
  Literal default_value;
  bool if_needed = false;
};

struct Drop {
  enum class Kind { kColumn, kIndex, kForeignKey, kConstraint };

  Kind kind = Kind::kColumn;
  std::string name;
  bool if_needed = false;
};

// CREATE TABLE is read as additions to a table that has nothing.
struct TableSpec {
  std::vector<ColumnSpec> columns;
  std::vector<IndexSpec> indexes;
  std::vector<ForeignKeySpec> foreign_keys;
  CharsetClause charset;
  std::string engine;

  // In CREATE TABLE.
  std::optional<TableName> like;
  bool starts_transaction = false;  // Its rows follow as events.

  // In ALTER TABLE.
  std::vector<Drop> drops;
  std::vector<ColumnEdit> edits;
  std::vector<std::pair<std::string, std::string>> index_renames;
  CharsetClause convert_to;
  bool copies_rows = false;   // By ALGORITHM = COPY, ORDER BY, a CHECK or new partitioning.
  bool rebuilds = false;      // By FORCE or a table option, which InnoDB does in place.
  bool names_method = false;  // By any other ALGORITHM, or LOCK.
  bool changes_rows = false;  // Rows may come or go, as when a partition is dropped.
};

// Two of the reasons for which a cursor fails.
inline constexpr const char* kIsSequence = "it is a sequence";
inline constexpr const char* kIsVersioned = "system-versioned tables are not supported";

// These read on from the cursor, and fail it at what they do not understand.

Literal parse_default(Tokens& tokens);
// A column's name and definition. It is added to `table`, with any keys that it declares.
void parse_column(Tokens& tokens, TableSpec& table);
// From the word REFERENCES on.
void parse_references(Tokens& tokens, ForeignKey& key);
// Reads one CHARACTER SET or COLLATE option, if that is next.
bool parse_charset_option(Tokens& tokens, CharsetClause& clause);

// Each starts after the table's name.
TableSpec parse_create_table(Tokens& tokens);
TableSpec parse_alter_table(Tokens& tokens);
std::vector<Index::Part> parse_index_parts(Tokens& tokens);

}  // namespace tailrace::mysql::ddl
