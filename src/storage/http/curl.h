#pragma once

#include <curl/curl.h>

namespace ckptdb::http {

// libcurl is loaded on first use. It brings some thirty other libraries, and linking them would slow the start of
// every command, though most never touch a bucket.
struct Curl {
  decltype(&curl_easy_init) easy_init;
  decltype(&curl_easy_cleanup) easy_cleanup;
  decltype(&curl_easy_reset) easy_reset;
  decltype(&curl_easy_setopt) easy_setopt;
  decltype(&curl_easy_getinfo) easy_getinfo;
  decltype(&curl_easy_perform) easy_perform;
  decltype(&curl_easy_strerror) easy_strerror;
  decltype(&curl_slist_append) slist_append;
  decltype(&curl_slist_free_all) slist_free_all;
};

// Throws Fatal if the library is not installed.
const Curl& curl();

}  // namespace ckptdb::http
