#include "report/requests_output.h"

#include "common/json_output.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/heap_report.h"
#include "print/phrases.h"

/* ---- For people ---- */

static void print_stall(struct cp_sink *out, const struct clrpeek_stall *stall)
{
    const struct clrpeek_pool *pool = stall->blocker->pool;
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING, "%s %s%s wait%s for %s", cp_count_text(stall->count).text,
                 cp_stall_noun(stall), cp_plural(stall->count), stall->count == 1 ? "s" : "",
                 stall->blocker->words);
    if (stall->longest_ms)
        cp_print(out, " (%s%s)", stall->count == 1 ? "" : "up to ",
                 cp_duration_text(stall->longest_ms).text);
    cp_print(out, "\n");
    if (stall->frame) {
        cp_print(out, "    in ");
        print_frame_line(out, stall->frame, false);
    } else if (stall->request && stall->request->endpoint) {
        cp_print(out, "    in %s\n", stall->request->endpoint);
    }
    if (pool && stall->blocker->kind == CLRPEEK_BLOCKER_CONNECTION_POOL)
        cp_print(out, "    The pool has %s connections, and calls are using %s.\n",
                 cp_count_text(pool->limit).text, cp_count_text(pool->user_count).text);
}

void requests_print_stalls(struct cp_sink *out, const struct clrpeek_requests *requests, size_t top)
{
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING, "Found %s request%s in flight",
                 requests->request_count ? cp_count_text(requests->request_count).text : "no",
                 cp_plural(requests->request_count));
    cp_print(out, "%s\n", requests->has_server ? "" : ", and no connection to Kestrel");
    size_t shown = rows_shown(requests->stall_count, top);
    for (size_t i = 0; i < shown; i++)
        print_stall(out, requests->stalls[i]);
    if (shown < requests->stall_count)
        cp_print(out, "\nThese are the first %zu of %zu waits; --top 0 lists all.\n", shown,
                 requests->stall_count);
}

static void print_request(struct cp_sink *out, const struct clrpeek_request *request)
{
    cp_print(out, "%8s  ", request->has_age ? cp_duration_text(request->age_ms).text : "unknown");
    print_styled(out, STYLE_EMPHASIS, "%s %s%s", request->method ?: "?", request->path ?: "?",
                 request->query ?: "");
    print_styled(out, STYLE_FAINT, "  %s%s", request->protocol ?: "",
                 request->has_responded ? ", responding" : "");
    cp_print(out, "\n");
    char *place = request->frame ? required(cp_place_words(request->frame)) : NULL;
    cp_print(out, "%10swaits for %s%s%s\n", "", request->blocker->words ?: "something unknown",
             place ? " in " : "", place ?: "");
    free(place);
    if (request->blocker->text)
        cp_print(out, "%10s%s\n", "", request->blocker->text);
    for (size_t i = 0; i < request->header_count; i++)
        cp_print(out, "%10s%s: %s\n", "", request->headers[i]->name, request->headers[i]->value);
}

void requests_print_each(struct cp_sink *out, const struct clrpeek_requests *requests, size_t top)
{
    size_t shown = rows_shown(requests->request_count, top);
    if (!shown)
        return;
    cp_print(out, "\n");
    print_styled(out, STYLE_FAINT, "%8s  %s", "AGE", "REQUEST");
    cp_print(out, "\n");
    for (size_t i = 0; i < shown; i++)
        print_request(out, requests->requests[i]);
    if (shown < requests->request_count)
        cp_print(out, "\nThese are the oldest %zu of %s; --top 0 lists all.\n", shown,
                 cp_count_text(requests->request_count).text);
}

/* ---- JSON ---- */

static json_t *blocker_value(const struct clrpeek_blocker *blocker)
{
    static const char *const names[] = {
        [CLRPEEK_BLOCKER_OTHER] = "other",
        [CLRPEEK_BLOCKER_HTTP] = "http",
        [CLRPEEK_BLOCKER_DATABASE] = "database",
        [CLRPEEK_BLOCKER_CONNECTION_POOL] = "connection-pool",
        [CLRPEEK_BLOCKER_LOCK] = "lock",
        [CLRPEEK_BLOCKER_SEMAPHORE] = "semaphore",
        [CLRPEEK_BLOCKER_SOCKET] = "socket",
        [CLRPEEK_BLOCKER_FILE] = "file",
        [CLRPEEK_BLOCKER_CHILD] = "child",
        [CLRPEEK_BLOCKER_DELAY] = "delay",
        [CLRPEEK_BLOCKER_THREAD_POOL] = "thread-pool",
        [CLRPEEK_BLOCKER_CPU] = "cpu",
    };
    json_t *object = json_object();
    put(object, "kind", json_string(names[blocker->kind]));
    put(object, "description", text_value(blocker->words));
    put(object, "peer", text_value(blocker->peer));
    put(object, "sql", text_value(blocker->text));
    put(object, "object", nonzero_address_value(blocker->object));
    put(object, "silent_ms", nonzero_value(blocker->silent_ms));
    put(object, "child_pid", nonzero_value((uint32_t)blocker->child_pid));
    put(object, "pool", blocker->pool ? address_value(blocker->pool->object) : NULL);
    put(object, "descriptor",
        blocker->descriptor ? json_integer(blocker->descriptor->number) : NULL);
    put(object, "tid", blocker->thread ? json_integer(blocker->thread->thread->tid) : NULL);
    return object;
}

static json_t *request_value(const struct clrpeek_request *request)
{
    json_t *object = json_object(), *headers = request->header_count ? json_array() : NULL;
    for (size_t i = 0; i < request->header_count; i++) {
        json_t *header = json_object();
        put(header, "name", text_value(request->headers[i]->name));
        put(header, "value", text_value(request->headers[i]->value));
        json_array_append_new(headers, header);
    }
    put(object, "method", text_value(request->method));
    put(object, "path", text_value(request->path));
    put(object, "query", text_value(request->query));
    put(object, "protocol", text_value(request->protocol));
    put(object, "endpoint", text_value(request->endpoint));
    put(object, "age_ms", request->has_age ? number_value(request->age_ms) : NULL);
    put(object, "responding", flag_value(request->has_responded));
    put(object, "object", address_value(request->object));
    put(object, "frame", place_value(request->frame));
    put(object, "waits_for", blocker_value(request->blocker));
    put(object, "headers", headers);
    return object;
}

json_t *stall_value(const struct clrpeek_stall *stall)
{
    if (!stall)
        return NULL;
    json_t *object = json_object();
    put(object, "count", number_value(stall->count));
    put(object, "are_requests", json_boolean(stall->request));
    put(object, "longest_ms", nonzero_value(stall->longest_ms));
    put(object, "frame", place_value(stall->frame));
    put(object, "waits_for", blocker_value(stall->blocker));
    return object;
}

json_t *connection_pool_value(const struct clrpeek_pool *pool)
{
    if (!pool)
        return NULL;
    json_t *object = json_object();
    put(object, "object", address_value(pool->object));
    put(object, "protocol", text_value(pool->protocol));
    put(object, "peer", text_value(pool->peer));
    put(object, "field", text_value(pool->field));
    put(object, "limit", nonzero_value(pool->limit));
    put(object, "waiters", number_value(pool->waiter_count));
    put(object, "users", number_value(pool->user_count));
    put(object, "unused", nonzero_value(pool->forgotten_count));
    put(object, "unused_holder", text_value(pool->forgotten_holder));
    return object;
}

void requests_write_json(struct cp_sink *out, const struct clrpeek_requests *requests, size_t top)
{
    cp_json_add(out, "request_count", number_value(requests->request_count));
    cp_json_begin_list(out, "requests");
    for (size_t i = 0; i < rows_shown(requests->request_count, top); i++)
        cp_json_add_item(out, request_value(requests->requests[i]));
    cp_json_end_list(out);
    cp_json_begin_list(out, "waits");
    for (size_t i = 0; i < rows_shown(requests->stall_count, top); i++)
        cp_json_add_item(out, stall_value(requests->stalls[i]));
    cp_json_end_list(out);
    cp_json_begin_list(out, "pools");
    for (size_t i = 0; i < requests->pool_count; i++)
        cp_json_add_item(out, connection_pool_value(requests->pools[i]));
    cp_json_end_list(out);
}
