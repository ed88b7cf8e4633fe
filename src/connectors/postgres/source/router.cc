#include "connectors/postgres/source/router.h"

#include <algorithm>

namespace tailrace::postgres {

void Router::describe(Relation relation, Xid xid) {
  Described& described = relations_[relation.oid];
  if (!described.relation || *described.relation != relation) {
    described.relation = std::make_shared<const Relation>(std::move(relation));
  }
  described.xid = xid;
  described.route.reset();
  described_before_ = std::exchange(described_last_, &described);
}

bool Router::note_row(std::string_view message) {
  const Oid relation = relation_of_row(message);
  // With publish_via_partition_root, a partition is described right after its table.
  if (described_before_ != nullptr && described_before_->relation->oid == relation) {
    const RelationPtr& partition = described_last_->relation;
    described_before_->new_partitions.push_back(partition->oid);
    described_before_->partial_partitions[partition->oid] = partition;
    if (partition->identity == 'f') described_before_->partial_partitions.erase(partition->oid);
  }
  Use* found = use(relation);
  if (found != nullptr && message.front() != 'I') found->has_old_rows = true;
  return found != nullptr;
}

bool Router::note_truncation(Oid relation, std::uint64_t rows_before) {
  Use* found = use(relation);
  if (found == nullptr) return false;
  *found = {.described = found->described,
            .relation = found->relation,
            .is_truncated = true,
            .first_row = rows_before};
  return true;
}

Result<std::vector<Oid>> Router::route(Xid xid, SchemaChange& change) {
  const auto may_have_types = [](const auto& entry) {
    const std::optional<Route>& route = entry.second.described->route;
    return !route || route->has_user_types;
  };
  if (std::ranges::any_of(uses_, may_have_types)) TRY(watch_.check_types(xid));
  if (watch_.take_type_news()) forget_routes();
  std::vector<Oid> new_partitions;
  for (auto& [oid, use] : uses_) {
    std::optional<Route>& route = use.described->route;
    // A rename makes the server describe only the renamed relation again.
    if (route && route->goes_by_names(use.has_old_rows)) {
      route.reset();
      use.described->xid = xid;
    }
    if (!route || !is_current(*route)) TRY(find_route(use, new_partitions, change));
  }
  for (const auto& [oid, use] : uses_) {
    const Route& route = use.route();
    // Two partitions of one table may have been written on each side of an ALTER TABLE.
    const bool is_lost =
        use.is_mixed || !is_current(route) || (use.has_old_rows && !route.finds_old_rows);
    if (route.table && is_lost) tables_.suspend(route.oid, change);
  }
  return new_partitions;
}

bool Router::may_misspell_keys() const {
  return std::ranges::any_of(
      uses_, [](const auto& entry) { return entry.second.route().may_misspell_key(); });
}

std::shared_ptr<const SchemaChange> Router::settle(SchemaChange& change) {
  std::map<Oid, std::set<Oid>> truncated;
  for (auto& [oid, use] : uses_) {
    const Route& route = use.route();
    use.is_skipped = !route.table || tables_.find(route.oid) == nullptr;
    if (use.is_skipped) continue;
    use.is_in_doubt = tables_.is_in_doubt(route.oid);
    if (use.is_truncated) truncated[route.oid].insert(oid);
  }
  std::shared_ptr<SchemaChange> truncation;
  for (const auto& [table, relations] : truncated) {
    std::set<Oid> empty = relations;
    for (const auto& [oid, use] : uses_) {
      if (use.is_new_partition) empty.insert(oid);
    }
    if (!relations.contains(table) && !tables_.are_all_partitions(table, empty)) {
      tables_.note_truncated(table, relations, change);
      continue;
    }
    if (!truncation) truncation = std::make_shared<SchemaChange>();
    truncation->steps.push_back(
        {.kind = TableChange::Kind::kTruncate, .before = *tables_.find(table)});
  }
  return truncation;
}

void Router::forget_routes() {
  for (auto& [oid, described] : relations_) described.route.reset();
}

Router::Use* Router::use(Oid relation) {
  described_before_ = described_last_ = nullptr;
  Use& found = uses_[relation];
  if (found.described == nullptr) {
    const auto described = relations_.find(relation);
    if (described == relations_.end()) return nullptr;
    found.described = &described->second;
  }
  if (found.relation != found.described->relation) {
    found.is_mixed = found.is_mixed || found.relation;
    found.relation = found.described->relation;
  }
  return &found;
}

bool Router::is_current(const Route& route) const {
  const TablePtr* table = route.table ? tables_.find(route.oid) : nullptr;
  return !route.table || (table != nullptr && *table == route.table);
}

Status Router::find_route(Use& use, std::vector<Oid>& new_partitions, SchemaChange& change) {
  Described& described = *use.described;
  const Oid relation = use.relation->oid;
  const Oid table = tables_.table_of(relation);
  described.route.emplace();
  const std::vector<Oid> partitions = std::exchange(described.new_partitions, {});
  if (table == 0 ? !tables_.has_partitioned_tables() : tables_.find(table) == nullptr) return {};
  const Catalog& look = *TRY(watch_.look_at(table == 0 ? relation : table, described.xid));
  for (const Oid partition : partitions) {
    if (tables_.table_of(partition) == 0) new_partitions.push_back(partition);
    tables_.note_partition(table, partition, described.xid, look, change);
  }
  Route& route = *described.route = tables_.route(*use.relation, look, change);
  route.layout.may_not_be_utf8 = may_not_be_utf8_;
  for (const auto& [oid, partition] : described.partial_partitions) {
    route.finds_old_rows = route.finds_old_rows && route.table && !route.table->key.empty() &&
                           is_identified_by_key(*partition, *route.table);
  }
  use.is_new_partition = table == 0 && tables_.table_of(relation) != 0;
  if (use.is_new_partition) new_partitions.push_back(relation);
  return {};
}

}  // namespace tailrace::postgres
