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
    } else {
      return fail(ErrorKind::kConfig, text("'{}' is not a risk that can be accepted", name),
                  "Write accept=log-filters, accept=hidden-triggers, or both joined by a comma.");
    }
  }
  return accepted;
}

}  // namespace tailrace::mysql
