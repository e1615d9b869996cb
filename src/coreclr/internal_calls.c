#include "coreclr/internal_calls.h"

#include "base/allocation.h"

enum {
    DATA_MAX = 16 << 20, /* the runtime has about 240 KB */
    NAME_SIZE = 64,
    PAGE = 4096,
};

/* An FCall's entry has the function before the name, and a QCall's after it. */
static const struct row {
    enum cp_clr_call id;
    int step;
    const char *name;
} ROWS[] = {
#define FCALL(id, name) {CLR_CALL_##id, -1, name},
#define QCALL(id, name) {CLR_CALL_##id, 1, name},
#include "layout/coreclr/internal_calls.def"
};

/* A core may not say which mappings were executable. */
static bool may_point_to(const struct cp_runtime *runtime, uint64_t word, bool is_code)
{
    const struct cp_elf_image *image = &runtime->identity.image;
    if (word < image->range.start || word >= image->data.start)
        return false;
    const struct cp_region *region = cp_source_find_region(runtime->source, word);
    return region && (region->flags & CP_REGION_ACCESS_UNKNOWN ||
                      is_code == (bool)(region->flags & CP_REGION_EXECUTE));
}

/* A page that a core leaves out stays zero, but for the addresses that the loader put there. */
static void copy_data(struct cp_runtime *runtime, struct cp_range data, uint64_t *words)
{
    for (uint64_t at = data.start, end; at < data.end; at = end) {
        end = cp_min(cp_align_down(at, PAGE) + PAGE, data.end);
        struct cp_reader reader = cp_reader_over(&runtime->source->memory);
        cp_read_bytes(&reader, at, (char *)words + (at - data.start), end - at);
    }
    if (!runtime->source->live)
        cp_elf_image_relocate(runtime->source, &runtime->identity.image, data.start, words,
                              cp_range_size(data) / sizeof(*words));
}

static void try_entry(struct cp_runtime *runtime, const uint64_t *word, uint64_t *functions)
{
    if (!may_point_to(runtime, *word, false) ||
        !(may_point_to(runtime, word[-1], true) || may_point_to(runtime, word[1], true)))
        return;
    char name[NAME_SIZE];
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    cp_read_string(&reader, *word, name, sizeof(name));
    for (const struct row *row = ROWS; row < ROWS + CP_COUNT_OF(ROWS); row++) {
        if (strcmp(name, row->name) == 0 && may_point_to(runtime, word[row->step], true))
            functions[row->id] = word[row->step];
    }
}

void cp_clr_find_internal_calls(struct cp_clr *clr, uint64_t functions[CLR_CALL_COUNT])
{
    struct cp_runtime *runtime = &clr->runtime;
    struct cp_range data = {cp_align_up(runtime->identity.image.data.start, CP_POINTER_SIZE),
                            cp_align_down(runtime->identity.image.data.end, CP_POINTER_SIZE)};
    if (data.start >= data.end || cp_range_size(data) > DATA_MAX)
        return;
    size_t count = cp_range_size(data) / CP_POINTER_SIZE;
    CP_AUTO_FREE uint64_t *words = cp_allocated(calloc(count, sizeof(*words)));
    if (!words)
        return;
    CP_IGNORE_HOLES();
    copy_data(runtime, data, words);
    for (size_t i = 1; i + 1 < count; i++)
        try_entry(runtime, &words[i], functions);
}
