#pragma once

#include <string>

#include "monitor/monitor_options.h"

// The only user of the HTTP library, whose header is slow to compile.
namespace tailrace::monitor {

// Gives the answer's body. Fails unless its status is a success, within a few seconds. The error
// does not quote the URL.
Result<std::string> post_json(const AlertUrl& url, const std::string& body);

}  // namespace tailrace::monitor
