#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "connectors/postgres/client/connection.h"
#include "connectors/postgres/source/evidence.h"

// A value of regclass, regrole and their like is an object's number, and its text is the object's
// name. So a rename or a drop changes the text of rows, and the log says nothing of it.

namespace tailrace::postgres {

// The names that one such type gives to all objects but the temporary ones, at one look.
class ObjectNames {
 public:
  static Result<ObjectNames> read(Connection& connection, const std::string& type);

  [[nodiscard]] NameMark mark() const;
  // Whether the objects that the mark covers are as they were. Newer ones do not count.
  [[nodiscard]] bool bears_out(const NameMark& mark) const;
  // Whether `name` is the text of some number up to `last`, or of none.
  [[nodiscard]] bool has(std::string_view name, Oid last) const;

 private:
  std::string type_;
  std::map<Oid, std::uint64_t> digests_;  // Of each object and all before it.
  std::map<std::string, Oid, std::less<>> objects_;
};

// Where a column's values have names of one type.
struct NamePlace {
  int column = 0;  // Its number.
  std::string type;
  // From the outside in: zero for every element of an array or a range, or else which attribute of
  // a composite type, counting from one.
  std::vector<std::size_t> path;
  bool is_privilege = false;  // An aclitem, which names two roles.
  std::shared_ptr<const ObjectNames> names;

  // Whether `names` has, up to `last`, every name at this place in the value's text.
  [[nodiscard]] bool has_only_names_up_to(Oid last, std::string_view value) const;
};

// Whether the column is of such a type itself, or is an array of one.
bool is_of_names(const Column& column);
// Whether its type may have such names, labels or attributes in it.
bool may_change_text(const Column& column);

// By table. It reads the names of only those types that the tables' columns have.
Result<std::map<Oid, std::vector<NamePlace>>> find_name_places(
    Connection& connection, const std::map<Oid, std::shared_ptr<Table>>& tables);

}  // namespace tailrace::postgres
