#include "kit/apply/messages.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "model/culprit.h"

namespace tailrace::sql {
namespace {

constexpr std::size_t kShownColumns = 4;
constexpr std::size_t kShownBytes = 80;

std::size_t identity_column(const Table& table, std::size_t i) {
  return table.key.empty() ? i : table.key[i];
}

}  // namespace

Status check_store_format(std::uint64_t stored) {
  if (stored <= kStoreFormat) return {};
  return fail(ErrorKind::kConfig,
              text("the target's checkpoint has format {}, and this program knows only up to {}",
                   stored, kStoreFormat),
              "Use the newer version of Tailrace that wrote it.");
}

std::unexpected<Error> lost_transaction() {
  return fail(ErrorKind::kTransient,
              "the target rolled back the open transaction when a read failed",
              "Check the target's memory and disk.");
}

Finding trigger_warning(std::string_view table, std::string_view trigger,
                        std::string_view quoted_trigger) {
  return {
      Finding::Severity::kWarning,
      text("target table {} has trigger {}, which will fire for each row's net change in a commit",
           table, trigger),
      text("If it changes replicated tables: DROP TRIGGER {};", quoted_trigger)};
}

void warn_of_lost_default(const TableName& table, std::string_view cause) {
  log_warning(
      text("a default of target table {} does not fit its column's new type, and is "
           "dropped: {}",
           table.display(), cause));
}

std::unexpected<Error> missing_table(const TableName& name) {
  return blame_target(
      name, fail(ErrorKind::kRejected, text("target table {} is gone", name.display()),
                 "Restore it, or run once with the table left out by --exclude and then again with "
                 "it, which copies it afresh."));
}

void append_identity(std::string& out, const Table& table, const Value* row) {
  for (std::size_t i = 0; i < identity_size(table); ++i) {
    const Value& value = row[identity_column(table, i)];
    if (!table.key.empty() || !value.has_bytes() || value.bytes().size() <= kShownBytes) {
      value.encode(out);
    } else if (value.kind() == Value::Kind::kText) {
      Value::of_text(value.bytes().substr(0, kShownBytes)).encode(out);
    } else {
      Value::of_bytes(value.bytes().substr(0, kShownBytes)).encode(out);
    }
  }
}

std::size_t identity_size(const Table& table) {
  return table.key.empty() ? std::min(table.columns.size(), kShownColumns) : table.key.size();
}

std::string describe_identity(const Table& table, std::span<const Value> identity) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < identity.size(); ++i) {
    const Column& column = table.columns[identity_column(table, i)];
    parts.push_back(text("{} = {}", column.name, identity[i].describe()));
  }
  if (table.key.empty() && table.columns.size() > identity.size()) parts.emplace_back("...");
  return join(parts, ", ");
}

std::string describe_row(const Table& table, const Value* row) {
  std::vector<Value> identity(identity_size(table));
  for (std::size_t i = 0; i < identity.size(); ++i) identity[i] = row[identity_column(table, i)];
  return describe_identity(table, identity);
}

std::string describe_rows_between(std::string_view first, std::string_view last) {
  return text("a key between ({}) and ({})", first, last);
}

std::unexpected<Error> missing_row(std::string_view verb, const Table& table,
                                   std::string_view row) {
  return blame_target(
      table.name, fail(ErrorKind::kRejected,
                       text("cannot {} the row of {} with {}: it is missing from the target", verb,
                            table.name.display(), row),
                       "Something other than this pipeline has changed the target. Mend it with "
                       "`tailrace verify "
                       "--repair`, or run with --on-conflict repair."));
}

std::unexpected<Error> refused_row(std::string_view verb, const Table& table, std::string_view row,
                                   std::string_view cause, bool is_conflict) {
  const std::string what = row.empty() ? text("rows of {}", table.name.display())
                                       : text("the row of {} with {}", table.name.display(), row);
  return blame_target(
      table.name,
      fail(ErrorKind::kRejected, text("cannot {} {}: {}", verb, what, cause),
           is_conflict ? "Another row is in the way in the target. Mend that with `tailrace verify "
                         "--repair`, or remove the unique index if the source has none like it."
                       : "Change the target table so that it accepts the row, and run again."));
}

void tell_of_copy_from_shadow(const TableName& table, std::string_view reason) {
  log_info(text("copying the new rows of target table {} into it while the others wait, since {}",
                table.display(), reason));
}

}  // namespace tailrace::sql
