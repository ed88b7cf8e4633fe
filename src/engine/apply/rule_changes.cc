#include "engine/apply/rule_changes.h"

#include <algorithm>

#include "base/text.h"
#include "model/culprit.h"

namespace tailrace {
namespace {

bool may_remove_values(const TableChange& step) {
  if (step.kind == TableChange::Kind::kSuspend) return false;
  const auto continues = [](const ColumnSource& column) { return column.before.has_value(); };
  return step.kind != TableChange::Kind::kAlter || step.reload ||
         std::ranges::count_if(step.columns, continues) < std::ssize(step.before->columns);
}

}  // namespace

Status require_followed(const TableName& name, const TableWork* work) {
  if (work != nullptr && work->is_followed()) return {};
  return fail(ErrorKind::kConfig,
              text("the rules of {} have changed, and it cannot be reloaded while it is parked or "
                   "the source cannot follow it",
                   name.display()),
              text("Put the earlier rules back until it streams. Or run once with --exclude '{}', "
                   "drop its target table, and run with the new rules.",
                   name.display()));
}

Status allow_reshaping(const PipelineOptions& options, const SinkTraits& sink, const Shaper& shaper,
                       const Table& table, const TableWork& work) {
  const bool keeps =
      work.kept.any() || shaper.keeps_columns(table) || shaper.target_keeps_rows(table);
  if (keeps && !options.delete_kept) {
    return fail(ErrorKind::kConfig,
                text("the target of {} keeps rows or columns on purpose, which would be lost by "
                     "copying it again under the new rules",
                     table.name.display()),
                "Put the earlier rules back. Or save what you need, and add --delete-kept.");
  }
  if (sink.holds_tables || sink.takes_truncations) return {};
  return fail(ErrorKind::kConfig,
              text("{} can only be sent under the new rules behind a truncation, but the sink's "
                   "address has truncates=false",
                   table.name.display()),
              "Put the earlier rules back, or leave that setting out.");
}

Status spare_shown_rows(const SchemaChange& change, const TableName& name) {
  const auto costs_rows = [&](const TableChange& step) {
    return step.before && step.before->name == name && may_remove_values(step);
  };
  if (!change.gap && std::ranges::none_of(change.steps, costs_rows)) return {};
  return blame_source(
      name, fail(ErrorKind::kFatal,
                 text("the source may have removed rows or columns of {} while it is reloaded, so "
                      "its new copy would lack what --on-ddl is to keep",
                      name.display()),
                 "The target's table still has the old rows. Save what you need of them, and then "
                 "give the command again with --delete-kept."));
}

}  // namespace tailrace
