#include "connectors/mysql/binlog/open_transaction.h"

namespace tailrace::mysql {
namespace {

bool is_statement(EventType type) {
  return type == EventType::kQuery || type == EventType::kCompressedQuery ||
         type == EventType::kExecuteLoadQuery;
}

}  // namespace

Status OpenTransaction::copy_statements_as_rolled_back(Spool::Cursor cursor, Spool& destination) {
  while (const std::optional<std::string_view> record = TRY(cursor.next())) {
    CheckedEvent event = read_record(*record);
    event.rolled_back = true;
    if (is_statement(event.type())) TRY(append_record(destination, event));
  }
  return {};
}

Status OpenTransaction::add_statement(const CheckedEvent& event) {
  ++statements_;
  return append_record(spool_, event);
}

void OpenTransaction::set_savepoint(std::string name) {
  // A loop that sets the same savepoint again and again must not grow the list.
  if (!savepoints_.empty() && savepoints_.back().name == name) savepoints_.pop_back();
  savepoints_.push_back({std::move(name), spool_.mark(), statements_});
}

Result<bool> OpenTransaction::rollback_to(std::string_view savepoint) {
  while (!savepoints_.empty() && savepoints_.back().name != savepoint) savepoints_.pop_back();
  if (savepoints_.empty()) return false;
  TRY(undo_after(savepoints_.back()));
  return true;
}

Status OpenTransaction::rollback() {
  savepoints_.clear();
  return undo_after({});
}

Status OpenTransaction::undo_after(const Savepoint& savepoint) {
  if (statements_ == savepoint.statements) return spool_.rollback(savepoint.mark);
  Spool kept(*budget_);
  TRY(copy_statements_as_rolled_back(spool_.read(savepoint.mark), kept));
  TRY(spool_.rollback(savepoint.mark));
  return copy_statements_as_rolled_back(kept.read({}), spool_);
}

void OpenTransaction::clear() {
  spool_.clear();
  savepoints_.clear();
  statements_ = 0;
  file_.clear();
}

Status OpenTransaction::park(std::string_view file) {
  file_ = file;
  savepoints_ = std::vector<Savepoint>();
  return spool_.park();
}

}  // namespace tailrace::mysql
