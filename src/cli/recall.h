#pragma once

#include "cli/configuration.h"

namespace tailrace::cli {

// For a command that may write, or that prints a `run`. Reads the checkpoint, and adds to the
// addresses the settings that the pipeline last ran with, such as a message format. Gives nothing
// if it cannot be read, which the command itself will report.
std::optional<Checkpoint> recall_settings(Configuration& configuration);

}  // namespace tailrace::cli
