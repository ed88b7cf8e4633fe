#pragma once

#include <span>
#include <string>

#include "connectors/mysql/sink/dialect.h"
#include "kit/apply/layout.h"

// Values and conditions for one target table. `column` counts in the layout's table.

namespace tailrace::mysql::sink {

// Whether it is ENUM's error value, which only a lax session stores.
bool is_error_value(const Column& column, const Value& value);

// Whether two documents differ only in how numbers are spelt, as [1] and [1.0] do.
bool is_respelt_json(const Value& before, const Value& after);

// Appends what stores `value` in the column.
void append_value(std::string& out, const sql::Layout& layout, std::size_t column,
                  const Value& value);

// Appends the right side of a comparison with the column, in a form that can use an index.
void append_comparand(std::string& out, const sql::Layout& layout, std::size_t column,
                      const Value& value);
// Appends `column = value`.
void append_equality(std::string& out, const sql::Layout& layout, std::size_t column,
                     const Value& value);
// Appends an equality for each column of the key.
void append_key_match(std::string& out, const sql::Layout& layout, const Value* row);

// Appends a condition that holds only if the column has exactly `value`, whatever its collation.
// `expression` is from `append_value`, or has the same result.
void append_exact_match(std::string& out, const sql::Layout& layout, const Dialect& dialect,
                        std::size_t column, const Value& value, std::string_view expression);

// Appends a condition for the rows that any of the predicates matches under the source's
// collations. All have the same columns present. As in a foreign key, NULL equals nothing.
// `prefixes` is as in `sql::Query`.
void append_predicates(std::string& out, const sql::Layout& layout, const Dialect& dialect,
                       std::span<const Value* const> predicates,
                       std::span<const std::size_t> prefixes = {});

// Whether `append_predicates` must convert the column, so that no index serves.
bool is_recollated(const sql::Layout& layout, const Dialect& dialect, std::size_t column);

// Appends a condition for the rows whose key follows `key`, or else does not, and the terms to
// order them by.
void append_key_bound(std::string& out, const sql::Layout& layout, std::span<const Value> key,
                      bool follows);
void append_key_order(std::string& out, const sql::Layout& layout);

}  // namespace tailrace::mysql::sink
