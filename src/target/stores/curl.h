/* How libcurl's functions are reached. The library has curl_loaded.c, which loads it when a symbol
 * server is named. The static executable can load nothing, and links curl_absent.c in its place. */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/error.h"

#define CP_CURL_FUNCTIONS(X)                                                                       \
    X(easy_init)                                                                                   \
    X(easy_setopt)                                                                                 \
    X(easy_perform)                                                                                \
    X(easy_getinfo)                                                                                \
    X(easy_escape)                                                                                 \
    X(easy_strerror)                                                                               \
    X(easy_cleanup)                                                                                \
    X(url)                                                                                         \
    X(url_get)                                                                                     \
    X(url_set)                                                                                     \
    X(url_cleanup)                                                                                 \
    X(free)

#define CP_CURL_MEMBER(name) __typeof__(curl_##name) *(name);

struct cp_curl {
    CP_CURL_FUNCTIONS(CP_CURL_MEMBER)
};

CP_CHECKED cp_status cp_curl_bind(struct cp_curl *curl, struct clrpeek_error *error);
