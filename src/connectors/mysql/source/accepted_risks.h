#pragma once

#include "base/address.h"

namespace tailrace::mysql {

inline constexpr const char* kAcceptSetting = "accept";

// The possible losses that the address names in `accept`. Each would otherwise stop the pipeline.
struct AcceptedRisks {
  bool log_filters = false;      // DDL that binlog-do-db or binlog-ignore-db keeps out of the log.
  bool hidden_triggers = false;  // What a trigger does for a write that was logged as a statement.
  bool no_checksums = false;     // Damage to a log that was written with binlog_checksum = NONE.

  static Result<AcceptedRisks> from_address(const Address& address);
};

}  // namespace tailrace::mysql
