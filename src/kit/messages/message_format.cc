#include "kit/messages/message_format.h"

#include <algorithm>

#include "base/text.h"
#include "kit/types/mysql_types.h"
#include "model/columns.h"

namespace tailrace {
namespace {

using Kind = MessageFormat::Kind;

const std::vector<std::string> kFormatNames = {"tailrace", "debezium", "canal", "maxwell"};
constexpr std::string_view kUseExact = "To keep every value, set values=exact.";

struct Loss {
  std::string_view effect;
  std::string_view remedy = kUseExact;
};

// Whether some text of the column may not come back unchanged from UTF-8.
bool may_be_raw(const Column& column) {
  return column.type == Type::kText && !column.charset.empty() &&
         !column.charset.starts_with("utf") && column.charset != "latin1" &&
         column.charset != "ascii";
}

Loss debezium_loss(const MessageFormat& format, const Table& table, const Column& column) {
  if (column.type == Type::kDecimal && !format.decimal_strings && !format.schemas) {
    return {"writes decimals in base64, and with no schema nothing gives their scale",
            "Set decimals=string."};
  }
  if (format.exact) return {};
  if (column.type == Type::kInteger && column.is_unsigned && column.length == 8) {
    return {format.checked ? "stops at an unsigned integer from 2^63"
                           : "writes unsigned integers from 2^63 as negative numbers"};
  }
  if (has_date(column) && speaks_mysql(table)) {
    return {format.checked
                ? "stops at a zero or impossible date"
                : "writes zero and impossible dates as null, or as 1970 where null is not allowed"};
  }
  return {};
}

Loss maxwell_loss(const Column& column, bool stops) {
  switch (column.type) {
    case Type::kTime:
      return {stops ? "stops at a TIME that is no time of day"
                    : "keeps only the time of day of a TIME"};
    case Type::kGeometry:
      return {stops ? "stops at a geometry with an SRID" : "leaves out the SRID of a geometry"};
    case Type::kJson:
      return {stops ? "stops at the JSON document null"
                    : "writes the JSON document null as it does SQL NULL"};
    case Type::kEnum:
      return {stops ? "stops at the error value of an ENUM"
                    : "writes the error value of an ENUM as null"};
    default:
      return {};
  }
}

Loss loss_of(const MessageFormat& format, const Table& table, const Column& column) {
  if (format.kind == Kind::kTailrace) return {};
  if (may_be_raw(column)) {
    return {format.checked ? "stops at text that would not come back unchanged from Unicode"
                           : "changes text that would not come back unchanged from Unicode",
            "Only format=tailrace keeps the bytes of such text."};
  }
  if (format.kind == Kind::kDebezium) return debezium_loss(format, table, column);
  return format.kind == Kind::kMaxwell && !format.exact ? maxwell_loss(column, format.checked)
                                                        : Loss();
}

}  // namespace

Result<std::size_t> read_choice(const MessageFormat::Settings& settings, const std::string& name,
                                const std::vector<std::string>& choices, std::size_t otherwise) {
  const auto given = settings.find(name);
  if (given == settings.end()) return otherwise;
  const auto found = std::ranges::find(choices, to_lower(given->second));
  if (found != choices.end()) return found - choices.begin();
  return fail(ErrorKind::kConfig, text("{} cannot be '{}'", name, given->second),
              text("It is one of: {}.", join(choices, ", ")));
}

Result<bool> read_switch(const MessageFormat::Settings& settings, const std::string& name,
                         bool otherwise) {
  return TRY(read_choice(settings, name, {"false", "true"}, otherwise ? 1 : 0)) == 1;
}

std::vector<std::string> MessageFormat::setting_names() {
  return {"format", "schemas", "decimals", "values"};
}

Result<MessageFormat> MessageFormat::from_settings(const Settings& settings, Kind otherwise) {
  MessageFormat format;
  format.kind = static_cast<Kind>(
      TRY(read_choice(settings, "format", kFormatNames, static_cast<std::size_t>(otherwise))));
  format.schemas = TRY(read_switch(settings, "schemas", true));
  format.decimal_strings = TRY(read_choice(settings, "decimals", {"base64", "string"}, 0)) == 1;
  const std::size_t values =
      TRY(read_choice(settings, "values", {"checked", "exact", "conventional"}, 0));
  format.exact = values == 1;
  format.checked = values != 2;
  for (const char* name : {"schemas", "decimals"}) {
    if (format.kind == Kind::kDebezium || !settings.contains(name)) continue;
    return fail(ErrorKind::kConfig, text("{} is a setting of format=debezium alone", name),
                "Leave it out.");
  }
  return format;
}

std::string_view MessageFormat::name() const {
  return kFormatNames[static_cast<std::size_t>(kind)];
}

std::vector<Finding> find_losses(const MessageFormat& format, std::span<const TablePtr> tables) {
  struct Affected {
    Loss loss;
    std::vector<std::string> shown;
    std::size_t count = 0;
  };
  constexpr std::size_t kMostShown = 3;
  std::map<std::string_view, Affected> by_effect;
  for (const TablePtr& table : tables) {
    for (const Column& column : table->columns) {
      const Loss loss = loss_of(format, *table, column);
      if (loss.effect.empty()) continue;
      Affected& affected = by_effect.try_emplace(loss.effect, loss).first->second;
      if (++affected.count <= kMostShown) {
        affected.shown.push_back(text("{}.{}", table->name.display(), column.name));
      }
    }
  }
  std::vector<Finding> findings;
  for (const auto& [effect, affected] : by_effect) {
    const std::size_t more = affected.count - affected.shown.size();
    findings.emplace_back(
        Finding::Severity::kWarning,
        text("format={} {}: {}{}", format.name(), effect, join(affected.shown, ", "),
             more == 0 ? "" : text(" and {} more", more)),
        std::string(affected.loss.remedy));
  }
  return findings;
}

}  // namespace tailrace
