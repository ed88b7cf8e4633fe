#include "connectors/mysql/ddl/follow.h"

#include <algorithm>
#include <functional>

#include "connectors/mysql/ddl/columns.h"
#include "connectors/mysql/ddl/tables.h"

namespace tailrace::mysql::ddl {
namespace {

using Verb = Statement::Verb;
using Step = TableChange::Kind;

class Follower {
 public:
  Follower(const Statement& statement, const Session& session, TrackedSchema& schema)
      : statement_(statement), session_(session), schema_(schema) {}

  void run();

 private:
  void create(const TableName& name);
  [[nodiscard]] TablePtr define(const TableName& name) const;
  void alter(const TableName& name);
  [[nodiscard]] bool only_renames_columns(const TablePtr& before, const TablePtr& after) const;
  void rename_parent_columns(const TableName& parent, const TablePtr& before);
  void suspend_children(const TableName& parent);
  void drop(const TableName& name);
  void truncate_or_repair(const TableName& name);
  void reload(const TablePtr& table);
  void define_database();
  void drop_database();
  void give_up(const TableName& name);
  [[nodiscard]] std::string_view collation_of(const std::string& database) const;

  const Statement& statement_;
  const Session& session_;
  TrackedSchema& schema_;
};

std::string_view Follower::collation_of(const std::string& database) const {
  const std::string* collation = schema_.database_collation(database);
  return collation != nullptr ? std::string_view(*collation) : std::string_view();
}

void Follower::give_up(const TableName& name) {
  if (schema_.wants(name)) schema_.suspend(name);
}

// Null if the statement does not tell.
TablePtr Follower::define(const TableName& name) const {
  if (!statement_.problem.empty()) return nullptr;
  // In place of LIKE a temporary table, MariaDB prints its definition less the character set.
  if (session_.dialect.mariadb && session_.printed && session_.context.thread_specific) {
    return nullptr;
  }
  if (!statement_.table.like) {
    return create_table(name, statement_.table, collation_of(name.database), session_)
        .value_or(nullptr);
  }
  const TablePtr model = schema_.described(*statement_.table.like);
  if (!model || session_.context.thread_specific) return nullptr;
  auto table = std::make_shared<Table>(*model);
  table->name = name;
  table->foreign_keys.clear();
  return table;
}

void Follower::create(const TableName& name) {
  // The server logs IF NOT EXISTS even when it does nothing.
  if (statement_.if_not_exists && (schema_.entry(name) != nullptr || schema_.role(name))) return;
  const auto& model = statement_.table.like;
  const bool merges =
      model ? schema_.role(*model) == Role::kMerge : is_merge_engine(statement_.table.engine);
  schema_.set_role(name, merges ? std::optional(Role::kMerge) : std::nullopt);
  if (!schema_.wants(name)) return;
  const TablePtr known = schema_.described(name);
  // The rows of a CREATE TABLE ... SELECT are committed after its definition, so it may be
  // replayed.
  if (known && statement_.table.starts_transaction) return;
  const TablePtr table = define(name);
  if (!table) return schema_.suspend(name);
  if (known && session_.dialect.mariadb && !statement_.or_replace && *known == *table) return;
  schema_.drop(name);
  schema_.record({.kind = Step::kCreate, .after = table});
  schema_.want_new_parents(*table, nullptr);
}

bool Follower::only_renames_columns(const TablePtr& before, const TablePtr& after) const {
  const TableSpec& spec = statement_.table;
  const auto moves = [](const ColumnSpec& column) { return column.first || !column.after.empty(); };
  const auto is_renamed = [](Column old, const Column& now) {
    old.name = now.name;
    return old == now;
  };
  return !spec.rebuilds && spec.convert_to.empty() && spec.drops.empty() && spec.indexes.empty() &&
         std::ranges::none_of(spec.columns, moves) &&
         (before && after ? std::ranges::equal(before->columns, after->columns, is_renamed)
                          : spec.columns.empty());
}

// When MySQL rebuilds the parent as well, InnoDB forgets the keys that refer to a renamed column,
// until it happens to load the child again. The catalog still lists them.
void Follower::rename_parent_columns(const TableName& parent, const TablePtr& before) {
  std::vector<std::pair<std::string_view, std::string_view>> renames;
  for (const ColumnSpec& spec : statement_.table.columns) {
    if (!spec.replaces.empty()) renames.emplace_back(spec.replaces, spec.name);
  }
  for (const ColumnEdit& edit : statement_.table.edits) {
    if (edit.kind == ColumnEdit::Kind::kRename) renames.emplace_back(edit.column, edit.new_name);
  }
  if (renames.empty()) return;
  const bool may_forget =
      !session_.dialect.mariadb && !only_renames_columns(before, schema_.described(parent));
  std::vector<std::string> doubted = schema_.doubted_columns(parent);
  for (const auto& [from, to] : renames) {
    const auto is_among = [&](std::string_view column) {
      return std::ranges::any_of(doubted, std::bind_front(same_name, column));
    };
    if (from != to && (may_forget || is_among(from)) && !is_among(to)) doubted.emplace_back(to);
  }
  schema_.set_doubted_columns(parent, std::move(doubted));

  std::vector<TableChange> steps;
  for (const auto& [name, child] : schema_.entries()) {
    if (!child.described || name == parent ||
        !std::ranges::contains(child.table->foreign_keys, parent, &ForeignKey::parent)) {
      continue;
    }
    auto after = std::make_shared<Table>(*child.table);
    for (ForeignKey& key : after->foreign_keys) {
      if (key.parent != parent) continue;
      for (std::string& column : key.parent_columns) {
        const auto rename = std::ranges::find_if(
            renames, [&](const auto& names) { return same_name(names.first, column); });
        if (rename == renames.end()) continue;
        column = rename->second;
        const auto old = before ? find_column(*before, rename->first) : std::nullopt;
        key.in_doubt |= may_forget && (!old || before->columns[*old].name != column);
      }
    }
    if (*after != *child.table) steps.push_back(same_columns(child.table, std::move(after)));
  }
  for (TableChange& step : steps) schema_.record(std::move(step));
}

void Follower::suspend_children(const TableName& parent) {
  std::vector<TableName> children;
  for (const auto& [name, child] : schema_.entries()) {
    if (child.described &&
        std::ranges::contains(child.table->foreign_keys, parent, &ForeignKey::parent)) {
      children.push_back(name);
    }
  }
  for (const TableName& name : children) schema_.suspend(name);
}

void Follower::alter(const TableName& name) {
  if (is_merge_engine(statement_.table.engine)) {
    schema_.set_role(name, Role::kMerge);
  } else if (!statement_.table.engine.empty() && schema_.role(name) == Role::kMerge) {
    schema_.set_role(name, std::nullopt);
  }
  const TablePtr before = schema_.described(name);
  if (!statement_.problem.empty()) {
    if (schema_.entry(name) != nullptr) schema_.suspend(name);
  } else if (before) {
    auto step = alter_table(before, statement_.table, collation_of(name.database), session_);
    if (!step) {
      schema_.suspend(name);
    } else if (const TablePtr after = step->after;
               step->reload || *after != *before ||
               !std::ranges::equal(step->columns, same_columns(before, before).columns, {},
                                   &ColumnSource::before, &ColumnSource::before)) {
      schema_.record(*std::move(step));
      schema_.want_new_parents(*after, before.get());
    }
  }
  if (statement_.problem.empty()) rename_parent_columns(name, before);

  // The other side of an exchanged partition.
  for (const TableName& other : std::span(statement_.tables).subspan(1)) {
    const TablePtr table = schema_.described(other);
    if (table && statement_.problem.empty()) {
      reload(table);
    } else {
      give_up(other);
    }
  }
  if (statement_.renames.empty()) return;
  // With checks off, a rename that copies the table leaves its children with the old name.
  if (!session_.context.checks_foreign_keys) suspend_children(name);
  follow_renames(statement_.renames, schema_);
}

// With IF EXISTS, a statement is logged though the name is that of another kind of thing.
void Follower::drop(const TableName& name) {
  const std::optional<Role> role = schema_.role(name);
  if (statement_.verb == Verb::kDropTables) {
    schema_.drop(name);
    schema_.set_doubted_columns(name, {});
    if (role != Role::kView) schema_.set_role(name, std::nullopt);
  } else if (role == (statement_.verb == Verb::kDropViews ? Role::kView : Role::kSequence)) {
    schema_.set_role(name, std::nullopt);
  }
}

void Follower::reload(const TablePtr& table) {
  TableChange step = same_columns(table, table);
  step.reload = true;
  schema_.record(std::move(step));
}

void Follower::truncate_or_repair(const TableName& name) {
  if (schema_.role(name) == Role::kMerge) {
    for (const TablePtr& member : schema_.possible_members()) reload(member);
  }
  const TablePtr table = schema_.described(name);
  if (!table) return;
  if (statement_.verb == Verb::kTruncateTable) {
    schema_.record({.kind = Step::kTruncate, .before = table});
  } else if (attribute(*table, kEngineAttribute) != "innodb") {
    reload(table);
  }
}

void Follower::drop_database() {
  std::vector<TableName> names;
  for (const auto& [name, entry] : schema_.entries()) names.push_back(name);
  for (const auto& [name, role] : schema_.roles()) names.push_back(name);
  for (const TableName& name : names) {
    if (name.database != statement_.database) continue;
    if (session_.context.failed) {
      if (schema_.entry(name) != nullptr) schema_.suspend(name);
    } else {
      schema_.drop(name);
      schema_.set_role(name, std::nullopt);
    }
  }
  if (session_.context.failed) return;
  schema_.set_database(statement_.database, std::nullopt);
  schema_.forget_doubted_columns(statement_.database);
}

void Follower::define_database() {
  const bool creates = statement_.verb == Verb::kCreateDatabase;
  if (creates && statement_.or_replace) drop_database();
  const bool exists = schema_.database_collation(statement_.database) != nullptr;
  const CharsetClause& clause = statement_.database_charset;
  if (creates ? exists && statement_.if_not_exists : clause.empty()) return;
  const auto server = find_collation(session_.context.server_collation);
  const std::string inherited = !creates && clause.charset != "default"
                                    ? std::string(collation_of(statement_.database))
                                    : server.value_or(Collation()).name;
  schema_.set_database(statement_.database,
                       resolve_collation(clause, inherited, session_).value_or(Collation()).name);
}

void Follower::run() {
  const Verb verb = statement_.verb;
  if (verb == Verb::kCreateDatabase || verb == Verb::kAlterDatabase) return define_database();
  if (verb == Verb::kDropDatabase) return drop_database();

  // A temporary table hides a real one of its name, and is logged outside of row format.
  const bool may_be_temporary =
      session_.context.thread_specific &&
      (verb == Verb::kAlterTable || verb == Verb::kTruncateTable || verb == Verb::kRenameTables);
  if (may_be_temporary || session_.context.failed || statement_.names_in_doubt) {
    for (const TableName& name : statement_.tables) give_up(name);
    for (const auto& [from, to] : statement_.renames) {
      give_up(from);
      give_up(to);
    }
    return;
  }

  if (verb == Verb::kRenameTables) return follow_renames(statement_.renames, schema_);
  for (const TableName& name : statement_.tables) {
    switch (verb) {
      case Verb::kCreateTable:
        return create(name);
      case Verb::kAlterTable:
        return alter(name);
      case Verb::kCreateView:
      case Verb::kCreateSequence:
        // IF NOT EXISTS does nothing to a table of that name.
        if (schema_.described(name) && !statement_.or_replace) return;
        schema_.drop(name);
        return schema_.set_role(name, verb == Verb::kCreateView ? Role::kView : Role::kSequence);
      case Verb::kCreateTrigger:
        if (!schema_.role(name)) schema_.set_role(name, Role::kTriggered);
        return;
      case Verb::kDropTables:
      case Verb::kDropViews:
      case Verb::kDropSequences:
        drop(name);
        break;
      default:
        truncate_or_repair(name);
    }
  }
}

}  // namespace

void follow(const Statement& statement, const Session& session, TrackedSchema& schema) {
  Follower(statement, session, schema).run();
}

TableChange same_columns(TablePtr before, TablePtr after) {
  TableChange step{.kind = Step::kAlter, .before = std::move(before), .after = std::move(after)};
  for (std::size_t i = 0; i < step.after->columns.size(); ++i) step.columns.push_back({i});
  return step;
}

}  // namespace tailrace::mysql::ddl
