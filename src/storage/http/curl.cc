#include "storage/http/curl.h"

#include <dlfcn.h>

#include <string>

#include "util/result.h"

namespace ckptdb::http {
namespace {

template <typename Function>
void look_up(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, name));
  if (function == nullptr) throw Fatal(std::string("buckets need libcurl, and the one installed lacks ") + name);
}

Curl load_curl() {
  void* library = ::dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Fatal(std::string("buckets need libcurl (Debian's libcurl4): ") + ::dlerror());
  Curl functions{};
  look_up(library, "curl_easy_init", functions.easy_init);
  look_up(library, "curl_easy_cleanup", functions.easy_cleanup);
  look_up(library, "curl_easy_reset", functions.easy_reset);
  look_up(library, "curl_easy_setopt", functions.easy_setopt);
  look_up(library, "curl_easy_getinfo", functions.easy_getinfo);
  look_up(library, "curl_easy_perform", functions.easy_perform);
  look_up(library, "curl_easy_strerror", functions.easy_strerror);
  look_up(library, "curl_slist_append", functions.slist_append);
  look_up(library, "curl_slist_free_all", functions.slist_free_all);
  decltype(&curl_global_init) global_init = nullptr;
  look_up(library, "curl_global_init", global_init);
  if (global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) throw Fatal("cannot start libcurl");
  return functions;
}

}  // namespace

const Curl& curl() {
  static const Curl functions = load_curl();
  return functions;
}

}  // namespace ckptdb::http
