#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/shape/digest.h"
#include "engine/shape/filter.h"
#include "engine/shape/shape_options.h"
#include "model/selection.h"
#include "model/sink.h"

namespace tailrace::shaping {

struct Rule {
  std::string label;   // The option and its left side, for messages. It holds no secret.
  std::string tables;  // For `table_glob_matches`, or a regular expression between slashes.
  std::optional<Selection> regex;

  [[nodiscard]] bool matches(const TableName& name) const {
    return regex ? regex->contains(name) : table_glob_matches(tables, name);
  }
};

struct Route : Rule {
  TableName target;  // A part that is empty is not changed.
  bool merges = false;
};

struct ColumnRule : Rule {
  // Where several of the last three meet, the later kind wins.
  enum class Kind { kRename, kHmac, kNull, kDrop };

  Kind kind = Kind::kDrop;
  std::string column;  // A glob in lower case.
  std::string new_name;
  std::shared_ptr<Hmac> hmac;

  [[nodiscard]] bool hides() const { return kind != Kind::kRename; }
};

struct FilterRule : Rule {
  Condition condition;
};

// Where a source table's rows go.
struct Placement {
  TableName name;
  bool merged = false;
  const Route* route = nullptr;
};

// The user's rules, parsed, and the sink that they are for.
struct Rules {
  static Result<Rules> parse(const ShapeOptions& options, const SinkTraits& sink);

  [[nodiscard]] Placement place(const TableName& source) const;
  // The same for all names that the sink takes for one table.
  [[nodiscard]] TableName identity(const TableName& target) const;

  std::vector<Route> routes;
  std::vector<ColumnRule> columns;
  std::vector<FilterRule> filters;
  bool keys_disjoint = false;
  bool reloads_on_change = false;
  DdlPolicy on_ddl = DdlPolicy::kApply;
  SinkTraits sink;
  std::unique_ptr<SourceLookup> lookup;
  bool can_read_tables = true;  // False for a source that has only a log.
};

// Whether the glob can match more than one name.
bool has_wildcard(std::string_view glob);

}  // namespace tailrace::shaping
