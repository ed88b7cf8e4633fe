#include "connectors/mysql/binlog/dump.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/mysql/binlog/assembler.h"
#include "connectors/mysql/binlog/dump_printer.h"
#include "connectors/mysql/binlog/log_file.h"
#include "connectors/mysql/binlog/statement_summary.h"
#include "connectors/mysql/values/charset.h"

namespace tailrace::mysql {
namespace {

// Small enough that a batch is still in the processors' caches when it is printed.
constexpr std::size_t kBatchBytes = 256 << 10;

// Takes each table as its map describes it, and each statement as a line to print.
class DumpHandler : public LogHandler {
 public:
  explicit DumpHandler(const std::optional<Selection>& selection) : selection_(&selection) {}

  bool already_committed(const LogTransaction& /*transaction*/) override { return false; }
  void encode_place(const LogTransaction& /*transaction*/, std::string& /*place*/) override {}

  bool wants_table(const TableName& name) override {
    if (!*selection_) return true;
    return name.table.empty() ? (*selection_)->may_contain_database(name.database)
                              : (*selection_)->contains(name);
  }

  Result<ResolvedTable> resolve_table(const TableMap& map) override {
    return ResolvedTable{table_from_map(map)};
  }

  Result<std::shared_ptr<const SchemaChange>> judge_statement(
      const LogStatement& statement) override {
    if (statement.rolled_back) return nullptr;
    auto dumped = std::make_shared<DumpedStatement>();
    const std::optional<Collation> collation = find_collation(statement.client_collation);
    // UTF-8 stays as it is, since a client that says utf8mb3 can still send binary literals.
    const bool converts = collation && collation->charset->encoding != Charset::Encoding::kUtf8 &&
                          collation->charset->encoding != Charset::Encoding::kBinary;
    dumped->statement = converts ? to_utf8_lossy(*collation->charset, statement.query)
                                 : std::string(statement.query);

    StatementSummary summary = summarize_statement(dumped->statement, statement.database);
    // Only the server could say which tables a write reaches, so no selection hides one.
    const auto name = std::ranges::find_if(summary.names, [&](const TableName& candidate) {
      return summary.kind == StatementSummary::Kind::kWrite || wants_table(candidate);
    });
    if (summary.kind == StatementSummary::Kind::kOther || name == summary.names.end()) {
      return nullptr;
    }
    dumped->kind = summary.kind;
    dumped->name = std::move(*name);
    return dumped;
  }

 private:
  const std::optional<Selection>* selection_;
};

// What is to be read of one file.
struct Extent {
  std::string path;
  std::optional<std::uint64_t> start;
  std::optional<std::uint64_t> stop;
};

bool can_start_reading(const LogFile::Item& item, const FormatDescription& format) {
  using enum EventType;
  if (item.kind != LogFile::Item::Kind::kEvent) return item.kind == LogFile::Item::Kind::kEnd;
  if (format.checksums && !has_valid_checksum(item.event)) return false;
  constexpr std::array kStarts{kGtid,          kAnonymousGtid,   kTaggedGtid, kMariaGtid,
                               kQuery,         kRotate,          kStop,       kPreviousGtids,
                               kMariaGtidList, kBinlogCheckpoint};
  return std::ranges::contains(kStarts, read_event_header(item.event)->type);
}

// Feeds the assembler from files, and the printer from the assembler.
class Reader {
 public:
  Reader(Assembler& assembler, DumpPrinter& printer) : assembler_(&assembler), printer_(&printer) {}

  // False if the output is closed.
  Result<bool> read(const Extent& extent) {
    Status fed = feed(extent);
    if (!fed) assembler_->stop(std::move(fed.error()));
    TRY(print_all());
    return open_;
  }

 private:
  Status print_all() {
    while (open_ && assembler_->has_output()) open_ = printer_->print(TRY(assembler_->take()));
    return {};
  }

  Status feed(const Extent& extent) {
    using Kind = LogFile::Item::Kind;
    LogFile file = TRY(LogFile::open(extent.path == "-" ? "/dev/stdin" : extent.path));
    assembler_->begin_file(extent.path == "-" ? "stdin" : base_name(extent.path));
    std::uint64_t start = extent.start.value_or(0);
    Kind last = Kind::kEvent;
    while (last == Kind::kEvent && (!extent.stop || file.offset() < *extent.stop)) {
      if (!assembler_->wants_event()) TRY(print_all());
      if (!open_) return {};
      const bool jumps = start > kLogMagic.size() && assembler_->format() != nullptr;
      // Not TRY: copying a value that was just written stalls the processor, for every event.
      const auto item = jumps ? jump(file, std::exchange(start, 0), extent.path) : file.next();
      if (!item) return std::unexpected(item.error());
      last = item->kind;
      if (extent.stop && assembler_->position().offset >= *extent.stop) break;
      if (last == Kind::kEvent) assembler_->feed(item->event);
    }
    if (last == Kind::kBadSize) assembler_->report_damage("an event's size is wrong");
    TRY(print_all());
    if (open_ && (last == Kind::kTornTail || assembler_->in_transaction())) {
      log_warning(text("{} {} inside a transaction, which is not printed", extent.path,
                       last == Kind::kEvent ? "has its stop position" : "ends"));
    }
    return {};
  }

  Result<LogFile::Item> jump(LogFile& file, std::uint64_t start, const std::string& path) {
    if (start >= file.offset() && TRY(file.skip_to(start))) {
      assembler_->skip_to(start);
      const LogFile::Item item = TRY(file.next());
      if (can_start_reading(item, *assembler_->format())) return item;
    }
    return fail(ErrorKind::kConfig, text("no transaction starts at offset {} of {}", start, path),
                "Give --start-position the offset of a GTID event, or of a BEGIN in a log with "
                "none. SHOW BINLOG EVENTS lists them.");
  }

  Assembler* assembler_;
  DumpPrinter* printer_;
  bool open_ = true;
};

Status read_files(const DumpOptions& options, DumpPrinter& printer) {
  AssemblerOptions assembly{.memory = options.memory,
                            .spill_directory = temporary_directory(),
                            .batch_bytes = kBatchBytes,
                            .statements_among_rows = true};
  DumpHandler handler(options.selection);
  Assembler assembler(handler, std::move(assembly));
  Reader reader(assembler, printer);
  for (const std::string& path : options.files) {
    Extent extent{path};
    if (&path == &options.files.front()) extent.start = options.start_position;
    if (&path == &options.files.back()) extent.stop = options.stop_position;
    if (!TRY(reader.read(extent))) return {};
  }
  if (assembler.prepared_count() > 0) {
    log_warning(text("XA transactions that are prepared but not yet committed are not printed: {}",
                     assembler.prepared_count()));
  }
  return {};
}

}  // namespace

Status dump_files(const DumpOptions& options, int output_fd) {
  for (const std::string& path : options.files) {
    if (path != "-" && !path_exists(path)) return file_error("open", path);
  }
  if (options.files.size() == 1 && options.start_position && options.stop_position &&
      *options.stop_position < *options.start_position) {
    return fail(ErrorKind::kConfig, "--stop-position is before --start-position",
                "Swap them, or leave one out.");
  }
  DumpPrinter printer(output_fd, options.format);
  Status read = read_files(options, printer);
  TRY(printer.finish());
  return read;
}

}  // namespace tailrace::mysql
