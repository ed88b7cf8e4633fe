#include "simulation/memory_source.h"

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "kit/types/stored_table.h"
#include "simulation/model.h"

namespace tailrace::simulation {
namespace {

constexpr std::string_view kTablePrefix = "source/table/";
constexpr Duration kHeartbeat(500);
constexpr Duration kLookForMore(20);
constexpr std::size_t kBytesOfRow = 200;

class LogPosition final : public Position {
 public:
  explicit LogPosition(std::size_t index) : index_(index) {}

  static std::size_t index_of(const Position& position) {
    return static_cast<const LogPosition&>(position).index_;
  }

  [[nodiscard]] std::unique_ptr<Position> clone() const override {
    return std::make_unique<LogPosition>(index_);
  }
  void advance(const Origin& origin) override {
    if (origin.place == std::to_string(++index_)) return;
    broken(kExactlyOnce, text("transaction {} came in the place of {}", origin.place, index_));
  }
  [[nodiscard]] bool covers(const Position& other) const override {
    return index_ >= index_of(other);
  }
  [[nodiscard]] std::string serialize() const override { return std::to_string(index_); }
  [[nodiscard]] std::string display() const override { return serialize(); }

 private:
  std::size_t index_;
};

std::size_t last_visible(const World& world) {
  const auto hidden =
      std::ranges::upper_bound(world.log, Clock::now(), {}, &LoggedTransaction::visible_at);
  return hidden - world.log.begin() - 1;
}

const Value* copied(const std::vector<Value>& image, Arena& arena) {
  if (image.empty()) return nullptr;
  auto* values = arena.make<Value>(image.size());
  std::ranges::copy(image, values);
  return values;
}

class MemoryStream final : public ChangeStream {
 public:
  MemoryStream(World& world, std::size_t position, std::size_t memory)
      : world_(world), link_(world), memory_(memory), next_(position + 1) {}

  Result<BatchPtr> next() override {
    const Clock::time_point deadline = Clock::now() + std::exchange(patience_, kHeartbeat);
    while (next_ > world_.log_end() && !link_.is_cut() && Clock::now() < deadline) {
      std::this_thread::sleep_for(kLookForMore);
    }
    TRY(link_.travel());
    if (next_ <= world_.log_end() && world_.log[next_].lost) {
      return fail(ErrorKind::kGap, std::to_string(next_));
    }
    auto batch = std::make_shared<Batch>();
    for (int left = world_.dice.one_of({1, 3, 20}); left > 0; --left) {
      if (next_ > world_.log_end() || world_.log[next_].lost || !add_piece(*batch)) break;
    }
    account_for(batch);
    return batch;
  }

  void acknowledge(const Position& position) override {
    check_acknowledged(world_, LogPosition::index_of(position));
  }

  void interrupt() override { link_.cut(); }

 private:
  // False if it left the transaction incomplete.
  bool add_piece(Batch& batch) {
    const LoggedTransaction& logged = world_.log[next_];
    std::int64_t count = std::ssize(logged.changes) - sent_;
    const bool complete = count < 2 || !world_.dice.one_in(5);
    if (!complete) count = world_.dice.between(1, count - 1);
    auto* origin = batch.arena.make<Origin>();
    origin->id = origin->place = batch.arena.copy(std::to_string(next_));
    batch.transactions.push_back(
        {origin, static_cast<std::size_t>(count), complete, logged.schema_change});
    for (const LoggedChange& change : std::span(logged.changes).subspan(sent_, count)) {
      batch.changes.push_back({.operation = change.operation,
                               .cascades = true,
                               .incomplete = change.incomplete,
                               .table = change.table.get(),
                               .before = copied(change.before, batch.arena),
                               .after = copied(change.after, batch.arena),
                               .origin = origin,
                               .sequence = static_cast<std::uint64_t>(sent_++)});
    }
    if (complete) {
      ++next_;
      sent_ = 0;
    }
    return complete;
  }

  void account_for(const BatchPtr& batch) {
    // One batch always fits, in each of the stages that it passes through.
    constexpr std::size_t kStages = 6;
    std::erase_if(handed_out_, [](const auto& each) { return each.expired(); });
    std::size_t held = 0;
    for (const auto& each : handed_out_) {
      held += each.lock()->bytes();
      largest_ = std::max(largest_, each.lock()->bytes());
    }
    if (held > memory_ + kStages * largest_) {
      broken(kBounded, text("{} bytes of the log are held, with --memory {}", held, memory_));
    }
    handed_out_.push_back(batch);
  }

  World& world_;
  Link link_;
  const std::size_t memory_;
  std::size_t next_;
  std::int64_t sent_ = 0;  // Of the changes of `next_`.
  Duration patience_{0};
  std::vector<std::weak_ptr<Batch>> handed_out_;
  std::size_t largest_ = 0;
};

class MemoryReader final : public TableReader {
 public:
  explicit MemoryReader(World& world) : world_(world), link_(world) {}

  Result<Chunk> read_range(const TablePtr& table, const KeyRange& range, std::size_t max_bytes,
                           const Position& seen) override {
    Chunk chunk = TRY(open_snapshot(table, false, seen));
    keep_range(range);
    take_rows(max_bytes, chunk);
    return chunk;
  }

  Result<Chunk> read_keys(const TablePtr& table, const std::vector<std::string>& keys,
                          std::size_t max_bytes, bool lock, const Position& seen) override {
    Chunk chunk = TRY(open_snapshot(table, lock, seen));
    std::set<std::int64_t> wanted;
    for (const std::string& key : keys) wanted.insert(decode_key(key));
    std::erase_if(rows_, [&](const Row& row) { return !wanted.contains(row[kId]); });
    take_rows(max_bytes, chunk);
    return chunk;
  }

  Result<std::optional<std::string>> find_boundary(const TablePtr& table, const KeyRange& range,
                                                   std::uint64_t rows) override {
    TRY(open_snapshot(table, false, LogPosition(0)));
    keep_range(range);
    if (rows_.size() < rows) return std::nullopt;
    return encode_columns(values_of(rows_[rows - 1]).data(), table->key);
  }

  Result<Chunk> open_snapshot(const TablePtr& table, bool lock, const Position& seen) override {
    TRY(link_.travel());
    std::this_thread::sleep_until(world_.log[LogPosition::index_of(seen)].visible_at);
    TRY(link_.travel());
    // A lock waits for every transaction that is in the log, and keeps out the next.
    const std::size_t at = lock ? world_.log_end() : last_visible(world_);
    Chunk chunk{.rows = std::make_shared<Batch>(), .exact = lock};
    table_ = table;
    rows_.clear();
    const TableState* state = world_.log[at].tables.find(table->name.table);
    if (state != nullptr && state->table->columns == table->columns) {
      rows_.assign(state->rows.begin(), state->rows.end());
    } else {
      chunk.refusal = Error{ErrorKind::kFatal, "there is no such table or column"};
    }
    TRY(link_.travel());
    chunk.high = std::make_shared<LogPosition>(lock ? at : world_.log_end());
    TRY(link_.travel());
    return chunk;
  }

  Result<Chunk> read_snapshot(std::size_t max_bytes) override {
    TRY(link_.travel());
    Chunk chunk{.rows = std::make_shared<Batch>()};
    take_rows(max_bytes, chunk);
    return chunk;
  }

  Result<std::uint64_t> estimate_rows(const Table& /*table*/) override { return rows_.size(); }
  void interrupt() override { link_.cut(); }

 private:
  void keep_range(const KeyRange& range) {
    const std::int64_t after = range.after.empty() ? INT64_MIN : decode_key(range.after);
    const std::int64_t last = range.last.empty() ? INT64_MAX : decode_key(range.last);
    std::erase_if(rows_, [&](const Row& row) { return row[kId] <= after || row[kId] > last; });
  }

  void take_rows(std::size_t max_bytes, Chunk& chunk) {
    const std::size_t limit = max_bytes / kBytesOfRow + 1;
    chunk.more = rows_.size() >= limit;
    chunk.rows->tables.push_back(table_);
    for (; !rows_.empty() && chunk.rows->changes.size() < limit; rows_.pop_front()) {
      chunk.rows->changes.push_back({.operation = Operation::kRead,
                                     .table = table_.get(),
                                     .after = copied(values_of(rows_.front()), chunk.rows->arena)});
    }
    ++world_.census.chunks;
  }

  World& world_;
  Link link_;
  TablePtr table_;
  std::deque<Row> rows_;  // What is left of the open snapshot.
};

class MemorySource final : public Source {
 public:
  MemorySource(World& world, std::size_t memory) : world_(world), link_(world), memory_(memory) {}

  [[nodiscard]] std::string server() const override { return "source"; }
  Result<std::vector<Finding>> check() override { return {}; }

  Result<Start> start(const StartPoint& /*from*/) override {
    TRY(link_.travel());
    const std::size_t at = last_visible(world_);
    Start start{std::make_unique<LogPosition>(at)};
    for (const auto& [name, state] : world_.log[at].tables.all()) {
      start.state[table_entry(*state->table)] = serialize_table(*state->table);
    }
    return start;
  }

  Result<std::vector<TablePtr>> tables(const Checkpoint& checkpoint) override {
    std::vector<TablePtr> tables;
    for (const auto& [name, stored] : checkpoint) {
      if (name.starts_with(kTablePrefix)) tables.push_back(TRY(parse_table(stored)));
    }
    return tables;
  }

  Result<std::unique_ptr<Position>> parse_position(std::string_view serialized) override {
    return std::make_unique<LogPosition>(parse_number<std::size_t>(serialized).value());
  }

  Result<std::unique_ptr<Position>> end() override {
    TRY(link_.travel());
    return std::make_unique<LogPosition>(world_.log_end());
  }

  Result<std::unique_ptr<ChangeStream>> stream(const Position& position,
                                               const Checkpoint& /*checkpoint*/) override {
    TRY(link_.travel());
    return std::make_unique<MemoryStream>(world_, LogPosition::index_of(position), memory_);
  }

  Result<std::optional<Crossing>> find_gap(const Position& position,
                                           const Checkpoint& /*checkpoint*/) override {
    TRY(link_.travel());
    const std::size_t before = LogPosition::index_of(position);
    std::size_t last = before;
    while (last < world_.log_end() && world_.log[last + 1].lost) ++last;
    if (last == before) return std::nullopt;
    return Crossing{std::make_unique<LogPosition>(last),
                    {.gap = Gap{"the log is damaged", text("{}-{}", before + 1, last)}}};
  }

  [[nodiscard]] bool has_reader() const override { return true; }
  Result<std::unique_ptr<TableReader>> open_reader() override {
    return std::make_unique<MemoryReader>(world_);
  }

 private:
  World& world_;
  Link link_;
  const std::size_t memory_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_memory_source(World& world, std::size_t memory) {
  TRY(Link(world).travel());
  return std::make_unique<MemorySource>(world, memory);
}

std::string table_entry(const Table& table) {
  return std::string(kTablePrefix) + table.name.table;
}

}  // namespace tailrace::simulation
