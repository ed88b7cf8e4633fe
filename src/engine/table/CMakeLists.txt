tailrace_library(engine_table USES model kit_types kit_spool)
