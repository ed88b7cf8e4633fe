// The fields of all rows are strung together and hashed once, which costs the server less than half
// of what a hash for each row does. The string can be read in only one way: each field ends with a
// byte that UTF-8 never has, NULL is another such byte, and other bytes come after their length.

#include "connectors/mysql/values/digest.h"

#include <vector>

#include "base/text.h"
#include "connectors/mysql/values/select.h"
#include "connectors/mysql/values/sql_text.h"

namespace tailrace::mysql {
namespace {

// The collation makes whatever they are joined with binary too, so that nothing is converted.
constexpr std::string_view kEnd = "X'FF' COLLATE `binary`";
constexpr std::string_view kNull = "X'FE' COLLATE `binary`";
// A value that may be longer is hashed by itself.
constexpr std::uint64_t kLongestInline = 4096;

class Fields {
 public:
  void add(const Column& column) {
    const std::string name = quote_identifier(column.name);
    std::string selected;
    append_select_expression(selected, column);
    switch (column.type) {
      case Type::kEnum:
      case Type::kSet:
        // The number tells the error value from an empty label, and the text shows a relabelling.
        add_text(column, selected);
        return add_string(column, name);
      case Type::kText:
      case Type::kBinary:
        if (column.length == 0 || column.length > kLongestInline) return add_hash(column, name);
        return add_string(column, name);
      case Type::kGeometry:
      case Type::kJson:
      case Type::kVector:
        return add_hash(column, name);
      default:
        return add_text(column, selected);
    }
  }

  [[nodiscard]] std::string list() const { return join(arguments_, ","); }

 private:
  static std::string or_null(const Column& column, const std::string& expression) {
    return column.nullable ? text("IFNULL({},{})", expression, kNull) : expression;
  }

  void add_text(const Column& column, const std::string& expression) {
    arguments_.push_back(or_null(column, expression));
    arguments_.emplace_back(kEnd);
  }

  void add_hash(const Column& column, const std::string& name) {
    add_text(column, text("SHA2({},256)", name));
  }

  void add_string(const Column& column, const std::string& name) {
    if (column.charset.starts_with("utf8")) return add_text(column, name);
    add_text(column, text("LENGTH({})", name));
    arguments_.push_back(or_null(column, name));
  }

  std::vector<std::string> arguments_;
};

}  // namespace

std::string digest_cells(const Table& table) {
  Fields fields;
  for (const Column& column : table.columns) fields.add(column);
  // GROUP_CONCAT skips a row with NULL where the definition allows none; the count still has it.
  return text(
      "COUNT(*),CONCAT(COUNT(*),':',IF(COUNT(*)=0,'',SHA2(GROUP_CONCAT({} SEPARATOR ''),256)))",
      fields.list());
}

std::string digest_of_row(const Table& table) {
  Fields fields;
  for (const Column& column : table.columns) fields.add(column);
  return text("UNHEX(LEFT(SHA2(CONCAT({}),256),{}))", fields.list(), kRowDigestSize * 2);
}

}  // namespace tailrace::mysql
