#include "connectors/mysql/binlog/assembler.h"

#include <map>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "connectors/mysql/binlog/batch_builder.h"
#include "connectors/mysql/binlog/compression.h"
#include "connectors/mysql/binlog/event_body.h"
#include "connectors/mysql/binlog/id_writer.h"
#include "connectors/mysql/binlog/open_transaction.h"
#include "connectors/mysql/binlog/wide_offset.h"

namespace tailrace::mysql {
namespace {

using Kind = LogTransaction::Kind;

// Only the cause: `Machine::fail_at` adds the place.
std::unexpected<Error> damage(std::string cause) {
  return fail(ErrorKind::kGap, std::move(cause));
}

// Or is a table map.
bool holds_rows(EventType type) {
  using enum EventType;
  const auto between = [&](EventType first, EventType last) {
    return type >= first && type <= last;
  };
  return type == kTableMap || type == kPartialUpdateRows || between(kWriteRows, kDeleteRows) ||
         between(kWriteRowsV1, kDeleteRowsV1) ||
         between(kCompressedWriteRowsV1, kCompressedDeleteRows);
}

}  // namespace

// Groups events into transactions, and hands each to the `BatchBuilder` when it is whole.
class Assembler::Machine {
 public:
  Machine(LogHandler& handler, AssemblerOptions options)
      : handler_(&handler),
        options_(std::move(options)),
        budget_(options_.memory, options_.spill_directory, options_.spill_limit),
        events_(std::make_unique<OpenTransaction>(budget_)),
        builder_(handler, options_) {}

 private:
  friend class Assembler;

  enum class Phase {
    kBetween,
    kAnnounced,  // By a GTID event. BEGIN or a standalone statement comes next.
    kOpen,
    kEnded,  // Its last event is read, but the payload that holds that may go on.
  };

  void feed(std::string_view event);
  void fail_at(std::string_view file, std::uint64_t offset, Error error);
  [[gnu::always_inline]] inline Status accept(std::string_view event);
  Status accept_format(std::string_view event);
  Status accept_rotate(const CheckedEvent& event);
  Status accept_heartbeat(const CheckedEvent& event);
  Status accept_payload(const CheckedEvent& payload);
  [[gnu::always_inline]] inline Status accept_part(const CheckedEvent& event);
  Status accept_unreadable(const CheckedEvent& event);
  Status accept_gtid(const CheckedEvent& event);
  Status accept_query(const CheckedEvent& event);
  Status accept_control(const CheckedEvent& event, const Control& control);
  Status accept_statement(const CheckedEvent& event);

  void begin(const CheckedEvent& event, Phase phase);
  Status end(const CheckedEvent& event, Kind kind);
  void drop_open_transaction();
  Status report_progress();
  Status commit();
  void settle(Status delivered);

  LogHandler* handler_;
  AssemblerOptions options_;
  SpoolBudget budget_;
  std::unique_ptr<OpenTransaction> events_;
  std::map<std::string, std::unique_ptr<OpenTransaction>> prepared_;
  BatchBuilder builder_;
  std::uint32_t server_id_ = 0;  // Of the open transaction.
  PayloadReader payload_;
  std::optional<Error> error_;

  bool from_files_ = false;
  std::optional<FormatDescription> format_;
  std::string file_;
  std::uint64_t offset_ = 0;
  std::uint64_t event_offset_ = 0;
  bool awaiting_restart_ = false;  // The last file ended inside a transaction.

  Phase phase_ = Phase::kBetween;
  LogTransaction transaction_;
  bool standalone_ = false;
  bool has_no_effect_ = false;
  IdWriter id_writer_;
  std::string id_;
  std::string place_;
  std::string last_good_id_;
  std::string inflated_;
};

void Assembler::Machine::feed(std::string_view event) {
  if (error_) return;
  event_offset_ = offset_;
  Status accepted =
      builder_.is_delivering()
          ? fail(ErrorKind::kFatal, "an event was fed before the last batch was taken")
          : accept(event);
  if (accepted && phase_ == Phase::kEnded) accepted = commit();
  if (!accepted) fail_at(file_, event_offset_, std::move(accepted.error()));
}

void Assembler::Machine::fail_at(std::string_view file, std::uint64_t offset, Error error) {
  if (error_) return;
  if (error.kind != ErrorKind::kGap) {
    error_ = std::move(error).within(text("in {} at offset {}", file, offset));
    return;
  }
  error.message = text("cannot read {} past offset {}: {}", file, offset, error.message);
  // A stream's owner knows what came before the stream began, and the way out.
  if (from_files_) {
    error.message += last_good_id_.empty() ? "; no transaction was read before it"
                                           : "; the last good transaction is " + last_good_id_;
    if (error.advice.empty()) {
      error.advice =
          "Use an intact copy of the file, or go on from a later transaction with "
          "--start-position; `tailrace doctor FILE` finds it.";
    }
  }
  error_ = std::move(error);
}

Status Assembler::Machine::accept(std::string_view event) {
  if (event.size() < kEventHeaderSize || event.size() > kMaxEventSize ||
      header_of(event).size != event.size()) {
    return damage("an event's size is wrong");
  }
  const EventHeader header = header_of(event);
  if (header.type == EventType::kFormatDescription) return accept_format(event);

  const bool heartbeat = is_heartbeat(header.type);
  if (!format_) {
    // A stream opens with a rotate event, before it has said whether it has checksums.
    if (from_files_ || (header.type != EventType::kRotate && !heartbeat)) {
      return damage("the log does not start with a format description");
    }
    if (has_valid_checksum(event)) event.remove_suffix(kChecksumSize);
  } else if (format_->checksums) {
    if (!has_valid_checksum(event)) return damage("an event fails its checksum");
    event.remove_suffix(kChecksumSize);
  }

  if (from_files_) {
    offset_ += header.size;
  } else if (!heartbeat && header.type != EventType::kRotate) {
    offset_ = offset_after(offset_, header);
    if (offset_ >= event_offset_ + header.size) event_offset_ = offset_ - header.size;
  }
  const CheckedEvent checked{event, event_offset_};
  if (heartbeat) return accept_heartbeat(checked);
  if (header.type == EventType::kRotate) return accept_rotate(checked);
  if (header.type == EventType::kTransactionPayload) return accept_payload(checked);
  return accept_part(checked);
}

Status Assembler::Machine::accept_format(std::string_view event) {
  format_ = TRY(parse_format_description(event));
  if (std::exchange(awaiting_restart_, false) && !format_->after_restart) {
    return damage("the file before this one ends inside a transaction");
  }
  offset_ = from_files_ ? offset_ + event.size() : offset_after(offset_, header_of(event));
  // The same table map can mean something else to another server.
  builder_.forget_tables();
  return report_progress();
}

Status Assembler::Machine::accept_rotate(const CheckedEvent& event) {
  const std::optional<LogOffset> next = parse_rotate(event.body());
  if (!next) return damage("a rotate event is malformed");
  if (from_files_) return {};
  if (phase_ != Phase::kBetween) {
    // After a crash MySQL cuts an unfinished transaction from its log, but MariaDB leaves it there.
    if (!format_->mariadb) return damage("the file ends inside a transaction");
    log_warning(text("{} ends inside a transaction that was never committed, at offset {}", file_,
                     transaction_.start));
    drop_open_transaction();
    awaiting_restart_ = true;
  }
  file_ = next->file;
  offset_ = next->offset;
  return report_progress();
}

Status Assembler::Machine::accept_heartbeat(const CheckedEvent& event) {
  std::optional<LogOffset> end =
      LogOffset{event.body(), offset_at_heartbeat(offset_, event.header().end_position)};
  if (event.type() == EventType::kHeartbeatV2) end = parse_heartbeat_v2(event.body());
  if (!end) return damage("a heartbeat is malformed");
  if (from_files_ || end->file != file_ || end->offset <= offset_) return {};
  offset_ = end->offset;
  return report_progress();
}

Status Assembler::Machine::accept_payload(const CheckedEvent& payload) {
  if (phase_ != Phase::kAnnounced) return damage("a compressed transaction has no GTID event");
  TRY(payload_.open(payload.body()));
  while (const std::optional<std::string_view> event = TRY(payload_.next())) {
    if (phase_ == Phase::kEnded) return damage("a compressed transaction goes on after its commit");
    TRY(accept_part({*event, payload.offset}));
  }
  if (phase_ != Phase::kEnded) return damage("a compressed transaction has no commit");
  return {};
}

Status Assembler::Machine::accept_part(const CheckedEvent& event) {
  using enum EventType;
  const EventType type = event.type();
  if (holds_rows(type)) {
    if (phase_ != Phase::kOpen) return damage("there are rows outside any transaction");
    return events_->add_rows(event);
  }
  switch (type) {
    case kGtid:
    case kAnonymousGtid:
    case kTaggedGtid:
    case kMariaGtid:
      return accept_gtid(event);
    case kQuery:
    case kCompressedQuery:
      return accept_query(event);
    case kExecuteLoadQuery:
      return accept_statement(event);
    case kXid:
      return end(event, Kind::kCommit);
    case kXaPrepare: {
      std::optional<XaPrepareEvent> prepare = parse_xa_prepare(event.body());
      if (!prepare) return damage("an XA prepare event is malformed");
      if (!prepare->one_phase) transaction_.xid = std::move(prepare->xid);
      return end(event, prepare->one_phase ? Kind::kCommit : Kind::kXaPrepare);
    }
    case kIntVar:
    case kRand:
    case kUserVar:
    case kBeginLoadQuery:
    case kAppendBlock:
    case kDeleteFile:
    case kRowsQuery:
    case kAnnotateRows:
    case kTransactionContext:
    case kViewChange:
    // A reader that resumed past this would take the file for one that a crash left open.
    case kStop:
      return {};
    case kIgnorable:
    case kPreviousGtids:
    case kBinlogCheckpoint:
    case kMariaGtidList:
      return report_progress();
    default:
      return accept_unreadable(event);
  }
}

Status Assembler::Machine::accept_unreadable(const CheckedEvent& event) {
  const EventType type = event.type();
  if (type == EventType::kIncident) {
    return fail(ErrorKind::kGap,
                "the server logged an incident, which means that it could not log some changes",
                from_files_ ? "Go on from the next transaction with --start-position." : "");
  }
  // MariaDB marks the start of encryption as ignorable in a stream, which it has decrypted.
  if ((event.header().flags & EventHeader::kIgnorable) != 0) return report_progress();
  if (type == EventType::kStartEncryption) {
    return fail(ErrorKind::kConfig, "the rest of the log is encrypted",
                "Fetch a plain copy with `mariadb-binlog --read-from-remote-server --raw`.");
  }
  const std::string cause = text("an event has the unknown type {}", static_cast<int>(type));
  if (!format_->checksums) return damage(cause);
  return fail(ErrorKind::kFatal, cause + ", and may hold changes",
              text("This version of Tailrace cannot read that feature of server {}. Upgrade "
                   "Tailrace, or turn the feature off.",
                   format_->server_version));
}

Status Assembler::Machine::accept_gtid(const CheckedEvent& event) {
  if (phase_ != Phase::kBetween) return damage("a transaction starts inside another");
  if (event.type() == EventType::kMariaGtid) {
    const std::optional<MariaGtidEvent> parsed =
        parse_maria_gtid_event(event.header(), event.body());
    if (!parsed) return damage("a GTID event is malformed");
    begin(event, parsed->standalone ? Phase::kAnnounced : Phase::kOpen);
    transaction_.maria_gtid = parsed->gtid;
    has_no_effect_ = parsed->has_no_effect;
    return {};
  }
  std::optional<GtidEvent> parsed = parse_gtid_event(event.type(), event.body());
  if (!parsed) return damage("a GTID event is malformed");
  begin(event, Phase::kAnnounced);
  transaction_.gtid = std::move(parsed->gtid);
  transaction_.time = parsed->time;
  return {};
}

Status Assembler::Machine::accept_query(const CheckedEvent& event) {
  const std::optional<QueryEvent> parsed = parse_query_event(event.type(), event.body());
  if (!parsed) return damage("a query event is malformed");
  std::string_view query = parsed->query;
  if (event.type() == EventType::kCompressedQuery) query = TRY(inflate_query(query, inflated_));
  const Control control = classify_control(query);
  if (control.kind == Control::Kind::kNone) return accept_statement(event);
  if (phase_ == Phase::kOpen) return accept_control(event, control);

  if (phase_ == Phase::kBetween) begin(event, Phase::kAnnounced);
  phase_ = Phase::kOpen;
  if (control.kind == Control::Kind::kBegin) return {};
  if (control.kind != Control::Kind::kXaCommit && control.kind != Control::Kind::kXaRollback) {
    return damage("a part of a transaction comes with no start");
  }
  std::optional<std::string> xid = parse_xid(control.argument);
  if (!xid) return damage("an XA statement has a malformed id");
  transaction_.xid = *std::move(xid);
  return end(event, control.kind == Control::Kind::kXaCommit ? Kind::kXaCommit : Kind::kXaRollback);
}

// Inside a transaction, where the XA statements can only be those of one that was never prepared.
Status Assembler::Machine::accept_control(const CheckedEvent& event, const Control& control) {
  using enum Control::Kind;
  switch (control.kind) {
    case kBegin:
      return damage("a transaction starts inside another");
    case kRollback:
    case kXaRollback:
      TRY(events_->rollback());
      return end(event, Kind::kCommit);
    case kCommit:
    case kXaCommit:
      return end(event, Kind::kCommit);
    case kSavepoint:
      events_->set_savepoint(savepoint_name(control.argument));
      return {};
    case kRollbackTo:
      if (TRY(events_->rollback_to(savepoint_name(control.argument)))) return {};
      return damage("a transaction rolls back to a savepoint that it has not set");
    default:
      return {};
  }
}

Status Assembler::Machine::accept_statement(const CheckedEvent& event) {
  if (phase_ == Phase::kOpen) return events_->add_statement(event);
  if (phase_ == Phase::kBetween) begin(event, Phase::kAnnounced);
  phase_ = Phase::kOpen;
  standalone_ = true;
  if (!has_no_effect_) TRY(events_->add_statement(event));
  return end(event, Kind::kCommit);
}

void Assembler::Machine::begin(const CheckedEvent& event, Phase phase) {
  phase_ = phase;
  transaction_.gtid.reset();
  transaction_.maria_gtid.reset();
  transaction_.xid.clear();
  transaction_.start = event.offset;
  transaction_.time = 0;
  server_id_ = event.header().server_id;
  standalone_ = false;
  has_no_effect_ = false;
}

Status Assembler::Machine::end(const CheckedEvent& event, Kind kind) {
  if (phase_ != Phase::kOpen) return damage("a commit comes with no transaction");
  phase_ = Phase::kEnded;
  transaction_.kind = kind;
  transaction_.file = file_;
  transaction_.end = offset_;
  if (transaction_.time == 0) transaction_.time = std::int64_t{event.header().seconds} * 1'000'000;
  return {};
}

void Assembler::Machine::drop_open_transaction() {
  phase_ = Phase::kBetween;
  events_->clear();
}

Status Assembler::Machine::report_progress() {
  if (phase_ != Phase::kBetween || awaiting_restart_ || file_.empty()) return {};
  const LogTransaction progress{
      .kind = Kind::kProgress, .file = file_, .start = offset_, .end = offset_};
  if (handler_->already_committed(progress)) return {};
  place_.clear();
  handler_->encode_place(progress, place_);
  if (place_.empty()) return {};
  return builder_.add({.origin = {.place = place_}});
}

Status Assembler::Machine::commit() {
  phase_ = Phase::kBetween;
  id_writer_.write(id_, transaction_);
  const bool replayed = handler_->already_committed(transaction_);
  const Kind kind = transaction_.kind;
  if (kind == Kind::kXaPrepare) {
    TRY(events_->park(file_));
    prepared_[transaction_.xid] =
        std::exchange(events_, std::make_unique<OpenTransaction>(budget_));
  } else if (kind != Kind::kCommit) {
    auto prepared = prepared_.extract(transaction_.xid);
    if (prepared) events_ = std::move(prepared.mapped());
    if (!prepared && kind == Kind::kXaCommit && !replayed) {
      return fail(
          ErrorKind::kGap,
          text("the XA transaction {} is committed here, but its rows were logged when it "
               "was prepared, before the place where reading started",
               transaction_.xid),
          from_files_ ? "Name the earlier files too, or start at an earlier position." : "");
    }
  }
  if (replayed) {
    settle({});
    // A GTID set may be ahead of its point, which would otherwise never reach the log's end.
    return report_progress();
  }
  place_.clear();
  handler_->encode_place(transaction_, place_);
  const bool has_events = kind == Kind::kCommit || kind == Kind::kXaCommit;
  settle(builder_.add({.origin = {.id = id_,
                                  .time = transaction_.time,
                                  .place = place_,
                                  .file = transaction_.file,
                                  .offset = transaction_.start,
                                  .server = server_id_},
                       .offset = transaction_.start,
                       .events = has_events ? events_.get() : nullptr,
                       .format = &*format_,
                       .standalone = standalone_}));
  return {};
}

// After each piece of a committed transaction.
void Assembler::Machine::settle(Status delivered) {
  if (!delivered) {
    fail_at(events_->file().empty() ? file_ : events_->file(), builder_.failed_offset(),
            std::move(delivered.error()));
  } else if (!builder_.is_delivering()) {
    events_->clear();
    last_good_id_.swap(id_);
  }
}

Assembler::Assembler(LogHandler& handler, AssemblerOptions options)
    : machine_(std::make_unique<Machine>(handler, std::move(options))) {}

Assembler::~Assembler() = default;

bool Assembler::wants_event() const {
  return !machine_->error_ && !is_delivering() && !machine_->builder_.full();
}

void Assembler::feed(std::string_view event) {
  machine_->feed(event);
}

void Assembler::stop(Error error) {
  if (!machine_->error_) machine_->error_ = std::move(error);
}

bool Assembler::has_output() const {
  return machine_->error_ || is_delivering() || !machine_->builder_.empty();
}

Result<BatchPtr> Assembler::take() {
  BatchBuilder& builder = machine_->builder_;
  if (builder.empty() && builder.is_delivering()) machine_->settle(builder.resume());
  if (builder.empty() && machine_->error_) return std::unexpected(*machine_->error_);
  return builder.take();
}

bool Assembler::is_delivering() const {
  return machine_->builder_.is_delivering();
}

void Assembler::forget_tables() {
  machine_->builder_.forget_tables();
}

bool Assembler::in_transaction() const {
  return machine_->phase_ != Machine::Phase::kBetween;
}

std::size_t Assembler::prepared_count() const {
  return machine_->prepared_.size();
}

LogOffset Assembler::position() const {
  return {machine_->file_, machine_->offset_};
}

const FormatDescription* Assembler::format() const {
  return machine_->format_ ? &*machine_->format_ : nullptr;
}

void Assembler::begin_file(std::string_view name) {
  machine_->drop_open_transaction();
  machine_->from_files_ = true;
  machine_->format_.reset();
  machine_->file_ = name;
  machine_->offset_ = kLogMagic.size();
}

void Assembler::skip_to(std::uint64_t offset) {
  machine_->offset_ = offset;
}

void Assembler::report_damage(std::string_view cause) {
  machine_->fail_at(machine_->file_, machine_->offset_, damage(std::string(cause)).error());
}

}  // namespace tailrace::mysql
