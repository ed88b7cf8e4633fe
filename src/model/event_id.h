#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

// The `Origin::id` of a schema change that several pipelines meet, and that only one may apply to
// the tables that they share. Within a series, each has a higher number than the last.

namespace tailrace {

struct EventId {
  std::string series;
  std::int64_t number = -1;

  [[nodiscard]] std::string serialize() const { return text("event:{}:{}", series, number); }

  // Nothing for any other id.
  static std::optional<EventId> parse(std::string_view id) {
    const std::vector<std::string_view> parts = split(id, ':');
    const auto parsed = parse_number<std::int64_t>(parts.back());
    if (parts.size() != 3 || parts[0] != "event" || !parsed) return std::nullopt;
    return EventId{std::string(parts[1]), *parsed};
  }

  [[nodiscard]] bool is_before(const EventId& other) const {
    return series == other.series && number < other.number;
  }
};

}  // namespace tailrace
