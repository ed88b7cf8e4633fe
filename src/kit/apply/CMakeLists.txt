tailrace_library(kit_apply USES kit_types kit_ownership PkgConfig::xxhash)
