#include "connectors/postgres/source/object_names.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "connectors/postgres/source/catalog.h"

namespace tailrace::postgres {
namespace {

struct NamingCatalog {
  std::string_view type;
  std::string_view catalog;
  std::string_view schema;
  // It tells of a name that was changed and changed back.
  std::string_view version = "xmin";
};

// A table's own row is written by GRANT and TRUNCATE too, and that of its row type is not.
constexpr auto kNamingCatalogs = std::to_array<NamingCatalog>({
    {"regclass", "pg_class", "relnamespace", "(SELECT xmin FROM pg_type WHERE oid = reltype)"},
    {"regcollation", "pg_collation", "collnamespace"},
    {"regconfig", "pg_ts_config", "cfgnamespace"},
    {"regdictionary", "pg_ts_dict", "dictnamespace"},
    {"regnamespace", "pg_namespace", "oid"},
    {"regoper", "pg_operator", "oprnamespace"},
    {"regoperator", "pg_operator", "oprnamespace"},
    {"regproc", "pg_proc", "pronamespace"},
    {"regprocedure", "pg_proc", "pronamespace"},
    {"regrole", "pg_roles", "0::oid", "0"},
    {"regtype", "pg_type", "typnamespace"},
});
constexpr std::string_view kPrivilege = "aclitem";

bool is_name_type(std::string_view type) {
  return type == kPrivilege || std::ranges::contains(kNamingCatalogs, type, &NamingCatalog::type);
}

// The texts of the elements of an array of any dimensions, or of the fields of a row or a range.
std::vector<std::string> split_items(std::string_view value) {
  const bool has_dimensions = value.starts_with('[') && value.ends_with('}');
  if (has_dimensions) value.remove_prefix(std::min(value.find('{'), value.size() - 1));
  const bool is_array = value.starts_with('{');
  std::vector<std::string> items(1);
  bool is_quoted = false;
  for (std::size_t i = 1; i + 1 < value.size(); ++i) {
    const char c = value[i];
    if (is_quoted && (c == '\\' || (c == '"' && value[i + 1] == '"'))) {
      items.back() += value[++i];
    } else if (c == '"') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && c == ',') {
      items.emplace_back();
    } else if (is_quoted || !is_array || (c != '{' && c != '}')) {
      items.back() += c;
    }
  }
  return items;
}

template <typename Test>
bool holds_at(std::span<const std::size_t> path, std::string_view value, const Test& test) {
  // No name is printed as either of these, which stand for a null.
  if (value.empty() || value == "NULL") return true;
  if (path.empty()) return test(value);
  const std::vector<std::string> items = split_items(value);
  const auto holds = [&](const std::string& item) { return holds_at(path.subspan(1), item, test); };
  if (path.front() == 0) return std::ranges::all_of(items, holds);
  return path.front() <= items.size() && holds(items[path.front() - 1]);
}

}  // namespace

Result<ObjectNames> ObjectNames::read(Connection& connection, const std::string& type) {
  const NamingCatalog& naming = *std::ranges::find(kNamingCatalogs, type, &NamingCatalog::type);
  const Reply reply = TRY(connection.query(
      text("SELECT oid, oid::{}, {} FROM {} WHERE {} NOT IN (SELECT oid FROM pg_namespace WHERE "
           "nspname ~ '^pg_(toast_)?temp_') ORDER BY 1",
           type, naming.version, naming.catalog, naming.schema)));
  ObjectNames names;
  names.type_ = type;
  std::uint64_t digest = 0;
  for (const Reply::Row& row : reply) {
    const auto oid = static_cast<Oid>(row.integer(0));
    const std::string object = text("{} {} {}", oid, row[2], row[1]);
    digest = names.digests_[oid] = XXH3_64bits_withSeed(object.data(), object.size(), digest);
    names.objects_[row.string(1)] = oid;
  }
  return names;
}

NameMark ObjectNames::mark() const {
  if (digests_.empty()) return {type_};
  return {type_, digests_.rbegin()->first, digests_.rbegin()->second};
}

bool ObjectNames::bears_out(const NameMark& mark) const {
  const auto last = digests_.find(mark.last);
  return mark.digest == (last == digests_.end() ? 0 : last->second);
}

bool ObjectNames::has(std::string_view name, Oid last) const {
  if (name == "-") return true;
  // A number that no object has is printed as it is.
  if (const auto number = parse_number<Oid>(name)) {
    return *number <= last && !digests_.contains(*number);
  }
  const auto object = objects_.find(name);
  return object != objects_.end() && object->second <= last;
}

bool NamePlace::has_only_names_up_to(Oid last, std::string_view value) const {
  return holds_at(path, value, [&](std::string_view item) {
    if (!is_privilege) return names->has(item, last);
    // It is `grantee=rights/grantor`, with no grantee for PUBLIC.
    const std::string_view grantee = item.substr(0, item.find('='));
    return (grantee.empty() || names->has(grantee, last)) &&
           names->has(item.substr(item.rfind('/') + 1), last);
  });
}

bool is_of_names(const Column& column) {
  const std::string_view type = column.native_type;
  return is_name_type(type.substr(0, type.find('[')));
}

bool may_change_text(const Column& column) {
  // The row types of the catalog's own tables have no schema in their names.
  return is_of_names(column) || column.native_type.contains('.') ||
         column.native_type.starts_with("pg_");
}

Result<std::map<Oid, std::vector<NamePlace>>> find_name_places(
    Connection& connection, const std::map<Oid, std::shared_ptr<Table>>& tables) {
  std::vector<std::string> columns;
  for (const auto& [oid, table] : tables) {
    for (const Column& column : table->columns) {
      if (may_change_text(column)) columns.push_back(text("({},{})", oid, number_of(column)));
    }
  }
  std::map<Oid, std::vector<NamePlace>> places;
  if (columns.empty()) return places;
  const Reply reply = TRY(connection.query(text(
      R"(WITH RECURSIVE used(relid, number, type, path) AS (
           SELECT attrelid, attnum, atttypid, '' FROM (VALUES {}) wanted(relid, number)
           JOIN pg_attribute ON attrelid = relid::oid AND attnum = number
           UNION ALL
           SELECT relid, number, part, path || step FROM used JOIN pg_type t ON t.oid = type,
           LATERAL (VALUES (t.typbasetype, ''), (t.typelem, ' 0')
             UNION ALL SELECT rngsubtype, ' 0' FROM pg_range
               WHERE t.oid IN (rngtypid, rngmultitypid)
             UNION ALL SELECT atttypid, ' ' || row_number() OVER (ORDER BY attnum) FROM pg_attribute
               WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped) parts(part, step)
           WHERE part <> 0)
         SELECT relid, number, typname, path FROM used JOIN pg_type t ON t.oid = type
         WHERE type < 16384)",
      join(columns, ","))));
  std::map<std::string, std::shared_ptr<const ObjectNames>> names;
  for (const Reply::Row& row : reply) {
    if (!is_name_type(row[2])) continue;
    NamePlace place{.column = static_cast<int>(row.integer(1)),
                    .type = row[2] == kPrivilege ? "regrole" : row.string(2),
                    .is_privilege = row[2] == kPrivilege};
    for (const std::string_view step : split(row[3], ' ')) {
      if (const auto item = parse_number<std::size_t>(step)) place.path.push_back(*item);
    }
    auto& shared = names[place.type];
    if (!shared) {
      shared = std::make_shared<ObjectNames>(TRY(ObjectNames::read(connection, place.type)));
    }
    place.names = shared;
    places[static_cast<Oid>(row.integer(0))].push_back(std::move(place));
  }
  return places;
}

}  // namespace tailrace::postgres
