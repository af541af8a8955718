#include "util/openssl_config.h"

#include <openssl/crypto.h>

namespace ckptdb {

void ignore_openssl_config() { OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr); }

}  // namespace ckptdb
