/* find_static PID TYPE FIELD [TID]: prints the first two words of a static field's storage. */
#include <inttypes.h>
#include <stdio.h>

#include "api/handles.h"
#include "runtime/roots.h"

static cp_status print_static(struct cp_runtime *runtime, char **words, struct clrpeek_error *error)
{
    struct cp_static_query query = {words[0], words[1], NULL};
    CP_FOR_EACH(thread, &runtime->snapshot->threads) {
        if (words[2] && thread->tid == strtol(words[2], NULL, 10))
            query.thread = thread;
    }
    uint64_t address;
    cp_status status = runtime->backend->roots->find_static(runtime, &query, &address, error);
    if (status)
        return status;
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    uint64_t first = cp_read_pointer(&reader, address);
    uint64_t second = cp_read_pointer(&reader, address + CP_POINTER_SIZE);
    printf("0x%" PRIx64 " 0x%" PRIx64 "\n", first, second);
    return cp_reader_check(&reader, "the static", error);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    struct clrpeek_target *target = NULL;
    struct clrpeek_snapshot *snapshot;
    struct clrpeek_snapshot_options options = {.size = sizeof(options),
                                               .flags = CLRPEEK_SNAPSHOT_HOLD};
    struct clrpeek_error error;
    bool failed =
        clrpeek_target_open_process((int32_t)strtol(argv[1], NULL, 10), NULL, &target, &error) ||
        clrpeek_snapshot_take(target, &options, &snapshot, &error) ||
        print_static(snapshot->runtime, argv + 2, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    clrpeek_target_close(target);
    return failed;
}
