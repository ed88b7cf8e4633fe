#include "connectors/mysql/sink/altered_column.h"

#include <algorithm>
#include <cmath>

#include "base/characters.h"
#include "base/text.h"
#include "connectors/mysql/values/sql_text.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"

namespace tailrace::mysql::sink {
namespace {

// A column's definition. Each clause is whole and starts with a space, or is empty.
struct Clauses {
  std::string type;
  std::string collation;  // With the character set.
  std::string null;
  std::string srid;
  std::string default_value;
  std::string on_update;
  std::string auto_increment;
  std::string invisible;
  std::string others;  // Such as the comment.
  std::string check;   // MariaDB's.

  [[nodiscard]] std::string spell() const {
    return std::string(trim(type + collation + null + srid + default_value + on_update +
                            auto_increment + invisible + others + check));
  }
};

// The clause that a token starts. Null if it goes on with the one before.
std::string Clauses::* clause_started_by(std::string_view token, std::string_view previous) {
  if (previous == "DEFAULT" || (previous == "NOT" && token == "NULL")) return nullptr;
  // MySQL prints its newer clauses as /*!80003 SRID 4326 */, and MariaDB COMPRESSED after the type.
  const bool is_versioned = token.starts_with("/*!");
  if (token == "CHARACTER" || token == "COLLATE") return &Clauses::collation;
  if (token == "NOT" || token == "NULL") return &Clauses::null;
  if (token == "SRID" || (is_versioned && token.contains(" SRID "))) return &Clauses::srid;
  if (token == "DEFAULT") return &Clauses::default_value;
  if (token == "ON") return &Clauses::on_update;
  if (token == "AUTO_INCREMENT") return &Clauses::auto_increment;
  if (token == "INVISIBLE" || (is_versioned && token.contains(" INVISIBLE "))) {
    return &Clauses::invisible;
  }
  if (token == "CHECK") return &Clauses::check;
  const bool is_other = token == "COMMENT" || token == "WITH" || token == "WITHOUT" ||
                        (is_versioned && !token.contains("COMPRESSED"));
  return is_other ? &Clauses::others : nullptr;
}

// Both the server and `Dialect` print keywords in capitals.
Clauses split_clauses(std::span<const std::string_view> tokens) {
  Clauses clauses;
  std::string Clauses::* current = &Clauses::type;
  std::size_t start = 0;
  for (std::size_t i = 1; i <= tokens.size(); ++i) {
    const auto next = i < tokens.size() ? clause_started_by(tokens[i], tokens[i - 1]) : current;
    if (next == nullptr) continue;
    clauses.*current += text(" {}", sql::text_of_tokens(tokens.subspan(start, i - start)));
    current = next;
    start = i;
  }
  if (clauses.default_value == " DEFAULT NULL") clauses.default_value.clear();
  if (clauses.null.empty()) clauses.null = " NULL";
  return clauses;
}

Clauses clauses_of(const Dialect& dialect, TableColumn column) {
  const std::string definition = dialect.define_column(column.table, column.index);
  return split_clauses(sql::split_tokens(definition, sql::Syntax::kMysql));
}

bool is_current_time(std::string_view default_clause) {
  return to_lower(default_clause).starts_with(" default current_timestamp");
}

// Whether the target's default is the source's, as the server prints it: with a number in quotes,
// six digits of a FLOAT, and question marks for what lies outside its three-byte UTF-8.
bool is_printed_form(std::string_view own, const Column& source, std::string_view defined) {
  if (own.empty() || defined.empty()) return false;
  const Value value = source.default_value.get();
  const auto bare = [](std::string_view clause) {
    std::string literal(clause.substr(std::string_view(" DEFAULT ").size()));
    std::erase(literal, '\'');
    return literal;
  };
  if (value.kind() == Value::Kind::kFloat) {
    const double printed = parse_number<double>(bare(own)).value_or(NAN);
    return std::abs(printed - value.as_float()) <= std::abs(printed) * 1e-5;
  }
  const auto is_wide = [](char byte) { return static_cast<unsigned char>(byte) >= 0x80; };
  return bare(own) == bare(defined) ||
         (own.contains('?') && value.has_bytes() && std::ranges::any_of(value.bytes(), is_wide));
}

class Merge {
 public:
  Merge(const Dialect& dialect, TableColumn before, TableColumn after, const Column& held,
        Clauses own)
      : dialect_(dialect),
        table_(after.table),
        old_(before.column()),
        column_(after.column()),
        held_(held),
        own_(std::move(own)),
        before_(clauses_of(dialect, before)),
        after_(clauses_of(dialect, after)),
        merged_(own_) {}

  AlteredColumn run() && {
    merge_type();
    for (const auto clause : {&Clauses::null, &Clauses::srid, &Clauses::default_value,
                              &Clauses::auto_increment, &Clauses::invisible}) {
      if (before_.*clause != after_.*clause) merged_.*clause = after_.*clause;
    }
    if (is_printed_form(merged_.default_value, column_, after_.default_value)) {
      merged_.default_value = after_.default_value;
    }
    if (is_in(Index::Kind::kPrimary) || is_in(Index::Kind::kSpatial)) merged_.null = after_.null;
    if (!may_count()) merged_.auto_increment = after_.auto_increment;
    if (!merged_.auto_increment.empty()) merged_.default_value.clear();
    rename_in_check();
    if (merged_.type == own_.type && merged_.collation == own_.collation) return {merged_.spell()};

    if (column_.type != Type::kGeometry) merged_.srid.clear();
    if (column_.type != old_.type) merged_.check.clear();
    refit_current_time();
    if (merged_.default_value.empty() || merged_.default_value == after_.default_value ||
        is_current_time(merged_.default_value)) {
      return {merged_.spell()};
    }
    Clauses hoped = merged_;
    hoped.default_value = default_for_new_type();
    merged_.default_value = after_.default_value;
    return {merged_.spell(), hoped.spell()};
  }

 private:
  void merge_type() {
    // A type that the user made wider than the source's stays for as long as it is wide enough.
    // The spelling alone does not tell, as MariaDB prints int as int(11).
    const bool has_other_size =
        held_.type != old_.type || held_.length != old_.length || held_.scale != old_.scale;
    const bool is_users_choice = column_.type == old_.type && !has_labels(column_) &&
                                 has_other_size && !equal_ignoring_case(own_.type, before_.type) &&
                                 dialect_.fit(column_, held_) == Dialect::Fit::kAll;
    const bool recollates = before_.collation != after_.collation;
    // The server prints a question mark for what lies outside its three-byte UTF-8.
    const bool is_misprinted =
        own_.type.contains('?') && !std::ranges::all_of(column_.labels, is_ascii);
    if (recollates || is_misprinted || (before_.type != after_.type && !is_users_choice)) {
      merged_.type = after_.type;
    }
    const bool has_own_collation = !held_.collation.empty() && !after_.collation.empty();
    if (recollates || (merged_.type != own_.type && !has_own_collation)) {
      merged_.collation = after_.collation;
    }
    // A unique index that the source gains must not take more values for equal than it does there.
    if (is_in(Index::Kind::kUnique) || is_in(Index::Kind::kPrimary)) {
      if (!dialect_.keeps_apart(column_, held_)) merged_.collation = after_.collation;
    }
  }

  [[nodiscard]] bool is_in(Index::Kind kind) const {
    return std::ranges::any_of(table_.indexes, [&](const Index& index) {
      return index.kind == kind &&
             std::ranges::contains(index.parts, column_.name, &Index::Part::column);
    });
  }

  [[nodiscard]] bool may_count() const {
    return column_.type == Type::kInteger &&
           std::ranges::any_of(table_.indexes, [&](const Index& index) {
             return !index.parts.empty() && index.parts.front().column == column_.name;
           });
  }

  void rename_in_check() {
    const std::string from = quote_identifier(held_.name);
    const std::string to = quote_identifier(column_.name);
    for (std::size_t at = 0; (at = merged_.check.find(from, at)) != std::string::npos;) {
      merged_.check.replace(at, from.size(), to);
      at += to.size();
    }
  }

  // CURRENT_TIMESTAMP must have as many digits of fraction as its column.
  void refit_current_time() {
    const std::string_view word = type_word(trim(merged_.type));
    const bool is_allowed = word == "datetime" || word == "timestamp";
    const std::string now =
        text("CURRENT_TIMESTAMP({})", merged_.type == own_.type ? held_.scale : column_.scale);
    if (is_current_time(merged_.default_value)) {
      merged_.default_value = is_allowed ? " DEFAULT " + now : after_.default_value;
    }
    if (!merged_.on_update.empty()) merged_.on_update = is_allowed ? " ON UPDATE " + now : "";
  }

  // MySQL takes only an expression as the default of a large type.
  [[nodiscard]] std::string default_for_new_type() const {
    const std::string_view word = type_word(trim(merged_.type));
    const std::string value = merged_.default_value.substr(std::string_view(" DEFAULT ").size());
    const bool is_large = word.ends_with("text") || word.ends_with("blob") || word == "json";
    return is_large && !value.starts_with('(') ? text(" DEFAULT ({})", value)
                                               : merged_.default_value;
  }

  const Dialect& dialect_;
  const Table& table_;
  const Column& old_;
  const Column& column_;
  const Column& held_;
  const Clauses own_;
  const Clauses before_;
  const Clauses after_;
  Clauses merged_;
};

}  // namespace

AlteredColumn alter_column(const Dialect& dialect, TableColumn before, TableColumn after,
                           const Column& held, const sql::TableText& declared) {
  const std::string name = quote_identifier(held.name);
  const auto own = std::ranges::find(declared.definitions, name,
                                     [](const sql::Tokens& tokens) { return tokens.front(); });
  if (own == declared.definitions.end()) return {dialect.define_column(after.table, after.index)};
  return Merge(dialect, before, after, held, split_clauses(std::span(*own).subspan(1))).run();
}

}  // namespace tailrace::mysql::sink
