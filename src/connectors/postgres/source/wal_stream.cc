#include "connectors/postgres/source/wal_stream.h"

#include <limits>

#include "base/bytes.h"
#include "base/large_bytes.h"
#include "base/text.h"
#include "connectors/postgres/source/catalog_watch.h"
#include "connectors/postgres/source/router.h"
#include "connectors/postgres/source/wal_connection.h"
#include "kit/spool/spool.h"

namespace tailrace::postgres {
namespace {

constexpr std::size_t kBatchBytes = 1 << 20;
constexpr Duration kIdleBatchEvery(1000);
constexpr Duration kCatalogEvery(1000);
constexpr std::int64_t kBehindMicros = 2'000'000;
constexpr Duration kGatherPause(20);
// A large catalog is read less often.
constexpr int kRestPerRead = 30;
// While a table waits for another session.
constexpr Duration kCatalogEveryWhileWaiting(250);

class WalStream final : public ChangeStream {
 public:
  WalStream(SourceServer& server, std::unique_ptr<Connection> queries,
            std::unique_ptr<WalConnection> wal, TableFollower tables, Lsn from)
      : server_(server),
        queries_(std::move(queries)),
        wal_(std::move(wal)),
        tables_(std::move(tables)),
        watch_(*queries_, server),
        router_(tables_, watch_, server.has_no_encoding),
        budget_(server.options.memory, server.options.spill_directory, server.options.spill_limit),
        position_(from),
        stream_start_(from) {}

  Result<BatchPtr> next() override {
    if (error_) return std::unexpected(*error_);
    batch_ = std::make_shared<Batch>();
    first_change_ = 0;
    if (Status filled = fill(); !filled) {
      error_ = std::move(filled.error());
      batch_->changes.resize(first_change_);
      if (batch_->transactions.empty()) return std::unexpected(*error_);
    }
    TRY(watch_.wait_until_visible());
    batch_->owes_tables = pending_.has_value() || is_waiting_ || next_read_ == Clock::time_point();
    return std::move(batch_);
  }

  void acknowledge(const Position& position) override {
    const std::scoped_lock lock(wal_mutex_);
    committed_ = WalPosition::of(position).lsn();
    release_log();
  }

  void interrupt() override {
    const std::scoped_lock lock(wal_mutex_);
    wal_->interrupt();
    queries_->interrupt();
  }

 private:
  // A catalog that was true at some moment before the fence.
  struct Pending {
    CatalogWatch::StatePtr state;
    Lsn fence = 0;
  };

  [[nodiscard]] bool is_full() const {
    return batch_->arena.bytes() + batch_->changes.size() * sizeof(Change) >= kBatchBytes;
  }

  Status fill() {
    const Clock::time_point deadline =
        Clock::now() + (std::exchange(has_begun_, true) ? kIdleBatchEvery : Duration(0));
    if (rows_) TRY(deliver());
    if (!rows_) TRY(read_catalog_if_due());
    while (!rows_ && !is_full()) {
      if (new_stream_from_ && position_ >= *new_stream_from_ && !is_open_) TRY(start_again());
      if (const auto message = TRY(wal_->take())) {
        TRY(handle(*message));
        if (!message->content.empty()) is_behind_ = message->time > time_ + kBehindMicros;
      } else if (std::exchange(is_behind_, false) && Clock::now() < deadline) {
        // To a reader that keeps up, the server sends each message as a packet of its own, which
        // doubles its work. While nobody reads, TCP joins them.
        std::this_thread::sleep_for(kGatherPause);
      } else if (!batch_->transactions.empty() || Clock::now() >= deadline) {
        break;
      } else {
        TRY(wal_->await());
      }
    }
    return {};
  }

  // Goes on from here with a new connection, which takes the slot over from the old one.
  Status start_again() {
    auto wal = TRY(WalConnection::open(server_, position_, queries_->duplicate_socket()));
    stream_start_ = position_;
    new_stream_from_.reset();
    const std::scoped_lock lock(wal_mutex_);
    wal_.swap(wal);
    return {};
  }

  Status handle(const WalConnection::Message& message) {
    if (message.content.empty()) {
      if (!is_open_) pass(message.sent);
      return {};
    }
    ByteReader reader(message.content.substr(1));
    switch (message.content.front()) {
      case 'B':
        commit_lsn_ = reader.big_endian(8);
        time_ = take_time(reader);
        xid_ = static_cast<std::uint32_t>(reader.big_endian(4));
        is_open_ = true;
        return reader.ok() ? Status() : malformed("beginning");
      case 'R':
        router_.describe(TRY(parse_relation(message.content)), xid_);
        return {};
      case 'T':
        for (const Oid oid : TRY(parse_truncate(message.content))) {
          if (!is_open_ || !router_.note_truncation(oid, row_count_)) return malformed("change");
        }
        return {};
      case 'I':
      case 'U':
      case 'D':
        if (!is_open_ || !router_.note_row(message.content)) return malformed("change");
        ++row_count_;
        return spool_.append({reinterpret_cast<const char*>(&message.logged_at), sizeof(Lsn)},
                             message.content);
      case 'C':
        reader.take(9);
        end_lsn_ = reader.big_endian(8);
        return reader.ok() && is_open_ ? commit() : malformed("commit");
      default:
        return {};  // Types, origins and messages.
    }
  }

  Status commit() {
    // An exact read's fence lies between transactions, and must be passed before this one.
    pass(commit_lsn_);
    watch_.note_commit(xid_);
    SchemaChange change;
    const std::vector<Oid> new_partitions = TRY(router_.route(xid_, change));
    if (router_.may_misspell_keys()) TRY(suspend_misspelt(change));
    // One that has gone again is dealt with by the next look, though the last found nothing new.
    const auto is_news = [&](Oid oid) {
      return !pending_ || !pending_->state->catalog.roots.contains(oid);
    };
    if (!change.steps.empty() || std::ranges::any_of(new_partitions, is_news)) forget_catalog();
    truncation_ = router_.settle(change);
    if (!change.steps.empty() || !change.state.empty()) announce(std::move(change), "ddl:");
    sequence_ = truncation_ ? truncation_->steps.size() : 0;
    rows_ = spool_.read({});
    row_count_ = 0;
    return deliver();
  }

  // A row cannot be read again by a key whose label or name may have been renamed since.
  Status suspend_misspelt(SchemaChange& change) {
    std::uint64_t number = 0;
    for (Spool::Cursor rows = spool_.read({}); !rows.at_end();) {
      const std::string_view message = TRY(rows.next())->substr(sizeof(Lsn));
      const Router::Use& use = router_.use_of(message);
      const Route& route = use.route();
      const bool is_truncated = number++ < use.first_row;
      if (is_truncated || route.new_spellings.empty() || tables_.find(route.oid) == nullptr)
        continue;
      Arena arena;
      Change row;
      TRY(decode_row(message, *route.table, route.layout, arena, row));
      if (route.has_new_spelling(row.after, /*in_identity=*/true) || route.may_misname(row.before))
        tables_.suspend(route.oid, change);
    }
    return {};
  }

  // Decodes the committed transaction, as far as the batch has room.
  Status deliver() {
    Origin* origin = make_origin(display_lsn(commit_lsn_), time_, end_lsn_);
    while (!rows_->at_end() && !is_full()) {
      ByteReader record(*TRY(rows_->next()));
      const Lsn logged_at = record.u64();
      const std::string_view message = record.rest();
      const Router::Use& use = router_.use_of(message);
      if (row_count_++ < use.first_row || use.is_skipped) continue;
      const Route& route = use.route();
      if (!std::ranges::contains(batch_->tables, route.table))
        batch_->tables.push_back(route.table);
      Change change{.tolerant = use.is_in_doubt,
                    .table = route.table.get(),
                    .origin = origin,
                    .sequence = sequence_++,
                    .offset = logged_at};
      TRY(within(origin->id, decode(message, route, change)));
      if (use.is_in_doubt && has_null_key(change)) continue;
      if (!route.new_spellings.empty()) {
        change.incomplete |= route.has_new_spelling(change.after, /*in_identity=*/false);
      }
      batch_->changes.push_back(change);
    }
    const bool is_complete = rows_->at_end();
    batch_->transactions.push_back({.origin = origin,
                                    .change_count = batch_->changes.size() - first_change_,
                                    .complete = is_complete,
                                    .truncation = std::exchange(truncation_, nullptr)});
    first_change_ = batch_->changes.size();
    if (!is_complete) return {};
    rows_.reset();
    spool_.clear();
    router_.end_transaction();
    row_count_ = 0;
    is_open_ = false;
    position_ = std::max(position_, end_lsn_);
    return {};
  }

  // A large row moves from the spool into the batch, so that it is in memory only once.
  Status decode(std::string_view message, const Route& route, Change& change) {
    if (message.size() < kLargeBytes) {
      return decode_row(message, *route.table, route.layout, batch_->arena, change);
    }
    const auto own = std::make_unique_for_overwrite<char[]>(message.size());
    return decode_row(rows_->move_out(message, own.get()), *route.table, route.layout,
                      batch_->arena, change, take_cell);
  }

  // The key was dropped, and the table too before any look could show that.
  static bool has_null_key(const Change& change) {
    return change.after != nullptr && std::ranges::any_of(change.table->key, [&](std::size_t part) {
             return change.after[part].is_null();
           });
  }

  // Moves on to a place between transactions.
  void pass(Lsn lsn) {
    // A reader takes its fence after it raises one, so this is in time to void its read.
    if (server_.alarms.any()) hear_readers();
    if (lsn > position_) {
      position_ = lsn;
      batch_->transactions.push_back({.origin = make_origin("", 0, lsn)});
    }
    if (!pending_ || position_ < pending_->fence) return;
    SchemaChange change;
    tables_.adopt(*pending_->state, change);
    pending_.reset();
    if (std::exchange(is_look_unused_, false)) next_read_ = {};
    router_.forget_routes();
    announce(std::move(change), "catalog:");
  }

  void hear_readers() {
    SchemaChange change;
    const Alarms::Raised raised = server_.alarms.take();
    bool is_news = false;
    for (const CatalogTable& seen : raised.readings) is_news |= tables_.note_reading(seen, change);
    for (const TablePtr& outdated : raised.outdated) {
      const TablePtr* known = tables_.find(oid_of(*outdated));
      if (known != nullptr && **known == *outdated) tables_.suspend(oid_of(*outdated), change);
    }
    if (!is_news && change.steps.empty()) return;
    announce(std::move(change), "suspend:");
    forget_catalog();
  }

  void announce(SchemaChange change, std::string_view kind) {
    const Origin* origin = make_origin(text("{}{}", kind, display_lsn(position_)),
                                       is_open_ ? time_ : wall_micros(), std::nullopt);
    batch_->transactions.push_back(
        {.origin = origin, .schema_change = std::make_shared<SchemaChange>(std::move(change))});
  }

  Origin* make_origin(std::string_view id, std::int64_t time, std::optional<Lsn> place) {
    Arena& arena = batch_->arena;
    auto* origin = arena.make<Origin>();
    *origin = {
        .id = arena.copy(id), .time = time, .offset = position_, .number = is_open_ ? xid_ : 0};
    if (place) origin->place = WalPosition::make_place(*place, server_.timeline, arena);
    return origin;
  }

  // It is older than what is now known.
  void forget_catalog() {
    pending_.reset();
    next_read_ = {};
  }

  // The server forgets a past listing once the slot has passed it. So the slot stays behind the
  // last look whose findings the sink has committed.
  void note_past_listings(const Catalog& look, Lsn looked_at) {
    SchemaChange change;
    tables_.note_past_listings(look, change);
    const bool is_news = !change.state.empty();
    if (is_news) announce(std::move(change), "listings:");
    const std::scoped_lock lock(wal_mutex_);
    if (is_news) listings_noted_at_ = position_;
    looked_at_ = look.counts_past_listings ? looked_at : std::numeric_limits<Lsn>::max();
    release_log();
  }

  void release_log() {
    if (committed_ > listings_noted_at_) releasable_ = looked_at_;
    wal_->acknowledge(std::min(committed_, releasable_));
  }

  // It goes on while the stream is on its way to an earlier look, to keep the publication harmless.
  Status read_catalog_if_due() {
    const Clock::time_point began = Clock::now();
    if (began < next_read_) return {};
    const Reply log_end = TRY(queries_->query("SELECT pg_current_wal_lsn()"));
    const CatalogWatch::StatePtr state =
        TRY(watch_.look_at_all(tables_, stream_start_, /*to_adopt=*/!pending_));
    note_past_listings(state->catalog, parse_lsn(log_end.row()[0]).value_or(0));
    new_stream_from_ = state->new_stream_from;
    is_waiting_ = std::ranges::any_of(state->waiting,
                                      [](const auto& wait) { return wait.second.remedy.empty(); });
    next_read_ =
        began + std::max<Clock::duration>(is_waiting_ ? kCatalogEveryWhileWaiting : kCatalogEvery,
                                          (Clock::now() - began) * kRestPerRead);
    if (pending_) {
      is_look_unused_ = true;
    } else if (tables_.differs_from(*state)) {
      pending_ = {state, TRY(read_fence(*queries_))};
      if (!is_open_) pass(position_);
    }
    return {};
  }

  SourceServer& server_;
  const std::unique_ptr<Connection> queries_;
  std::mutex wal_mutex_;  // Other threads must hold it to use `wal_`, and this one to replace it.
  std::unique_ptr<WalConnection> wal_;
  // These four are under `wal_mutex_` too.
  Lsn committed_ = 0;
  Lsn releasable_ = 0;
  Lsn looked_at_ = 0;
  Lsn listings_noted_at_ = 0;
  TableFollower tables_;
  CatalogWatch watch_;
  Router router_;
  SpoolBudget budget_;
  Lsn position_;
  Lsn stream_start_;  // Of `wal_`.
  std::optional<Lsn> new_stream_from_;
  std::optional<Pending> pending_;
  Clock::time_point next_read_;  // Of the catalog. Zero while it is owed.
  bool is_look_unused_ = false;  // One was taken after the pending one.
  bool is_waiting_ = false;      // Some table is, for another session.
  bool is_behind_ = false;       // An old transaction has arrived since the last pause.
  bool has_begun_ = false;
  std::optional<Error> error_;
  BatchPtr batch_;
  std::size_t first_change_ = 0;

  // The transaction that is being received or delivered.
  bool is_open_ = false;
  Lsn commit_lsn_ = 0;
  Lsn end_lsn_ = 0;
  std::int64_t time_ = 0;
  Xid xid_ = 0;
  std::shared_ptr<const SchemaChange> truncation_;
  Spool spool_{budget_};
  std::optional<Spool::Cursor> rows_;
  std::uint64_t row_count_ = 0;
  std::uint64_t sequence_ = 0;
};

}  // namespace

Result<std::unique_ptr<ChangeStream>> open_stream(SourceServer& server, Lsn from,
                                                  const Checkpoint& checkpoint) {
  auto queries = TRY(Connection::open(server.settings));
  TRY(refuse_to_be_waited_for(*queries));
  TRY(require_slot_at(TRY(read_slot(*queries, server.slot)), server.slot, from));
  auto wal = TRY(WalConnection::open(server, from, queries->duplicate_socket()));
  // Now that the slot is ours, nobody else can move it.
  TRY(require_slot_at(TRY(read_slot(*queries, server.slot)), server.slot, from));
  return std::make_unique<WalStream>(
      server, std::move(queries), std::move(wal),
      TRY(TableFollower::restore(checkpoint, server.options.selection)), from);
}

}  // namespace tailrace::postgres
