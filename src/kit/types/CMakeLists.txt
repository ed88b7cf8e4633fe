tailrace_library(kit_types USES model)
