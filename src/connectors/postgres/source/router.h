#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "connectors/postgres/source/catalog_watch.h"
#include "connectors/postgres/source/table_follower.h"

namespace tailrace::postgres {

// Decides, at each commit, where the transaction's rows go. The server describes a relation again
// before its first change after any DDL, so that is when the catalog is asked what has happened.
class Router {
 public:
  using RelationPtr = std::shared_ptr<const Relation>;

  struct Described {
    RelationPtr relation;
    Xid xid = 0;                 // Of the transaction that it was last described in.
    std::optional<Route> route;  // Nothing until the catalog has been asked.
    // Of the partitions whose rows come under its name: those that the route does not know of yet,
    // and those whose old rows are not whole.
    std::vector<Oid> new_partitions;
    std::map<Oid, RelationPtr> partial_partitions;
  };

  // What the open transaction did to one relation.
  struct Use {
    Described* described = nullptr;
    RelationPtr relation;
    bool is_mixed = false;  // It was altered between two of its changes.
    bool has_old_rows = false;
    bool is_truncated = false;
    std::uint64_t first_row = 0;  // Those before it were truncated.
    // These are set at the commit.
    bool is_new_partition = false;
    bool is_skipped = false;
    bool is_in_doubt = false;

    [[nodiscard]] const Route& route() const { return *described->route; }
  };

  Router(TableFollower& tables, CatalogWatch& watch, bool may_not_be_utf8)
      : tables_(tables), watch_(watch), may_not_be_utf8_(may_not_be_utf8) {}

  void describe(Relation relation, Xid xid);
  // These return false if the relation has not been described.
  bool note_row(std::string_view message);
  bool note_truncation(Oid relation, std::uint64_t rows_before);

  // At the commit, these are called in turn. They add what the pipeline must hear first to
  // `change`. Returns the partitions that it has learnt of.
  Result<std::vector<Oid>> route(Xid xid, SchemaChange& change);
  [[nodiscard]] bool may_misspell_keys() const;
  // Returns the truncations that commit with the transaction; null if there are none.
  std::shared_ptr<const SchemaChange> settle(SchemaChange& change);

  // For a message that `note_row` took.
  [[nodiscard]] const Use& use_of(std::string_view message) const {
    return uses_.at(relation_of_row(message));
  }
  void end_transaction() { uses_.clear(); }
  // For when the tables have changed.
  void forget_routes();

 private:
  Use* use(Oid relation);
  [[nodiscard]] bool is_current(const Route& route) const;
  Status find_route(Use& use, std::vector<Oid>& new_partitions, SchemaChange& change);

  TableFollower& tables_;
  CatalogWatch& watch_;
  const bool may_not_be_utf8_;
  std::map<Oid, Described> relations_;
  // The last two that were described since the last change.
  Described* described_before_ = nullptr;
  Described* described_last_ = nullptr;
  std::map<Oid, Use> uses_;
};

}  // namespace tailrace::postgres
