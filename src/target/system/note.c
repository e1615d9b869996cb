/* Reading back what print/system_json.c wrote into a core. A member that is missing, or of another
 * type, reads as unknown. */
#include "print/system_json.h"
#include "target/system/system.h"

enum {
    NOTE_MAX = 256 << 20
};

struct decoder {
    struct cp_arena *arena;
    bool failed;
};

typedef void item_decoder(struct decoder *decoder, const json_t *value, void *record);

static uint64_t number_in(const json_t *object, const char *name)
{
    json_int_t number = json_integer_value(json_object_get(object, name));
    return number < 0 ? 0 : (uint64_t)number;
}

static bool flag_in(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

static const char *text_in(struct decoder *decoder, const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    const char *kept = text ? cp_arena_strdup(decoder->arena, text) : NULL;
    decoder->failed |= text && !kept;
    return kept;
}

static void decode_descriptor(struct decoder *decoder, const json_t *value, void *record)
{
    struct clrpeek_descriptor *descriptor = record;
    *descriptor = (struct clrpeek_descriptor){
        .number = (int32_t)number_in(value, "number"),
        .peer_pid = (int32_t)number_in(value, "peer_pid"),
        .name = text_in(decoder, value, "name") ?: "",
        .peer = text_in(decoder, value, "peer"),
        .local = text_in(decoder, value, "local"),
        .state = text_in(decoder, value, "state"),
        .since_received_ms = number_in(value, "since_received_ms"),
        .since_sent_ms = number_in(value, "since_sent_ms"),
    };
    const char *kind = json_string_value(json_object_get(value, "kind"));
    for (uint32_t i = 0; kind && i <= CLRPEEK_DESCRIPTOR_SOCKET; i++)
        descriptor->kind = strcmp(kind, cp_descriptor_kind_name(i)) == 0 ? i : descriptor->kind;
    descriptor->flags |= flag_in(value, "accepted") ? CLRPEEK_DESCRIPTOR_ACCEPTED : 0;
    descriptor->flags |= flag_in(value, "unanswered") ? CLRPEEK_DESCRIPTOR_UNANSWERED : 0;
    descriptor->flags |= flag_in(value, "half_closed") ? CLRPEEK_DESCRIPTOR_HALF_CLOSED : 0;
}

static void decode_thread(CP_UNUSED struct decoder *decoder, const json_t *value, void *record)
{
    *(struct clrpeek_thread_use *)record = (struct clrpeek_thread_use){
        .tid = (int32_t)number_in(value, "tid"),
        .has_shares = json_object_get(value, "cpu_percent") != NULL,
        .cpu_us = number_in(value, "cpu_us"),
        .cpu_percent = (uint32_t)number_in(value, "cpu_percent"),
        .runnable_percent = (uint32_t)number_in(value, "runnable_percent"),
    };
}

static void decode_child(struct decoder *decoder, const json_t *value, void *record)
{
    bool has_pipe = json_object_get(value, "filled_pipe");
    *(struct clrpeek_child *)record = (struct clrpeek_child){
        .pid = (int32_t)number_in(value, "pid"),
        .namespace_pid = (int32_t)(number_in(value, "namespace_pid") ?: number_in(value, "pid")),
        .name = text_in(decoder, value, "name"),
        .is_zombie = flag_in(value, "zombie"),
        .filled_pipe = has_pipe ? (int32_t)number_in(value, "filled_pipe") : -1,
    };
}

/* Gives an array of pointers to records of `size` bytes. */
static void *decode_list(struct decoder *decoder, const json_t *array, size_t size,
                         item_decoder *decode, size_t *count)
{
    size_t length = json_array_size(array);
    char *records = cp_arena_alloc(decoder->arena, length, size);
    void **list = cp_arena_alloc(decoder->arena, length, sizeof(*list));
    decoder->failed |= !records || !list;
    for (*count = 0; records && list && *count < length; ++*count) {
        list[*count] = records + *count * size;
        decode(decoder, json_array_get(array, *count), list[*count]);
    }
    return list;
}

cp_status cp_system_decode(struct cp_span note, struct cp_arena *arena,
                           struct clrpeek_system *system, struct clrpeek_error *error)
{
    CP_WATCH_FOR_ENOMEM();
    json_auto_t *root =
        note.size <= NOTE_MAX ? json_loadb((const char *)note.data, note.size, 0, NULL) : NULL;
    if (!json_is_object(root))
        return cp_fail(error, CLRPEEK_CORRUPT, "the core's note on the system is damaged");
    struct decoder decoder = {.arena = arena};
    const json_t *descriptors = json_object_get(root, "descriptors");
    const json_t *threads = json_object_get(root, "threads");
    const json_t *memory = json_object_get(root, "cgroup_memory");
    *system = (struct clrpeek_system){
        .host = text_in(&decoder, root, "host"),
        .descriptor_total = number_in(descriptors, "open"),
        .descriptor_limit = number_in(descriptors, "limit"),
        .thread_limit = number_in(threads, "limit"),
        .memory_limit = number_in(memory, "limit"),
        .memory_usage = number_in(memory, "usage"),
    };
    system->descriptors = decode_list(&decoder, json_object_get(descriptors, "list"),
                                      sizeof(struct clrpeek_descriptor), decode_descriptor,
                                      &system->descriptor_count);
    system->threads =
        decode_list(&decoder, json_object_get(threads, "list"), sizeof(struct clrpeek_thread_use),
                    decode_thread, &system->thread_count);
    system->children =
        decode_list(&decoder, json_object_get(root, "children"), sizeof(struct clrpeek_child),
                    decode_child, &system->child_count);
    return decoder.failed ? cp_fail_no_memory(error) : CLRPEEK_OK;
}
