#include "engine/apply/region_remover.h"

#include "base/text.h"

namespace tailrace {

Result<bool> RegionRemover::can_remove(const Table& source, std::span<const KeyRegion> regions) {
  for (const KeyRegion& region : regions) {
    if (!TRY(translate(source, region))) return false;
  }
  return true;
}

Status RegionRemover::remove(const TablePtr& source, std::span<const KeyRegion> regions) {
  const auto batch = std::make_shared<Batch>();
  batch->tables.push_back(source);
  committer_.begin_step();
  for (const KeyRegion& region : regions) {
    const std::optional<KeyRegion> bounds = TRY(translate(*source, region));
    if (!bounds) {
      return fail(ErrorKind::kTransient,
                  text("the target of {} was altered during a repair", source->name.display()));
    }
    auto* equal = batch->arena.make<Value>(source->columns.size());
    for (const KeyBounds& each : region) {
      if (source->columns[each.part].type != Type::kText) continue;
      equal[each.part] = Value::of_text(batch->arena.copy(each.low.get().bytes()));
    }
    // In a merged target, this matches only the rows that came from this table.
    std::vector<Change> own_rows;
    TRY(shaper_.shape({.operation = Operation::kDeleteWhere,
                       .tolerant = true,
                       .table = source.get(),
                       .before = equal},
                      batch->arena, own_rows));
    for (const Change& change : own_rows) {
      TRY(committer_.delete_within(batch, change, *bounds));
    }
  }
  return {};
}

Result<std::optional<KeyRegion>> RegionRemover::translate(const Table& source, KeyRegion region) {
  const TablePtr target = shaper_.target_of(source);
  if (!target) return std::nullopt;
  for (KeyBounds& bounds : region) {
    const std::optional<std::size_t> column = shaper_.plain_column(source, bounds.part);
    if (!column) return std::nullopt;
    // A column that merged tables share may have a wider type than this table's.
    const Column& own = source.columns[bounds.part];
    const Column& shared = target->columns[*column];
    const bool is_alike = own.type == shared.type && own.scale == shared.scale;
    if (!is_alike || !TRY(committer_.can_bound(*target, *column))) return std::nullopt;
    bounds.part = *column;
  }
  // Text is bounded to one value, which the change itself names.
  std::erase_if(region, [&](const KeyBounds& bounds) {
    return target->columns[bounds.part].type == Type::kText;
  });
  return region;
}

}  // namespace tailrace
