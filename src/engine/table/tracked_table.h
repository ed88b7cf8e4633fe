#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/table/deferred_changes.h"
#include "engine/table/table_work.h"
#include "engine/table/window.h"
#include "model/change.h"
#include "model/schema_change.h"
#include "model/stale_rows.h"

namespace tailrace {

class TrackedTable;

inline constexpr std::size_t kMostKeysPerRead = 1000;

// The tables that need attention, so that nothing has to look through them all.
struct TableAgenda {
  struct ByName {
    bool operator()(const TrackedTable* left, const TrackedTable* right) const;
  };
  using Tables = std::set<TrackedTable*, ByName>;

  Tables unsaved;  // Their work changed since it was last put in a commit.
  Tables pending;
  Tables with_keys;
  Tables filled_shadows;  // Every range has been read into their shadows.
};

// A replicated table: its work, the windows open on it, and how changes bear on both.
class TrackedTable {
 public:
  TrackedTable(TablePtr table, TableWork work, TableAgenda& agenda);
  TrackedTable(const TrackedTable&) = delete;
  TrackedTable& operator=(const TrackedTable&) = delete;
  ~TrackedTable();

  [[nodiscard]] const TablePtr& table() const { return table_; }
  [[nodiscard]] const TableWork& work() const { return work_; }

  template <typename Edit>
  void edit(Edit&& edit_work) {
    std::forward<Edit>(edit_work)(work_);
    work_.settle();
    give_up_deferring();
    stale_part_.reset();
    file_in_agenda();
    agenda_.unsaved.insert(this);
  }

  // A table with no key is copied whole at one position, which makes earlier changes needless.
  [[nodiscard]] bool awaits_snapshot() const {
    return table_->key.empty() && work_.pending() && !stale_part_;
  }
  // For a table with no key: the only rows that its next snapshot need replace, if that is known.
  // Changes apply meanwhile. The stored work asks for the whole table, so after a restart, or any
  // edit of the work, the whole table is read.
  [[nodiscard]] const std::optional<StaleRows>& stale_part() const { return stale_part_; }
  void forget_stale_part() { stale_part_.reset(); }

  // For a table with no key whose snapshot is copied beside the stream: from now on its changes
  // wait in `deferred`.
  void begin_deferring(SpoolBudget& budget);
  // Null unless changes are being deferred. Any edit of the work ends that, and so does any change
  // that cannot simply be applied later. The copy must then begin again.
  [[nodiscard]] DeferredChanges* deferred() { return deferred_.get(); }
  void give_up_deferring();
  // Unlike an edit, this spoils no copy.
  void count_copied_rows(std::uint64_t rows);

  // Whether `observe` has anything to do.
  [[nodiscard]] bool watching() const {
    return work_.pending() || !windows_.empty() || work_.kept.has_list();
  }
  // The stream passed on this insert, update or delete.
  void observe(const Change& change);
  // A foreign-key action that the sink applied exactly, as a kDeleteWhere or kUpdateWhere.
  void observe_cascade(const Change& change);
  // Rows whose keys are unknown changed at the source and perhaps not in the sink.
  void miss_changes(bool removes_rows, bool changes_values);
  // The sink does not have the row with this key as the source does.
  void mark_dirty(const std::string& key);

  // Has the rows that match the condition read again. With none that is every row, and the rows
  // that the source does not have are removed.
  void read_again(const std::string& where);
  // Changes were lost. The condition, if any, holds for every row that they left at the source.
  // A partial table gains no rows but those.
  void repair(const std::string& where);

  // Has the sink's keys looked up in the source. That removes the rows that only the sink has, but
  // for the kept ones, which it counts and lists afresh.
  void request_sweep();
  // The row with this key is not a kept one, or is so no longer.
  void stop_keeping(const std::string& key);

  // Has just these rows put right. The reads under way must be void.
  void repair(const StaleRows& stale);
  // Whether a sweep must ask the source about this key.
  [[nodiscard]] bool is_to_be_swept(const std::string& key) const {
    return !sweep_regions_ || may_contain(*sweep_regions_, key);
  }

  // Whether stale rows may lie outside all that is still to be read.
  [[nodiscard]] bool is_repaired_in_part() const;
  // A write can displace a stale row through a unique index. True if no pending read would restore
  // that row.
  [[nodiscard]] bool may_lose_displaced_rows() const;

  // A window must be closed before either it or this is destroyed.
  void open(Window& window) { windows_.push_back(&window); }
  void close(const Window& window) { std::erase(windows_, &window); }

  // What the reads so far have taught about the next ones. It is not stored.
  struct Pace {
    std::size_t row_bytes = 0;  // In memory. Zero until rows have been read.
    bool worth_splitting = false;
    // A search for the rows that match a condition has outlasted its window, and must be cut up.
    bool reads_too_long = false;
    // Lowered when the rows of some keys were too large for one read.
    std::size_t most_keys = kMostKeysPerRead;
    std::string sweep_cursor;
    std::string previous_sweep_cursor;  // Where the page that is being read began.
    KeptRows spared;                    // By the running sweep.
    bool has_told_doubt = false;
    bool sweeping = false;
    bool sweep_again = false;  // Asked for since the running sweep began.
    bool swept_last = false;   // Rather than rescanned.
    std::vector<std::string> contested_keys;
    unsigned contested_reads = 0;  // In a row.
    std::int64_t contested_since = 0;
    // Its changes could not be deferred, so the stream must wait while its snapshot is copied.
    bool copies_at_once = false;
  };
  Pace& pace() { return pace_; }
  [[nodiscard]] const Pace& pace() const { return pace_; }
  // What a row takes in memory: as measured, or else the least that it can.
  [[nodiscard]] std::size_t row_bytes() const;

 private:
  void repair_without_key(StaleRows stale);
  void file_in_agenda();
  void forget_key(const std::string& key);

  TablePtr table_;
  TableWork work_;
  TableAgenda& agenda_;
  std::vector<Window*> windows_;
  Pace pace_;
  // All that the sweep need cover. It is not stored, so after a restart a sweep covers every key.
  std::optional<std::vector<KeyRegion>> sweep_regions_;
  std::optional<StaleRows> stale_part_;
  std::unique_ptr<DeferredChanges> deferred_;
};

// The work that is left once a table has been altered with no reload. Ranges and keys only hold
// while the key keeps its columns' order and their ordering.
TableWork carry_over(TableWork work, const TableChange& alter);

// Whether a row's encoded key is the same before and after a kAlter.
bool keeps_key_values(const TableChange& alter);

}  // namespace tailrace
