/* One request, as Kestrel keeps it. It mirrors HttpProtocol.cs, which HTTP/1.1 has one of for each
 * connection, and HTTP/2 for each stream.
 *
 * Kestrel notes when a request began only if logging or metrics want that. But the request came
 * through its socket, so it is at least as old as the last data that the socket received. */
#include <ctype.h>

#include "analysis/report/calls.h"
#include "base/clock.h"

enum {
    TEXT_MAX = 2000,
    HEADERS_MAX = 200,
};

typedef CP_VECTOR(const struct clrpeek_header *) header_list;

static const char *text_in(struct cp_datum object, enum cp_field_id id)
{
    return cp_datum_string(cp_datum_field(object, id), TEXT_MAX);
}

/* MVC ends an action's name with its assembly in brackets, where a verdict has a file and a line.
 */
static const char *endpoint_of(struct cp_datum protocol)
{
    const char *name =
        text_in(cp_datum_follow(protocol, CP_FIELD_REQUEST_ENDPOINT), CP_FIELD_ENDPOINT_NAME);
    const char *space = name ? strchr(name, ' ') : NULL;
    if (!space || space[1] != '(' || name[strlen(name) - 1] != ')')
        return name;
    return cp_arena_printf(protocol.runtime->arena, "%.*s", (int)(space - name), name);
}

/* NULL if the field is no enum that can be read. */
static const struct cp_shape *enum_of(struct cp_datum field)
{
    const struct cp_shape *shape;
    struct cp_runtime *runtime = field.runtime;
    return field.slot && field.slot->type &&
                   !runtime->backend->values->shape(runtime, field.slot->type, &shape, NULL)
               ? shape
               : NULL;
}

static const char *enumerator_in(struct cp_datum object, enum cp_field_id id)
{
    struct cp_datum field = cp_datum_field(object, id);
    const struct cp_shape *shape = enum_of(field);
    for (size_t i = 0; shape && i < shape->enumerator_count; i++) {
        if (cp_slot_extend(field.slot, shape->enumerators[i].value) == cp_datum_bits(field))
            return shape->enumerators[i].name;
    }
    return NULL;
}

/* Gives how many steps its status is past the start of the application; below 0 before that. */
static bool read_progress(struct cp_datum protocol, int64_t *progress)
{
    struct cp_datum status = cp_datum_field(protocol, CP_FIELD_REQUEST_STATUS);
    const struct cp_shape *shape = enum_of(status);
    for (size_t i = 0; shape && i < shape->enumerator_count; i++) {
        if (strcmp(shape->enumerators[i].name, CP_REQUEST_STARTED) == 0) {
            *progress = (int64_t)(cp_datum_bits(status) - shape->enumerators[i].value);
            return true;
        }
    }
    cp_note_gap(protocol.runtime->notes, CP_VALUES_MISSING,
                "the status of a request cannot be read");
    return false;
}

static const char *method_of(struct cp_datum protocol)
{
    const char *text = text_in(protocol, CP_FIELD_REQUEST_METHOD_TEXT);
    const char *name = text ? NULL : enumerator_in(protocol, CP_FIELD_REQUEST_METHOD);
    char *upper = name ? cp_arena_strdup(protocol.runtime->arena, name) : NULL;
    for (char *letter = upper; letter && *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return text ?: upper;
}

/* From such as Http11 or Http2. */
static const char *version_of(struct cp_datum protocol)
{
    const char *name = enumerator_in(protocol, CP_FIELD_REQUEST_VERSION);
    const char *digits = name ? strpbrk(name, "0123456789") : NULL;
    return digits ? cp_arena_printf(protocol.runtime->arena, "HTTP/%c%s%s", digits[0],
                                    digits[1] ? "." : "", digits + 1)
                  : NULL;
}

static const char *path_of(struct cp_datum protocol)
{
    const char *base = text_in(protocol, CP_FIELD_REQUEST_PATH_BASE);
    const char *path = text_in(protocol, CP_FIELD_REQUEST_PATH);
    return base && *base && path ? cp_arena_printf(protocol.runtime->arena, "%s%s", base, path)
                                 : path;
}

/* ---- Headers ---- */

static void add_value(struct cp_calls *calls, header_list *headers, const char *name,
                      struct cp_datum string)
{
    const struct clrpeek_header header = {name, cp_datum_string(string, TEXT_MAX)};
    if (!header.name || !header.value || headers->count == HEADERS_MAX)
        return;
    const struct clrpeek_header *kept =
        cp_arena_copy(calls->runtime->arena, &header, sizeof(header));
    calls->lacks_memory |= !kept || !cp_vector_push(headers, kept);
}

/* StringValues has a string or an array of them. */
static void add_header(struct cp_calls *calls, header_list *headers, const char *name,
                       struct cp_datum values)
{
    if (values.shape->kind == CP_SHAPE_STRING)
        add_value(calls, headers, name, values);
    for (uint32_t i = 0;
         values.shape->kind == CP_SHAPE_ARRAY && i < cp_min(cp_datum_length(values), HEADERS_MAX);
         i++)
        add_value(calls, headers, name, cp_datum_element(values, i));
}

/* Kestrel has a field for each well-known one, such as _UserAgent for User-Agent. */
static const char *header_name(struct cp_arena *arena, const char *field)
{
    CP_AUTO_TEXT struct cp_text name = {0};
    for (const char *letter = field + (*field == '_'); *letter; letter++) {
        if (name.length && isupper((unsigned char)*letter) && islower((unsigned char)letter[-1]))
            cp_text_append(&name, "-");
        cp_text_append_bytes(&name, letter, 1);
    }
    return cp_text_keep(&name, arena);
}

static void read_headers(struct cp_calls *calls, struct cp_datum protocol,
                         struct clrpeek_request *request)
{
    struct cp_arena *arena = calls->runtime->arena;
    struct cp_datum all = cp_datum_follow(protocol, CP_FIELD_REQUEST_HEADERS);
    struct cp_datum known = cp_datum_field(all, CP_FIELD_KNOWN_HEADERS);
    const struct cp_shape *shape = cp_datum_shape(known);
    header_list headers = {0};
    for (size_t i = 0; shape && i < shape->field_count; i++) {
        struct cp_datum values =
            cp_datum_follow(cp_datum_member(known, &shape->fields[i]), CP_FIELD_HEADER_VALUES);
        if (values.shape)
            add_header(calls, &headers, header_name(arena, shape->fields[i].name), values);
    }
    struct cp_datum others = cp_datum_follow(all, CP_FIELD_OTHER_HEADERS);
    struct cp_datum entries = cp_datum_follow(others, CP_FIELD_TABLE_ENTRIES);
    uint64_t count = cp_min(cp_datum_number_or_zero(others, CP_FIELD_TABLE_COUNT), HEADERS_MAX);
    for (uint64_t i = 0; i < count; i++) {
        struct cp_datum entry = cp_datum_element(entries, i);
        struct cp_datum values =
            cp_datum_follow(cp_datum_field(entry, CP_FIELD_ENTRY_VALUE), CP_FIELD_HEADER_VALUES);
        if (values.shape)
            add_header(calls, &headers, text_in(entry, CP_FIELD_ENTRY_KEY), values);
    }
    request->headers = cp_arena_copy(arena, headers.items, headers.count * sizeof(*headers.items));
    request->header_count = request->headers ? headers.count : 0;
    cp_vector_deinit(&headers);
}

/* ---- Age ---- */

/* A connection's timeouts are given the time once a second, on the clock of the request's start. */
static void read_age(struct cp_calls *calls, struct cp_datum protocol, struct cp_datum hosting,
                     struct clrpeek_request *request)
{
    const struct clrpeek_descriptor *socket = cp_calls_socket_of(calls, protocol);
    request->has_age = socket && socket->kind == CLRPEEK_DESCRIPTOR_TCP;
    request->age_ms = request->has_age ? socket->since_received_ms : 0;

    struct cp_datum context = cp_datum_follow(protocol, CP_FIELD_TOWARDS_SOCKET);
    uint64_t start = cp_datum_number_or_zero(hosting, CP_FIELD_REQUEST_START);
    uint64_t beat = start ? cp_datum_number_or_zero(cp_datum_follow(context, CP_FIELD_HEARTBEAT),
                                                    CP_FIELD_HEARTBEAT_TIME)
                          : 0;
    request->has_age |= beat != 0;
    if (beat > start)
        request->age_ms = cp_max(request->age_ms, (beat - start) / CP_MILLISECOND);
}

bool cp_kestrel_read_request(struct cp_calls *calls, const cp_holdings *holdings,
                             struct clrpeek_request *request)
{
    struct cp_datum protocol = cp_holdings_find(holdings, calls->runtime, CP_TYPE_REQUEST);
    int64_t progress;
    if (!protocol.shape || !read_progress(protocol, &progress))
        return false;
    /* Only HTTP/1 waits in the loop for a request, and only it notes that one has started. */
    const char *version = version_of(protocol);
    if (progress < 0 && (!version || cp_starts_with(version, "HTTP/1")))
        return false;
    *request = (struct clrpeek_request){
        .object = protocol.address,
        .method = method_of(protocol),
        .path = path_of(protocol),
        .protocol = version,
        .endpoint = endpoint_of(protocol),
        .has_responded = progress > 0,
    };
    read_age(calls, protocol, cp_holdings_find(holdings, calls->runtime, CP_TYPE_HOSTING_CONTEXT),
             request);
    if (calls->reads_strings) {
        const char *query = text_in(protocol, CP_FIELD_REQUEST_QUERY);
        request->query = query && *query ? query : NULL;
        read_headers(calls, protocol, request);
    }
    return true;
}
