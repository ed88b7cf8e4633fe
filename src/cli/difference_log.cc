#include "cli/difference_log.h"

namespace tailrace::cli {
namespace {

constexpr std::size_t kKeptPerTable = 100;
constexpr std::size_t kSpillBytes = std::size_t{32} << 10;

}  // namespace

Result<DifferenceLog> DifferenceLog::open(const std::string& directory) {
  DifferenceLog log;
  if (directory.empty()) return log;
  log.directory_ = directory;
  TRY(within("--report", make_directories(directory)));
  log.spill_ = TRY(within("--report", File::temporary(directory)));
  return log;
}

void DifferenceLog::add(const Json& event) {
  Json difference;
  for (const char* name : {"table", "kind", "key", "columns"}) difference.set(name, event[name]);
  OfTable& table = tables_[{event["table"].string(), !event["overwritten"].boolean()}];
  if (spill_ && spill_status_) table.unspilled += difference.dump() + '\n';
  if (table.first_few.size() < kKeptPerTable) table.first_few.push_back(std::move(difference));
  if (!spill_ || table.unspilled.size() < kSpillBytes) return;
  spill_status_ = spill_->write_at(spilled_bytes_, table.unspilled);
  table.spilled.push_back({spilled_bytes_, table.unspilled.size()});
  spilled_bytes_ += table.unspilled.size();
  table.unspilled.clear();
}

void DifferenceLog::forget(const Json& table) {
  std::erase_if(tables_, [&](const auto& entry) {
    const Group& group = entry.first;
    return group.is_found_again && (table.is_null() || group.table == table.string());
  });
}

Json DifferenceLog::first_few() const {
  Json all = Json::array();
  for (const auto& [name, table] : tables_) {
    for (const Json& difference : table.first_few) all.push(difference);
  }
  return all;
}

Status DifferenceLog::save(const Json& report) {
  if (!spill_) return {};
  TRY(spill_status_);
  // An older report must never stand beside these differences.
  const std::string report_path = directory_ + "/report.json";
  TRY(remove_file(report_path));
  File file = TRY(File::open(directory_ + "/differences.jsonl", File::Mode::kReplace));
  for (const auto& [name, table] : tables_) {
    for (const Extent& extent : table.spilled) {
      std::string lines(extent.size, '\0');
      lines.resize(TRY(spill_->read_at(extent.offset, lines)));
      TRY(file.write(lines));
    }
    TRY(file.write(table.unspilled));
  }
  TRY(file.sync());
  return replace_file(report_path, report.dump() + '\n');
}

}  // namespace tailrace::cli
