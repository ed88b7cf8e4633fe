#pragma once

#include <optional>
#include <string_view>

#include "model/schema.h"

// Which type holds the values of two others. That depends on the limits of the engine in whose
// words they are declared.

namespace tailrace {

bool have_same_type(const Column& left, const Column& right);

// A column whose type holds every value of both exactly, if there is one. Only the members that
// `have_same_type` compares, and those derived from them, mean anything.
std::optional<Column> common_type(const Column& first, const Column& second,
                                  std::string_view dialect);

// Whether it is declared as text or bytes of any size, which not every target can give a default.
bool is_large_object(const Column& column);

}  // namespace tailrace
