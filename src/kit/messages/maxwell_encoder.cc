// Maxwell's JSON.

#include "base/text.h"
#include "kit/messages/canal_column.h"
#include "kit/messages/encoder.h"
#include "kit/messages/raw_text.h"
#include "kit/messages/scalars.h"
#include "kit/messages/wkt.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"
#include "model/portable.h"

namespace tailrace::format {
namespace {

constexpr std::size_t kSridBytes = 4;

std::string opening(const TableName& name) {
  return text(R"({{"database":{},"table":{})", json_string(name.database), json_string(name.table));
}

struct Prepared {
  std::vector<Fragment> members;
  std::vector<Fragment> key_members;
  Fragment start;

  explicit Prepared(const Table& table) : members(member_names(table)), start(opening(table.name)) {
    for (const std::size_t column : table.key) {
      key_members.emplace_back(
          text(",{}:", json_string("pk." + to_lower(table.columns[column].name))));
    }
  }
};

Json describe(const Table& table) {
  Json columns = Json::array();
  for (const Column& column : table.columns) {
    const std::string type = canal_column_type(table, column);
    Json item;
    item.set("type", type_word(type)).set("name", column.name);
    if (column.type == Type::kInteger) item.set("signed", !column.is_unsigned);
    if (column.type == Type::kText) item.set("charset", column.charset);
    if (!column.labels.empty()) item.set("enum-values", Json::of_strings(column.labels));
    if (has_time(column)) item.set("column-length", column.scale);
    columns.push(std::move(item));
  }
  Json key = Json::of_strings(key_names(table));
  return Json()
      .set("database", table.name.database)
      .set("table", table.name.table)
      .set("columns", std::move(columns))
      .set("primary-key", std::move(key));
}

std::string_view type_of(const Notice& notice) {
  if (notice.kind == Notice::Kind::kStatement) return "statement";
  if (notice.kind == Notice::Kind::kGap) return "gap";
  if (notice.steps.empty()) return notice.table.table.empty() ? "database-alter" : "table-alter";
  const TableChange::Kind kind = notice.steps.back().kind;
  if (kind == TableChange::Kind::kCreate) return "table-create";
  return kind == TableChange::Kind::kDrop ? "table-drop" : "table-alter";
}

std::string_view type_member(Operation operation) {
  if (operation == Operation::kRead) return R"(,"type":"bootstrap-insert","ts":)";
  if (operation == Operation::kUpdate) return R"(,"type":"update","ts":)";
  return operation == Operation::kDelete ? R"(,"type":"delete","ts":)"
                                         : R"(,"type":"insert","ts":)";
}

// Whether Maxwell's own spelling of the value would be read as another.
bool convention_changes(const Column& column, const Value& value) {
  if (value.is_null()) return false;
  switch (column.type) {
    case Type::kEnum:
      return !value.has_bytes() || !std::ranges::contains(column.labels, value.bytes());
    case Type::kJson:
      return value.bytes() == "null" || value.bytes().empty() || value.bytes().contains('\n');
    case Type::kTime:
      return value.bytes().find(':') != 2 || value.bytes() >= "24";
    case Type::kGeometry:
      return value.bytes().substr(0, kSridBytes).find_first_not_of('\0') != std::string_view::npos;
    default:
      return false;
  }
}

class MaxwellEncoder final : public Encoder {
 public:
  explicit MaxwellEncoder(const MessageFormat& format)
      : exact_(format.exact), checked_(format.checked) {}

  Status change(std::string& out, LongValues* long_values, const Change& change,
                Order /*order*/) override {
    const Table& table = *change.table;
    const Prepared& prepared = tables_.get(table);
    Line line(out, long_values);
    line.put(prepared.start);
    line.put(type_member(change.operation));
    line.put_number(change.origin != nullptr ? change.origin->time / 1'000'000 : 0);
    commit_at_ = 0;
    if (change.operation != Operation::kRead) {
      line.put(R"(,"xid":)");
      line.put_number(LogPlace::of(change.origin).number);
      commit_at_ = line.direct().size();
    }
    line.put(R"(,"data":{)");
    TRY(put_members(line, table, prepared, [&](std::size_t i) { return shown_value(change, i); }));
    if (change.operation == Operation::kUpdate) {
      line.put(R"(},"old":{)");
      TRY(put_members(line, table, prepared, [&](std::size_t i) {
        return lists_as_old(change, i) ? change.before[i] : Value();
      }));
    }
    line.put("}}");
    return {};
  }

  void mark_last(std::string& message) override {
    if (commit_at_ != 0) message.insert(commit_at_, R"(,"commit":true)");
  }

  [[nodiscard]] bool can_mark_last() const override { return commit_at_ != 0; }

  Status key(std::string& out, const Table& table, const Value* row) override {
    const Prepared& prepared = tables_.get(table);
    Line line(out);
    line.put(prepared.start);
    for (std::size_t i = 0; i < table.key.size(); ++i) {
      const std::size_t column = table.key[i];
      line.put(prepared.key_members[i]);
      if (!put_cell(line, table.columns[column], row[column])) {
        return cannot_write(table, column, row[column]);
      }
    }
    line.put("}");
    return {};
  }

  void truncate(std::string& out, const Table& table, const Origin* origin,
                std::uint64_t /*sequence*/) override {
    out += text(R"({},"type":"table-truncate","ts":{}}})", opening(table.name),
                origin != nullptr ? origin->time / 1000 : 0);
  }

  void notice(std::string& out, const Notice& notice) override {
    out += text(R"({},"type":"{}")", opening(notice.table), type_of(notice));
    if (!notice.steps.empty() && notice.steps.back().after) {
      const TableChange& step = notice.steps.back();
      if (step.before) out += R"(,"old":)" + describe(*step.before).dump();
      out += R"(,"def":)" + describe(*step.after).dump();
    }
    out += text(R"(,"ts":{},"sql":{}}})", notice.origin != nullptr ? notice.origin->time / 1000 : 0,
                json_string(notice.statement));
  }

  void notice_key(std::string& out, const Notice& notice) override {
    out += opening(notice.table) + '}';
  }

 private:
  template <typename ValueAt>
  Status put_members(Line& line, const Table& table, const Prepared& prepared,
                     const ValueAt& value_at) {
    bool first = true;
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
      const Value value = value_at(i);
      if (value.is_absent()) continue;
      if (!std::exchange(first, false)) line.put(",");
      line.put(prepared.members[i]);
      if (!put_cell(line, table.columns[i], value)) return cannot_write(table, i, value);
    }
    return {};
  }

  bool put_cell(Line& line, const Column& column, const Value& value) {
    if (checked_ && !exact_ && convention_changes(column, value)) return false;
    scratch_.clear();
    switch (value.kind()) {
      case Value::Kind::kFloat:
      case Value::Kind::kDouble:
        put_java_number(line, value);
        return true;
      case Value::Kind::kDecimal:
        if (!is_finite_decimal(value.bytes())) break;
        line.direct() += value.bytes();
        return true;
      case Value::Kind::kText:
        if (put_text(line, column, value.bytes())) return true;
        break;
      case Value::Kind::kRawText:
        if (!append_lossy_text(scratch_, column.charset, value.bytes())) return false;
        line.put_string(scratch_);
        return !checked_;
      case Value::Kind::kUnsigned:
        if (column.type != Type::kEnum || exact_) break;
        line.put("null");
        return true;
      case Value::Kind::kBytes:
        if (column.type != Type::kGeometry || exact_) break;
        if (value.bytes().size() < kSridBytes ||
            !append_wkt(scratch_, value.bytes().substr(kSridBytes))) {
          break;
        }
        line.put_string(scratch_);
        return true;
      default:
        break;
    }
    put_value(line, column, value);
    return true;
  }

  // False if it is to be an ordinary string.
  bool put_text(Line& line, const Column& column, std::string_view content) {
    if (column.type == Type::kSet) {
      put_set(line, content);
    } else if (exact_) {
      return false;
    } else if (column.type == Type::kJson && !content.empty() && !content.contains('\n')) {
      if (!line.leave_out(content, LongValue::Spelling::kVerbatim)) line.direct() += content;
    } else if (column.type == Type::kEnum && !std::ranges::contains(column.labels, content)) {
      line.put("null");
    } else if (column.type == Type::kTime) {
      const auto day = count_of_time("24:00:00", column.scale);
      const auto count = count_of_time(content, column.scale);
      if (!day || !count) return false;
      append_time(scratch_, (*count % *day + *day) % *day, column.scale);
      line.put_string(scratch_);
    } else {
      return false;
    }
    return true;
  }

  static void put_set(Line& line, std::string_view members) {
    line.put("[");
    for (bool more = !members.empty(); more;) {
      const std::string_view label = members.substr(0, members.find(','));
      line.put_string(label);
      more = label.size() < members.size();
      if (more) line.put(",");
      members.remove_prefix(label.size() + (more ? 1 : 0));
    }
    line.put("]");
  }

  const bool exact_;
  const bool checked_;
  PerTable<Prepared> tables_;
  std::string scratch_;
  std::size_t commit_at_ = 0;  // Where the last message would say so. Zero for a copied row.
};

}  // namespace

std::unique_ptr<Encoder> make_maxwell_encoder(const MessageFormat& format) {
  return std::make_unique<MaxwellEncoder>(format);
}

}  // namespace tailrace::format
