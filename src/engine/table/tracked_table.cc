#include "engine/table/tracked_table.h"

#include <algorithm>

#include "model/columns.h"

namespace tailrace {
namespace {

// Past this, reading the table again is cheaper than storing the keys with every commit.
constexpr std::size_t kMaxDirtyKeys = 20'000;

bool has_second_unique_index(const Table& table) {
  return std::ranges::count_if(table.indexes, &Index::is_unique) > 1;
}

std::vector<Index::Part> key_index_parts(const Table& table) {
  const auto found = std::ranges::find_if(table.indexes, &Index::is_unique);
  return found == table.indexes.end() ? std::vector<Index::Part>() : found->parts;
}

bool keeps_key_order(const TableChange& alter) {
  const auto same_order = [&](std::size_t before_index, std::size_t after_index) {
    const Column& before = alter.before->columns[before_index];
    const Column& after = alter.after->columns[after_index];
    return alter.columns[after_index].before == before_index && before.type == after.type &&
           before.is_unsigned == after.is_unsigned && before.collation == after.collation &&
           before.labels == after.labels;
  };
  return std::ranges::equal(alter.before->key, alter.after->key, same_order) &&
         std::ranges::equal(key_index_parts(*alter.before), key_index_parts(*alter.after), {},
                            &Index::Part::descending, &Index::Part::descending);
}

}  // namespace

bool TableAgenda::ByName::operator()(const TrackedTable* left, const TrackedTable* right) const {
  return left->work().name < right->work().name;
}

TrackedTable::TrackedTable(TablePtr table, TableWork work, TableAgenda& agenda)
    : table_(std::move(table)), work_(std::move(work)), agenda_(agenda) {
  work_.settle();
  file_in_agenda();
}

TrackedTable::~TrackedTable() {
  agenda_.unsaved.erase(this);
  agenda_.pending.erase(this);
  agenda_.with_keys.erase(this);
  agenda_.filled_shadows.erase(this);
}

std::size_t TrackedTable::row_bytes() const {
  return std::max(pace_.row_bytes, sizeof(Change) + table_->columns.size() * sizeof(Value));
}

void TrackedTable::begin_deferring(SpoolBudget& budget) {
  // Should the copy not get to its end, the next one first removes the rows that this has written.
  edit([](TableWork& work) {
    work.rescan = true;
    work.copied_rows = 0;
  });
  deferred_ = std::make_unique<DeferredChanges>(table_, budget);
}

void TrackedTable::give_up_deferring() {
  if (std::exchange(deferred_, nullptr)) pace_.copies_at_once = true;
}

void TrackedTable::count_copied_rows(std::uint64_t rows) {
  work_.copied_rows += rows;
  agenda_.unsaved.insert(this);
}

void TrackedTable::observe(const Change& change) {
  if (table_->key.empty()) {
    for (Window* window : windows_) window->touch_any();
    return;
  }
  if (change.after != nullptr && work_.kept.any()) stop_keeping(key_after(change));
  if (windows_.empty() && work_.keys.empty() &&
      (change.after == nullptr || is_whole(*table_, change.after))) {
    return;
  }
  const std::string old_key = change.before ? encode_columns(change.before, table_->key) : "";
  const std::string new_key = change.after ? key_after(change) : "";
  const bool moved = change.before != nullptr && old_key != new_key;
  const bool sink_may_lack_row =
      !work_.ranges.empty() || work_.rescan || work_.keys.contains(old_key);

  const auto settle = [&](const std::string& key) {
    for (Window* window : windows_) window->settle(key);
    forget_key(key);
  };
  if (moved) settle(old_key);
  if (change.after == nullptr) return;
  if (is_whole(*table_, change.after)) {
    settle(new_key);
  } else if (moved && sink_may_lack_row) {
    // The row may have left a range that is still to be read for one that has been.
    mark_dirty(new_key);
  } else {
    for (Window* window : windows_) window->amend(new_key);
  }
}

void TrackedTable::observe_cascade(const Change& change) {
  if (!watching()) return;
  if (table_->key.empty()) {
    give_up_deferring();
    for (Window* window : windows_) window->touch_any();
    return;
  }
  const bool updates = change.operation == Operation::kUpdateWhere;
  const bool moves_rows = updates && std::ranges::any_of(table_->key, [&](std::size_t column) {
                            return !change.after[column].is_absent();
                          });
  if (moves_rows && work_.kept.has_list()) edit([](TableWork& work) { work.kept.forget_keys(); });
  bool matchable = true;
  for (std::size_t i = 0; i < table_->columns.size(); ++i) {
    if (!change.before[i].is_absent()) matchable &= compares_by_bytes(table_->columns[i]);
  }
  // A read of ranges or keys that is under way may still write the rows as they were.
  const bool may_write_stale_rows = !matchable && !windows_.empty() && work_.lacks_rows();
  if ((moves_rows && work_.pending()) || may_write_stale_rows)
    miss_changes(moves_rows || !updates, updates);
  for (Window* window : windows_) {
    window->touch_matching(*table_, change.before);
    if (!matchable || moves_rows) window->blur();
  }
}

void TrackedTable::miss_changes(bool removes_rows, bool changes_values) {
  if (table_->key.empty()) {
    give_up_deferring();
    for (Window* window : windows_) window->touch_any();
    if (!awaits_snapshot()) edit([](TableWork& work) { work.rescan = true; });
    return;
  }
  for (Window* window : windows_) window->blur();
  // A stale row that a read writes can displace a true one that has taken its unique value.
  const bool may_displace =
      !windows_.empty() && work_.lacks_rows() && has_second_unique_index(*table_);
  if ((changes_values || may_displace) && !work_.rescan) {
    edit([](TableWork& work) { work.rescan = true; });
  }
  if (!removes_rows) return;
  if (work_.kept.is_unlisted()) edit([](TableWork& work) { work.kept.miss_deletes(); });
  request_sweep();
}

void TrackedTable::mark_dirty(const std::string& key) {
  for (Window* window : windows_) window->unsettle(key);
  if (work_.keys.size() < kMaxDirtyKeys) {
    edit([&](TableWork& work) { work.keys.insert(key); });
    return;
  }
  edit([](TableWork& work) {
    work.keys.clear();
    work.kept.miss_deletes();
    work.rescan = true;
  });
  request_sweep();
}

void TrackedTable::read_again(const std::string& where) {
  const KeyRange range{.where = table_->key.empty() ? "" : where};
  edit([&](TableWork& work) {
    if (work.ranges.empty()) work.copied_rows = 0;
    if (!std::ranges::contains(work.ranges, range)) work.ranges.push_back(range);
    work.note(PhaseEvent::kRepairBegan);
    if (range.where.empty()) work.partial = work.may_differ = false;
  });
  if (range.where.empty() && !table_->key.empty()) request_sweep();
}

void TrackedTable::repair(const std::string& where) {
  if (table_->key.empty()) {
    read_again("");
    return;
  }
  if (!where.empty() || !work_.partial) read_again(where);
  if (work_.partial) edit([](TableWork& work) { work.refresh = true; });
  request_sweep();
}

void TrackedTable::repair(const StaleRows& stale) {
  if (table_->key.empty()) return repair_without_key(stale);
  if (!stale.where.empty()) read_again(stale.where);
  if (stale.regions.empty()) return;
  auto regions = work_.sweep ? std::move(sweep_regions_) : std::vector<KeyRegion>();
  if (regions) regions->append_range(stale.regions);
  request_sweep();
  sweep_regions_ = std::move(regions);
}

void TrackedTable::repair_without_key(StaleRows stale) {
  const bool is_rest_right = stale_part_ || !work_.tolerant();
  if (stale_part_) {
    stale.where += " OR " + stale_part_->where;
    stale.regions.append_range(stale_part_->regions);
    stale.may_be_missing |= stale_part_->may_be_missing;
  }
  read_again("");
  if (is_rest_right) stale_part_ = std::move(stale);
}

bool TrackedTable::is_repaired_in_part() const {
  return std::ranges::any_of(work_.ranges,
                             [](const KeyRange& range) { return !range.where.empty(); });
}

bool TrackedTable::may_lose_displaced_rows() const {
  return !work_.rescan && (work_.ranges.empty() || is_repaired_in_part()) &&
         has_second_unique_index(*table_);
}

void TrackedTable::file_in_agenda() {
  const auto file = [this](TableAgenda::Tables& tables, bool belongs) {
    if (belongs) {
      tables.insert(this);
    } else {
      tables.erase(this);
    }
  };
  file(agenda_.pending, work_.pending() && work_.is_followed());
  file(agenda_.with_keys, !work_.keys.empty() && work_.is_followed());
  file(agenda_.filled_shadows, work_.in_shadow && work_.ranges.empty() && work_.is_followed());
}

void TrackedTable::request_sweep() {
  sweep_regions_.reset();
  pace_.sweep_again = pace_.sweeping;
  if (!work_.sweep) edit([](TableWork& work) { work.sweep = true; });
}

void TrackedTable::stop_keeping(const std::string& key) {
  pace_.spared.remove(key);
  if (work_.kept.lists(key)) edit([&](TableWork& work) { work.kept.remove(key); });
}

void TrackedTable::forget_key(const std::string& key) {
  if (work_.keys.contains(key)) edit([&](TableWork& work) { work.keys.erase(key); });
}

bool keeps_key_values(const TableChange& alter) {
  return std::ranges::equal(
      alter.before->key, alter.after->key, [&](std::size_t before_index, std::size_t after_index) {
        const Column& before = alter.before->columns[before_index];
        const Column& after = alter.after->columns[after_index];
        const bool continues = alter.reload ? before.name == after.name
                                            : alter.columns[after_index].before == before_index;
        return continues && (!alter.reload || before.native_type == after.native_type);
      });
}

TableWork carry_over(TableWork work, const TableChange& alter) {
  if (!keeps_key_values(alter)) work.kept.forget_keys();
  if (!work.lacks_rows() || keeps_key_order(alter)) return work;
  if (!work.keys.empty()) work.kept.miss_deletes();
  work.sweep = work.sweep || !work.keys.empty();
  work.keys.clear();
  work.read_all(PhaseEvent::kRepairBegan);
  return work;
}

}  // namespace tailrace
