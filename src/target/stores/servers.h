/* Fetching files from symbol servers into the symbol cache.
 *
 * The protocol is SSQP: a GET of the file's key. This mirrors HttpSymbolStore, ChecksumValidator
 * and CacheSymbolStore of dotnet/symstore. A download stays in memory until it has passed its
 * checks, so a cut or wrong file does not enter the cache. One that later evidence refutes is
 * removed. */
#pragma once

#include <clrpeek/files.h>

#include "base/notes.h"
#include "format/symbol_key.h"

struct cp_servers {
    CP_VECTOR(const struct clrpeek_download *) downloads; /* one for each key that was wanted */
    struct cp_notes notes;
    /* If its status is set, the work was cancelled or the cache cannot be written, and nothing more
     * is fetched. */
    struct clrpeek_error failure;

    /* Private. */
    struct clrpeek_fetch_options options;
    struct cp_http_server *list;
    size_t count;
    struct cp_map asked; /* by the hash of a key */
    struct cp_arena arena;
};

/* Checks the URLs, and makes no connection. `servers` starts zeroed, and stays where it is. Close
 * it even after a failure. */
CP_CHECKED cp_status cp_servers_open(struct cp_servers *servers,
                                     const struct clrpeek_fetch_options *options,
                                     struct clrpeek_error *error);

/* Asks each server in turn, once for each key unless its file is refuted. True if the file is now
 * in `cache`, which may be NULL. */
bool cp_servers_fetch(struct cp_servers *servers, const struct cp_wanted_file *wanted,
                      const char *cache);

/* Accepts a zeroed one. */
void cp_servers_close(struct cp_servers *servers);
