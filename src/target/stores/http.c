#include "target/stores/http.h"

#include "base/file.h"
#include "base/text.h"

enum {
    /* The largest file of a runtime has under 20 MiB, and a single-file program a few hundred. */
    FILE_MEBIBYTES_MAX = 512,
    FILE_SECONDS_MAX = 15 * 60,
    STALL_SECONDS = 30,
    STALL_BYTES_A_SECOND = 1024,
    REDIRECTS_MAX = 5,

    HTTP_OK = 200,
    HTTP_UNAUTHORIZED = 401,
    HTTP_NOT_FOUND = 404,
    HTTP_GONE = 410,
};

static const uint64_t FILE_BYTES_MAX = (uint64_t)FILE_MEBIBYTES_MAX << 20;

struct transfer {
    int fd;
    uint64_t size;
    bool is_too_large;
};

static size_t receive(const char *bytes, CP_UNUSED size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    transfer->is_too_large = size > FILE_BYTES_MAX - transfer->size;
    if (transfer->is_too_large || !cp_file_write_at(transfer->fd, transfer->size,
                                                    (struct cp_span){(const uint8_t *)bytes, size}))
        return 0;
    transfer->size += size;
    return size;
}

static int report_progress(void *context, curl_off_t total, curl_off_t done,
                           CP_UNUSED curl_off_t to_send, CP_UNUSED curl_off_t sent)
{
    const struct clrpeek_fetch_options *options = context;
    return options->progress && options->progress(options->progress_context, "fetching a file",
                                                  (uint64_t)done, (uint64_t)total);
}

/* "" if the URL has no such part. */
static const char *url_part(struct cp_http_server *server, CURLUPart part, struct cp_arena *arena)
{
    char *text;
    if (server->curl.url_get(server->url, part, &text, 0))
        return "";
    const char *kept = cp_arena_strdup(arena, text);
    server->curl.free(text);
    return kept ?: "";
}

#define SET(option, value) (server->curl.easy_setopt)(server->handle, option, value)

/* False if libcurl does not know one of the limits. */
static bool set_limits(struct cp_http_server *server, bool is_secure)
{
    uint64_t given = server->options->stall_seconds;
    long stall = given ? (long)cp_min(given, FILE_SECONDS_MAX) : STALL_SECONDS;
    const char *protocols = is_secure ? "https" : "http,https";
    return !(SET(CURLOPT_PROTOCOLS_STR, protocols) || SET(CURLOPT_REDIR_PROTOCOLS_STR, protocols) ||
             SET(CURLOPT_FOLLOWLOCATION, 1L) || SET(CURLOPT_MAXREDIRS, (long)REDIRECTS_MAX) ||
             SET(CURLOPT_CONNECTTIMEOUT, stall) || SET(CURLOPT_LOW_SPEED_TIME, stall) ||
             SET(CURLOPT_LOW_SPEED_LIMIT, (long)STALL_BYTES_A_SECOND) ||
             SET(CURLOPT_TIMEOUT, (long)FILE_SECONDS_MAX) ||
             SET(CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)FILE_BYTES_MAX) ||
             SET(CURLOPT_FAILONERROR, 1L) || SET(CURLOPT_NOSIGNAL, 1L) ||
             SET(CURLOPT_USERAGENT, "clrpeek/" CP_VERSION) ||
             SET(CURLOPT_ERRORBUFFER, server->reason) || SET(CURLOPT_WRITEFUNCTION, receive) ||
             SET(CURLOPT_XFERINFOFUNCTION, report_progress) ||
             SET(CURLOPT_XFERINFODATA, server->options) || SET(CURLOPT_NOPROGRESS, 0L));
}

cp_status cp_http_open(struct cp_http_server *server, const char *url,
                       const struct clrpeek_fetch_options *options, struct cp_arena *arena,
                       struct clrpeek_error *error)
{
    *server = (struct cp_http_server){.options = options};
    cp_status status = cp_curl_bind(&server->curl, error);
    if (status)
        return status;
    server->handle = server->curl.easy_init();
    server->url = server->curl.url();
    if (!server->handle || !server->url)
        return cp_fail_no_memory(error);

    bool is_url = url && !server->curl.url_set(server->url, CURLUPART_URL, url, 0);
    const char *scheme = is_url ? url_part(server, CURLUPART_SCHEME, arena) : "";
    bool is_secure = strcmp(scheme, "https") == 0;
    if (!is_secure && strcmp(scheme, "http") != 0)
        return cp_fail(error, CLRPEEK_INVALID,
                       "the address of a symbol server must be a URL that starts with https:// or "
                       "http://");
    const char *port = url_part(server, CURLUPART_PORT, arena);
    server->name = cp_arena_printf(arena, "%s://%s%s%s", scheme,
                                   url_part(server, CURLUPART_HOST, arena), *port ? ":" : "", port);
    server->path = url_part(server, CURLUPART_PATH, arena);
    if (!server->name || !*server->path)
        return cp_fail_no_memory(error);
    const char *authorities = secure_getenv("SSL_CERT_FILE");
    if (authorities && *authorities && SET(CURLOPT_CAINFO, authorities))
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "libcurl cannot use SSL_CERT_FILE");
    if (!set_limits(server, is_secure))
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "symbol servers need libcurl 7.85 or newer");
    return CLRPEEK_OK;
}

/* False if memory runs out. */
static bool aim_at(struct cp_http_server *server, const struct cp_symbol_key *key)
{
    char *name = server->curl.easy_escape(server->handle, key->name, 0);
    if (!name)
        return false;
    CP_AUTO_TEXT struct cp_text path = {0};
    bool has_slash = server->path[strlen(server->path) - 1] == '/';
    cp_text_printf(&path, "%s%s" CP_KEY_FORMAT, server->path, has_slash ? "" : "/", name, key->id,
                   name);
    server->curl.free(name);
    char *url;
    if (path.failed || server->curl.url_set(server->url, CURLUPART_PATH, path.data, 0) ||
        server->curl.url_get(server->url, CURLUPART_URL, &url, 0))
        return false;
    bool is_set = !SET(CURLOPT_URL, url);
    server->curl.free(url);
    return is_set;
}

/* Whether the next request would fare no better, and take as long. */
static bool is_lasting(CURLcode result)
{
    return result == CURLE_COULDNT_RESOLVE_PROXY || result == CURLE_COULDNT_RESOLVE_HOST ||
           result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT ||
           result == CURLE_SSL_CONNECT_ERROR || result == CURLE_PEER_FAILED_VERIFICATION;
}

/* libcurl quotes the URL of a proxy that it cannot use, with any password in it. */
static const char *reason_for(const struct cp_http_server *server, CURLcode result)
{
    if (strstr(server->reason, "Unsupported proxy"))
        return "libcurl cannot use the proxy's URL; see https_proxy, http_proxy and all_proxy";
    return *server->reason ? server->reason : server->curl.easy_strerror(result);
}

static cp_status judge(struct cp_http_server *server, CURLcode result,
                       const struct transfer *transfer, struct clrpeek_error *error)
{
    long code = 0;
    (server->curl.easy_getinfo)(server->handle, CURLINFO_RESPONSE_CODE, &code);
    server->is_given_up = is_lasting(result) || code == HTTP_UNAUTHORIZED;
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return cp_fail(error, CLRPEEK_CANCELLED, "the download was cancelled");
    if (code == HTTP_NOT_FOUND || code == HTTP_GONE)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "it has no such file");
    if (result == CURLE_FILESIZE_EXCEEDED || transfer->is_too_large)
        return cp_fail(error, CLRPEEK_LIMIT, "the file passes the limit of %d MiB",
                       FILE_MEBIBYTES_MAX);
    if (result && result != CURLE_HTTP_RETURNED_ERROR)
        return cp_fail(error, CLRPEEK_SYSTEM, "%s", reason_for(server, result));
    if (code == HTTP_UNAUTHORIZED)
        return cp_fail(error, CLRPEEK_PERMISSION,
                       "it wants a valid name and password in the URL (HTTP status %ld)", code);
    if (code != HTTP_OK)
        return cp_fail(error, CLRPEEK_SYSTEM, "it answered with HTTP status %ld", code);
    return CLRPEEK_OK;
}

cp_status cp_http_get(struct cp_http_server *server, const struct cp_symbol_key *key,
                      const char *header, int fd, struct clrpeek_error *error)
{
    struct transfer transfer = {.fd = fd};
    struct curl_slist headers = {(char *)header, NULL};
    if (!aim_at(server, key) || SET(CURLOPT_HTTPHEADER, header ? &headers : NULL) ||
        SET(CURLOPT_WRITEDATA, &transfer))
        return cp_fail_no_memory(error);
    return judge(server, server->curl.easy_perform(server->handle), &transfer, error);
}

void cp_http_close(struct cp_http_server *server)
{
    if (server->handle)
        server->curl.easy_cleanup(server->handle);
    if (server->url)
        server->curl.url_cleanup(server->url);
}
