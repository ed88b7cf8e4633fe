pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)
tailrace_library(postgres_client USES model kit_types PkgConfig::pq)
