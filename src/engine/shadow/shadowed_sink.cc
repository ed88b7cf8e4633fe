#include "engine/shadow/shadowed_sink.h"

#include "base/text.h"
#include "model/culprit.h"

namespace tailrace {

Result<std::unique_ptr<ShadowedSink>> ShadowedSink::over(Sink& sink, SinkWriter* writer,
                                                         const Checkpoint& checkpoint) {
  ShadowTables shadows = TRY(ShadowTables::read(checkpoint, sink.traits()));
  return std::unique_ptr<ShadowedSink>(new ShadowedSink(sink, writer, std::move(shadows)));
}

Result<std::vector<Finding>> ShadowedSink::check(std::span<const TablePtr> tables) {
  return sink_.check(stand_ins(tables));
}

Result<std::vector<TargetState>> ShadowedSink::inspect(std::span<const TablePtr> tables) {
  std::vector<TargetState> states = TRY(named(sink_.inspect(stand_ins(tables))));
  for (std::size_t i = 0; i < tables.size(); ++i) {
    if (states[i] != TargetState::kEmpty || !shadows_.has(tables[i]->name)) continue;
    states[i] = TRY(sink_.inspect({&shadows_.shown(tables[i]->name), 1})).front();
  }
  return states;
}

Result<std::optional<Sink::Ownership>> ShadowedSink::acquire() {
  std::optional<Ownership> owned = TRY(sink_.acquire());
  if (!owned) return owned;
  shadows_ = TRY(ShadowTables::read(owned->checkpoint, sink_.traits()));
  writer_ = std::exchange(owned->writer, &writer());
  return owned;
}

Status ShadowedSink::write(const BatchPtr& owner, std::span<const Change> changes) {
  if (shadows_.empty()) return writer_->write(owner, changes);
  diverted_.assign_range(changes);
  const Table* target = nullptr;
  const Table* stand_in = nullptr;
  for (Change& change : diverted_) {
    if (change.table != target) {
      target = change.table;
      stand_in = &shadows_.stand_in(*target);
    }
    change.table = stand_in;
  }
  return named(writer_->write(owner, diverted_));
}

Status ShadowedSink::truncate(const SchemaChange& change, const Origin& origin) {
  return named(writer_->truncate(shadows_.divert(change, {}), origin));
}

// Users write their values to the table that they see.
Result<std::optional<std::string>> ShadowedSink::find_own_values(const Table& table) {
  return own_columns_->find_own_values(shadows_.has(table.name) ? *shadows_.shown(table.name)
                                                                : table);
}

Status ShadowedSink::delete_within(const BatchPtr& owner, const Change& change,
                                   const KeyRegion& region) {
  Change diverted = change;
  diverted.table = &shadows_.stand_in(*change.table);
  return named(writer_->range_deletes()->delete_within(owner, diverted, region));
}

std::vector<TablePtr> ShadowedSink::stand_ins(std::span<const TablePtr> tables) {
  std::vector<TablePtr> found;
  found.reserve(tables.size());
  for (const TablePtr& table : tables) {
    found.push_back(shadows_.stand_in(*table).shared_from_this());
  }
  return found;
}

void ShadowedSink::name_tables(Error& error) const {
  if (!error.culprit || error.culprit->end != Culprit::End::kTarget) return;
  Culprit culprit = *error.culprit;
  for (TableName& name : culprit.tables) {
    const std::optional<TableName> target = shadows_.target_of(name);
    if (!target) continue;
    name = *target;
    error.message = text("while {} is reloaded: {}", name.display(), error.message);
  }
  error.culprit = std::make_shared<const Culprit>(std::move(culprit));
}

}  // namespace tailrace
