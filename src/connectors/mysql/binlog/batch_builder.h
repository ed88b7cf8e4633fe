#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "connectors/mysql/binlog/assembler.h"
#include "connectors/mysql/binlog/open_transaction.h"
#include "connectors/mysql/values/row_decoder.h"

namespace tailrace::mysql {

// Decodes committed transactions into batches. A transaction is cut into pieces only if it fills a
// batch by itself. When one fails, the batch is left as it was before; an error of kGap then gives
// only the cause, and `failed_offset` the event.
class BatchBuilder {
 public:
  // What a transaction's events are to be read with. All of it lasts while `is_delivering`.
  struct Committed {
    Origin origin;
    std::uint64_t offset = 0;
    const OpenTransaction* events = nullptr;  // Null if there are none.
    const FormatDescription* format = nullptr;
    bool standalone = false;
  };

  // Both outlive this.
  BatchBuilder(LogHandler& handler, const AssemblerOptions& options);

  // Adds the transaction, or its first piece. Not while `is_delivering`.
  Status add(const Committed& transaction);
  // Adds the next piece, to an empty batch.
  Status resume();
  [[nodiscard]] bool is_delivering() const { return cursor_.has_value(); }

  [[nodiscard]] bool empty() const { return batch_->transactions.empty(); }
  [[nodiscard]] bool full() const { return full_; }
  BatchPtr take();

  void forget_tables();
  [[nodiscard]] std::uint64_t failed_offset() const { return event_offset_; }

 private:
  struct MappedTable {
    std::optional<RowDecoder> decoder;  // Nothing if its rows are skipped.
    std::uint64_t held_by_batch = 0;    // The last batch that has the table in `tables`.
    // For a table that is screened, the last transaction in which it was.
    std::optional<std::uint64_t> screened_in;
  };
  struct BytesHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view bytes) const {
      return std::hash<std::string_view>()(bytes);
    }
  };

  [[nodiscard]] std::size_t size() const {
    return batch_->arena.bytes() + batch_->changes.size() * sizeof(Change) +
           batch_->transactions.size() * sizeof(Transaction) + statement_bytes_;
  }
  const Origin* copy_origin(std::string_view place);
  void add_ahead(std::shared_ptr<const SchemaChange> change);
  void end_piece(const Origin* origin, bool complete);

  // These run for every event, and are inline since a call costs as much as most of them do.
  [[gnu::always_inline]] inline Status decode_event(const CheckedEvent& event);
  [[gnu::always_inline]] inline Status map_table(std::string_view body);
  // `rest` is just after the table map in its transaction.
  [[gnu::always_inline]] inline Result<MappedTable*> find_table(std::string_view body,
                                                                Spool::Mark rest);
  [[gnu::always_inline]] inline Status decode_rows(const CheckedEvent& event, RowsFormat format);
  [[gnu::always_inline]] inline Result<std::size_t> decode_into(Batch& batch,
                                                                const RowDecoder& decoder,
                                                                const CheckedEvent& event,
                                                                RowsFormat format);

  Status decode_piece();
  Status decode_large_rows(const RowDecoder& decoder, std::string_view body, RowsFormat format);
  Status resolve_remaining_tables();
  Result<MappedTable*> resolve_table(std::string_view body);
  Status screen_rows(MappedTable& table, std::string_view map, Spool::Mark rest);
  Status judge_statement(const CheckedEvent& event);

  LogHandler* handler_;
  const AssemblerOptions* options_;

  BatchPtr batch_;
  std::uint64_t batch_number_ = 1;
  bool full_ = false;
  std::size_t statement_bytes_ = 0;  // Held by the batch outside its arena.

  Committed transaction_;
  std::uint64_t transaction_number_ = 0;
  std::optional<Spool::Cursor> cursor_;
  const Origin* origin_ = nullptr;  // In this batch.
  std::size_t first_change_ = 0;    // Of the piece that is being decoded.
  std::uint64_t sequence_ = 0;
  std::uint64_t event_offset_ = 0;
  bool continued_ = false;  // An earlier batch has a piece of it.
  std::shared_ptr<const SchemaChange> standalone_change_;

  // By the bytes of the table map after its id, which changes whenever the server reopens a table.
  std::unordered_map<std::string, MappedTable, BytesHash, std::equal_to<>> tables_;
  // Entries of `tables_` by the low byte of their last id, which spares most events the hash.
  std::array<std::pair<const std::string, MappedTable>*, 256> recent_tables_{};
  std::vector<std::pair<std::uint64_t, MappedTable*>> statement_tables_;
  bool statement_ended_ = false;
  std::string inflated_;
};

}  // namespace tailrace::mysql
