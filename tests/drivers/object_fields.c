/* object_fields PID < ADDRESSES: "OBJECT PATH SIZE BITS SLOT-NAME" for each scalar in each object.
 * object_fields PID threads: "TID NAME" for each thread whose managed object has a name. */
#include <inttypes.h>
#include <stdio.h>

#include "api/handles.h"
#include "runtime/objects.h"

static bool list_fields(struct cp_datum object, const struct cp_shape *shape, uint64_t offset,
                        const char *prefix)
{
    struct cp_runtime *runtime = object.runtime;
    for (size_t i = 0; i < shape->field_count; i++) {
        const struct cp_field *field = &shape->fields[i];
        uint64_t at = offset + field->offset;
        CP_AUTO_TEXT struct cp_text text = {0};
        if (field->slot.kind == CP_SLOT_STRUCT) {
            const struct cp_shape *inner;
            cp_text_printf(&text, "%s%s/", prefix, field->name);
            if (runtime->backend->values->shape(runtime, field->slot.type, &inner, NULL) ||
                !list_fields(object, inner, at, text.data)) {
                fprintf(stderr, "no shape for %s in %s\n", text.data, shape->name);
                return false;
            }
            continue;
        }
        struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
        uint64_t bits = cp_read_uint(&reader, object.address + at, field->slot.size);
        if (!cp_append_slot_name(&text, runtime, object.shape->type, at))
            return false;
        printf("0x%" PRIx64 " %s%s %" PRIu32 " 0x%" PRIx64 " %s\n", object.address, prefix,
               field->name, field->slot.size, bits, text.data);
    }
    return true;
}

static void list_threads(struct cp_runtime *runtime)
{
    CP_FOR_EACH(thread, &runtime->snapshot->threads) {
        uint64_t object = runtime->backend->values->thread_object(runtime, thread);
        const char *name = cp_datum_string(
            cp_datum_field(cp_object_at(runtime, object), CP_FIELD_THREAD_NAME), 100);
        if (name)
            printf("%d %s\n", thread->tid, name);
    }
}

int main(int count, char **words)
{
    struct clrpeek_target *target = NULL;
    struct clrpeek_snapshot *snapshot;
    struct clrpeek_error error = {.message = "usage: object_fields PID"};
    struct clrpeek_snapshot_options hold = {sizeof(hold), .flags = CLRPEEK_SNAPSHOT_HOLD};
    if (count < 2 ||
        clrpeek_target_open_process((int32_t)strtol(words[1], NULL, 10), NULL, &target, &error) ||
        clrpeek_snapshot_take(target, &hold, &snapshot, &error)) {
        fprintf(stderr, "%s\n", error.message);
        clrpeek_target_close(target);
        return 1;
    }
    bool ok = true;
    if (count > 2)
        list_threads(snapshot->runtime);
    for (char line[32]; count == 2 && fgets(line, sizeof(line), stdin);) {
        struct cp_datum object = cp_object_at(snapshot->runtime, strtoull(line, NULL, 16));
        ok &= object.shape && list_fields(object, object.shape, 0, "");
    }
    clrpeek_target_close(target);
    return !ok;
}
