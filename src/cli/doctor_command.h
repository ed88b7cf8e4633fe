#pragma once

#include "base/shell_command.h"
#include "cli/configuration.h"
#include "cli/job.h"

namespace tailrace::cli {

// Whether doctor's operands are log files, rather than a pipeline.
bool names_log_files(const CommandLine& line);

Result<JobOutput> doctor_files(const CommandLine& line);
Result<JobOutput> doctor_pipeline(const Configuration& configuration, const Connectors& connectors,
                                  const PipelineWords& pipeline);

}  // namespace tailrace::cli
