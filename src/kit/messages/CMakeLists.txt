tailrace_library(kit_messages USES model kit_types ${ICONV_LIBRARY})
