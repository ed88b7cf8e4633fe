#include "model/selection.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/json.h"
#include "base/text.h"

namespace tailrace {
namespace {

constexpr auto kNone = std::string_view::npos;

// The dot between database and table: the first that no backslash makes literal.
std::size_t find_separator(std::string_view pattern) {
  for (std::size_t i = 0; i < pattern.size(); i += pattern[i] == '\\' ? 2 : 1) {
    if (pattern[i] == '.') return i;
  }
  return kNone;
}

// A pattern that starts with this takes ASCII letters in either case.
constexpr std::string_view kAnyCase = "(?i)";

}  // namespace

bool table_glob_matches(std::string_view pattern, const TableName& name) {
  const bool any_case = pattern.starts_with(kAnyCase);
  if (any_case) pattern.remove_prefix(kAnyCase.size());
  const auto matches = [any_case](std::string_view glob, std::string_view part) {
    return any_case ? glob_matches(to_lower(glob), to_lower(part)) : glob_matches(glob, part);
  };
  const std::size_t dot = find_separator(pattern);
  if (dot == kNone) return matches(pattern, name.table);
  return matches(pattern.substr(0, dot), name.database) &&
         matches(pattern.substr(dot + 1), name.table);
}

Result<Selection> Selection::compile(Rules rules) {
  Selection selection;
  for (const std::string& pattern : rules.regexes) {
    auto regex = std::make_shared<const re2::RE2>(pattern, re2::RE2::Quiet);
    if (!regex->ok()) {
      return fail(ErrorKind::kConfig,
                  text("--tables-regex '{}' is malformed: {}", pattern, regex->error()),
                  "It takes RE2's syntax, as in 'shop\\.order_[0-9]+'.");
    }
    selection.regexes_.push_back(std::move(regex));
  }
  selection.typed_ = rules;
  selection.rules_ = std::move(rules);
  return selection;
}

Selection Selection::for_lower_case_names() const {
  Selection folded = *this;
  folded.rules_.database = to_lower(rules_.database);
  for (std::string& pattern : folded.rules_.tables) pattern = to_lower(pattern);
  for (std::string& pattern : folded.rules_.exclude) pattern = to_lower(pattern);
  for (auto& regex : folded.regexes_) {
    regex = std::make_shared<const re2::RE2>("(?i)" + regex->pattern(), re2::RE2::Quiet);
  }
  return folded;
}

bool Selection::contains(const TableName& name) const {
  if (name.table.starts_with("_tailrace")) return false;
  const bool at_home = rules_.database.empty() || rules_.database == name.database;
  const auto glob = [&](const std::string& pattern) {
    return (at_home || find_separator(pattern) != kNone) && table_glob_matches(pattern, name);
  };
  const auto regex = [&](const auto& pattern) {
    return re2::RE2::FullMatch(name.display(), *pattern);
  };
  if (std::ranges::any_of(rules_.exclude, glob)) return false;
  if (rules_.tables.empty() && regexes_.empty()) return at_home;
  return std::ranges::any_of(rules_.tables, glob) || std::ranges::any_of(regexes_, regex);
}

bool Selection::may_contain_database(std::string_view database) const {
  const bool at_home = rules_.database.empty() || rules_.database == database;
  if (!regexes_.empty()) return true;
  if (rules_.tables.empty()) return at_home;
  return std::ranges::any_of(rules_.tables, [&](std::string_view pattern) {
    const std::size_t dot = find_separator(pattern);
    return dot == kNone
               ? at_home
               : table_glob_matches(pattern.substr(0, dot), {.table = std::string(database)});
  });
}

Result<Selection> Selection::parse(std::string_view serialized) {
  const Json json = TRY(Json::parse(serialized));
  return compile({json["database"].string(), json["tables"].strings(), json["regexes"].strings(),
                  json["exclude"].strings()});
}

std::string Selection::serialize() const {
  return Json()
      .set("database", typed_.database)
      .set("tables", Json::of_strings(typed_.tables))
      .set("regexes", Json::of_strings(typed_.regexes))
      .set("exclude", Json::of_strings(typed_.exclude))
      .dump();
}

}  // namespace tailrace
