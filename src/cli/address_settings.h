#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/address.h"

// The kinds of setting that an address's query may hold.
namespace tailrace::cli {

// True of any that might be.
bool is_secret_setting(std::string_view name, std::string_view value);

// Those that bear on what is written, rather than on how an end is reached, by names such as
// "sink.format". None is secret.
std::map<std::string, std::string> writing_settings(const Address& source, const Address& sink);

}  // namespace tailrace::cli
