#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "monitor/monitor_options.h"

// What each kind of receiver takes, and how it says that it did not.
namespace tailrace::monitor {

// That of the service at the URL's host, or kJson.
AlertFormat usual_format(const AlertUrl& url);

// The body to post. `alert` is the alert in the format kJson.
std::string render_alert(const Json& alert, AlertFormat format);

// Chat services answer with status 200 whatever happened, and put the error in the body.
Status require_acceptance(std::string_view answer, const AlertUrl& url);

}  // namespace tailrace::monitor
