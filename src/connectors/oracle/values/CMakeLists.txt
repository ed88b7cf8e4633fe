tailrace_library(oracle_values USES model kit_types oracle_redo simdjson::simdjson ${ICONV_LIBRARY})
