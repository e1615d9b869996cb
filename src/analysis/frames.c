#include "analysis/frames.h"

#include "base/file.h"
#include "runtime/images.h"

static void describe_native(struct cp_runtime *runtime, struct clrpeek_frame *record)
{
    struct cp_native_location location;
    cp_native_describe(runtime->native, record->pc, record->flags & CLRPEEK_FRAME_INTERRUPTED,
                       &location);
    record->method = location.function;
    if (location.function)
        record->native_offset = (uint32_t)location.function_offset;
    record->module_path = location.module_path;
    record->module = location.module_path ? cp_path_file_name(location.module_path) : NULL;
    record->module_offset = location.module_offset;
    record->file = location.file;
    record->line = location.line;
    if (cp_range_contains(runtime->identity.image.range, record->pc))
        record->flags |= CLRPEEK_FRAME_IN_RUNTIME;
    if (location.problem)
        cp_note_warning(runtime->notes, location.problem_code, "%s", location.problem);
    if (location.problem_code == CP_FILE_UNVERIFIED && record->line)
        cp_frame_doubt_line(record, "the core holds no build id of its library", runtime->notes);
}

struct clrpeek_frame cp_frame_describe(struct cp_runtime *runtime, const struct cp_frame *frame,
                                       uint64_t flags)
{
    struct clrpeek_frame record = cp_blank_frame(frame->kind, frame->pc);
    record.flags = frame->flags;
    record.sp = frame->sp;
    record.transition = frame->transition;
    if (frame->method)
        runtime->backend->describe_frame(runtime, frame, flags, &record);
    else if (frame->kind == CLRPEEK_FRAME_NATIVE)
        describe_native(runtime, &record);
    return record;
}

static bool is_image_of(const struct cp_image *image, const struct clrpeek_frame *frame)
{
    if (image->path && !image->is_bundled && frame->module_path)
        return strcmp(image->path, frame->module_path) == 0;
    const char *name = cp_assembly_module_name(image->assembly);
    return name && frame->module && strcmp(name, frame->module) == 0;
}

const struct cp_assembly *cp_frame_assembly(const struct cp_runtime *runtime,
                                            const struct clrpeek_frame *frame)
{
    CP_FOR_EACH(image, &runtime->images->opened) {
        if ((*image)->assembly && is_image_of(*image, frame))
            return (*image)->assembly;
    }
    return NULL;
}
