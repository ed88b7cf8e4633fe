// A rename counts by its net effect, so that a swap through a name that is not selected, or with a
// table that is not, drops nothing that is there afterwards.

#include <algorithm>

#include "connectors/mysql/ddl/follow.h"
#include "connectors/mysql/ddl/tables.h"

namespace tailrace::mysql::ddl {
namespace {

using Renames = std::vector<std::pair<TableName, TableName>>;
using Moves = std::map<TableName, TableName>;  // From a table's first name to its last.

Moves net_moves(const Renames& renames) {
  Moves origins;
  for (const auto& [from, to] : renames) {
    auto moved = origins.extract(from);
    origins.insert_or_assign(to, moved ? std::move(moved.mapped()) : TableName(from));
  }
  Moves moves;
  for (const auto& [to, from] : origins) {
    if (from != to) moves.emplace(from, to);
  }
  return moves;
}

void follow_parents(Table& table, const Moves& moves) {
  for (ForeignKey& key : table.foreign_keys) {
    if (const auto move = moves.find(key.parent); move != moves.end()) key.parent = move->second;
  }
}

void move_roles(const Moves& moves, TrackedSchema& schema) {
  std::vector<std::pair<TableName, std::optional<Role>>> roles;
  for (const auto& [from, to] : moves) roles.emplace_back(to, schema.role(from));
  for (const auto& [from, to] : moves) schema.set_role(from, std::nullopt);
  for (const auto& [name, role] : roles) schema.set_role(name, role);
}

void move_doubted_columns(const Moves& moves, TrackedSchema& schema) {
  std::map<TableName, std::vector<std::string>> moved;
  for (const auto& [from, to] : moves) moved[to] = schema.doubted_columns(from);
  for (const auto& [from, to] : moves) schema.set_doubted_columns(from, {});
  for (auto& [name, columns] : moved) schema.set_doubted_columns(name, std::move(columns));
}

void record_rename(const TableName& from, const TableName& to, const Moves& parents,
                   TrackedSchema& schema) {
  const TablePtr before = schema.described(from);
  auto after = std::make_shared<Table>(*before);
  rename_table(*after, to);
  follow_parents(*after, parents);
  schema.record({.kind = TableChange::Kind::kRename, .before = before, .after = std::move(after)});
}

// Records the moves in an order in which each finds its new name free. A cycle goes through a name
// that the statement itself used for that. Returns the moves for which none is on the same side of
// the selection.
Moves record_renames(Moves pending, const Moves& moves, const Renames& renames,
                     TrackedSchema& schema) {
  const Moves none;
  std::set<TableName> parked;
  while (!pending.empty()) {
    const auto free = std::ranges::find_if(
        pending, [&](const auto& move) { return !pending.contains(move.second); });
    if (free != pending.end()) {
      schema.drop(free->second);
      record_rename(free->first, free->second, parked.erase(free->first) > 0 ? none : moves,
                    schema);
      pending.erase(free);
      continue;
    }
    const auto [from, to] = *pending.begin();
    const auto spare = std::ranges::find_if(renames, [&](const auto& rename) {
      return schema.entry(rename.second) == nullptr &&
             schema.selects(rename.second) == schema.selects(from);
    });
    if (spare == renames.end()) break;
    record_rename(from, spare->second, moves, schema);
    parked.insert(spare->second);
    pending.erase(from);
    pending.emplace(spare->second, to);
  }
  return pending;
}

void update_children(const Moves& moves, const std::set<TableName>& done, TrackedSchema& schema) {
  std::vector<TableChange> steps;
  for (const auto& [name, child] : schema.entries()) {
    const auto moved = [&](const ForeignKey& key) { return moves.contains(key.parent); };
    if (!child.described || done.contains(name) ||
        std::ranges::none_of(child.table->foreign_keys, moved)) {
      continue;
    }
    auto after = std::make_shared<Table>(*child.table);
    follow_parents(*after, moves);
    steps.push_back(same_columns(child.table, std::move(after)));
  }
  for (TableChange& step : steps) schema.record(std::move(step));
}

}  // namespace

void follow_renames(const Renames& renames, TrackedSchema& schema) {
  const Moves moves = net_moves(renames);
  move_roles(moves, schema);
  move_doubted_columns(moves, schema);

  Moves followed;
  Moves lost;
  for (const auto& [from, to] : moves) {
    const bool same_side = schema.selects(from) == schema.selects(to);
    (same_side && schema.described(from) ? followed : lost).emplace(from, to);
  }
  std::set<TableName> arrived;
  for (const auto& [from, to] : followed) arrived.insert(to);
  for (const auto& [from, to] : record_renames(followed, moves, renames, schema)) {
    arrived.erase(to);
    lost.emplace(from, to);
  }

  // A name that gets a table whose definition is not known keeps its last one until it is
  // described.
  std::set<TableName> unknown;
  for (const auto& [from, to] : lost) {
    if (schema.role(to) != Role::kView && schema.role(to) != Role::kSequence) unknown.insert(to);
  }
  for (const auto& [from, to] : lost) {
    if (!arrived.contains(from) && !unknown.contains(from)) schema.drop(from);
  }
  for (const TableName& name : unknown) {
    if (schema.entry(name) != nullptr) schema.suspend(name);
  }
  update_children(moves, arrived, schema);
  for (const TableName& name : unknown) {
    if (schema.wants(name)) schema.suspend(name);
  }
}

}  // namespace tailrace::mysql::ddl
