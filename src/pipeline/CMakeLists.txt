tailrace_library(pipeline USES readback PkgConfig::sqlite)
