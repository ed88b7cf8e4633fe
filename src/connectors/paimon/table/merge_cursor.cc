#include "connectors/paimon/table/merge_cursor.h"

#include <algorithm>

namespace tailrace::paimon {

MergeCursor::MergeCursor(TableFolder& folder, SchemaPtr schema, Files files,
                         std::span<const Record> recent, CursorPool* pool)
    : folder_(folder),
      schema_(std::move(schema)),
      unopened_(std::move(files)),
      recent_(recent),
      pool_(pool) {
  std::ranges::sort(unopened_, std::greater(), &DataFile::first);
}

MergeCursor::~MergeCursor() {
  if (pool_ == nullptr) return;
  for (auto& cursor : open_) pool_->give(folder_, std::move(cursor));
}

Status MergeCursor::seek(std::string_view key) {
  sought_ = key;
  std::erase_if(open_, [&](const auto& cursor) { return cursor->file()->last < sought_; });
  for (const auto& cursor : open_) {
    if (cursor->record().key < sought_) TRY(cursor->seek(sought_));
  }
  recent_ = {std::ranges::lower_bound(recent_, std::string_view(sought_), {}, &Record::key),
             recent_.end()};
  return choose();
}

Status MergeCursor::next() {
  passed_ = record_.key;
  for (const auto& cursor : open_) {
    if (cursor->record().key == passed_) TRY(cursor->next());
  }
  while (!recent_.empty() && recent_.front().key == passed_) recent_ = recent_.subspan(1);
  return choose();
}

Result<const Value*> MergeCursor::row(std::span<const std::size_t> fields) {
  return source_ != nullptr ? source_->row(fields) : record_.row;
}

Status MergeCursor::choose() {
  std::erase_if(open_, [](const auto& cursor) { return cursor->at_end(); });
  at_end_ = true;
  for (const Record& record : recent_) {
    if (record.key != recent_.front().key) break;
    consider(record, nullptr);
  }
  for (const auto& cursor : open_) consider(cursor->record(), cursor.get());
  while (!unopened_.empty() && (at_end_ || unopened_.back()->first <= record_.key)) {
    FilePtr file = std::move(unopened_.back());
    unopened_.pop_back();
    if (file->last < sought_ || file->rows == 0) continue;
    auto cursor = pool_ != nullptr ? pool_->take(folder_, *file, schema_, sought_) : nullptr;
    if (!cursor) cursor = TRY(FileCursor::open(folder_, std::move(file), schema_));
    if (pool_ != nullptr) cursor->remember_keys();
    TRY(cursor->seek(sought_));
    if (cursor->at_end()) continue;
    consider(cursor->record(), cursor.get());
    open_.push_back(std::move(cursor));
  }
  return {};
}

void MergeCursor::consider(const Record& record, FileCursor* source) {
  const int order = at_end_ ? -1 : record.key.compare(record_.key);
  if (order > 0 || (order == 0 && record.sequence < record_.sequence)) return;
  record_ = record;
  source_ = source;
  at_end_ = false;
}

}  // namespace tailrace::paimon
