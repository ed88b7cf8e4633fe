#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/schema.h"

// MySQL's words for types, which its catalog and the messages of Canal and Maxwell all use.

namespace tailrace {

inline bool speaks_mysql(std::string_view dialect) {
  return dialect == "mysql" || dialect == "mariadb";
}

// Whether `native_type` and `collation` are MySQL's words.
inline bool speaks_mysql(const Table& table) {
  return speaks_mysql(table.dialect);
}

// Whether the `length` of a text that is declared in MySQL's words counts characters, not bytes.
inline bool mysql_counts_characters(const Column& column) {
  return column.native_type.contains("char");
}

struct MysqlType {
  std::string_view word;
  Type type;
  std::uint64_t length = 0;  // If the word alone tells it.
};

struct MysqlInteger {
  std::string_view word;
  std::uint64_t bytes;
  std::uint64_t digits;
};

inline constexpr auto kMysqlIntegers = std::to_array<MysqlInteger>({{"tinyint", 1, 3},
                                                                    {"smallint", 2, 5},
                                                                    {"mediumint", 3, 8},
                                                                    {"int", 4, 10},
                                                                    {"bigint", 8, 20}});

// Of the TEXT and BLOB types.
struct MysqlBlobSize {
  std::string_view prefix;
  std::uint64_t bytes;
};

inline constexpr auto kMysqlBlobSizes = std::to_array<MysqlBlobSize>(
    {{"tiny", 0xff}, {"", 0xffff}, {"medium", 0xff'ffff}, {"long", 0xffff'ffff}});

// Each gives the smallest that holds so many bytes, or else the largest.
const MysqlInteger& mysql_integer_for(std::uint64_t bytes);
const MysqlBlobSize& mysql_blob_size_for(std::uint64_t bytes);

// Such as `int` for `int(11) unsigned`.
std::string_view type_word(std::string_view native_type);

// The quoted labels in text such as `enum('a','it''s')`.
std::vector<std::string> read_labels(std::string_view list);

// For a word in lower case, as a catalog prints it. Null if it is none of them.
const MysqlType* find_mysql_type(std::string_view word);

}  // namespace tailrace
