/* GET requests to one server that the user named, within limits of size, time and redirects.
 *
 * The URL may hold a password or a token, so messages name a server only by its scheme, host and
 * port. libcurl sends a password to no other of those, and no redirect leads from https to http. */
#pragma once

#include <clrpeek/files.h>

#include "base/arena.h"
#include "format/symbol_key.h"
#include "target/stores/curl.h"

struct cp_http_server {
    const char *name;
    bool is_given_up; /* it cannot be reached, stalls or wants a password, and would do so again */

    /* Private. */
    struct cp_curl curl;
    const struct clrpeek_fetch_options *options;
    CURL *handle;
    CURLU *url;
    const char *path;
    char reason[CURL_ERROR_SIZE];
};

/* Makes no connection. `options` are borrowed. Close the server even after a failure. */
CP_CHECKED cp_status cp_http_open(struct cp_http_server *server, const char *url,
                                  const struct clrpeek_fetch_options *options,
                                  struct cp_arena *arena, struct clrpeek_error *error);

/* Writes the file to `fd`, and fails with CLRPEEK_NOT_FOUND if the server says that it has none.
 * `header` is one more for the request, or NULL. */
CP_CHECKED cp_status cp_http_get(struct cp_http_server *server, const struct cp_symbol_key *key,
                                 const char *header, int fd, struct clrpeek_error *error);

void cp_http_close(struct cp_http_server *server);
