#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "connectors/mysql/values/table_map.h"
#include "model/change.h"

namespace tailrace::mysql {

// What an event's type code says about its rows.
struct RowsFormat {
  Operation operation = Operation::kInsert;
  bool version2 = true;       // Extra data follows the header.
  bool partial_json = false;  // The after image may hold JSON differences.
};

// Nothing if events of this type hold no rows. MariaDB's compressed types give the format of their
// inflated body.
std::optional<RowsFormat> rows_format(std::uint8_t event_type);

// Turns the rows events of one table map into changes. Const methods are thread-safe.
class RowDecoder {
 public:
  // Where an event's body is. One that is in the batch's arena is used up, and not copied again.
  enum class Body { kElsewhere, kInArena };

  // Fails with kFatal if `find_mismatch` finds one, so call that first to tell it apart.
  static Result<RowDecoder> compile(const TableMap& map, TablePtr table);

  RowDecoder(RowDecoder&&) noexcept;
  RowDecoder& operator=(RowDecoder&&) noexcept;
  ~RowDecoder();

  [[nodiscard]] const TablePtr& table() const;

  // Appends a change for each row to `batch.changes`, numbered from `first_sequence`, and returns
  // how many. Their values are copied into the batch's arena, so `body` may go. The caller keeps
  // `table()` in `batch.tables`. Malformed rows give kFatal, and then nothing is appended.
  Result<std::size_t> decode(std::string_view body, RowsFormat format, const Origin* origin,
                             std::uint64_t first_sequence, Batch& batch,
                             Body place = Body::kElsewhere) const;

 private:
  struct Plan;
  explicit RowDecoder(std::unique_ptr<const Plan> plan);

  std::unique_ptr<const Plan> plan_;
};

}  // namespace tailrace::mysql
