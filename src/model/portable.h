#pragma once

#include <cstdint>
#include <string_view>

#include "model/schema.h"

// The values and bounds that only some engines have. Every source keeps to this, and every sink
// either holds such a value exactly or stops at it.
//
// - A sink of another engine than `Table::dialect` goes by `type`, `logical_type`, `length` and
//   `scale` alone.
// - A `length` of 0 means no bound, for kText, kBinary, kJson and kDecimal. A kText with no
//   `collation` is in UTF-8, and any other `length` of it counts characters.
// - A kDecimal with no bound keeps each value's own scale, in plain digits with no exponent. A
//   bounded one has 0 <= `scale` <= `length`. Either may hold NaN, Infinity or -Infinity, so spelt.
// - kFloat and kDouble may hold the infinities, and one NaN: `std::numeric_limits::quiet_NaN`.
// - Times have up to nine digits of fraction. A date or date-time may be `infinity` or `-infinity`,
//   have a year of five digits or more, or end in ` BC`.
// - kTimestamp is an instant of any year. A type whose zone is part of the value is kText.
// - kJson is a document that the source has normalised. One that it keeps as typed is kText.
// - Every other type is kText, as the source prints it, and has a `LogicalType`. That includes an
//   enumeration whose labels can change with no trace in the log.

namespace tailrace {

// Whether each value has a scale of its own.
inline bool is_unbounded_decimal(const Column& column) {
  return column.type == Type::kDecimal && column.length == 0;
}

// False for NaN and the infinities.
inline bool is_finite_decimal(std::string_view digits) {
  return !digits.ends_with('N') && !digits.ends_with('y');
}

// Whether a date or date-time lies in the years 0000 to 9999 of our era.
inline bool has_ordinary_year(std::string_view date) {
  return date.size() >= 10 && date[4] == '-' && !date.ends_with('C');
}

}  // namespace tailrace
