tailrace_library(mysql_values USES model kit_types PkgConfig::deflate ${ICONV_LIBRARY})
