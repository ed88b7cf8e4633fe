#include "kit/types/mysql_types.h"

#include <algorithm>

namespace tailrace {
namespace {

constexpr MysqlType kTypes[] = {
    {"tinyint", Type::kInteger, 1},
    {"smallint", Type::kInteger, 2},
    {"mediumint", Type::kInteger, 3},
    {"int", Type::kInteger, 4},
    {"bigint", Type::kInteger, 8},
    {"decimal", Type::kDecimal},
    {"float", Type::kFloat},
    {"double", Type::kDouble},
    {"bit", Type::kBit},
    {"year", Type::kYear},
    {"date", Type::kDate},
    {"time", Type::kTime},
    {"datetime", Type::kDateTime},
    {"timestamp", Type::kTimestamp},
    {"char", Type::kText},
    {"varchar", Type::kText},
    {"tinytext", Type::kText, 0xff},
    {"text", Type::kText, 0xffff},
    {"mediumtext", Type::kText, 0xffffff},
    {"longtext", Type::kText, 0xffffffff},
    {"binary", Type::kBinary},
    {"varbinary", Type::kBinary},
    {"tinyblob", Type::kBinary},
    {"blob", Type::kBinary},
    {"mediumblob", Type::kBinary},
    {"longblob", Type::kBinary},
    {"enum", Type::kEnum},
    {"set", Type::kSet},
    {"json", Type::kJson},
    {"vector", Type::kVector},
    {"geometry", Type::kGeometry},
    {"point", Type::kGeometry},
    {"linestring", Type::kGeometry},
    {"polygon", Type::kGeometry},
    {"multipoint", Type::kGeometry},
    {"multilinestring", Type::kGeometry},
    {"multipolygon", Type::kGeometry},
    {"geomcollection", Type::kGeometry},
    {"geometrycollection", Type::kGeometry},
};

const auto& smallest_for(const auto& sizes, std::uint64_t bytes) {
  return *std::ranges::find_if(sizes.begin(), sizes.end() - 1,
                               [&](const auto& size) { return bytes <= size.bytes; });
}

}  // namespace

const MysqlInteger& mysql_integer_for(std::uint64_t bytes) {
  return smallest_for(kMysqlIntegers, bytes);
}

const MysqlBlobSize& mysql_blob_size_for(std::uint64_t bytes) {
  return smallest_for(kMysqlBlobSizes, bytes);
}

std::string_view type_word(std::string_view native_type) {
  return native_type.substr(0, native_type.find_first_of("( "));
}

std::vector<std::string> read_labels(std::string_view list) {
  std::vector<std::string> labels;
  bool inside = false;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const bool doubled = i + 1 < list.size() && list[i + 1] == list[i];
    if (list[i] == '\'' && !(inside && doubled)) {
      inside = !inside;
      if (inside) labels.emplace_back();
    } else if (inside) {
      labels.back() += list[i];
      if (doubled && (list[i] == '\'' || list[i] == '\\')) ++i;
    }
  }
  return labels;
}

const MysqlType* find_mysql_type(std::string_view word) {
  const MysqlType* found = std::ranges::find(kTypes, word, &MysqlType::word);
  return found == std::end(kTypes) ? nullptr : found;
}

}  // namespace tailrace
