#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/value.h"

namespace tailrace {

struct TableName {
  std::string database;  // Empty in a sink that has no databases.
  std::string table;

  // Such as shop.orders. For people: two different names can give the same text.
  [[nodiscard]] std::string display() const;
  // Different for different names, for use in the name of a checkpoint entry.
  [[nodiscard]] std::string entry_name() const;

  auto operator<=>(const TableName&) const = default;
};

// How a column's values are represented. Each comment gives their kind, and what `Column::length`
// counts. `model/portable.h` has the values beyond these that some engines allow.
enum class Type {
  kInteger,    // kSigned, or kUnsigned if the column is. Bytes: 1, 2, 3, 4 or 8.
  kDecimal,    // kDecimal. Digits in all.
  kFloat,      // kFloat.
  kDouble,     // kDouble.
  kBit,        // kUnsigned. Bits.
  kYear,       // kSigned; 0 is the zero year.
  kDate,       // kText: 2026-12-25. Any part may be zero, here and in the date-times below.
  kTime,       // kText: -838:59:59.50, with `scale` digits of fraction and at least two of hours.
  kDateTime,   // kText: 2026-12-25 09:00:00.50, with `scale` digits of fraction. It has no zone.
  kTimestamp,  // As kDateTime, in UTC.
  kText,       // kText or kRawText. Characters, or bytes if the source bounds it in those.
  kBinary,     // kBytes, padded if the column is `fixed`. Bytes.
  // kText: the label. An invalid value is the empty text, or kUnsigned 0 where that is a label.
  kEnum,
  kSet,       // kText: the labels in the column's order, joined by commas.
  kJson,      // kText: the document as the source prints it.
  kGeometry,  // kBytes: a little-endian 32-bit SRID, then WKB.
  kVector,    // kBytes: little-endian 32-bit floats. Dimensions.
};

// What a column's values mean, where that is more than their `Type` says. It never changes how they
// are represented, so code that goes by `Type` alone still carries every value exactly.
enum class LogicalType {
  kPlain,     // What the `Type` says, and no more.
  kBoolean,   // A signed kInteger of one byte: 0 or 1.
  kUuid,      // A kText of 36 characters, with hyphens and in lower case.
  kInterval,  // A kText: a length of time, as the source prints it.
  kArray,     // A kText: the elements, as the source prints them.
  kOther,     // A kText that prints a value of some other type, such as a range or an address.
};

// The ways in which two texts may differ, and still be equal under a collation.
struct IgnoredDifferences {
  bool letter_case = false;
  bool accents = false;
  bool trailing_spaces = false;
  // Nothing but the above is ignored. Where case or accents are, that is promised only of printable
  // ASCII. Without this, only the source can tell whether two texts are equal.
  bool nothing_else = false;

  bool operator==(const IgnoredDifferences&) const = default;
};

// How the source compares the values of a column of text that has no `collation`.
enum class TextComparison {
  kUnstated,
  kBytes,            // Equality and order are those of the bytes in UTF-8.
  kEqualityByBytes,  // Only the same bytes are equal, but the order is the source's own.
  kOther,            // Different bytes may be equal.
};

struct Column {
  std::string name;
  Type type = Type::kText;
  // The type as the source declares it, with no labels. This, `charset` and `collation` are in the
  // words of `Table::dialect`. Other code may show them and compare them, but not interpret them.
  std::string native_type;
  std::uint64_t length = 0;
  std::uint32_t scale = 0;
  bool is_unsigned = false;
  bool fixed = false;  // The source pads it to `length`. A fixed text has no trailing spaces.
  bool nullable = true;
  bool auto_increment = false;
  bool generated = false;  // The source computes it. Its values are replicated like any others.
  bool invisible = false;
  std::string charset;
  std::string collation;
  std::vector<std::string> labels;  // In UTF-8.
  std::optional<std::uint32_t> srid;
  // What an insert that leaves the column out stores. Absent unless that is a known constant.
  OwnedValue default_value;
  // Facts that only the source's own connector reads.
  std::map<std::string, std::string> attributes;
  // The columns that a generated column's expression names. Nothing if the column is not
  // generated, or if its definition was stored without them.
  std::optional<std::vector<std::string>> generated_from;
  TextComparison comparison = TextComparison::kUnstated;
  // The connector derives these two from the declaration.
  LogicalType logical_type = LogicalType::kPlain;
  IgnoredDifferences ignored;  // By `collation`, if there is one.

  bool operator==(const Column&) const = default;
};

struct Index {
  enum class Kind { kPrimary, kUnique, kPlain, kFullText, kSpatial };
  struct Part {
    std::string column;        // Empty for an expression.
    std::uint32_t prefix = 0;  // How much of the value is indexed; 0 is all of it.
    bool descending = false;

    bool operator==(const Part&) const = default;
  };

  std::string name;
  Kind kind = Kind::kPlain;
  std::vector<Part> parts;

  [[nodiscard]] bool is_unique() const { return kind == Kind::kPrimary || kind == Kind::kUnique; }
  bool operator==(const Index&) const = default;
};

struct ForeignKey {
  enum class Action { kNone, kCascade, kSetNull };

  std::string name;
  std::vector<std::string> columns;
  TableName parent;
  std::vector<std::string> parent_columns;
  Action on_delete = Action::kNone;
  Action on_update = Action::kNone;
  bool in_doubt = false;  // The source may or may not run the actions, so only a read can tell.

  bool operator==(const ForeignKey&) const = default;
};

// A table's definition at one place in the log. Always made by std::make_shared and never changed
// once shared, so a cache may key on its address while it holds `shared_from_this()`.
// Column names in indexes and in a foreign key's `columns` are spelt as in `columns`.
struct Table : std::enable_shared_from_this<Table> {
  TableName name;
  std::vector<Column> columns;
  // The columns that identify a row. Empty if none do, which makes the table a multiset.
  std::vector<std::size_t> key;
  std::vector<Index> indexes;
  std::vector<ForeignKey> foreign_keys;
  std::string dialect;  // The engine in whose words the columns are declared.
  // Facts that only the source's own connector reads.
  std::map<std::string, std::string> attributes;

  // Prefers an exact match, then one that differs in the case of ASCII letters.
  [[nodiscard]] std::optional<std::size_t> find_column(std::string_view column_name) const;
  // Sets `key` from the primary index, or else from the first unique one over NOT NULL columns.
  void choose_key();

  bool operator==(const Table& other) const;
};

using TablePtr = std::shared_ptr<const Table>;

}  // namespace tailrace
