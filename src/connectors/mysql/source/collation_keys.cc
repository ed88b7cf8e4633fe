#include "connectors/mysql/source/collation_keys.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "connectors/mysql/values/sql_text.h"

namespace tailrace::mysql {
namespace {

using Keys = CollationKeys::Keys;

constexpr std::size_t kTextsPerQuery = 200;
constexpr char kFirstPrintable = ' ';
constexpr char kLastPrintable = '~';

// The weights of these disagree with their comparisons. Big5's, for one, are the same for all
// characters with as many strokes.
constexpr auto kMisweighedCollations = std::to_array<std::string_view>(
    {"big5_chinese_ci", "big5_chinese_nopad_ci", "gb18030_chinese_ci", "tis620_thai_ci",
     "tis620_thai_nopad_ci"});

bool is_printable(char c) {
  return c >= kFirstPrintable && c <= kLastPrintable;
}

std::string collated(const Column& column, const Value& value) {
  std::string literal;
  append_literal(literal, column, value);
  return text("CONVERT({} USING {}) COLLATE {}", literal, quote_identifier(column.charset),
              quote_identifier(column.collation));
}

// Nothing if the server refuses.
Result<Keys> weigh(Connection& connection, const Column& column, std::span<const Value> texts) {
  std::vector<std::string> weights;
  while (weights.size() < texts.size()) {
    const auto rest = texts.subspan(weights.size());
    const auto some = rest.first(std::min(rest.size(), kTextsPerQuery));
    std::vector<std::string> cells;
    for (const Value& one : some)
      cells.push_back(text("WEIGHT_STRING({}) w", collated(column, one)));
    const auto rows = connection.query("SELECT " + join(cells, ","));
    if (!rows && rows.error().kind == ErrorKind::kTransient) return std::unexpected(rows.error());
    if (!rows || rows->empty()) return std::nullopt;
    for (std::size_t i = 0; i < some.size(); ++i) {
      const std::optional<std::string>& weight = rows->front()[i];
      if (!weight && !some[i].bytes().empty()) return std::nullopt;
      weights.push_back(weight.value_or(""));
    }
  }
  return weights;
}

std::string add_up(std::span<const std::string> ascii_weights, std::string_view printable) {
  std::string weight;
  for (const char c : printable) weight += ascii_weights[c - kFirstPrintable];
  return weight;
}

}  // namespace

Result<CollationKeys::Traits> CollationKeys::measure(Connection& connection, const Column& column) {
  if (std::ranges::contains(kMisweighedCollations, column.collation)) return Traits();
  std::string characters;
  for (char c = kFirstPrintable; c <= kLastPrintable; ++c) characters += c;
  // A language that takes two letters for one, as Czech does "ch", shows it somewhere in this.
  std::string pairs;
  for (const char first : characters) {
    for (const char second : characters) pairs += {first, second};
  }
  std::vector<Value> probes;
  for (const char& c : characters) probes.push_back(Value::of_text({&c, 1}));
  probes.push_back(Value::of_text("xx"));
  probes.push_back(Value::of_text(pairs));
  Keys weights = TRY(weigh(connection, column, probes));
  if (!weights) return Traits();
  const bool has_one_level = add_up(*weights, "xx") == (*weights)[characters.size()];
  const bool adds_up = add_up(*weights, pairs) == weights->back();
  const bool pads = TRY(connection.query_value(
                        text("SELECT {} = 'x '", collated(column, Value::of_text("x"))))) == "1";
  // Where the weights of accents and case follow those of all letters, padding is not at the end.
  Traits traits{.is_usable = has_one_level || !pads, .padding = pads ? weights->front() : ""};
  weights->resize(characters.size());
  if (adds_up) traits.ascii_weights = std::move(*weights);
  return traits;
}

Result<Keys> CollationKeys::of(Connection& connection, const Column& column,
                               std::span<const Value> texts) {
  if (!traits_.contains(column.collation)) {
    traits_.emplace(column.collation, TRY(measure(connection, column)));
  }
  const Traits& traits = traits_.at(column.collation);
  if (!traits.is_usable) return std::nullopt;
  const auto is_known = [&](const Value& one) {
    return !traits.ascii_weights.empty() && one.kind() == Value::Kind::kText &&
           std::ranges::all_of(one.bytes(), is_printable);
  };
  std::vector<Value> unknown;
  for (const Value& one : texts) {
    if (!one.has_bytes()) return std::nullopt;
    // InnoDB stores a CHAR padded, so it may match a parent that NO PAD would tell it from.
    if (column.fixed && traits.padding.empty() && one.bytes().ends_with(' ')) return std::nullopt;
    if (!is_known(one)) unknown.push_back(one);
  }
  Keys weighed = TRY(weigh(connection, column, unknown));
  if (!weighed) return std::nullopt;
  std::vector<std::string> keys;
  keys.reserve(texts.size());
  auto next = weighed->begin();
  for (const Value& one : texts) {
    std::string& key = keys.emplace_back(is_known(one) ? add_up(traits.ascii_weights, one.bytes())
                                                       : std::move(*next++));
    while (!traits.padding.empty() && key.ends_with(traits.padding)) {
      key.resize(key.size() - traits.padding.size());
    }
  }
  return keys;
}

}  // namespace tailrace::mysql
