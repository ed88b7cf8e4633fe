#include "engine/shadow/shadow_tables.h"

#include <ranges>

#include "base/characters.h"
#include "base/json.h"
#include "base/text.h"
#include "engine/table/damaged_entry.h"
#include "kit/ownership/digest.h"
#include "kit/types/stored_table.h"
#include "model/shadow.h"

namespace tailrace {
namespace {

using Kind = TableChange::Kind;

constexpr std::string_view kPrefix = "shadow/";

std::string entry_name(const TableName& target) {
  return std::string(kPrefix) + target.entry_name();
}

// Checkpoints do not store it, so never change this. It leaves room for what a server appends to
// name the table's constraints, within the 63 bytes that every sink allows.
std::string shadow_name(const TableName& target) {
  constexpr std::size_t kLongestHint = 24;
  constexpr std::size_t kDigits = 12;
  std::string hint = to_lower(target.table);
  std::erase_if(hint, [](char c) { return !is_alphanumeric(c) && c != '_'; });
  return text("_tailrace_new_{}_{}", hint.substr(0, kLongestHint),
              ownership::digest(target.table).substr(0, kDigits));
}

std::string serialize(const Table& shown, const Table& wanted,
                      std::span<const ColumnSource> columns) {
  Json continued = Json::array();
  for (const ColumnSource& column : columns) {
    continued.push(column.before ? shown.columns[*column.before].name : "");
  }
  Json entry;
  entry.set("shown", serialize_table(shown)).set("wanted", serialize_table(wanted));
  return entry.set("continued", std::move(continued)).dump();
}

// For each step, whether it empties the whole of a table that ends up with one of these names.
std::vector<bool> find_emptying(const SchemaChange& change, std::set<TableName> names) {
  std::vector<bool> empties(change.steps.size());
  for (std::size_t i = empties.size(); i-- > 0;) {
    const TableChange& step = change.steps[i];
    if (step.kind == Kind::kTruncate) {
      empties[i] = !step.only_source && names.contains(step.before->name);
    } else if (step.kind != Kind::kAlter && step.after && names.erase(step.after->name) > 0) {
      if (step.before) names.insert(step.before->name);
    }
  }
  return empties;
}

}  // namespace

void ShadowTables::Shadow::want(TablePtr definition) {
  wanted = std::move(definition);
  table = shadow_definition(*wanted, shadow_name(wanted->name));
}

Result<ShadowTables> ShadowTables::read(const Checkpoint& checkpoint, const SinkTraits& sink) {
  ShadowTables tables;
  tables.sink_keeps_additions_ = sink.keeps_additions;
  for (auto at = checkpoint.lower_bound(std::string(kPrefix));
       at != checkpoint.end() && at->first.starts_with(kPrefix); ++at) {
    const Json entry = Json::parse(at->second).value_or(Json());
    const auto shown = parse_table(entry["shown"].string());
    const auto wanted = parse_table(entry["wanted"].string());
    const std::vector<std::string> continued = entry["continued"].strings();
    if (!shown || !wanted || continued.size() != (*wanted)->columns.size()) {
      return damaged_entry(at->first, "it does not describe a table and its shadow");
    }
    Shadow& shadow = tables.shadows_[(*wanted)->name];
    shadow.shown = *shown;
    shadow.want(*wanted);
    for (const std::string& name : continued) {
      shadow.columns.push_back({.before = shadow.shown->find_column(name)});
    }
  }
  return tables;
}

const Table& ShadowTables::stand_in(const Table& target) {
  const auto found = shadows_.find(target.name);
  if (found == shadows_.end()) return target;
  Shadow& shadow = found->second;
  // The shaper makes its own definitions at a restart, and may make an equal one at any change.
  if (shadow.wanted.get() != &target) shadow.want(target.shared_from_this());
  return *shadow.table;
}

std::optional<TableName> ShadowTables::target_of(const TableName& shadow) const {
  for (const auto& [target, held] : shadows_) {
    if (held.table->name == shadow) return target;
  }
  return std::nullopt;
}

SchemaChange ShadowTables::divert(SchemaChange change, std::set<TableName> refilled) {
  const std::vector<bool> empties = find_emptying(change, std::move(refilled));
  std::vector<TableChange> steps = std::exchange(change.steps, {});
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (empties[i] && !has(steps[i].before->name)) {
      begin(steps[i].before, change);
    } else {
      take(std::move(steps[i]), change);
    }
  }
  return change;
}

void ShadowTables::take(TableChange step, SchemaChange& out) {
  const TableName name = (step.before ? step.before : step.after)->name;
  const auto found = shadows_.find(name);
  if (found == shadows_.end()) return out.steps.push_back(std::move(step));
  Shadow& shadow = found->second;
  if (step.kind == Kind::kAlter) return alter(shadow, std::move(step), out);
  if (step.kind == Kind::kRename) return rename(std::move(step), out);
  if (step.kind == Kind::kTruncate) {
    step.before = stand_in(*step.before).shared_from_this();
  } else {
    if (step.before) step.before = shadow.shown;
    discard(name, out);
  }
  out.steps.push_back(std::move(step));
}

void ShadowTables::begin(const TablePtr& target, SchemaChange& out) {
  Shadow& shadow = shadows_[target->name];
  shadow.shown = target;
  shadow.want(target);
  for (std::size_t i = 0; i < target->columns.size(); ++i) shadow.columns.push_back({.before = i});
  if (sink_keeps_additions_) {
    out.steps.push_back({.kind = Kind::kMakeShadow, .before = target, .shadow = shadow.table});
  } else {
    out.steps.push_back({.kind = Kind::kCreate, .after = shadow.table});
    out.steps.push_back({.kind = Kind::kTruncate, .before = shadow.table});
  }
  out.state[entry_name(target->name)] = serialize(*target, *target, shadow.columns);
}

void ShadowTables::alter(Shadow& shadow, TableChange step, SchemaChange& out) {
  std::vector<ColumnSource> columns(step.after->columns.size());
  for (std::size_t i = 0; i < step.columns.size(); ++i) {
    if (const auto before = step.columns[i].before) columns[i] = shadow.columns[*before];
  }
  shadow.columns = std::move(columns);
  step.before = stand_in(*step.before).shared_from_this();
  shadow.want(step.after);
  step.after = shadow.table;
  out.steps.push_back(std::move(step));
  out.state[entry_name(shadow.wanted->name)] =
      serialize(*shadow.shown, *shadow.wanted, shadow.columns);
}

void ShadowTables::rename(TableChange step, SchemaChange& out) {
  const Shadow earlier = std::move(shadows_.extract(step.before->name).mapped());
  out.state[entry_name(step.before->name)] = std::nullopt;
  auto shown = std::make_shared<Table>(*earlier.shown);
  shown->name = step.after->name;
  Shadow& shadow = shadows_[shown->name] = {.shown = shown, .columns = earlier.columns};
  shadow.want(std::move(step.after));
  out.steps.push_back({Kind::kRename, earlier.shown, shadow.shown});
  out.steps.push_back({Kind::kRename, earlier.table, shadow.table});
  out.state[entry_name(shown->name)] = serialize(*shown, *shadow.wanted, shadow.columns);
}

void ShadowTables::discard(const TableName& target, SchemaChange& out) {
  out.state[entry_name(target)] = std::nullopt;
  out.steps.push_back({.kind = Kind::kDrop, .before = shadows_.extract(target).mapped().table});
}

SchemaChange ShadowTables::swap_in(const TableName& target) {
  SchemaChange change{.state = {{entry_name(target), std::nullopt}}};
  const Shadow shadow = std::move(shadows_.extract(target).mapped());
  if (sink_keeps_additions_) {
    change.steps.push_back({.kind = Kind::kSwapShadow,
                            .before = shadow.shown,
                            .after = shadow.wanted,
                            .columns = shadow.columns,
                            .reload = true,
                            .shadow = shadow.table});
  } else {
    change.steps.push_back({Kind::kDrop, shadow.shown});
    change.steps.push_back({Kind::kRename, shadow.table, shadow.wanted});
  }
  return change;
}

SchemaChange ShadowTables::keep_only(const std::set<TableName>& targets) {
  SchemaChange change;
  for (const TableName& name : std::vector(std::from_range, std::views::keys(shadows_))) {
    if (!targets.contains(name)) discard(name, change);
  }
  return change;
}

}  // namespace tailrace
