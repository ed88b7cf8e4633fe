#include "connectors/paimon/format/table_options.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tailrace::paimon {
namespace {

struct Unit {
  std::string_view names;  // Separated by commas.
  std::int64_t size;
};

constexpr auto kNoUnit = std::to_array<Unit>({{"", 1}});
constexpr auto kByteUnits = std::to_array<Unit>({{",b,bytes", 1},
                                                 {"k,kb,kibibytes", 1 << 10},
                                                 {"m,mb,mebibytes", 1 << 20},
                                                 {"g,gb,gibibytes", 1 << 30}});
constexpr auto kTimeUnits = std::to_array<Unit>({{",ms,milli,millis,millisecond,milliseconds", 1},
                                                 {"s,sec,secs,second,seconds", 1000},
                                                 {"m,min,minute,minutes", 60'000},
                                                 {"h,hour,hours", 3'600'000},
                                                 {"d,day,days", 86'400'000}});

// An option whose name matches the glob must be absent, or have one of the values.
struct Rule {
  std::string_view names;
  std::string_view allowed;  // Separated by commas.
};

constexpr auto kUnsupported = std::to_array<Rule>({
    {"type", "table"},
    {"deletion-vectors.enabled", "false"},
    {"merge-engine", "deduplicate"},
    {"sequence.field", ""},
    {"rowkind.field", ""},
    {"*ignore-delete", "false"},
    {"changelog-producer", "none,input"},
    {"bucket-function.type", "default,mod"},
    {"file.format", "parquet"},
    {"file.format.per.level", ""},
    {"manifest.format", "avro"},
    {"data-file.path-directory", ""},
    {"data-file.external-paths", ""},
    {"sequence.snapshot-ordering", "false"},
    {"pk-clustering-override", "false"},
    {"primary-key.nullable", "false"},
    {"write.sequence-number-init-mode", "scan"},
    {"pk-*.index.columns", ""},
    {"row-tracking.enabled", "false"},
    {"chain-table.enabled", "false"},
    {"branch", "main"},
});

constexpr auto kIgnored = std::to_array<Rule>({
    {"metadata.iceberg.storage", "disabled"},
    {"metastore.partitioned-table", "false"},
    {"tag.automatic-creation", "none"},
    {"partition.expiration-time", ""},
    {"record-level.expire-time", ""},
    {"consumer.expiration-time", ""},
    {"full-compaction.delta-commits", ""},
    {"file-index.*.columns", ""},
    {"commit.callbacks", ""},
});

std::optional<std::string> first_breach(const OptionMap& options, std::span<const Rule> rules) {
  for (const Rule& rule : rules) {
    for (const auto& [name, value] : options) {
      if (!glob_matches(rule.names, name)) continue;
      const std::string lower = to_lower(trim(value));
      if (!std::ranges::contains(split(rule.allowed, ','), lower)) return name + "=" + value;
    }
  }
  return std::nullopt;
}

std::optional<std::int64_t> parse_amount(std::string_view input, std::int64_t least,
                                         std::span<const Unit> units) {
  const std::string lower = to_lower(trim(input));
  const std::string_view value = lower;
  const std::size_t end = std::min(value.find_first_not_of("-0123456789"), value.size());
  const auto number = parse_number<std::int64_t>(value.substr(0, end));
  for (const Unit& unit : units) {
    if (!number || *number < least || *number > INT64_MAX / unit.size) continue;
    if (std::ranges::contains(split(unit.names, ','), trim(value.substr(end)))) {
      return *number * unit.size;
    }
  }
  return std::nullopt;
}

Result<std::int64_t> amount(const OptionMap& options, const std::string& name,
                            std::int64_t otherwise, std::int64_t least,
                            std::span<const Unit> units = kNoUnit) {
  const auto found = options.find(name);
  if (found == options.end()) return otherwise;
  if (const auto parsed = parse_amount(found->second, least, units)) return *parsed;
  return fail(ErrorKind::kConfig, text("the table option {} cannot be '{}'", name, found->second),
              "Write a count as in 10, a size as in 128mb, and a time as in 30min or 2h.");
}

}  // namespace

Result<TableOptions> TableOptions::parse(const OptionMap& options) {
  const auto word = [&](const char* name, const std::string& otherwise) {
    const auto found = options.find(name);
    return found == options.end() ? otherwise : to_lower(trim(found->second));
  };
  TableOptions parsed;
  parsed.buckets = static_cast<std::int32_t>(
      std::min<std::int64_t>(TRY(amount(options, "bucket", -1, -2)), INT32_MAX));
  parsed.buckets_by_modulus = word("bucket-function.type", "") == "mod";
  parsed.input_changelog = word("changelog-producer", "") == "input";
  parsed.write_only = word("write-only", word("write.compaction-skip", "")) == "true";
  parsed.compression = word("file.compression", parsed.compression);
  parsed.target_file_bytes =
      TRY(amount(options, "target-file-size", parsed.target_file_bytes, 1, kByteUnits));
  if (const auto name = options.find("partition.default-name"); name != options.end()) {
    parsed.default_partition = name->second;
  }
  parsed.legacy_partition_names = word("partition.legacy-name", "") != "false";

  parsed.compaction_trigger = std::min<std::int64_t>(
      TRY(amount(options, "num-sorted-run.compaction-trigger", parsed.compaction_trigger, 1)),
      1'000'000);
  parsed.stop_trigger =
      std::max(TRY(amount(options, "num-sorted-run.stop-trigger", parsed.stop_trigger, 1)),
               parsed.compaction_trigger);
  parsed.levels = std::min<std::int64_t>(
      TRY(amount(options, "num-levels", parsed.compaction_trigger + 1, 2)), INT32_MAX);
  parsed.manifest_merge_count =
      TRY(amount(options, "manifest.merge-min-count", parsed.manifest_merge_count, 1));

  parsed.max_snapshots = TRY(amount(options, "snapshot.num-retained.max", INT64_MAX, 1));
  parsed.min_snapshots = TRY(amount(options, "snapshot.num-retained.min", parsed.min_snapshots, 1));
  if (parsed.min_snapshots > parsed.max_snapshots) {
    return fail(ErrorKind::kConfig,
                text("the table option snapshot.num-retained.max is below the minimum of {}",
                     parsed.min_snapshots),
                "Raise it, or lower snapshot.num-retained.min too.");
  }
  parsed.snapshot_lifetime = Duration(TRY(
      amount(options, "snapshot.time-retained", parsed.snapshot_lifetime.count(), 0, kTimeUnits)));
  parsed.keeps_changelog_longer = std::ranges::any_of(options, [](const auto& option) {
    return glob_matches("changelog.*-retained*", option.first);
  });
  return parsed;
}

std::optional<Duration> parse_time(std::string_view input) {
  return parse_amount(input, 0, kTimeUnits).transform([](auto millis) { return Duration(millis); });
}

std::optional<std::string> unsupported_option(const OptionMap& options) {
  return first_breach(options, kUnsupported);
}

std::optional<std::string> ignored_option(const OptionMap& options) {
  return first_breach(options, kIgnored);
}

}  // namespace tailrace::paimon
