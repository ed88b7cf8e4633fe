#include "connectors/postgres/source/wal_stream.h"

#include "base/bytes.h"
#include "base/text.h"
#include "connectors/postgres/source/table_follower.h"
#include "connectors/postgres/source/wal_connection.h"
#include "spool/spool.h"

namespace tailrace::postgres {
namespace {

constexpr std::size_t kBatchBytes = 1 << 20;
constexpr Duration kIdleBatchEvery(1000);
constexpr Duration kCatalogEvery(1000);
constexpr std::int64_t kBehindMicros = 2'000'000;
constexpr Duration kGatherPause(20);
// A large catalog is read less often.
constexpr int kRestPerRead = 30;
// The last transaction whose truncations the sink has. They go ahead of its rows, in a commit of
// their own.
constexpr const char* kTruncatedEntry = "source/truncated";

using RelationPtr = std::shared_ptr<const Relation>;

// What the open transaction did to one table.
struct Use {
  RelationPtr relation;
  bool is_mixed = false;  // It was altered between two of its changes.
  bool is_truncated = false;
  std::uint64_t first_row = 0;  // Those before it were truncated.
  TablePtr table;               // Set at the commit. Null if its rows are skipped.
};

class WalStream final : public ChangeStream {
 public:
  WalStream(SourceServer& server, std::unique_ptr<Connection> queries,
            std::unique_ptr<WalConnection> wal, TableFollower tables, Lsn from, Lsn truncated)
      : server_(server),
        queries_(std::move(queries)),
        wal_(std::move(wal)),
        tables_(std::move(tables)),
        budget_(server.options.memory, server.options.spill_directory, server.options.spill_limit),
        position_(from),
        truncated_(truncated) {}

  Result<BatchPtr> next() override {
    if (error_) return std::unexpected(*error_);
    batch_ = std::make_shared<Batch>();
    first_change_ = 0;
    if (Status filled = fill(); !filled) {
      error_ = std::move(filled.error());
      batch_->changes.resize(first_change_);
      if (batch_->transactions.empty()) return std::unexpected(*error_);
    }
    TRY(wait_until_visible());
    batch_->owes_tables = pending_.has_value() || is_waiting_ || next_read_ == Clock::time_point();
    return std::move(batch_);
  }

  void acknowledge(const Position& position) override {
    wal_->acknowledge(WalPosition::of(position).lsn());
  }

  void interrupt() override {
    wal_->interrupt();
    queries_->interrupt();
  }

 private:
  // A catalog that was true at some moment before the fence.
  struct Pending {
    Catalog catalog;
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
      case 'R': {
        auto relation = std::make_shared<const Relation>(TRY(parse_relation(message.content)));
        RelationPtr& known = relations_[relation->oid];
        if (!known || *known != *relation) known = std::move(relation);
        return {};
      }
      case 'T':
        for (const Oid oid : TRY(parse_truncate(message.content))) {
          *TRY(use(oid)) = {relations_[oid], false, true, row_count_};
        }
        return {};
      case 'I':
      case 'U':
      case 'D':
        TRY(use(relation_of_row(message.content)));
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

  Result<Use*> use(Oid oid) {
    const auto relation = relations_.find(oid);
    if (!is_open_ || relation == relations_.end()) return malformed("change");
    Use& found = uses_[oid];
    found.is_mixed = found.is_mixed || (found.relation && found.relation != relation->second);
    if (found.relation != relation->second) found.relation = relation->second;
    return &found;
  }

  Status commit() {
    // An exact read's fence lies between transactions, and must be passed before this one.
    pass(commit_lsn_);
    unseen_.push_back(xid_);
    SchemaChange change;
    for (auto& [oid, use] : uses_) TRY(resolve(use, change));
    if (!change.steps.empty() || !change.state.empty()) announce(std::move(change), "ddl:");

    SchemaChange truncation{.state = {{kTruncatedEntry, display_lsn(commit_lsn_)}}};
    for (const auto& [oid, use] : uses_) {
      if (!use.table || !use.is_truncated) continue;
      truncation.steps.push_back({.kind = TableChange::Kind::kTruncate, .before = use.table});
    }
    sequence_ = truncation.steps.size();
    if (sequence_ > 0 && commit_lsn_ != truncated_) announce(std::move(truncation), "");
    rows_ = spool_.read({});
    row_count_ = 0;
    return deliver();
  }

  Status resolve(Use& use, SchemaChange& change) {
    const Oid oid = use.relation->oid;
    if (tables_.find(oid) == nullptr) return {};
    RelationPtr& checked = checked_[oid];
    if (use.is_mixed) {
      tables_.suspend(oid, change);
      forget_catalog();
    } else if (checked != use.relation && !tables_.fits(*use.relation)) {
      TRY(wait_until_visible());
      const Catalog now =
          TRY(read_catalog(*queries_, server_.options.selection, server_.publication(), oid));
      tables_.reshape(*use.relation, now.empty() ? nullptr : &now.begin()->second, change);
      forget_catalog();
    }
    checked = use.relation;
    if (const TablePtr* table = tables_.find(oid)) use.table = *table;
    return {};
  }

  // Decodes the committed transaction, as far as the batch has room.
  Status deliver() {
    Origin* origin = make_origin(display_lsn(commit_lsn_), time_, end_lsn_);
    while (!rows_->at_end() && !is_full()) {
      ByteReader record(*TRY(rows_->next()));
      const Lsn logged_at = record.u64();
      const std::string_view message = record.rest();
      const Use& use = uses_.at(relation_of_row(message));
      if (row_count_++ < use.first_row || !use.table) continue;
      if (!std::ranges::contains(batch_->tables, use.table)) batch_->tables.push_back(use.table);
      Change change{
          .table = use.table.get(), .origin = origin, .sequence = sequence_++, .offset = logged_at};
      TRY(within(origin->id, decode_row(message, *use.table, batch_->arena, change)));
      batch_->changes.push_back(change);
    }
    const bool is_complete = rows_->at_end();
    batch_->transactions.push_back({origin, batch_->changes.size() - first_change_, is_complete});
    first_change_ = batch_->changes.size();
    if (!is_complete) return {};
    rows_.reset();
    spool_.clear();
    uses_.clear();
    row_count_ = 0;
    is_open_ = false;
    position_ = std::max(position_, end_lsn_);
    return {};
  }

  // Moves on to a place between transactions.
  void pass(Lsn lsn) {
    // A reader takes its fence after it raises one, so this is in time to void its read.
    if (server_.alarms.any()) suspend_alarmed();
    if (lsn > position_) {
      position_ = lsn;
      batch_->transactions.push_back({.origin = make_origin("", 0, lsn)});
    }
    if (!pending_ || position_ < pending_->fence) return;
    SchemaChange change;
    tables_.adopt(pending_->catalog, change);
    pending_.reset();
    checked_.clear();
    announce(std::move(change), "catalog:");
  }

  void suspend_alarmed() {
    SchemaChange change;
    for (const TablePtr& outdated : server_.alarms.take()) {
      const TablePtr* known = tables_.find(oid_of(*outdated));
      if (known != nullptr && **known == *outdated) tables_.suspend(oid_of(*outdated), change);
    }
    if (change.steps.empty()) return;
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

  Status read_catalog_if_due() {
    const Clock::time_point began = Clock::now();
    if (pending_ || began < next_read_) return {};
    Catalog catalog = TRY(read_followed(*queries_, server_));
    next_read_ =
        began + std::max<Clock::duration>(kCatalogEvery, (Clock::now() - began) * kRestPerRead);
    is_waiting_ = !TRY(is_wholly_published(catalog));
    if (is_waiting_ || !tables_.differs_from(catalog)) return {};
    pending_ = {std::move(catalog), TRY(read_fence(*queries_))};
    if (!is_open_) pass(position_);
    return {};
  }

  // What a transaction wrote to a table before it was published never comes, so the table must not
  // be copied until that transaction has ended.
  Result<bool> is_wholly_published(const Catalog& catalog) {
    bool is_published = true;
    for (const auto& [oid, now] : catalog) {
      is_published = is_published && now.is_published;
      if (!now.is_published || tables_.has_followed(now)) continue;
      const auto [writers, is_new] = early_writers_.try_emplace({oid, now.storage.membership});
      if (!is_new && writers->second.empty()) continue;
      writers->second = TRY(find_writers(*queries_, oid, writers->second));
      is_published = is_published && writers->second.empty();
    }
    if (is_published) early_writers_.clear();
    return is_published;
  }

  // A commit is in the log before queries see it, for as long as it waits for a standby. Holding it
  // back until then makes all that the pipeline has been given visible to its reads.
  Status wait_until_visible() {
    for (Duration pause(0); !unseen_.empty();
         pause = std::min(pause * 2 + Duration(1), Duration(100))) {
      std::this_thread::sleep_for(pause);
      const Reply reply = TRY(queries_->query("SELECT pg_current_snapshot()"));
      const auto parts = split(reply.row()[0], ':');
      if (parts.size() != 3) return malformed("snapshot");
      const auto narrow = [](std::string_view xid) {
        return static_cast<std::uint32_t>(parse_number<std::uint64_t>(xid).value_or(0));
      };
      const std::uint32_t next = narrow(parts[1]);
      std::set<std::uint32_t> running;
      for (const std::string_view xid : split(parts[2], ',')) running.insert(narrow(xid));
      std::erase_if(unseen_, [&](std::uint32_t xid) {
        return static_cast<std::int32_t>(xid - next) < 0 && !running.contains(xid);
      });
    }
    return {};
  }

  SourceServer& server_;
  const std::unique_ptr<Connection> queries_;
  const std::unique_ptr<WalConnection> wal_;
  TableFollower tables_;
  SpoolBudget budget_;
  Lsn position_;
  const Lsn truncated_;
  std::map<Oid, RelationPtr> relations_;
  std::map<Oid, RelationPtr> checked_;  // Those that are known to fit their tables.
  std::optional<Pending> pending_;
  Clock::time_point next_read_;  // Of the catalog. Zero while it is owed.
  std::map<std::pair<Oid, Oid>, std::string> early_writers_;  // By table and membership.
  bool is_waiting_ = false;                                   // For them.
  std::vector<std::uint32_t> unseen_;
  bool is_behind_ = false;  // An old transaction has arrived since the last pause.
  bool has_begun_ = false;
  std::optional<Error> error_;
  BatchPtr batch_;
  std::size_t first_change_ = 0;

  // The transaction that is being received or delivered.
  bool is_open_ = false;
  Lsn commit_lsn_ = 0;
  Lsn end_lsn_ = 0;
  std::int64_t time_ = 0;
  std::uint32_t xid_ = 0;
  std::map<Oid, Use> uses_;
  Spool spool_{budget_};
  std::optional<Spool::Cursor> rows_;
  std::uint64_t row_count_ = 0;
  std::uint64_t sequence_ = 0;
};

}  // namespace

Result<std::unique_ptr<ChangeStream>> open_stream(SourceServer& server, Lsn from,
                                                  const Checkpoint& checkpoint) {
  auto queries = TRY(Connection::open(server.settings));
  TRY(require_slot_at(TRY(read_slot(*queries, server.slot)), server.slot, from));
  if (const auto problem = TRY(check_publication(*queries, server))) {
    return fail(ErrorKind::kConfig, problem->message, problem->remedy);
  }
  auto wal = TRY(WalConnection::open(server, from));
  // Now that the slot is ours, nobody else can move it.
  TRY(require_slot_at(TRY(read_slot(*queries, server.slot)), server.slot, from));
  const auto truncated = checkpoint.find(kTruncatedEntry);
  return std::make_unique<WalStream>(
      server, std::move(queries), std::move(wal),
      TRY(TableFollower::restore(checkpoint, server.options.selection)), from,
      truncated == checkpoint.end() ? 0 : parse_lsn(truncated->second).value_or(0));
}

}  // namespace tailrace::postgres
