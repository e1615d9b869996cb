/* The back end's answers about what objects hold. */
#include "coreclr/code.h"
#include "coreclr/names.h"
#include "coreclr/stacks.h"
#include "coreclr/threads.h"
#include "coreclr/values/shapes.h"
#include "coreclr/walk.h"
#include "runtime/objects.h"

static cp_status type_of(struct cp_runtime *runtime, uint64_t object, uint64_t *type,
                         struct clrpeek_error *error)
{
    struct cp_clr_reader reader = clr_reader(clr_of(runtime));
    *type = cp_clr_object_type(&reader, object);
    return clr_check(&reader, "an object", error);
}

/* Unless it is a plain vector, an array has its lengths, then its lower bounds, before its data. */
static cp_status dimensions(struct cp_runtime *runtime, uint64_t array,
                            const struct cp_shape *shape, struct cp_dimension *found,
                            struct clrpeek_error *error)
{
    struct cp_clr_reader reader = clr_reader(clr_of(runtime));
    uint64_t lengths = array + clr_value(&reader, CLR_SIZEOF_Array);
    uint64_t bounds = lengths + shape->rank * sizeof(uint32_t);
    found[0] = (struct cp_dimension){(uint32_t)clr_read(&reader, array, CLR_Array_m_NumComponents), 0};
    for (uint32_t i = 0; i < shape->rank && lengths < array + shape->data_offset; i++) {
        found[i].length = cp_read_u32(&reader.bytes, lengths + i * sizeof(uint32_t));
        found[i].lower_bound = (int32_t)cp_read_u32(&reader.bytes, bounds + i * sizeof(uint32_t));
    }
    return clr_check(&reader, "an array", error);
}

static uint64_t thread_object(struct cp_runtime *runtime, const struct cp_os_thread *thread)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_thread *managed = clr_thread_of(clr, thread);
    struct cp_clr_reader reader = clr_reader(clr);
    return managed ? clr_pointer(&reader, managed->object_handle) : 0;
}

const struct cp_value_ops cp_clr_value_ops = {
    .shape = cp_clr_shape,
    .type_of = type_of,
    .dimensions = dimensions,
    .thread_object = thread_object,
};
