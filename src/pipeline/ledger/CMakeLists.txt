tailrace_library(ledger USES reconcile PkgConfig::sqlite PkgConfig::xxhash)
