tailrace_library(postgres_source USES spool postgres_client postgres_directory PkgConfig::xxhash)
