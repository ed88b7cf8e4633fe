#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/mysql/client/connection.h"
#include "model/schema.h"

namespace tailrace::mysql {

// Answers `Source::collation_keys` with the server's own WEIGHT_STRING.
class CollationKeys {
 public:
  using Keys = std::optional<std::vector<std::string>>;

  Result<Keys> of(Connection& connection, const Column& column, std::span<const Value> texts);

 private:
  // What the server has shown of one collation.
  struct Traits {
    bool is_usable = false;
    std::string padding;  // The weight that does not count at the end. Empty for NO PAD.
    // By character. Empty unless a printable ASCII text weighs just what its characters do.
    std::vector<std::string> ascii_weights;
  };

  static Result<Traits> measure(Connection& connection, const Column& column);

  std::map<std::string, Traits> traits_;
};

}  // namespace tailrace::mysql
