#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "model/schema.h"

// Questions about columns that sources, sinks and the pipeline ask alike.

namespace tailrace {

inline bool is_number(const Column& column) {
  return column.type == Type::kInteger || column.type == Type::kDecimal ||
         column.type == Type::kFloat || column.type == Type::kDouble;
}

inline bool is_boolean(const Column& column) {
  return column.logical_type == LogicalType::kBoolean;
}

// Whether the source finds two values of this column equal only if their bytes are.
inline bool compares_by_bytes(const Column& column) {
  return column.type != Type::kText || column.collation.empty() ||
         column.ignored == IgnoredDifferences{.nothing_else = true};
}

inline bool has_labels(const Column& column) {
  return column.type == Type::kEnum || column.type == Type::kSet;
}

inline bool has_date(const Column& column) {
  return column.type == Type::kDate || column.type == Type::kDateTime ||
         column.type == Type::kTimestamp;
}

// Then `scale` counts the digits of a second's fraction.
inline bool has_time(const Column& column) {
  return column.type == Type::kTime || column.type == Type::kDateTime ||
         column.type == Type::kTimestamp;
}

inline std::vector<std::size_t> all_columns(const Table& table) {
  std::vector<std::size_t> columns(table.columns.size());
  std::ranges::iota(columns, 0);
  return columns;
}

// Those whose values in the row are not absent.
inline std::vector<std::size_t> present_columns(const Table& table, const Value* row) {
  std::vector<std::size_t> columns;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (!row[i].is_absent()) columns.push_back(i);
  }
  return columns;
}

// Whether no value of the row's key is absent.
inline bool has_key(const Table& table, const Value* row) {
  return std::ranges::none_of(table.key, [row](std::size_t i) { return row[i].is_absent(); });
}

inline std::vector<std::string> key_names(const Table& table) {
  std::vector<std::string> names;
  names.reserve(table.key.size());
  for (const std::size_t column : table.key) names.push_back(table.columns[column].name);
  return names;
}

inline bool has_action(const ForeignKey& key) {
  return key.on_delete != ForeignKey::Action::kNone || key.on_update != ForeignKey::Action::kNone;
}

}  // namespace tailrace
