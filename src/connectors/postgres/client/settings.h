#pragma once

#include <atomic>
#include <map>
#include <span>
#include <string>

#include "base/address.h"
#include "base/clock.h"

namespace tailrace::postgres {

// PostgreSQL silently cuts a longer name short.
inline constexpr std::size_t kLongestName = 63;

// How to reach a database. It holds the password, so it is never printed.
struct Settings {
  std::map<std::string, std::string> parameters;     // libpq's.
  std::map<std::string, std::string> own;            // Those of `own_keys` that the address has.
  std::string display;                               // Safe to print.
  Duration read_timeout = std::chrono::seconds(60);  // For an answer that should come at once.
  const std::atomic<bool>* stop = nullptr;  // Once it is set, every wait for the server fails.
  bool keeps_currency = false;              // Money is printed as the database's users see it.

  // The query takes libpq's parameters, password-file, read-timeout and `own_keys`.
  static Result<Settings> from_address(const Address& address,
                                       std::span<const std::string> own_keys);

  // Empty if the address does not have it.
  [[nodiscard]] std::string own_value(const std::string& key) const;
};

}  // namespace tailrace::postgres
