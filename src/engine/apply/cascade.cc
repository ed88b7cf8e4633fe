#include "engine/apply/cascade.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "model/columns.h"
#include "model/culprit.h"

namespace tailrace {
namespace {

// The spellings of a key of several columns multiply. Past this, the child is read again instead.
constexpr std::size_t kMostSpellings = 10'000;

// How much of the rows that an action has reached is followed at a time. Each depth holds a piece.
std::size_t piece_bytes(int depth) {
  return std::max((std::size_t{16} << 20) >> depth, std::size_t{512} << 10);
}

// About what following one row costs: a predicate and an assignment, before and after shaping.
std::size_t predicate_bytes(std::span<const Effect> effects) {
  std::size_t width = 0;
  for (const Effect& effect : effects) {
    width = std::max(width, effect.link->child->table->columns.size());
  }
  return 4 * (width * sizeof(Value) + sizeof(Change));
}

// False if the rows have no key to be read by, or if that read would delete the kept ones.
bool can_read_again(const TrackedTable& table) {
  return !table.table()->key.empty() && !table.work().kept.is_unlisted();
}

std::unexpected<Error> may_reach_older_rows(const TableName& child) {
  return blame_source(
      child,
      fail(ErrorKind::kFatal,
           text("a foreign key's action reaches rows of {} while it is being copied over older "
                "rows, so nothing tells whether the source had them or they are to be kept",
                child.display()),
           "Save the older rows if you need them. Then run with --delete-kept until the copy has "
           "ended, which lets such actions change or delete the rows that they reach."));
}

}  // namespace

Status Cascader::follow(SourceTable& parent, std::span<const Change> changes, int depth) {
  if (changes.empty()) return {};
  for (const ChildLink& link : tables_.children(parent)) {
    const auto effect = effect_of(link, changes.front().after == nullptr);
    if (!effect) continue;
    BatchPtr predicates;
    for (const Change& change : changes) {
      if (spares_children(link, change)) continue;
      if (!predicates) predicates = std::make_shared<Batch>();
      auto predicate = child_predicate(link, change, effect->deletes, predicates->arena);
      if (link.key->in_doubt) warn_of_doubt(link);
      if (predicate && depth < kMaxCascadeDepth && !link.key->in_doubt) {
        predicates->changes.push_back(*predicate);
      } else {
        repair({&*effect, 1});
      }
    }
    if (predicates) TRY(apply(*effect, predicates, depth));
  }
  return {};
}

void Cascader::warn_of_doubt(const ChildLink& link) {
  const TableName& child = link.child->table->name;
  if (!doubts_told_.emplace(child, link.key->name).second) return;
  log_warning(text(
      "the foreign key {} of {} may be out of action on the source, so the table is read again "
      "after each change that would set it off; to end that, drop the key and add it again",
      link.key->name, child.display()));
}

void Cascader::note_delete(SourceTable& parent) {
  for (const ChildLink& link : tables_.children(parent)) {
    if (const auto effect = effect_of(link, true))
      gather_effects(tables_, *effect, possible_effects_);
  }
}

bool Cascader::may_have_removed(const SourceTable& table) const {
  return std::ranges::any_of(possible_effects_, [&](const Effect& effect) {
    return effect.deletes && effect.link->child == &table;
  });
}

bool Cascader::may_have_changed(const SourceTable& table) const {
  return std::ranges::any_of(possible_effects_, [&](const Effect& effect) {
    return !effect.deletes && effect.link->child == &table;
  });
}

Status Cascader::apply(const Effect& effect, const BatchPtr& predicates, int depth) {
  SourceTable& child = *effect.link->child;
  const std::vector<Effect> next = onward_effects(tables_, effect);
  std::unique_ptr<AffectedRows> affected;
  bool exact = TRY(suit_to_sink(*effect.link, *predicates));
  if (TRY(reaches_kept_rows(child, *predicates))) {
    repair({&effect, 1});
    return {};
  }
  if (exact && (!next.empty() || recomputes(effect))) {
    affected = TRY(read_affected(effect, next, *predicates));
  }
  if (!affected) repair(next);

  bool reads_again = false;
  if (TrackedTable* tracked = child.tracked) {
    std::vector<Change> shaped;
    for (const Change& predicate : predicates->changes) {
      tracked->observe_cascade(predicate);
      if (tracked->awaits_snapshot()) continue;
      exact &= TRY(shaper_.shape(predicate, predicates->arena, shaped));
    }
    TRY(committer_.write(predicates, shaped));
    TRY(spellings_.note(*child.table, predicates->changes));
    reads_again = recomputes(effect) && affected && can_read_again(*tracked);
    if (recomputes(effect)) exact &= reads_again;
    if (!exact) repair_child(effect);
  }
  if (!affected) return {};
  const auto follow_piece = [&](std::span<const Change> rows) {
    if (reads_again) {
      for (const Change& update : rows) child.tracked->mark_dirty(key_after(update));
    }
    return follow(child, rows, depth + 1);
  };
  return affected->visit_pieces(piece_bytes(depth), predicate_bytes(next), follow_piece);
}

Result<bool> Cascader::reaches_kept_rows(const SourceTable& child, Batch& predicates) {
  if (delete_kept_ || child.tracked == nullptr) return false;
  const TableWork& work = child.tracked->work();
  const KeptRows& kept = work.kept;
  const bool is_uncounted = kept.count() == 0 && !kept.in_doubt();
  // A second copy of the same table meets only rows that came from the source.
  if (!kept.any() || (is_uncounted && !work.ranges.empty() && !work.may_differ)) return false;
  std::vector<Change> shaped;
  for (const Change& predicate : predicates.changes) {
    TRY(shaper_.shape(predicate, predicates.arena, shaped));
  }
  const Table& table = *child.table;
  const auto key = kept.is_unlisted() ? std::span<const std::size_t>() : std::span(table.key);
  bool reaches = false;
  const bool could_tell = TRY(view_.visit_found(table, shaped, key, [&](std::string_view found) {
    reaches = reaches || kept.spares(std::string(found));
    return Status();
  }));
  if (could_tell && !reaches) return false;
  if (is_uncounted && work.may_differ && work.pending()) return may_reach_older_rows(table.name);
  return true;
}

Result<std::unique_ptr<AffectedRows>> Cascader::read_affected(const Effect& effect,
                                                              std::span<const Effect> next,
                                                              Batch& predicates) {
  const SourceTable& child = *effect.link->child;
  const Table& table = *child.table;
  if (shaper_.is_filtered(table)) return nullptr;
  const TableWork& work = child.tracked->work();
  if (work.lacks_rows() || work.partial || !work.is_followed()) return nullptr;

  std::set<std::size_t> referred_to;
  for (const Effect& onward_effect : next) {
    referred_to.insert_range(onward_effect.link->parent_columns);
  }
  if (recomputes(effect)) referred_to.insert_range(table.key);
  if (referred_to.empty()) return nullptr;
  auto affected = std::make_unique<AffectedRows>(table, std::vector(std::from_range, referred_to),
                                                 spool_budget_);

  // Deletes are all alike, but each update gives its rows other values.
  const std::span<const Change> all = predicates.changes;
  const std::size_t group_size = effect.deletes ? all.size() : 1;
  for (std::size_t first = 0; first < all.size(); first += group_size) {
    std::vector<Change> shaped;
    for (const Change& predicate : all.subspan(first, group_size)) {
      if (!TRY(shaper_.shape(predicate, predicates.arena, shaped))) return nullptr;
    }
    if (!TRY(affected->add(view_, shaped, all[first].after))) return nullptr;
  }
  return affected;
}

Result<bool> Cascader::suit_to_sink(const ChildLink& link, Batch& predicates) {
  if (link.child->tracked == nullptr) return false;
  const TablePtr& child = link.child->table;
  for (const std::size_t column : link.child_columns) {
    if (compares_by_bytes(child->columns[column])) continue;
    if (!shaper_.plain_column(*child, column)) return false;
    if (sink_.keeps_collations) continue;
    std::vector<Value> texts;
    texts.reserve(predicates.changes.size());
    for (const Change& predicate : predicates.changes) texts.push_back(predicate.before[column]);
    const auto others = TRY(spellings_.find_others(child, column, texts, predicates.arena));
    if (!others) return false;
    std::vector<Change> respelt;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      const Change& predicate = predicates.changes[i];
      respelt.push_back(predicate);
      for (const Value& spelling : (*others)[i]) {
        auto* where = predicates.arena.make<Value>(child->columns.size());
        std::copy_n(predicate.before, child->columns.size(), where);
        where[column] = spelling;
        respelt.emplace_back(predicate).before = where;
      }
      if (respelt.size() > texts.size() * 4 + kMostSpellings) return false;
    }
    predicates.changes = std::move(respelt);
  }
  return true;
}

void Cascader::repair(std::span<const Effect> effects) {
  std::set<Effect> all;
  for (const Effect& effect : effects) gather_effects(tables_, effect, all);
  for (const Effect& effect : all) repair_child(effect);
}

void Cascader::repair_child(const Effect& effect) {
  const SourceTable& child = *effect.link->child;
  if (child.tracked == nullptr) return;
  child.tracked->miss_changes(removes_keys(effect), !effect.deletes);
}

}  // namespace tailrace
