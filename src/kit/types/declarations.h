#pragma once

#include <cstdint>
#include <string>

#include "model/schema.h"

// Translates between a column's declaration, which is in its source's words, and the model's terms.

namespace tailrace {

// Sets `logical_type` and `ignored` from `type`, `native_type` and `collation`. Call it after
// setting any of those three. The two are not stored, and `parse_table` derives them in the same
// way, so a stored definition equals the one that its source describes.
void interpret_declaration(Column& column);

// The columns of text that the pipeline adds to a target. Every sink can create them, whatever the
// dialect of their table. Letters in different cases are different in both.
Column fixed_ascii_column(std::string name, std::uint64_t characters);
Column unicode_column(std::string name, std::uint64_t most_characters);

// The same for two columns that the source compares alike. Checkpoints hold a hash of it.
std::string comparison_name(const Column& column);

// How a number is written in a condition.
struct NumberLiteral {
  bool is_quoted = false;
  bool is_in_list = false;  // Of several, after IN.
};

// Whether the source rounds the literal to the type of a kFloat column before it compares them.
// Otherwise it widens the column's value, and a stored 0.1 is more than the literal 0.1.
bool rounds_to_float(const Table& table, const Column& column, NumberLiteral literal);

}  // namespace tailrace
