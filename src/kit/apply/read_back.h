#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "model/change.h"

namespace tailrace::sql {

// Which rows to read back.
struct Query {
  std::span<const Value* const> predicates;  // Any may match. None means every row.
  // For each column, how much of it the predicates compare, as in `Index::Part`. Only a target
  // whose indexes have prefixes is given any.
  std::span<const std::size_t> prefixes;
  std::span<const std::size_t> columns;
  // The keys in (after, last]. Each has a value for each column of the key, or is empty and open.
  std::vector<Value> after;
  std::vector<Value> last;
  std::optional<std::size_t> limit;  // With it, rows come in key order.
};

// Gathers the rows of a query. With a visitor, it hands them over a batch at a time.
class FoundRows {
 public:
  using Visitor = std::function<void(const Batch&)>;

  explicit FoundRows(TablePtr table, Visitor visit = nullptr);

  // A new row to fill in, with every value absent. Earlier rows must be complete.
  Value* add();
  // For the bytes of the newest row.
  Arena& arena() { return batch_->arena; }
  // With a visitor, the newest row may point to bytes that are not in the arena, if `visit_now` is
  // called while they last.
  [[nodiscard]] bool has_visitor() const { return visit_ != nullptr; }
  void visit_now();
  // The rows that no visitor has seen.
  [[nodiscard]] const BatchPtr& batch() const { return batch_; }

 private:
  void start_batch();

  TablePtr table_;
  Visitor visit_;
  BatchPtr batch_;
};

// Whether it is a number in plain digits, or one of the three that are not finite. Nothing else may
// become a kDecimal, whose bytes go into statements as they are.
bool is_decimal_text(std::string_view input);

// The value of a source's column that a wider column of the target holds: 12.50 for 12.5000. Where
// no value would be stored like that, `held` itself, which then equals none.
Value narrow(const Column& source, const Value& held);

}  // namespace tailrace::sql
