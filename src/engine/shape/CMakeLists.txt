tailrace_library(engine_shape USES model kit_types OpenSSL::Crypto)
