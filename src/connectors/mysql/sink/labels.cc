#include "connectors/mysql/sink/labels.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/bytes.h"
#include "base/characters.h"
#include "base/text.h"
#include "connectors/mysql/values/sql_text.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"

namespace tailrace::mysql::sink {
namespace {

using Fit = sql::Dialect::Fit;

constexpr std::size_t kLabelsPerQuery = 500;

// The catalog spells only these reliably.
bool is_plain(std::string_view label) {
  return std::ranges::all_of(label,
                             [](char c) { return c >= ' ' && c <= '~' && c != '\'' && c != '\\'; });
}

std::multiset<std::string> in_lower_case(const std::vector<std::string>& labels) {
  std::multiset<std::string> lowered;
  for (const std::string& label : labels) lowered.insert(to_lower(label));
  return lowered;
}

bool has_twins(const std::vector<std::string>& labels) {
  const std::multiset<std::string> lowered = in_lower_case(labels);
  return std::ranges::adjacent_find(lowered) != lowered.end();
}

bool may_confuse(const Column& source, const Column& target) {
  const bool compares_bytes =
      target.charset.empty() || target.charset == "binary" || target.collation.ends_with("_bin");
  return has_labels(source) && has_labels(target) && !compares_bytes &&
         !(std::ranges::all_of(source.labels, is_ascii) && is_ascii(target.native_type));
}

// Two labels of either column that the target's collation takes for equal, or nothing.
Result<std::string> find_confusion(Connection& connection, const Column& source,
                                   const Column& target) {
  std::map<std::string, std::string> labels;  // One of each set of twins.
  for (const auto& list : {source.labels, read_labels(target.native_type)}) {
    for (const std::string& label : list) {
      if (is_utf8(label)) labels.emplace(to_lower(label), label);
    }
  }
  std::map<std::string, std::string> by_weight;
  for (const auto& some : labels | std::views::values | std::views::chunk(kLabelsPerQuery)) {
    std::string query;
    for (const std::string& label : some) {
      query += query.empty() ? "SELECT WEIGHT_STRING(CONVERT(" : ",WEIGHT_STRING(CONVERT(";
      append_string_literal(query, label);
      query += text(" USING {}) COLLATE {})", quote_identifier(target.charset),
                    quote_identifier(target.collation));
    }
    const std::vector<TextRow> rows = TRY(connection.query(query));
    for (const auto& [label, weight] : std::views::zip(some, rows.at(0))) {
      if (!weight) continue;  // Its character set cannot hold the label, which is then refused.
      const auto [first, is_new] = by_weight.emplace(*weight, label);
      if (!is_new) return text("'{}' and '{}'", first->second, label);
    }
  }
  return "";
}

}  // namespace

bool has_twin_labels(const Table& table) {
  return std::ranges::any_of(table.columns, has_twins, &Column::labels);
}

bool holds_twin_labels(const Column& target) {
  return has_labels(target) && has_twins(read_labels(target.native_type));
}

Fit fit_labels(const Column& source, const Column& target) {
  const std::vector<std::string> listed = read_labels(target.native_type);
  const std::set<std::string> exact(listed.begin(), listed.end());
  const std::multiset<std::string> in_source = in_lower_case(source.labels);
  const std::multiset<std::string> in_target = in_lower_case(listed);
  Fit fit = Fit::kAll;
  for (std::size_t i = 0; i < source.labels.size(); ++i) {
    const std::string& label = source.labels[i];
    const std::size_t found = exact.count(label);
    // A strict session refuses it if it is missing, and not merely misspelt.
    if (found == 0 && !is_plain(label)) continue;
    if (in_source.count(to_lower(label)) > 1) {
      if (i >= listed.size() || listed[i] != label) return Fit::kLossy;
    } else if (in_target.count(to_lower(label)) > found && target.collation.ends_with("_ci")) {
      return Fit::kLossy;
    } else if (found == 0) {
      fit = Fit::kChecked;
    }
  }
  return fit;
}

bool may_confuse_labels(const sql::Layout& layout) {
  return std::ranges::any_of(std::views::iota(0UZ, layout.places.size()), [&](std::size_t i) {
    return may_confuse(layout.table->columns[i], layout.places[i].definition);
  });
}

Status require_distinct_labels(Connection& connection, const sql::Layout& layout) {
  for (const auto& [source, place] : std::views::zip(layout.table->columns, layout.places)) {
    const Column& target = place.definition;
    if (!may_confuse(source, target)) continue;
    const std::string pair = TRY(find_confusion(connection, source, target));
    if (pair.empty()) continue;
    return fail(ErrorKind::kRejected,
                text("column {} of target table {} cannot tell the labels {} apart", target.name,
                     layout.table->name.display(), pair),
                "Give it all of the source's labels, and the collation utf8mb4_bin.");
  }
  return {};
}

}  // namespace tailrace::mysql::sink
