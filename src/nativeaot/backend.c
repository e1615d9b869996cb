#include <inttypes.h>

#include "base/file.h"
#include "nativeaot/nativeaot.h"
#include "unwind/elf_file.h"

/* Signal handlers run on stacks of their own. */
enum {
    STACK_SWITCH_MAX = 64
};

static const char LIMIT[] = "this is a Native AOT program: clrpeek can show its stacks, as native "
                            "frames, and dump it, but cannot read its heap, locks or methods";

static bool is_first_file(const struct cp_source *source, const struct cp_elf_image *image)
{
    CP_FOR_EACH(region, &source->regions) {
        if (region->path && region->path[0] == '/')
            return region->range.start == image->range.start;
    }
    return false;
}

static bool has_managed_section(struct cp_source *source, const struct cp_elf_image *image)
{
    CP_AUTO_CLOSE int fd = -1;
    bool verified;
    const struct cp_region *region = cp_source_find_region(source, image->range.start);
    if (elf_version(EV_CURRENT) == EV_NONE || !region ||
        cp_source_open_mapped(source, region, &fd, &verified, NULL))
        return false;
    Elf *file = cp_elf_file_open(fd);
    bool found = cp_elf_file_has_section(file, "__managedcode");
    elf_end(file);
    return found;
}

/* A program that was published without debugger support exports nothing. To open every library of
 * every process would slow `ps`, so only the program's own file is looked into. */
static bool probe(struct cp_source *source, struct cp_runtime_identity *identity)
{
    struct cp_range symbol;
    return cp_elf_image_export(source, &identity->image, "DotNetRuntimeDebugHeader", &symbol) ||
           (is_first_file(source, &identity->image) &&
            has_managed_section(source, &identity->image));
}

static cp_status open_runtime(const struct cp_runtime *common, struct cp_runtime **runtime,
                              struct clrpeek_error *error)
{
    *runtime = malloc(sizeof(**runtime));
    if (!*runtime)
        return cp_fail_no_memory(error);
    **runtime = *common;
    /* The image is the user's code too, which must not be folded away as the runtime's. */
    (*runtime)->identity.image.range = (struct cp_range){0};
    /* The unwind information of the runtime's C++ goes when the program is stripped. */
    cp_native_read_all_code(common->native);
    return CLRPEEK_OK;
}

static void close_runtime(struct cp_runtime *runtime)
{
    free(runtime);
}

static cp_status capture(struct cp_runtime *runtime, CP_UNUSED struct clrpeek_error *error)
{
    cp_note_warning(runtime->notes, "%s", runtime->backend->limit);
    return CLRPEEK_OK;
}

static void release(CP_UNUSED struct cp_runtime *runtime)
{
}

static void describe_thread(CP_UNUSED struct cp_runtime *runtime,
                            CP_UNUSED const struct cp_os_thread *thread,
                            CP_UNUSED struct clrpeek_thread *record)
{
}

static cp_status walk_frames(struct cp_runtime *runtime, struct cp_registers registers,
                             cp_frame_visitor *visit, void *context, struct clrpeek_error *error)
{
    const struct cp_cpu *cpu = runtime->source->cpu;
    struct cp_memory *memory = cp_snapshot_for_unwinding(runtime->snapshot, false);
    enum cp_native_step step = CP_NATIVE_INTERRUPTED;
    for (unsigned count = 0, switches = 0; step != CP_NATIVE_OUTERMOST; count++) {
        if (count == CP_FRAME_MAX)
            return cp_fail(error, CLRPEEK_LIMIT, "it has more than %d frames", CP_FRAME_MAX);
        bool interrupted = step == CP_NATIVE_INTERRUPTED;
        struct cp_frame frame = {.kind = CLRPEEK_FRAME_NATIVE,
                                 .flags = interrupted ? CLRPEEK_FRAME_INTERRUPTED : 0,
                                 .pc = registers.value[cpu->pc],
                                 .sp = registers.value[cpu->sp],
                                 .registers = &registers};
        cp_status status = visit(context, &frame);
        if (status)
            return cp_fail(error, status, "the walk was ended early");
        status = cp_native_unwind(runtime->native, memory, interrupted, &registers, &step, error);
        if (status)
            return status;
        if (registers.value[cpu->sp] <= frame.sp && ++switches > STACK_SWITCH_MAX)
            return cp_fail(error, CLRPEEK_CORRUPT, "the stack loops at 0x%" PRIx64, frame.sp);
    }
    return CLRPEEK_OK;
}

static cp_status walk_stack(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                            cp_frame_visitor *visit, void *context, struct clrpeek_error *error)
{
    cp_status status = cp_register_known(&thread->registers, runtime->source->cpu->pc)
                           ? walk_frames(runtime, thread->registers, visit, context, error)
                           : CLRPEEK_OK;
    if (thread->problem && status != CLRPEEK_NO_MEMORY)
        return cp_fail(error, CLRPEEK_CHANGED, "%s", thread->problem);
    return status;
}

const struct cp_backend cp_nativeaot_backend = {
    .name = "nativeaot",
    .limit = LIMIT,
    .probe = probe,
    .open = open_runtime,
    .close = close_runtime,
    .capture = capture,
    .release = release,
    .describe_thread = describe_thread,
    .walk_stack = walk_stack,
};
