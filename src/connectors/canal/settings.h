#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "base/address.h"
#include "model/sink.h"

namespace tailrace::canal {

// The zone in which a TIMESTAMP is shown.
struct Zone {
  bool is_local = false;
  int offset_seconds = 0;
};

// Who may read a destination.
struct Access {
  std::string user;           // Empty for anyone.
  std::string password_hash;  // SHA-1 of the SHA-1 of the password. Empty for none.

  // `password` is Canal's token for `seed`, or the password itself, as canal-python sends it.
  [[nodiscard]] bool admits(std::string_view name, std::string_view password,
                            std::string_view seed) const;
};

// What a canal:// address says.
struct Settings {
  std::string host;
  std::uint16_t port = 11111;
  std::string destination;
  Access access;
  std::string advertised;  // The host:port for ZooKeeper.
  std::size_t max_connections = 64;
  std::optional<std::set<std::string>> clients;
  std::optional<Zone> zone;
  bool checks_values = true;  // Stop at text that would not come back unchanged from Unicode.
  SinkTraits traits;          // As far as the address decides them.

  static Result<Settings> from_address(const Address& address);
};

// Canal's ids are 16-bit numbers. Gives its one spelling, or nothing.
std::optional<std::string> parse_client_id(std::string_view input);

}  // namespace tailrace::canal
