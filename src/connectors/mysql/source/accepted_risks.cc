#include "connectors/mysql/source/accepted_risks.h"

#include "base/text.h"

namespace tailrace::mysql {

Result<AcceptedRisks> AcceptedRisks::from_address(const Address& address) {
  AcceptedRisks accepted;
  const auto names = address.query.find(kAcceptSetting);
  if (names == address.query.end()) return accepted;
  for (const std::string_view name : split(names->second, ',')) {
    if (name == "log-filters") {
      accepted.log_filters = true;
    } else if (name == "hidden-triggers") {
      accepted.hidden_triggers = true;
    } else if (name == "no-checksums") {
      accepted.no_checksums = true;
    } else {
      return fail(
          ErrorKind::kConfig, text("'{}' is not a risk that can be accepted", name),
          "The risks are log-filters, hidden-triggers and no-checksums. Join several by commas.");
    }
  }
  return accepted;
}

}  // namespace tailrace::mysql
