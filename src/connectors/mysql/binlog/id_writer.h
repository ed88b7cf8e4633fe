#pragma once

#include <array>
#include <charconv>
#include <string>

#include "connectors/mysql/binlog/log_handler.h"

namespace tailrace::mysql {

// Spells transactions' ids. Most share their GTID's source with the one before.
class IdWriter {
 public:
  void write(std::string& out, const LogTransaction& transaction) {
    if (transaction.gtid) {
      if (spelt_source_.empty() || source_ != transaction.gtid->source) {
        source_ = transaction.gtid->source;
        spelt_source_.clear();
        source_.append_to(spelt_source_);
      }
      out = spelt_source_;
      append_number(out, ':', transaction.gtid->number);
    } else if (transaction.maria_gtid) {
      out = std::to_string(transaction.maria_gtid->domain);
      append_number(out, '-', transaction.maria_gtid->server);
      append_number(out, '-', transaction.maria_gtid->sequence);
    } else {
      out = transaction.file;
      append_number(out, ':', transaction.start);
    }
  }

 private:
  static void append_number(std::string& out, char separator, std::uint64_t number) {
    std::array<char, 21> digits{separator};
    out.append(digits.data(), std::to_chars(digits.data() + 1, digits.end(), number).ptr);
  }

  GtidSource source_;
  std::string spelt_source_;
};

}  // namespace tailrace::mysql
