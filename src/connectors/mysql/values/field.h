#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/arena.h"
#include "base/bytes.h"
#include "connectors/mysql/values/charset.h"
#include "connectors/mysql/values/table_map.h"

namespace tailrace::mysql {

// How to read one column of a row image, with every choice that the types allow already made.
struct Field {
  // Takes one value that is not null from `reader`, or makes the reader fail. The value may point
  // into the reader's bytes.
  using Read = Value (*)(const Field& field, ByteReader& reader, Arena& arena);

  Read read = nullptr;
  std::uint32_t size = 0;  // The bytes of the value, or of its length.
  std::uint32_t length = 0;
  std::uint32_t scale = 0;
  const Charset* charset = nullptr;  // Null if unknown.
  std::span<const std::string> labels;
  bool is_json = false;  // A partial update has a flag for this column.

  // `column` matches `mapped`, and outlives the field. `engine` is its table's, if that is known.
  static Field compile(const MappedColumn& mapped, const Column& column, std::string_view engine);
};

// The value of a printed JSON document, copied into `arena`.
Value json_value(std::string_view printed, Arena& arena);

}  // namespace tailrace::mysql
