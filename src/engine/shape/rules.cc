#include "engine/shape/rules.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace tailrace::shaping {
namespace {

constexpr auto kNone = std::string_view::npos;

// Splits at each `separator` that no backslash makes literal, at most `limit` times.
std::vector<std::string> split_unescaped(std::string_view input, char separator,
                                         std::size_t limit = kNone) {
  std::vector<std::string> parts(1);
  for (std::size_t i = 0; i < input.size(); ++i) {
    if (input[i] == separator && parts.size() <= limit) {
      parts.emplace_back();
      continue;
    }
    if (input[i] == '\\' && i + 1 < input.size()) parts.back() += input[i++];
    parts.back() += input[i];
  }
  return parts;
}

std::string unescape(std::string_view input) {
  std::string result;
  for (std::size_t i = 0; i < input.size(); ++i) {
    if (input[i] == '\\' && i + 1 < input.size()) ++i;
    result += input[i];
  }
  return result;
}

// The parts of a dotted name, or none unless there are `least` or one more, and none is empty.
std::vector<std::string> name_parts(std::string_view name, std::size_t least) {
  std::vector<std::string> parts = split_unescaped(trim(name), '.');
  for (const std::string& part : parts) {
    if (part.empty()) return {};
  }
  if (parts.size() != least && parts.size() != least + 1) return {};
  return parts;
}

struct Sides {
  std::string left;
  std::string right;
};

Sides split_sides(std::string_view rule) {
  const std::vector<std::string> parts = split_unescaped(rule, '=', 1);
  return {std::string(trim(parts[0])), parts.size() > 1 ? parts[1] : ""};
}

// Nothing unless `tables` is a regular expression between slashes.
Result<std::optional<Selection>> compile_regex(std::string_view tables, std::string_view label) {
  if (tables.size() < 3 || !tables.starts_with('/') || !tables.ends_with('/')) return std::nullopt;
  auto regex = Selection::compile({.regexes = {std::string(tables.substr(1, tables.size() - 2))}});
  if (regex) return std::move(*regex);
  return fail(ErrorKind::kConfig, text("{} has a malformed regular expression", label),
              regex.error().advice);
}

Result<Route> parse_route(std::string_view rule, const SinkTraits& sink) {
  const auto malformed = [&](std::string_view cause) {
    return fail(ErrorKind::kConfig, text("--route '{}' {}", rule, cause),
                "Routes look like 'shop.orders=dw.orders', 'shop.order_*=orders' or "
                "'shop.*=dw.*'.");
  };
  const Sides sides = split_sides(rule);
  const std::vector<std::string> from = name_parts(sides.left, 1);
  const std::vector<std::string> to = name_parts(sides.right, 1);
  Route route{{text("--route '{}'", rule), sides.left}};
  route.regex = TRY(compile_regex(route.tables, route.label));
  if ((from.empty() && !route.regex) || to.empty()) return malformed("is not SOURCE=TARGET");
  const bool keeps_table = to.size() == 2 && to[1] == "*";
  if (has_wildcard(to[0]) || (!keeps_table && has_wildcard(to.back()))) {
    return malformed("has a wildcard in its target, where only DATABASE.* may have one");
  }
  if (sink.has_databases) route.target.database = to.size() == 2 ? unescape(to[0]) : sink.database;
  if (!keeps_table) route.target.table = unescape(to.back());
  if (to_lower(route.target.table).starts_with("_tailrace")) {
    return malformed("has a target that starts with _tailrace, which is reserved");
  }
  route.merges = !keeps_table && (route.regex || has_wildcard(sides.left));
  if (route.merges && sink.has_databases && route.target.database.empty() && from.size() == 2 &&
      has_wildcard(from[0])) {
    return malformed("merges tables of several databases, so its target must name a database");
  }
  return route;
}

// Nothing if `name` is not [DATABASE.]TABLE.COLUMN.
std::optional<ColumnRule> parse_column(std::string_view option, std::string_view name,
                                       ColumnRule::Kind kind) {
  std::vector<std::string> parts = name_parts(name, 2);
  if (parts.empty()) return std::nullopt;
  const std::string column = to_lower(parts.back());
  parts.pop_back();
  return ColumnRule{{text("{} {}", option, trim(name)), join(parts, ".")}, kind, column};
}

Result<ColumnRule> parse_drop(std::string_view rule) {
  const auto parsed = parse_column("--drop-column", rule, ColumnRule::Kind::kDrop);
  if (parsed && split_unescaped(rule, '=').size() == 1) return *parsed;
  return fail(ErrorKind::kConfig,
              text("--drop-column '{}' is not just DATABASE.TABLE.COLUMN", split_sides(rule).left),
              "Write it like --drop-column crm.users.ssn, once for each column.");
}

Result<ColumnRule> parse_rename(std::string_view rule) {
  const Sides sides = split_sides(rule);
  auto parsed = parse_column("--rename-column", sides.left, ColumnRule::Kind::kRename);
  const std::string_view new_name = trim(sides.right);
  if (!parsed || new_name.empty() || split_unescaped(new_name, '.').size() > 1) {
    return fail(ErrorKind::kConfig,
                text("--rename-column '{}' is not DATABASE.TABLE.COLUMN=NAME", rule),
                "Write it like --rename-column crm.users.tel=phone.");
  }
  parsed->new_name = unescape(new_name);
  return *parsed;
}

// A slip can put the key anywhere in the rule, so errors quote only a left side that is sound.
Result<ColumnRule> parse_mask(std::string_view rule, std::size_t number) {
  constexpr std::string_view kHmac = "hmac:";
  const std::string advice =
      "Write it like --mask crm.users.phone=null or --mask 'crm.users.phone=hmac:${KEY}'.";
  const Sides sides = split_sides(rule);
  auto parsed = parse_column("--mask", sides.left, ColumnRule::Kind::kNull);
  if (!parsed || trim(sides.right).empty() || to_lower(sides.left).contains(kHmac)) {
    return fail(ErrorKind::kConfig,
                text("--mask number {} is not DATABASE.TABLE.COLUMN=METHOD", number), advice);
  }
  if (equal_ignoring_case(trim(sides.right), "null")) return *parsed;
  const std::string_view method(trim(sides.right).begin(), std::string_view(sides.right).end());
  if (!equal_ignoring_case(method.substr(0, kHmac.size()), kHmac) || trim(method).size() <= 5) {
    return fail(ErrorKind::kConfig,
                text("{} has a method that is neither null nor hmac:KEY", parsed->label), advice);
  }
  parsed->kind = ColumnRule::Kind::kHmac;
  parsed->hmac = TRY(Hmac::create(method.substr(kHmac.size())));
  return *parsed;
}

Result<FilterRule> parse_filter(std::string_view rule, std::size_t number) {
  const Sides sides = split_sides(rule);
  Rule tables{"--filter " + sides.left, sides.left};
  tables.regex = TRY(compile_regex(tables.tables, tables.label));
  constexpr std::string_view kAnyCase = "(?i)";
  const std::string glob =
      sides.left.substr(sides.left.starts_with(kAnyCase) ? kAnyCase.size() : 0);
  const bool is_glob = !name_parts(glob, 1).empty() && glob.find_first_of("<>!'\"(") == kNone;
  if ((!tables.regex && !is_glob) || trim(sides.right).empty()) {
    return fail(ErrorKind::kConfig, text("--filter number {} is not TABLE=CONDITION", number),
                "Write it like --filter 'shop.orders=total > 10'.");
  }
  Condition condition = TRY(within(tables.label, Condition::parse(sides.right)));
  return FilterRule{std::move(tables), std::move(condition)};
}

void match_lower_case_names(Rule& rule) {
  rule.tables = to_lower(rule.tables);
  if (rule.regex) rule.regex = rule.regex->for_lower_case_names();
}

// Several routes to one table are a merge as well.
void mark_shared_targets(Rules& rules) {
  std::map<TableName, std::vector<Route*>> by_target;
  for (Route& route : rules.routes) {
    if (route.target.table.empty()) continue;
    TableName target = route.target;
    if (rules.sink.has_databases && target.database.empty()) {
      const std::vector<std::string> from = name_parts(route.tables, 1);
      if (from.size() == 2) target.database = unescape(from[0]);
    }
    by_target[rules.identity(target)].push_back(&route);
  }
  for (const auto& [target, routes] : by_target) {
    bool shared = false;
    for (const Route* route : routes) shared = shared || route->tables != routes[0]->tables;
    for (Route* route : routes) route->merges = route->merges || shared;
  }
}

}  // namespace

bool has_wildcard(std::string_view glob) {
  return split_unescaped(glob, '*').size() > 1 || split_unescaped(glob, '?').size() > 1;
}

Result<Rules> Rules::parse(const ShapeOptions& options, const SinkTraits& sink) {
  Rules rules{.keys_disjoint = options.keys_disjoint,
              .reloads_on_change = options.reloads_on_rule_change,
              .on_ddl = options.on_ddl,
              .sink = sink};
  for (const std::string& rule : options.routes) {
    rules.routes.push_back(TRY(parse_route(rule, sink)));
  }
  for (const std::string& rule : options.drop_columns) {
    rules.columns.push_back(TRY(parse_drop(rule)));
  }
  for (const std::string& rule : options.rename_columns) {
    rules.columns.push_back(TRY(parse_rename(rule)));
  }
  for (std::size_t i = 0; i < options.masks.size(); ++i) {
    rules.columns.push_back(TRY(parse_mask(options.masks[i], i + 1)));
  }
  for (std::size_t i = 0; i < options.filters.size(); ++i) {
    rules.filters.push_back(TRY(parse_filter(options.filters[i], i + 1)));
  }
  if (options.lower_case_names) {
    std::ranges::for_each(rules.routes, match_lower_case_names);
    std::ranges::for_each(rules.columns, match_lower_case_names);
    std::ranges::for_each(rules.filters, match_lower_case_names);
  }
  mark_shared_targets(rules);
  return rules;
}

Placement Rules::place(const TableName& source) const {
  Placement placement{source};
  if (!sink.has_databases || !sink.database.empty()) {
    placement.name.database = sink.has_databases ? sink.database : "";
  }
  for (const Route& route : routes) {
    if (!route.matches(source)) continue;
    if (!route.target.database.empty()) placement.name.database = route.target.database;
    if (!route.target.table.empty()) placement.name.table = route.target.table;
    placement.merged = route.merges;
    placement.route = &route;
    break;
  }
  return placement;
}

TableName Rules::identity(const TableName& target) const {
  if (!sink.names_ignore_case) return target;
  return {to_lower(target.database), to_lower(target.table)};
}

}  // namespace tailrace::shaping
