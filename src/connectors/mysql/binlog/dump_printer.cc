#include "connectors/mysql/binlog/dump_printer.h"

#include "base/file.h"

namespace tailrace::mysql {
namespace {

constexpr std::size_t kQueuedBytes = 2 << 20;
constexpr std::size_t kWriteBytes = 60 << 10;

}  // namespace

bool DumpPrinter::print(BatchPtr batch) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return queued_bytes_ < kQueuedBytes || stopped_; });
  queued_bytes_ += batch->bytes();
  queue_.push_back(std::move(batch));
  changed_.notify_all();
  return !stopped_;
}

Status DumpPrinter::finish() {
  {
    const std::scoped_lock lock(mutex_);
    queue_.emplace_back();
  }
  changed_.notify_all();
  thread_.join();
  if (!written_) return std::unexpected(written_.error());
  return {};
}

void DumpPrinter::run() {
  while (const BatchPtr batch = pop()) {
    Status formatted = format(*batch);
    write();
    if (!formatted) written_ = std::unexpected(std::move(formatted.error()));
    if (!is_open()) break;
  }
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

BatchPtr DumpPrinter::pop() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !queue_.empty(); });
  BatchPtr batch = std::move(queue_.front());
  queue_.pop_front();
  if (batch) queued_bytes_ -= batch->bytes();
  changed_.notify_all();
  return batch;
}

Status DumpPrinter::format(const Batch& batch) {
  const Change* change = batch.changes.data();
  for (const Transaction& transaction : batch.transactions) {
    if (transaction.origin->id != id_) next_sequence_ = 0;
    id_ = transaction.origin->id;
    if (transaction.schema_change) {
      TRY(format_statement(static_cast<const DumpedStatement&>(*transaction.schema_change),
                           transaction.origin));
    }
    for (std::size_t i = 0; i < transaction.change_count; ++i, ++change) {
      TRY(writer_.write(*change));
      next_sequence_ = change->sequence + 1;
      if (writer_.lines().size() >= kWriteBytes) write();
    }
    if (transaction.complete) TRY(writer_.messages().flush());
  }
  return {};
}

Status DumpPrinter::format_statement(const DumpedStatement& dumped, const Origin* origin) {
  const std::uint64_t sequence = next_sequence_++;
  MessageWriter& messages = writer_.messages();
  if (dumped.kind == StatementSummary::Kind::kTruncate) {
    const auto table = std::make_shared<Table>();
    table->name = dumped.name;
    table->dialect = "mysql";
    return messages.write_truncate(*table, origin, sequence);
  }
  if (dumped.kind == StatementSummary::Kind::kDefinition) {
    return messages.write_ddl(dumped.name, dumped.statement, origin, sequence);
  }
  return messages.write_statement(dumped.name.database, dumped.statement, origin, sequence);
}

void DumpPrinter::write() {
  if (is_open()) written_ = write_to_stream(output_fd_, writer_.lines(), "the output");
  writer_.lines().clear();
}

}  // namespace tailrace::mysql
