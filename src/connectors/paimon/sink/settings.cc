#include "connectors/paimon/sink/settings.h"

#include <algorithm>
#include <cstdlib>

#include "base/file.h"
#include "base/text.h"
#include "base/trusted_roots.h"
#include "model/shadow.h"

namespace tailrace::paimon {
namespace {

constexpr std::string_view kOptionPrefix = "table.";
constexpr std::string_view kS3Prefix = "s3://";

// The setting, or else the first of the variables that is set.
std::string value_of(const Address& address, const std::string& name,
                     std::initializer_list<const char*> variables = {}) {
  if (const auto found = address.query.find(name); found != address.query.end()) {
    return found->second;
  }
  for (const char* variable : variables) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') return value;
  }
  return "";
}

std::vector<std::string> list_of(std::string_view input, char separator) {
  std::vector<std::string> items;
  for (const std::string_view item : split(input, separator)) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

Result<objects::S3Settings> parse_s3(const Address& address) {
  const std::string_view place = std::string_view(address.path).substr(kS3Prefix.size());
  const std::size_t slash = std::min(place.find('/'), place.size());
  objects::S3Settings s3{
      .bucket = std::string(place.substr(0, slash)),
      .prefix = join(list_of(place.substr(slash), '/'), "/"),
      .endpoint = value_of(address, "s3.endpoint", {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}),
      .region = value_of(address, "s3.region", {"AWS_REGION", "AWS_DEFAULT_REGION"}),
      .ca_file = value_of(address, "s3.ca-file", {"AWS_CA_BUNDLE"})};
  if (s3.ca_file.empty()) s3.ca_file = trusted_roots_file().value_or("");
  const auto is_plain = [](std::string_view name) {
    return !name.empty() && to_lower(name).find_first_not_of(
                                "abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
  };
  const std::string folders = text("/{}/", s3.prefix);
  if (!is_plain(s3.bucket) || (!s3.region.empty() && !is_plain(s3.region)) ||
      folders.contains("/./") || folders.contains("/../")) {
    return fail(ErrorKind::kConfig, "the name of the S3 bucket, prefix or region is malformed",
                "Write the address as paimon:s3://bucket/prefix?s3.region=eu-west-1.");
  }
  while (s3.endpoint.ends_with('/')) s3.endpoint.pop_back();
  if (!s3.endpoint.empty() && !s3.endpoint.contains("://")) s3.endpoint.insert(0, "https://");
  if (s3.endpoint.contains('@')) {
    return fail(ErrorKind::kConfig, "the S3 endpoint holds a user's name",
                "Give the keys as s3.access-key and s3.secret-key.");
  }
  if (!address.query.contains("s3.access-key") && !address.query.contains("s3.secret-key")) {
    return s3;
  }
  // The address may name the access key, and leave the secret to the environment.
  s3.access_key = value_of(address, "s3.access-key", {"AWS_ACCESS_KEY_ID"});
  s3.secret_key = value_of(address, "s3.secret-key", {"AWS_SECRET_ACCESS_KEY"});
  if (s3.access_key.empty() || s3.secret_key.empty()) {
    return fail(ErrorKind::kConfig, "the address lacks one of the two keys for S3",
                "Give both s3.access-key and s3.secret-key, or neither.");
  }
  return s3;
}

Result<OptionMap> parse_table_options(const Address& address) {
  OptionMap options{{"bucket", "4"}, {"file.format", "parquet"}};
  for (const auto& [name, value] : address.query) {
    if (name.starts_with(kOptionPrefix)) options[name.substr(kOptionPrefix.size())] = value;
    if (name == "bucket" || name == "changelog-producer") options[name] = value;
  }
  if (TRY(TableOptions::parse(options)).buckets < 1) {
    return fail(ErrorKind::kConfig, "Tailrace writes only tables with a fixed number of buckets",
                "Set bucket to 1 or more: about one for each gigabyte of a partition.");
  }
  if (const auto option = unsupported_option(options)) {
    return fail(ErrorKind::kConfig, text("Tailrace cannot write tables with {}", *option),
                "Leave that option out.");
  }
  return options;
}

Result<Duration> parse_keep_dropped(const std::string& value) {
  if (value == "forever") return Duration::max();
  // Paimon would take a bare number for milliseconds, which nobody means here.
  const bool lacks_unit = parse_number<std::int64_t>(trim(value)).value_or(0) != 0;
  if (const auto time = parse_time(value); time && !lacks_unit) return *time;
  return fail(ErrorKind::kConfig, text("keep-dropped cannot be '{}'", value),
              "Write a time as in 12h or 30d, or forever, or 0 to keep nothing.");
}

}  // namespace

Result<Settings> Settings::parse(const Address& address) {
  Address plain = address;
  std::erase_if(plain.query,
                [](const auto& item) { return item.first.starts_with(kOptionPrefix); });
  const std::vector<std::string> known = {
      "bucket",        "changelog-producer", "partition-key",  "database",    "as-text",
      "zero-dates",    "table.OPTION",       "s3.endpoint",    "s3.region",   "s3.access-key",
      "s3.secret-key", "s3.ca-file",         "lost-snapshots", "keep-dropped"};
  TRY(plain.allow_only(known));

  Settings settings{.database = value_of(address, "database"),
                    .text_columns = list_of(value_of(address, "as-text"), ',')};
  settings.table_options = TRY(parse_table_options(address));
  if (address.path.starts_with(kS3Prefix)) {
    settings.s3 = TRY(parse_s3(address));
  } else if (address.path.empty() || address.path.contains("://")) {
    return fail(ErrorKind::kConfig, "the Paimon address names neither a folder nor an S3 bucket",
                "Write it as paimon:/lake or paimon:s3://bucket/prefix.");
  } else if (path_exists(address.path) && !is_directory(address.path)) {
    return fail(ErrorKind::kConfig, text("{} is not a folder", address.path),
                "Name the warehouse's folder, as in paimon:/lake.");
  } else {
    settings.folder = address.path;
  }
  for (const std::string& rule : list_of(value_of(address, "partition-key"), ';')) {
    const std::size_t colon = rule.find(':');
    settings.partitionings.push_back({colon == std::string::npos ? "" : rule.substr(0, colon),
                                      list_of(rule.substr(colon + 1), ',')});
  }
  const std::string zero_dates = value_of(address, "zero-dates");
  if (!zero_dates.empty() && zero_dates != "stop" && zero_dates != "null") {
    return fail(ErrorKind::kConfig, "zero-dates must be stop or null");
  }
  settings.zero_dates_are_null = zero_dates == "null";
  const std::string lost = value_of(address, "lost-snapshots");
  if (!lost.empty() && lost != "stop" && lost != "accept") {
    return fail(ErrorKind::kConfig, "lost-snapshots must be stop or accept");
  }
  settings.accepts_lost_snapshots = lost == "accept";
  if (address.query.contains("keep-dropped"))
    settings.keep_dropped = TRY(parse_keep_dropped(value_of(address, "keep-dropped")));
  return settings;
}

bool Settings::Partitioning::applies_to(const Table& table) const {
  const auto has = [&](const std::string& name) { return table.find_column(name).has_value(); };
  return tables.empty() ? std::ranges::all_of(columns, has)
                        : glob_matches(tables, table.name.display());
}

std::vector<std::string> Settings::partition_keys(const Table& table) const {
  for (const Partitioning& rule : partitionings) {
    if (rule.applies_to(table)) return rule.columns;
  }
  return {};
}

bool Settings::wants_text(const Table& table, const Column& column) const {
  return std::ranges::any_of(text_columns, [&](const std::string& glob) {
    return glob_matches(glob, full_name(table, column));
  });
}

std::string full_name(const Table& table, const Column& column) {
  return text("{}.{}", shown_name(table).display(), column.name);
}

}  // namespace tailrace::paimon
