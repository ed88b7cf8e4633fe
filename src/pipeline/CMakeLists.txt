tailrace_library(pipeline USES readback ledger PkgConfig::sqlite)
