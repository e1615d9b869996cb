#include "mono/exceptions.h"
#include "mono/frames.h"
#include "mono/heap/heap.h"
#include "mono/heap/vtables.h"
#include "mono/modules.h"
#include "mono/names.h"
#include "mono/values/delegates.h"
#include "mono/values/fields.h"
#include "mono/values/shapes.h"
#include "mono/values/statics.h"
#include "mono/values/supertypes.h"
#include "runtime/window.h"

static const struct cp_image *find_method(struct cp_runtime *runtime, uint64_t type,
                                          const char *name, struct clrpeek_frame *record)
{
    struct cp_mono *mono = mono_of(runtime);
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t klass = type & CP_MONO_TYPE_IS_CLASS ? type - CP_MONO_TYPE_IS_CLASS
                                                  : cp_mono_class_of_vtable(mono, type);
    uint64_t image = layout_read(&reader, klass, MONO_Class_Image);
    uint32_t definition = (uint32_t)layout_read(&reader, klass, MONO_Class_Token);
    uint64_t arguments = cp_mono_class_arguments(&reader, klass);
    if (!layout_ok(&reader))
        return NULL;
    const struct cp_mono_module *module = cp_mono_module_get(mono, image);
    record->token =
        module->metadata ? cp_metadata_find_method(module->metadata, definition, name) : 0;
    if (!record->token)
        return NULL;

    CP_AUTO_TEXT struct cp_text text = {0};
    struct cp_name_scope scope = {.metadata = module->metadata,
                                  .type_arguments = cp_mono_argument_names(mono, arguments, &text)};
    cp_name_method_def(&text, &scope, record->token);
    record->method = cp_text_keep(&text, runtime->arena);
    record->module = module->name;
    record->origin = module->origin;
    record->module_path = module->path;
    return module->image;
}

static cp_status type_of(struct cp_runtime *runtime, uint64_t object, uint64_t *type,
                         struct clrpeek_error *error)
{
    struct cp_layout_reader reader = mono_reader(mono_of(runtime));
    reader.bytes.memory = cp_object_memory(runtime);
    uint64_t word = layout_read(&reader, object, MONO_Object_VTable);
    if (word & CP_MONO_TAG_FORWARDED)
        word = layout_read(&reader, word & ~(uint64_t)CP_MONO_TAGS, MONO_Object_VTable);
    *type = word & ~(uint64_t)CP_MONO_TAGS;
    return layout_check(&reader, "an object", error);
}

static cp_status dimensions(struct cp_runtime *runtime, uint64_t array,
                            const struct cp_shape *shape, struct cp_dimension *found,
                            struct clrpeek_error *error)
{
    struct cp_layout_reader reader = mono_reader(mono_of(runtime));
    uint64_t bounds = layout_read(&reader, array, MONO_Array_Bounds);
    if (!bounds && shape->rank == 1) {
        found[0] =
            (struct cp_dimension){(uint32_t)layout_read(&reader, array, MONO_Array_Length), 0};
        return layout_check(&reader, "an array", error);
    }
    for (uint32_t i = 0; i < shape->rank; i++) {
        uint64_t each = bounds + i * layout_value(&reader, MONO_SIZEOF_ArrayBounds);
        found[i].length = (uint32_t)layout_read(&reader, each, MONO_ArrayBounds_Length);
        found[i].lower_bound = (int32_t)layout_read(&reader, each, MONO_ArrayBounds_LowerBound);
    }
    return layout_check(&reader, "the bounds of an array", error);
}

const struct cp_value_ops cp_mono_value_ops = {
    .shape = cp_mono_shape,
    .find_method = find_method,
    .supertypes = cp_mono_supertypes,
    .list_statics = cp_mono_list_statics,
    .static_slot = cp_mono_static_slot,
    .type_of = type_of,
    .locate_static = cp_mono_locate_static,
    .dimensions = dimensions,
    .delegate_method = cp_mono_delegate_method,
    .exception_trace = cp_mono_exception_trace,
    .thread_object = cp_mono_thread_object,
    .frame_variables = cp_mono_frame_variables,
};
