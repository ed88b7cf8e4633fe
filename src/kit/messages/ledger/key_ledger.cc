#include "kit/messages/ledger/key_ledger.h"

#include <xxhash.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "kit/messages/ledger/packing.h"
#include "model/columns.h"

namespace tailrace {
namespace {

// The store's keys. A shelf's are its prefix, then kRow and the row's key, or the number of a link,
// the link's value and the row's key.
constexpr std::string_view kShelfKeys = "t";
constexpr std::string_view kCounterKey = "n";
constexpr char kRow = '\0';

constexpr std::string_view kFilePrefix = "ledger-1-";  // With the version of the format.
constexpr std::size_t kPageBytes = 256 << 10;
constexpr std::size_t kPageRows = 1000;
constexpr std::size_t kCollatedBytes = 2 << 20;

std::string shelf_prefix(std::uint64_t number) {
  std::string prefix = "s";
  append_count(prefix, number);
  return prefix;
}

std::string row_prefix(std::uint64_t number) {
  return shelf_prefix(number) + kRow;
}

// Values are self-delimiting, so no link's value starts with another's.
std::string link_prefix(std::uint64_t number, std::size_t link, std::string_view value) {
  return (shelf_prefix(number) + static_cast<char>(link + 1)).append(value);
}

// A table with no key is filed by a digest of the whole row.
std::string key_of(const Table& table, const Value* row) {
  if (!table.key.empty()) return pack_values(encode_columns(row, table.key));
  const std::string whole = encode_columns(row, all_columns(table));
  const XXH128_hash_t digest = XXH3_128bits(whole.data(), whole.size());
  return {reinterpret_cast<const char*>(&digest), sizeof(digest)};
}

// All that decides how a table's rows are stored and found.
std::string describe(const Table& table, const KeyLedger::Layout& layout) {
  const auto list = [&](std::span<const std::size_t> columns) {
    Json described = Json::array();
    for (const std::size_t i : columns)
      described.push(text("{} {}", i, table.columns[i].collation));
    return described;
  };
  Json links = Json::array();
  for (const auto& link : layout.links) links.push(list(link));
  std::string kept;
  for (const bool is_kept : layout.kept) kept += is_kept ? '1' : '0';
  return Json().set("kept", kept).set("key", list(table.key)).set("links", std::move(links)).dump();
}

KeyLedger::Layout layout_of(const Json& description) {
  KeyLedger::Layout layout;
  for (const char flag : description["kept"].string()) layout.kept.push_back(flag == '1');
  for (const Json& link : description["links"].items()) {
    auto& columns = layout.links.emplace_back();
    for (const std::string& part : link.strings()) {
      columns.push_back(parse_number<std::size_t>(split(part, ' ').front()).value_or(0));
    }
  }
  return layout;
}

bool is_filed_by(const Table& table, const KeyLedger::Layout& layout, std::size_t column) {
  return std::ranges::contains(table.key, column) ||
         std::ranges::any_of(layout.links,
                             [&](const auto& link) { return std::ranges::contains(link, column); });
}

std::string collated_name(const Column& column, const Value& value) {
  std::string name = column.collation + ' ';
  value.encode(name);
  return name;
}

bool needs_collating(const Column& column, const Value& value) {
  return value.has_bytes() && !compares_by_bytes(column);
}

std::unexpected<Error> damaged(std::string_view file) {
  return fail(ErrorKind::kFatal, text("the key ledger {} is damaged", file),
              "Delete it. Each table that a cascade reaches is then sent afresh.");
}

Result<Value*> decode_row(std::string_view packed, std::size_t width, std::string_view file,
                          Arena& arena) {
  const std::optional<std::string> encoded = unpack_values(packed);
  if (!encoded) return damaged(file);
  const auto values = Value::decode_all(arena.copy(*encoded));
  if (!values || values->size() != width) return damaged(file);
  auto* row = arena.make<Value>(width);
  std::ranges::copy(*values, row);
  return row;
}

}  // namespace

Result<std::unique_ptr<KeyLedger>> KeyLedger::open(Options options, const Checkpoint& checkpoint) {
  std::unique_ptr<KeyLedger> ledger(new KeyLedger(std::move(options)));
  if (const auto stored = checkpoint.find(kLedgerEntry); stored != checkpoint.end()) {
    const Json entry = TRY(within("the checkpoint's ledger", Json::parse(stored->second)));
    const std::string file = entry["file"].string();
    if (file.starts_with(kFilePrefix) && !file.contains('/')) {
      ledger->file_ = text("{}/{}", ledger->options_.directory, file);
      ledger->store_ =
          TRY(UndoStore::open(ledger->file_, ledger->options_.memory, entry["commit"].integer()));
    }
    if (ledger->store_) {
      ledger->commits_ = {entry["commit"].integer()};
      TRY(ledger->load_shelves());
    } else {
      log_warning(
          text("the key ledger in {} is missing or behind the checkpoint, so each table "
               "will be sent afresh when a cascade first reaches it",
               ledger->options_.directory));
    }
  }
  TRY(ledger->remove_other_files());
  return ledger;
}

Status KeyLedger::load_shelves() {
  bool is_sound = true;
  TRY(store_->scan(kShelfKeys, "", [&](std::string_view name, std::string_view stored) {
    const std::vector<std::string> parts = Json::parse(name).value_or(Json()).strings();
    const Json shelf = Json::parse(stored).value_or(Json());
    is_sound = parts.size() == 2 && !shelf.is_null();
    if (!is_sound) return false;
    tables_[{parts[0], parts[1]}] = {static_cast<std::uint64_t>(shelf["number"].integer()),
                                     layout_of(shelf["layout"]), shelf["layout"].dump()};
    return true;
  }));
  return is_sound ? Status() : damaged(file_);
}

std::string KeyLedger::own_prefix() const {
  return text("{}{:016x}-", kFilePrefix, XXH3_64bits(options_.owner.data(), options_.owner.size()));
}

// Each file has a name of its own, so that an owner that wakes up can only spoil its old one.
Status KeyLedger::create_file() {
  TRY(make_private_directory(options_.directory));
  file_ = text("{}/{}{}.db", options_.directory, own_prefix(), wall_micros());
  store_ = TRY(UndoStore::create(file_, options_.memory));
  commits_ = {0};
  return {};
}

Status KeyLedger::remove_other_files() const {
  if (!is_directory(options_.directory)) return {};
  for (const std::string& name : TRY(list_directory(options_.directory))) {
    if (name.starts_with(own_prefix()) && !(store_ && name.starts_with(base_name(file_)))) {
      TRY(remove_file(text("{}/{}", options_.directory, name)));
    }
  }
  return {};
}

bool KeyLedger::has_layout(const Table& table, const Layout& layout) const {
  return has(table.name) && tables_.at(table.name).description == describe(table, layout);
}

std::vector<TableName> KeyLedger::tables() const {
  std::vector<TableName> names;
  names.reserve(tables_.size());
  for (const auto& [name, shelf] : tables_) names.push_back(name);
  return names;
}

Status KeyLedger::begin(const Table& table, const Layout& layout) {
  TRY(forget(table.name));
  const Shelf shelf = TRY(new_shelf(table, layout));
  return shelve(table.name, &shelf);
}

Status KeyLedger::forget(const TableName& table) {
  if (!has(table)) return {};
  TRY(store_->abandon(shelf_prefix(tables_[table].number)));
  return shelve(table, nullptr);
}

Result<KeyLedger::Shelf> KeyLedger::new_shelf(const Table& table, const Layout& layout) {
  if (!store_) TRY(create_file());
  const std::optional<std::string> last = TRY(store_->get(kCounterKey));
  const std::uint64_t number = parse_number<std::uint64_t>(last.value_or("")).value_or(0) + 1;
  TRY(store_->put(kCounterKey, std::to_string(number)));
  return Shelf{number, layout, describe(table, layout)};
}

Status KeyLedger::shelve(const TableName& table, const Shelf* shelf) {
  const std::string key = std::string(kShelfKeys) + table.entry_name();
  std::optional<std::string> stored;
  if (shelf != nullptr) {
    stored = text(R"({{"number":{},"layout":{}}})", shelf->number, shelf->description);
    tables_[table] = *shelf;
  } else {
    tables_.erase(table);
  }
  return store_->put(key, stored);
}

Status KeyLedger::carry_over(const TableChange& step, const Layout& layout) {
  const Table& after = *step.after;
  const Shelf old = tables_.at(step.before->name);
  bool is_alike = old.description == describe(after, layout);
  for (std::size_t i = 0; i < step.columns.size(); ++i) is_alike &= step.columns[i].before == i;
  if (is_alike) {
    TRY(shelve(step.before->name, nullptr));
    return shelve(after.name, &old);
  }
  // The old rows can be read until the commit.
  TRY(forget(step.before->name));
  const Shelf shelf = TRY(new_shelf(after, layout));
  std::vector<Value> row(after.columns.size());
  for (Page page; !(page = TRY(list_shelf(old, page.cursor, kPageRows))).keys.empty();) {
    for (const std::string& key : page.keys) {
      const std::optional<Record> record = TRY(read(old, key));
      if (!record) return damaged(file_);
      Arena arena;
      const Value* earlier = TRY(decode_row(record->row, old.layout.kept.size(), file_, arena));
      for (std::size_t i = 0; i < row.size(); ++i) {
        const auto from = step.columns.empty() ? i : step.columns[i].before;
        row[i] = from ? earlier[*from] : step.columns[i].fill.get();
      }
      if (!TRY(add(shelf, after, row.data(), record->copies))) {
        return store_->abandon(shelf_prefix(shelf.number));
      }
    }
  }
  return shelve(after.name, &shelf);
}

Status KeyLedger::look_ahead(std::span<const Change> changes) {
  const Table& table = *changes.front().table;
  for (const auto& link : tables_.at(table.name).layout.links) {
    for (const std::size_t i : link) {
      if (compares_by_bytes(table.columns[i])) continue;
      std::vector<Value> texts;
      for (const Change& change : changes) {
        if (change.after != nullptr && change.after[i].has_bytes())
          texts.push_back(change.after[i]);
      }
      TRY(collate(table.columns[i], std::move(texts)));
    }
  }
  return {};
}

Result<bool> KeyLedger::record(const Change& change) {
  const Table& table = *change.table;
  const Shelf& shelf = tables_.at(table.name);
  const bool has_before =
      change.operation == Operation::kUpdate || change.operation == Operation::kDelete;
  Arena arena;
  const Value* earlier = nullptr;
  if (has_before) {
    const std::string key = key_of(table, change.before);
    const std::optional<Record> old = TRY(read(shelf, key));
    const bool stays =
        change.after != nullptr && !table.key.empty() && pack_values(key_after(change)) == key;
    if (old && change.after != nullptr) {
      earlier = TRY(decode_row(old->row, table.columns.size(), file_, arena));
    }
    if (old && !stays) {
      std::optional<Record> rest = old;
      if (--rest->copies == 0) rest.reset();
      TRY(write(shelf, key, old, rest));
    }
    if (change.after == nullptr || (!old && table.key.empty())) return old.has_value();
  }
  std::vector<Value> row(change.after, change.after + table.columns.size());
  for (std::size_t i = 0; i < row.size(); ++i) {
    // What the log does not spell out stays unknown until the row is read again.
    if (!row[i].is_absent() || (change.incomplete && !is_filed_by(table, shelf.layout, i)))
      continue;
    row[i] = !has_before          ? table.columns[i].default_value.get()
             : earlier != nullptr ? earlier[i]
                                  : change.before[i];
  }
  const bool was_there = !has_before || earlier != nullptr;
  // A row that has not been copied yet is filed when it is.
  if (!TRY(add(shelf, table, row.data(), 1)) && was_there) TRY(forget(table.name));
  return was_there;
}

Result<bool> KeyLedger::add(const Shelf& shelf, const Table& table, const Value* row,
                            std::uint64_t copies) {
  if (table.key.empty() ? !is_whole(table, row) : !has_key(table, row)) return false;
  Record record{copies};
  for (const auto& link : shelf.layout.links) {
    std::optional<std::string> value = TRY(link_value(table, link, row));
    if (!value) return false;
    record.links.push_back(std::move(*value));
  }
  std::string encoded;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    (shelf.layout.kept[i] ? row[i] : Value()).encode(encoded);
  }
  record.row = pack_values(encoded);
  const std::string key = key_of(table, row);
  const std::optional<Record> old = TRY(read(shelf, key));
  if (old && table.key.empty()) record.copies += old->copies;
  if (old != record) TRY(write(shelf, key, old, std::move(record)));
  return true;
}

Result<std::optional<KeyLedger::Record>> KeyLedger::read(const Shelf& shelf, std::string_view key) {
  const std::optional<std::string> stored = TRY(store_->get(row_prefix(shelf.number).append(key)));
  if (!stored) return std::nullopt;
  ByteReader reader(*stored);
  Record record{read_count(reader)};
  for (std::size_t i = 0; i < shelf.layout.links.size(); ++i) {
    record.links.emplace_back(reader.take(read_count(reader)));
  }
  if (!reader.ok()) return damaged(file_);
  record.row = reader.rest();
  return record;
}

Status KeyLedger::write(const Shelf& shelf, std::string_view key, const std::optional<Record>& old,
                        const std::optional<Record>& record) {
  for (std::size_t i = 0; i < shelf.layout.links.size(); ++i) {
    const std::string_view from = old ? std::string_view(old->links[i]) : "";
    const std::string_view to = record ? std::string_view(record->links[i]) : "";
    if (from == to) continue;
    if (!from.empty()) {
      TRY(store_->put(link_prefix(shelf.number, i, from).append(key), std::nullopt));
    }
    if (!to.empty()) {
      TRY(store_->put(link_prefix(shelf.number, i, to).append(key), ""));
    }
  }
  const auto encode = [](const Record& one) {
    std::string stored;
    append_count(stored, one.copies);
    for (const std::string& link : one.links) {
      append_count(stored, link.size());
      stored += link;
    }
    stored += one.row;
    return stored;
  };
  return store_->put(row_prefix(shelf.number).append(key), record.transform(encode));
}

Result<std::optional<std::string>> KeyLedger::link_value(const Table& table,
                                                         std::span<const std::size_t> link,
                                                         const Value* row) {
  std::string value;
  for (const std::size_t i : link) {
    if (row[i].is_null()) return "";
    if (row[i].is_absent()) return std::nullopt;
    const Column& column = table.columns[i];
    if (!needs_collating(column, row[i])) {
      row[i].encode(value);
      continue;
    }
    TRY(collate(column, {row[i]}));
    const auto weights = collated_.find(collated_name(column, row[i]));
    if (weights == collated_.end()) return std::nullopt;
    Value::of_bytes(weights->second).encode(value);
  }
  return pack_values(value);
}

// Only a digest is kept, as the source's own form may be many times longer than the text.
Status KeyLedger::collate(const Column& column, std::vector<Value> texts) {
  std::erase_if(texts,
                [&](const Value& one) { return collated_.contains(collated_name(column, one)); });
  if (texts.empty()) return {};
  if (collated_bytes_ > kCollatedBytes) {
    collated_.clear();
    collated_bytes_ = 0;
  }
  const auto keys = TRY(options_.collate(column, texts));
  for (std::size_t i = 0; keys && i < texts.size(); ++i) {
    const XXH128_hash_t digest = XXH3_128bits((*keys)[i].data(), (*keys)[i].size());
    const auto [entry, is_new] = collated_.try_emplace(
        collated_name(column, texts[i]), reinterpret_cast<const char*>(&digest), sizeof(digest));
    if (is_new) collated_bytes_ += entry->first.size() + 4 * sizeof(std::string);
  }
  return {};
}

Result<const Value*> KeyLedger::find_key(const Table& table, const Value* row, Arena& arena) {
  const std::optional<Record> record = TRY(read(tables_.at(table.name), key_of(table, row)));
  if (!record) return nullptr;
  return decode_row(record->row, table.columns.size(), file_, arena);
}

Result<std::optional<KeyLedger::Page>> KeyLedger::find_linked(const Table& table,
                                                              std::span<const std::size_t> link,
                                                              const Value* where,
                                                              const std::string& cursor) {
  const Shelf& shelf = tables_.at(table.name);
  const auto& links = shelf.layout.links;
  const auto number = std::ranges::find(links, std::vector(link.begin(), link.end()));
  const std::optional<std::string> value = TRY(link_value(table, link, where));
  if (number == links.end() || !value) return std::nullopt;
  Page page{.cursor = cursor};
  std::vector<std::string> keys;
  TRY(store_->scan(link_prefix(shelf.number, number - links.begin(), *value), cursor,
                   [&](std::string_view key, std::string_view /*value*/) {
                     keys.emplace_back(key);
                     return keys.size() < kPageRows;
                   }));
  for (const std::string& key : keys) {
    if (page.rows->arena.bytes() > kPageBytes && !page.rows->changes.empty()) break;
    const std::optional<Record> record = TRY(read(shelf, key));
    if (!record) return damaged(file_);
    const Value* row = TRY(decode_row(record->row, table.columns.size(), file_, page.rows->arena));
    const std::uint64_t copies = std::min<std::uint64_t>(record->copies, kPageRows);
    page.rows->changes.insert(page.rows->changes.end(), copies, {.table = &table, .before = row});
    if (copies < record->copies) break;
    page.cursor = key;
    if (page.rows->changes.size() >= kPageRows) break;
  }
  return page;
}

Result<KeyLedger::Page> KeyLedger::list_keys(const Table& table, const std::string& cursor,
                                             std::size_t limit) {
  Page page = TRY(list_shelf(tables_.at(table.name), cursor, limit));
  if (table.key.empty()) return page;
  for (std::string& key : page.keys) {
    std::optional<std::string> encoded = unpack_values(key);
    if (!encoded) return damaged(file_);
    key = std::move(*encoded);
  }
  return page;
}

Result<KeyLedger::Page> KeyLedger::list_shelf(const Shelf& shelf, const std::string& cursor,
                                              std::size_t limit) {
  Page page;
  TRY(store_->scan(row_prefix(shelf.number), cursor, [&](std::string_view key, std::string_view) {
    page.cursor = page.keys.emplace_back(key);
    return page.keys.size() < limit;
  }));
  return page;
}

Status KeyLedger::commit(std::size_t commits_in_flight, CheckpointEdits& edits) {
  if (!store_) edits[kLedgerEntry] = std::nullopt;
  if (!store_ || !store_->has_changes()) return {};
  while (commits_.size() > commits_in_flight + 1) commits_.pop_front();
  commits_.push_back(TRY(store_->commit(commits_.front())));
  edits[kLedgerEntry] = Json().set("file", base_name(file_)).set("commit", commits_.back()).dump();
  return {};
}

}  // namespace tailrace
