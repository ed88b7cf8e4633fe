#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "engine/table/kept_rows.h"
#include "engine/table/table_phase.h"
#include "model/checkpoint.h"
#include "model/schema.h"
#include "model/table_reader.h"

namespace tailrace {

inline constexpr std::string_view kTableEntryPrefix = "table/";

// How far the sink is from holding one source table exactly: its checkpoint entry.
struct TableWork {
  TableName name;
  TablePhase phase = TablePhase::kStreaming;  // Changed only by `note`.
  bool partial = false;     // It started without a copy, so the sink lacks rows for good.
  bool may_differ = false;  // The target had rows of its own, or a loss was accepted.
  bool in_shadow = false;   // Its rows go to a shadow table, which has yet to be swapped in.

  std::vector<KeyRange> ranges;  // Not yet read. A table with no key has one, open.
  std::set<std::string> keys;    // Encoded keys whose rows must be read again.
  bool rescan = false;           // Every row must be read again, once `ranges` is done.
  bool sweep = false;            // The sink may hold rows that the source no longer has.
  bool refresh = false;          // The sweep also writes again the rows that the source does have.

  std::uint64_t copied_rows = 0;
  std::uint64_t estimated_rows = 0;

  KeptRows kept;
  bool predates_kept_rows = false;  // The entry is from a release that did not record `kept`.

  void note(PhaseEvent event) { phase = next_phase(phase, event); }
  // Has every row read, as the copy, the reload or the repair that `beginning` begins.
  void read_all(PhaseEvent beginning);
  // Brings the phase into step with what is left to read, after that has been edited.
  void settle();

  [[nodiscard]] bool is_followed() const { return tailrace::is_followed(phase); }
  // Whether the sink may hold older versions of the rows in `ranges`.
  [[nodiscard]] bool is_replacing() const {
    return !ranges.empty() && phase != TablePhase::kCopying;
  }
  // Whether the sink may lack rows, or hold stale values, until more is read.
  [[nodiscard]] bool lacks_rows() const {
    return !ranges.empty() || !keys.empty() || rescan || refresh;
  }
  [[nodiscard]] bool pending() const { return lacks_rows() || sweep; }
  [[nodiscard]] bool tolerant() const { return partial || may_differ || kept.any() || pending(); }

  // Without `with_keys`, no key value is stored, and the work widens to the whole table.
  [[nodiscard]] std::string serialize(bool with_keys) const;
  static Result<TableWork> parse(std::string_view stored);
};

std::string table_entry_name(const TableName& name);

// Every table of a checkpoint, in order of entry name.
Result<std::vector<TableWork>> read_table_work(const Checkpoint& checkpoint);

}  // namespace tailrace
