#pragma once

#include <unordered_map>

#include "connectors/paimon/table/open_table.h"

namespace tailrace::paimon {

// Foreign-key actions that wait, in order, so that all of them cost one pass over their table. An
// action reaches only the rows that were last written before it was queued.
class ActionQueue {
 public:
  struct Action {
    std::size_t number = 0;           // Its place in the queue.
    std::int64_t sequence = 0;        // Of the first record that was added after it.
    std::vector<std::size_t> fields;  // Those that it finds its rows by.
    const Value* assigned = nullptr;  // The cells that it sets, or null if it deletes.
  };

  [[nodiscard]] bool empty() const { return actions_.empty(); }
  [[nodiscard]] std::size_t bytes() const;

  // For the cells that are given to `add`.
  Arena& arena() { return *arena_; }
  // `where` has one row.
  void add(const OpenTable::Filter& where, const Value* assigned, std::int64_t sequence);

  // It matches at least the rows that the actions reach.
  [[nodiscard]] OpenTable::Filter filter() const;
  // The first action to reach a row that was written with that sequence number, or null.
  [[nodiscard]] const Action* first_for(const Value* row, std::int64_t sequence) const;
  // The next to reach the row that `done` has left.
  [[nodiscard]] const Action* next_for(const Value* row, const Action& done) const {
    return find(row, done.number + 1);
  }

 private:
  // The actions that look at the same fields.
  struct Group {
    OpenTable::Filter filter;
    std::unordered_map<std::string, std::vector<std::size_t>> numbers;  // By the encoded cells.
  };

  [[nodiscard]] const Action* find(const Value* row, std::size_t least_number) const;

  std::unique_ptr<Arena> arena_ = std::make_unique<Arena>();
  std::vector<Action> actions_;
  std::vector<Group> groups_;
};

}  // namespace tailrace::paimon
