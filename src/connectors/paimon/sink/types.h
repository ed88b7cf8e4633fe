#pragma once

#include <optional>

#include "connectors/paimon/format/field_type.h"
#include "model/schema.h"

// Between a source's columns and values, and Paimon's fields and cells.

namespace tailrace::paimon {

// The nullable type that a new field gets.
FieldType natural_type(const Column& column);

// Whether `type` has a form for the column's values. It may be too narrow for some.
bool can_store(const Column& column, const FieldType& type);
// Whether its only misfits are those that the natural type has too, such as zero dates.
bool holds_all(const Column& column, const FieldType& type);

// Nothing unless `type` holds exactly that value, which is neither null nor absent. A text or a
// byte string shares its bytes with `value`.
std::optional<Value> to_cell(const Value& value, const Column& column, const FieldType& type,
                             Arena& arena);
// The inverse. A cell that no value becomes gives one that equals none of the column's.
Value from_cell(const Value& cell, const Column& column, const FieldType& type, Arena& arena);

}  // namespace tailrace::paimon
