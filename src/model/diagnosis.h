#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/finding.h"

// What `doctor` reports, for any kind of source. Times are microseconds since 1970, or zero where
// they are not known.

namespace tailrace {

// A run of bytes in a log file that cannot be read, and what it costs.
struct DamagedRange {
  bool torn_tail = false;  // The file merely ends too soon. Otherwise its bytes are wrong.
  std::uint64_t start = 0;
  std::uint64_t end = 0;  // Where the next sound record starts, or the file's size.
  std::string cause;      // As an error's message.
  std::string last_good;  // The last whole transaction before it. Empty if there is none.
  std::string next_good;  // The first that starts after it. Likewise.
  std::optional<std::uint64_t> resume_offset;  // Where that one starts.
  std::string lost;                 // For people: the transactions that it spoils. May be empty.
  std::vector<std::string> tables;  // Those that the sound parts of these transactions name.
  // The loss lies between these.
  std::int64_t from_time = 0;
  std::int64_t to_time = 0;
};

struct FileDiagnosis {
  std::string path;
  std::string kind;  // Such as "binary log of MySQL 8.4.2".
  std::uint64_t size = 0;
  bool in_use = false;             // Its writer had not closed it, so a torn tail is no fault.
  std::uint64_t transactions = 0;  // The whole ones.
  std::int64_t from_time = 0;
  std::int64_t to_time = 0;
  std::vector<DamagedRange> damage;  // In the file's order.
  std::vector<std::string> notes;    // Whole sentences: limits of the test, and what to run next.
};

// One thing that keeps a pipeline from running, or one host from serving it.
struct Ailment {
  enum class Cause {
    kNetwork,
    kGrants,  // The login, too.
    kSettings,
    kSchema,
    kConflict,  // The target is not as the pipeline left it, and cannot take a change.
    kValue,     // The target cannot hold a value.
    kServerId,
    kOtherSource,
    kBehind,
    kDiverged,
    kPurged,  // The log, or the slot that kept it, is gone.
    kDamage,
    kOther,
  };

  Cause cause = Cause::kOther;
  std::string message;  // As an error's.
  std::string advice;
};

// What one listed host of a source makes of a position.
struct HostDiagnosis {
  std::string host;
  std::vector<Ailment> ailments;  // None if it can send all that follows the position.
};

// How safe the unread part of a source's log is.
struct LogOutlook {
  // Until the source may discard a part that is still needed. Nothing if it will not, or cannot
  // say.
  std::optional<std::int64_t> retention_left_seconds;
  std::vector<Finding> warnings;  // Of that, and of settings that invite a gap.

  // What only one kind of source has, such as the size of the log that a slot retains.
  struct Fact {
    std::string name;   // For scripts.
    std::string label;  // For people: a word or two.
    std::variant<std::int64_t, std::string> value;
  };
  std::vector<Fact> facts;
};

}  // namespace tailrace
