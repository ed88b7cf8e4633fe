// The grammar of a column's definition.

#include <array>
#include <utility>

#include "base/text.h"
#include "connectors/mysql/ddl/syntax.h"

namespace tailrace::mysql::ddl {
namespace {

struct Synonym {
  std::string_view phrase;
  std::string_view type;
  bool national = false;
};

// A phrase comes before any that it starts with.
constexpr auto kSynonyms = std::to_array<Synonym>({
    {"integer", "int"},
    {"int1", "tinyint"},
    {"int2", "smallint"},
    {"int3", "mediumint"},
    {"middleint", "mediumint"},
    {"int4", "int"},
    {"int8", "bigint"},
    {"dec", "decimal"},
    {"numeric", "decimal"},
    {"fixed", "decimal"},
    {"float4", "float"},
    {"float8 precision", "double"},
    {"float8", "double"},
    {"double precision", "double"},
    {"char varying", "varchar"},
    {"character varying", "varchar"},
    {"character", "char"},
    {"varcharacter", "varchar"},
    {"national char varying", "varchar", true},
    {"national character varying", "varchar", true},
    {"national varchar", "varchar", true},
    {"national varcharacter", "varchar", true},
    {"national char", "char", true},
    {"national character", "char", true},
    {"nchar varchar", "varchar", true},
    {"nchar varcharacter", "varchar", true},
    {"nchar varying", "varchar", true},
    {"nchar", "char", true},
    {"nvarchar", "varchar", true},
    {"long varbinary", "mediumblob"},
    {"long char varying", "mediumtext"},
    {"long character varying", "mediumtext"},
    {"long varchar", "mediumtext"},
    {"long varcharacter", "mediumtext"},
    {"long", "mediumtext"},
    {"sql_tsi_year", "year"},
    {"geomcollection", "geometrycollection"},
});

bool is_quoted(const Token& token) {
  return token.kind == Token::Kind::kString || token.kind == Token::Kind::kHex ||
         token.kind == Token::Kind::kBits;
}

Literal parse_quoted(Tokens& tokens) {
  Literal literal;
  if (tokens.peek().keyword.starts_with('_')) {
    literal.introducer = find_charset(std::string_view(tokens.peek().keyword).substr(1));
    if (literal.introducer != nullptr) tokens.take();
  }
  if (!is_quoted(tokens.peek())) tokens.fail_here();
  Token token = tokens.take();
  literal.text = std::move(token.text);
  literal.kind = token.kind == Token::Kind::kHex    ? Literal::Kind::kHex
                 : token.kind == Token::Kind::kBits ? Literal::Kind::kBits
                                                    : Literal::Kind::kString;
  while (token.kind == Token::Kind::kString && tokens.peek().kind == Token::Kind::kString) {
    literal.text += tokens.take().text;
  }
  return literal;
}

void add_key(TableSpec& table, const ColumnSpec& column, Index::Kind kind) {
  table.indexes.push_back({.index = {.kind = kind, .parts = {{.column = column.name}}}});
}

void make_serial(TableSpec& table, ColumnSpec& column) {
  column.auto_increment = true;
  column.nullable = false;
  add_key(table, column, Index::Kind::kUnique);
}

void parse_type_name(Tokens& tokens, TableSpec& table, ColumnSpec& column) {
  for (const Synonym& synonym : kSynonyms) {
    if (!tokens.accept(synonym.phrase)) continue;
    column.type = synonym.type;
    if (synonym.national) column.charset.charset = "utf8mb3";
    return;
  }
  column.type = to_lower(tokens.name());
  if (column.type == "bool" || column.type == "boolean") {
    column.type = "tinyint";
    column.length = 1;
  } else if (column.type == "real") {
    tokens.accept("precision");
    column.type = tokens.session().has(Mode::kRealAsFloat) ? "float" : "double";
  } else if (column.type == "serial") {
    column.type = "bigint";
    column.is_unsigned = true;
    make_serial(table, column);
  } else if (column.type == "json" && tokens.session().dialect.mariadb) {
    column.type = "longtext";
    column.charset = {"utf8mb4", "utf8mb4_bin"};
  }
}

void parse_type_arguments(Tokens& tokens, ColumnSpec& column) {
  if (!tokens.accept("(")) return;
  if (column.type == "enum" || column.type == "set") {
    do {
      column.labels.push_back(parse_quoted(tokens));
    } while (tokens.accept(","));
  } else {
    column.length = tokens.number();
    if (tokens.accept(",")) column.scale = tokens.number();
  }
  tokens.expect(")");
}

bool parse_type_attribute(Tokens& tokens, ColumnSpec& column) {
  if (tokens.accept("unsigned")) {
    column.is_unsigned = true;
  } else if (tokens.accept("zerofill")) {
    column.is_unsigned = column.zerofill = true;
  } else if (tokens.accept("binary")) {
    column.binary_collation = true;
  } else if (tokens.accept("ascii")) {
    column.charset.charset = "latin1";
  } else if (tokens.accept("unicode")) {
    column.charset.charset = "ucs2";
  } else if (tokens.accept("byte")) {
    column.charset.charset = "binary";
  } else if (tokens.accept("srid")) {
    column.srid = static_cast<std::uint32_t>(tokens.number());
  } else {
    return tokens.accept("signed") || parse_charset_option(tokens, column.charset);
  }
  return true;
}

// Passes an expression in parentheses. A word that may be either a keyword or a column is listed.
std::vector<std::string> parse_possible_columns(Tokens& tokens) {
  std::vector<std::string> names;
  bool keyword_follows = false;
  std::ptrdiff_t depth = 0;
  do {
    if (tokens.at_end()) {
      tokens.fail_here();
      break;
    }
    Token token = tokens.take();
    depth += token.keyword == "(" ? 1 : token.keyword == ")" ? -1 : 0;
    const bool is_word = token.kind == Token::Kind::kWord;
    const bool is_column =
        token.is_name() && !tokens.at_any("( .") && !(is_word && keyword_follows);
    keyword_follows = is_one_of(token.keyword, ") as using collate") ||
                      (!is_word && token.kind != Token::Kind::kSymbol);
    if (is_column) names.push_back(std::move(token.text));
  } while (depth > 0);
  return names;
}

bool parse_value_attribute(Tokens& tokens, ColumnSpec& column) {
  if (tokens.accept("not null")) {
    column.nullable = false;
  } else if (tokens.accept("null")) {
    column.nullable = true;
  } else if (tokens.accept("default")) {
    column.default_value = parse_default(tokens);
  } else if (tokens.accept("on update")) {
    column.on_update = true;
    parse_default(tokens);
  } else if (tokens.accept("auto_increment")) {
    column.auto_increment = true;
    column.nullable = false;
  } else if (tokens.accept("generated always as") || tokens.accept("as")) {
    if (tokens.at("row")) tokens.fail(kIsVersioned);
    column.inputs = parse_possible_columns(tokens);
    column.generated = tokens.accept_any("stored persistent") ? "stored" : "virtual";
    tokens.accept("virtual");
  } else if (tokens.at_any("visible invisible")) {
    column.invisible = tokens.take().keyword == "invisible";
  } else {
    return false;
  }
  return true;
}

bool parse_key_attribute(Tokens& tokens, TableSpec& table, ColumnSpec& column) {
  if (tokens.accept("serial default value")) {
    make_serial(table, column);
  } else if (tokens.accept("primary key") || tokens.accept("key")) {
    add_key(table, column, Index::Kind::kPrimary);
  } else if (tokens.accept("unique key") || tokens.accept("unique")) {
    add_key(table, column, Index::Kind::kUnique);
  } else {
    std::string name;
    if (tokens.accept("constraint") && !tokens.at_any("check references")) name = tokens.name();
    if (!tokens.at("references")) return false;
    ForeignKey key{.name = name, .columns = {column.name}};
    parse_references(tokens, key);
    // Before 9.0, MySQL reads this form and ignores it.
    if (tokens.session().dialect.mariadb || tokens.session().version >= 90000) {
      table.foreign_keys.push_back({std::move(key)});
      table.indexes.push_back({{name, Index::Kind::kPlain, {{column.name}}}, true});
    }
  }
  return true;
}

// Those that say nothing about the column's values.
bool skip_attribute(Tokens& tokens) {
  if (tokens.accept_any("comment column_format storage check")) {
    tokens.skip();
  } else if (tokens.peek().is_name() && tokens.peek(1).keyword == "=") {
    for (int i = 0; i < 3; ++i) tokens.skip();
  } else if (tokens.accept_any("engine_attribute secondary_engine_attribute")) {
    tokens.skip();
  } else {
    return tokens.accept_any("enforced compressed") || tokens.accept("not enforced") ||
           tokens.accept("not secondary");
  }
  return true;
}

// One column declares each kind of key once, however often it says so, and the primary one alone
// if it says both in MariaDB.
void drop_repeated_keys(std::vector<IndexSpec>& indexes, std::size_t first, bool mariadb) {
  std::vector<IndexSpec> declared(indexes.begin() + first, indexes.end());
  indexes.resize(first);
  bool has_unique = false;
  for (const Index::Kind kind :
       {Index::Kind::kPrimary, Index::Kind::kUnique, Index::Kind::kPlain}) {
    if (kind == Index::Kind::kUnique && mariadb && has_unique) continue;
    for (const IndexSpec& spec : declared) {
      if (spec.index.kind != kind) continue;
      indexes.push_back(spec);
      has_unique = true;
      break;
    }
  }
}

ForeignKey::Action parse_action(Tokens& tokens) {
  if (tokens.accept("cascade")) return ForeignKey::Action::kCascade;
  if (tokens.accept("set null")) return ForeignKey::Action::kSetNull;
  // InnoDB treats SET DEFAULT as RESTRICT.
  if (!tokens.accept("no action") && !tokens.accept("set default")) tokens.expect("restrict");
  return ForeignKey::Action::kNone;
}

}  // namespace

Literal parse_default(Tokens& tokens) {
  using Kind = Literal::Kind;
  if (tokens.accept("null")) return {Kind::kNull};
  if (tokens.accept("true")) return {Kind::kNumber, "1"};
  if (tokens.accept("false")) return {Kind::kNumber, "0"};
  if (tokens.accept_any("current_timestamp now localtime localtimestamp")) {
    Literal now{Kind::kNow};
    if (tokens.accept("(")) {
      if (!tokens.at(")")) now.text = std::to_string(tokens.number());
      tokens.expect(")");
    }
    return now;
  }
  const bool negative = tokens.accept("-");
  tokens.accept("+");
  if (tokens.peek().kind == Token::Kind::kNumber) {
    return {Kind::kNumber, (negative ? "-" : "") + tokens.take().text};
  }
  if (is_quoted(tokens.peek(1))) tokens.accept_any("date time timestamp");
  if (is_quoted(tokens.peek()) || (tokens.peek().is_name() && is_quoted(tokens.peek(1)))) {
    Literal literal = parse_quoted(tokens);
    return negative ? Literal() : literal;
  }
  // MariaDB needs no parentheses around a call, a variable or a column's name.
  while (tokens.accept("@")) {
  }
  if (!tokens.at("(")) tokens.table_name();
  if (tokens.at("(")) tokens.skip();
  return {};
}

bool parse_charset_option(Tokens& tokens, CharsetClause& clause) {
  const bool charset =
      tokens.accept("character set") || tokens.accept("char set") || tokens.accept("charset");
  if (!charset && !tokens.accept("collate")) return false;
  tokens.accept("=");
  (charset ? clause.charset : clause.collation) = tokens.option_word();
  return true;
}

void parse_references(Tokens& tokens, ForeignKey& key) {
  tokens.expect("references");
  const bool qualified = tokens.peek(1).keyword == ".";
  key.parent = tokens.table_name();
  if (!qualified) key.parent.database.clear();
  if (tokens.at("(")) {
    for (Index::Part& part : parse_index_parts(tokens)) {
      key.parent_columns.push_back(std::move(part.column));
    }
  }
  if (tokens.accept("match")) tokens.skip();
  while (true) {
    if (tokens.accept("on delete")) {
      key.on_delete = parse_action(tokens);
    } else if (tokens.accept("on update")) {
      key.on_update = parse_action(tokens);
    } else {
      return;
    }
  }
}

void parse_column(Tokens& tokens, TableSpec& table) {
  const std::size_t first_index = table.indexes.size();
  ColumnSpec column;
  column.name = tokens.name();
  parse_type_name(tokens, table, column);
  parse_type_arguments(tokens, column);
  while (parse_type_attribute(tokens, column) || parse_value_attribute(tokens, column) ||
         parse_key_attribute(tokens, table, column) || skip_attribute(tokens)) {
  }
  if (tokens.at("with system") || tokens.at("without system")) {
    tokens.fail(kIsVersioned);
  }
  column.first = tokens.accept("first");
  if (tokens.accept("after")) column.after = tokens.name();
  drop_repeated_keys(table.indexes, first_index, tokens.session().dialect.mariadb);
  table.columns.push_back(std::move(column));
}

}  // namespace tailrace::mysql::ddl
