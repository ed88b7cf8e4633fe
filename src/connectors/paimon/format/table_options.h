#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/error.h"

namespace tailrace::paimon {

using OptionMap = std::map<std::string, std::string>;

// The table options that this writer acts on, with Paimon's defaults.
struct TableOptions {
  std::int32_t buckets = -1;
  bool buckets_by_modulus = false;
  bool input_changelog = false;
  bool write_only = false;  // Compaction and expiry are another job's.
  std::string compression = "zstd";
  std::int64_t target_file_bytes = std::int64_t{128} << 20;

  std::string default_partition = "__DEFAULT_PARTITION__";
  bool legacy_partition_names = true;

  std::int64_t compaction_trigger = 5;
  std::int64_t stop_trigger = 20;  // Higher than Paimon's, since a wait holds up every table.
  std::int64_t levels = 6;
  std::int64_t manifest_merge_count = 30;

  std::int64_t min_snapshots = 10;
  std::int64_t max_snapshots = INT64_MAX;
  Duration snapshot_lifetime = std::chrono::hours(1);
  bool keeps_changelog_longer = false;

  // Fails on a value that does not parse.
  static Result<TableOptions> parse(const OptionMap& options);
};

// As Paimon writes times: 30min, 2h, 7d.
std::optional<Duration> parse_time(std::string_view input);

// The first option that makes this a kind of table that we cannot write, as `name=value`.
std::optional<std::string> unsupported_option(const OptionMap& options);
// The first that asks for a side effect which only Paimon's own commits have.
std::optional<std::string> ignored_option(const OptionMap& options);

}  // namespace tailrace::paimon
