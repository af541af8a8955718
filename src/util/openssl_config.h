#pragma once

namespace ckptdb {

// A bundled OpenSSL looks for its configuration in the directory that it was built in, which another user may own by
// now, and a configuration can load code. This turns that off for the whole process, so only a program may call it.
void ignore_openssl_config();

}  // namespace ckptdb
