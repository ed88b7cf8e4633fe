#include "connectors/postgres/sink/cells.h"

#include <chrono>

#include "base/characters.h"
#include "base/text.h"
#include "connectors/postgres/client/sql_text.h"
#include "connectors/postgres/client/types.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"
#include "model/culprit.h"
#include "model/portable.h"

namespace tailrace::postgres::sink {
namespace {

bool is_zero_date(std::string_view date) {
  return date.find_first_not_of("0-:. ") == std::string_view::npos;
}

bool is_in_calendar(std::string_view date) {
  if (!has_ordinary_year(date)) return true;
  const auto part = [date](std::size_t at, std::size_t size) {
    return parse_number<unsigned>(date.substr(at, size)).value_or(0);
  };
  const std::chrono::year year(static_cast<int>(part(0, 4)));
  return year != std::chrono::year(0) &&
         (year / std::chrono::month(part(5, 2)) / std::chrono::day(part(8, 2))).ok();
}

// The server would cut spaces past the limit off without a word.
bool ends_in_excess_spaces(std::string_view content, std::uint64_t limit) {
  if (limit == 0 || content.size() <= limit || content.back() != ' ') return false;
  return count_characters(content) > limit;
}

}  // namespace

std::optional<std::string_view> CellCodec::encode(const Value& value, std::string& scratch) const {
  if (value.kind() == Value::Kind::kRawText) return std::nullopt;
  if (value.kind() != Value::Kind::kText) {
    if (source_->type == Type::kEnum) return std::nullopt;
    return input_text(value, scratch);
  }
  const std::string_view content = value.bytes();
  if (target_->type == Type::kBinary) return input_text(Value::of_bytes(content), scratch);
  if (has_date(*target_)) {
    if (is_in_calendar(content)) return content;
    if (zero_dates_ == ZeroDates::kMinusInfinity && is_zero_date(content)) return "-infinity";
    return std::nullopt;
  }
  if (content.contains('\0') || ends_in_excess_spaces(content, target_->length))
    return std::nullopt;
  return content;
}

std::unexpected<Error> CellCodec::refusal(const Value& value, std::string_view row) const {
  const std::string name = quote_name(target_->name);
  const std::string retype =
      text("ALTER TABLE {} ALTER COLUMN {} TYPE", quote_table(table_->name), name);
  std::string fault = text("text that is too long for {}", target_->native_type);
  std::string advice = text("Widen the column: {} text;", retype);
  if (value.kind() == Value::Kind::kRawText) {
    fault =
        text("{}, which is {} text that Unicode cannot carry", value.describe(), source_->charset);
    advice = "Leave the column out with --drop-column, or the table with --exclude.";
  } else if (source_->type == Type::kEnum && value.kind() != Value::Kind::kText) {
    fault = "ENUM's error value, which as text would be its empty label";
    advice = "Give the row a label in the source and copy again, or use --drop-column.";
  } else if (has_date(*target_)) {
    fault = text("{}, which is no date to PostgreSQL", value.describe());
    advice = text("{}eep the column as text: {} text;",
                  is_zero_date(value.bytes())
                      ? "Add zero-dates=-infinity to the sink's address to store it as that, or k"
                      : "K",
                  retype);
  } else if (value.bytes().contains('\0')) {
    fault = "a NUL character, which PostgreSQL's text cannot";
    advice = text("Keep the column as bytes: {} bytea USING convert_to({}, 'UTF8');", retype, name);
  }
  return blame_target(
      table_->name, fail(ErrorKind::kUnfit,
                         text("column {} of {} holds {}{}{}", source_->name, table_->name.display(),
                              fault, row.empty() ? "" : ", in the row with ", row),
                         std::move(advice)));
}

std::string_view CellCodec::stand_in() const {
  if (has_date(*target_)) return "1970-01-01";
  if (source_->type == Type::kTime) return "00:00";
  return target_->type == Type::kBinary ? "" : "0";
}

Value CellCodec::decode(std::string_view cell, Arena& arena) const {
  if (cell == "-infinity" && has_date(*target_) && speaks_mysql(*table_)) {
    cell = source_->type == Type::kDate ? "0000-00-00" : "0000-00-00 00:00:00";
  }
  const bool is_text_as_bytes = source_->type == Type::kText && target_->type == Type::kBinary;
  const auto value = decode_cell(is_text_as_bytes ? *target_ : *source_, cell, arena);
  if (!value) return Value::of_raw_text(arena.copy(cell));
  if (is_text_as_bytes) return Value::of_text(value->bytes());
  // Spaces that only the target has are a difference too.
  return source_->fixed && source_->type == Type::kText && !target_->fixed
             ? Value::of_text(arena.copy(cell))
             : *value;
}

}  // namespace tailrace::postgres::sink
