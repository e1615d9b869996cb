/* The input damages a real core of tests/programs/mono/specimen, and picks a question for it. The
 * damage falls on words that the question reads when there is none, those in mapped files included.
 *
 * CLRPEEK_FUZZ_CORES names the cores, joined by colons. Input: a byte for the core, one for the
 * question, and patches of a 16-bit choice of word, a byte for the kind of change and 8 bytes. */
#include <clrpeek/clrpeek.h>
#include <fcntl.h>

#include "../tests/drivers/call_site.h"
#include "target/snapshot.h"
#include "target/source_ops.h"

enum {
    CORES_MAX = 8,
    PATCHES_MAX = 16,
    READ_DEPTH = 5,
    READS_OF_SITE = 3,
    WORDS_OF_READ = 64,
};

enum question {
    STACKS,
    THREADS,
    ROOTS,
    CENSUS,
    VERIFY,
    CHAINS,
    GRAPH,
    SHOW,
    METHODS,
    QUESTION_COUNT,
};

struct word {
    uint64_t address, value;
    size_t size;
};

typedef CP_VECTOR(struct word) word_list;

static struct word patches[PATCHES_MAX];
static size_t patch_count;
static word_list *recording;
static struct cp_memory source_memory, snapshot_memory;
static bool is_in_snapshot;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__typeof__(cp_source_open_core) __real_cp_source_open_core, __wrap_cp_source_open_core;
__typeof__(cp_snapshot_take_watched) __real_cp_snapshot_take_watched,
    __wrap_cp_snapshot_take_watched;

static void record(uint64_t address, const uint8_t *bytes, size_t size)
{
    if (!recording ||
        count_visit(call_site_here(READ_DEPTH).key ^ (uintptr_t)recording) >= READS_OF_SITE)
        return;
    size_t step = cp_align_up(size / WORDS_OF_READ + 1, CP_POINTER_SIZE);
    for (size_t at = 0; at < size; at += step) {
        struct word word = {.address = address + at, .size = cp_min(size - at, CP_POINTER_SIZE)};
        memcpy(&word.value, bytes + at, word.size);
        if (!cp_vector_push(recording, word))
            abort();
    }
}

static cp_status read_source(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    cp_status status = source_memory.read(memory, address, buffer, size, done);
    if (!is_in_snapshot)
        record(address, buffer, *done);
    for (const struct word *patch = patches; patch < patches + patch_count; patch++) {
        for (size_t i = 0; i < patch->size; i++) {
            if (patch->address + i - address < *done)
                ((uint8_t *)buffer)[patch->address + i - address] =
                    (uint8_t)(patch->value >> 8 * i);
        }
    }
    return status;
}

static cp_status read_snapshot(struct cp_memory *memory, uint64_t address, void *buffer,
                               size_t size, size_t *done)
{
    is_in_snapshot = true;
    cp_status status = snapshot_memory.read(memory, address, buffer, size, done);
    is_in_snapshot = false;
    record(address, buffer, *done);
    return status;
}

cp_status __wrap_cp_source_open_core(const char *path, const char *sysroot,
                                     struct cp_source **source, struct clrpeek_error *error)
{
    if (__real_cp_source_open_core(path, sysroot, source, error))
        abort();
    source_memory = (*source)->memory;
    (*source)->memory.read = read_source;
    return CLRPEEK_OK;
}

cp_status __wrap_cp_snapshot_take_watched(struct cp_source *source, const struct cp_watch *watch,
                                          struct cp_snapshot **snapshot,
                                          struct clrpeek_error *error)
{
    if (__real_cp_snapshot_take_watched(source, watch, snapshot, error))
        abort();
    snapshot_memory = (*snapshot)->memory;
    (*snapshot)->memory.read = read_snapshot;
    return CLRPEEK_OK;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool ask_graph(struct clrpeek_snapshot *snapshot)
{
    const struct clrpeek_paths_options why = {.size = sizeof(why), .type = "Parcel"};
    const struct clrpeek_retained_options tree = {sizeof(tree), CLRPEEK_RETAINED_TREE};
    const struct clrpeek_paths *paths;
    const struct clrpeek_retained *retained;
    CP_AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return !clrpeek_graph_read(snapshot, NULL, NULL) &&
           !clrpeek_heapsnapshot_write(snapshot, nowhere, NULL, NULL) &&
           !clrpeek_paths_find(snapshot, &why, &paths, NULL) &&
           !clrpeek_retained_compute(snapshot, &tree, &retained, NULL);
}

static bool ask_census(struct clrpeek_snapshot *snapshot)
{
    const struct clrpeek_census *census;
    const struct clrpeek_duplicates *duplicates;
    const struct clrpeek_footprint *footprint;
    const struct clrpeek_exception_groups *exceptions;
    return !clrpeek_heap_census(snapshot, NULL, &census, NULL) &&
           !clrpeek_heap_duplicates(snapshot, NULL, &duplicates, NULL) &&
           !clrpeek_footprint_measure(snapshot, NULL, &footprint, NULL) &&
           !clrpeek_exceptions_find(snapshot, NULL, &exceptions, NULL);
}

static int ignore_code(CP_UNUSED void *context, CP_UNUSED const struct clrpeek_code *code)
{
    return 0;
}

static bool ask_methods(struct clrpeek_snapshot *snapshot)
{
    static struct clrpeek_pattern *pattern;
    if (!pattern && clrpeek_pattern_parse("Program:*", &pattern, NULL))
        abort();
    const struct clrpeek_methods_options options = {
        .size = sizeof(options), .flags = CLRPEEK_METHODS_LAYOUT, .pattern = pattern};
    const struct clrpeek_methods *methods;
    return !clrpeek_code_visit(snapshot, NULL, ignore_code, NULL, NULL) &&
           !clrpeek_methods_find(snapshot, &options, &methods, NULL);
}

static bool ask(struct clrpeek_snapshot *snapshot, enum question question)
{
    const struct clrpeek_stacks_options everything = {
        sizeof(everything),
        CLRPEEK_STACKS_REGISTERS | CLRPEEK_STACKS_ACTUAL_METHODS | CLRPEEK_STACKS_VARIABLES};
    const struct clrpeek_show_options deep = {sizeof(deep), CLRPEEK_SHOW_SUBTYPES, .depth = 4};
    const struct clrpeek_statics_options of_program = {sizeof(of_program), .name = "Program"};
    const struct clrpeek_statics *statics;
    const struct clrpeek_stacks *stacks;
    const struct clrpeek_threads *threads;
    const struct clrpeek_roots *roots;
    const struct clrpeek_verification *verification;
    const struct clrpeek_chains *chains;
    const struct clrpeek_objects *objects;
    switch (question) {
    case STACKS:
        return !clrpeek_stacks_walk(snapshot, &everything, &stacks, NULL);
    case THREADS:
        return !clrpeek_threads_explain(snapshot, NULL, &threads, NULL);
    case ROOTS:
        return !clrpeek_roots_find(snapshot, NULL, &roots, NULL);
    case CENSUS:
        return ask_census(snapshot);
    case VERIFY:
        return !clrpeek_heap_verify(snapshot, NULL, &verification, NULL);
    case CHAINS:
        return !clrpeek_chains_find(snapshot, NULL, &chains, NULL);
    case GRAPH:
        return ask_graph(snapshot);
    case SHOW:
        return !clrpeek_instances_show(snapshot, "Shelf", &deep, &objects, NULL) &&
               !clrpeek_statics_find(snapshot, &of_program, &statics, NULL);
    default:
        return ask_methods(snapshot);
    }
}

/* Whether the answer is complete. */
static bool inspect(const char *core, enum question question)
{
    struct clrpeek_target *target = NULL;
    struct clrpeek_snapshot *snapshot;
    bool complete = false;
    if (!clrpeek_target_open_core(core, NULL, &target, NULL) &&
        !clrpeek_snapshot_take(target, NULL, &snapshot, NULL) && ask(snapshot, question)) {
        const struct clrpeek_snapshot_info *info = clrpeek_snapshot_describe(snapshot);
        complete = info->complete;
        if (!complete && !info->warning_count)
            abort();
    }
    clrpeek_target_close(target);
    return complete;
}

static struct word read_patch(struct cp_cursor *input, const word_list *words)
{
    struct word word = words->items[cp_cursor_u16(input) % words->count];
    uint8_t kind = cp_cursor_u8(input);
    uint64_t operand = cp_cursor_u64(input);
    const struct word *other = &words->items[operand % words->count];
    const uint64_t values[] = {
        operand,
        (uint64_t)(int8_t)operand,
        word.value + (uint64_t)(int16_t)operand,
        word.value ^ UINT64_C(1) << operand % (8 * word.size),
        word.address - operand % 32 * CP_POINTER_SIZE,
        other->value,
        other->address,
        (UINT64_C(1) << operand % (8 * word.size)) - 1,
    };
    word.value = values[kind % CP_COUNT_OF(values)];
    return word;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *cores[CORES_MAX];
    static size_t core_count;
    static word_list words_read[CORES_MAX][QUESTION_COUNT];
    if (!core_count) {
        for (char *rest = getenv("CLRPEEK_FUZZ_CORES"); rest && core_count < CORES_MAX;)
            cores[core_count++] = strsep(&rest, ":");
    }
    if (!core_count)
        abort();

    struct cp_cursor input = cp_cursor_at((struct cp_span){data, size}, 0);
    size_t core = cp_cursor_u8(&input) % core_count;
    enum question question = cp_cursor_u8(&input) % QUESTION_COUNT;
    word_list *words = &words_read[core][question];
    patch_count = 0;
    if (!words->count) {
        recording = words;
        if (!inspect(cores[core], question) || !words->count)
            abort();
        recording = NULL;
    }
    while (cp_cursor_remaining(&input) && patch_count < PATCHES_MAX)
        patches[patch_count++] = read_patch(&input, words);
    if (patch_count)
        inspect(cores[core], question);
    return 0;
}
