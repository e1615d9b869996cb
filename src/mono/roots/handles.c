#include "mono/roots/handles.h"

#include "mono/heap/words.h"
#include "mono/roots/roots.h"

enum {
    ENTRY_HAS_OBJECT = 3, /* both of its low bits */
    NUMBER_TYPE_BITS = 3, /* the type plus one; the index follows */
};

static const struct {
    const char *name;
    uint32_t flags;
} KINDS[CP_MONO_HANDLE_TYPE_COUNT] = {
    [CP_MONO_HANDLE_WEAK] = {"weak-short", CLRPEEK_ROOT_WEAK},
    [CP_MONO_HANDLE_WEAK_TRACKING] = {"weak-long", CLRPEEK_ROOT_WEAK},
    [CP_MONO_HANDLE_NORMAL] = {"strong", 0},
    [CP_MONO_HANDLE_PINNED] = {"pinned", CLRPEEK_ROOT_PINNED},
    [CP_MONO_HANDLE_WEAK_FIELDS] = {"weak-fields", CLRPEEK_ROOT_WEAK},
};

/* The first two types invert their pointers, to hide them from conservative scans. */
static uint64_t object_of(enum cp_mono_handle_type type, uint64_t entry)
{
    if ((entry & ENTRY_HAS_OBJECT) != ENTRY_HAS_OBJECT)
        return 0;
    return (type <= CP_MONO_HANDLE_WEAK_TRACKING ? ~entry : entry) & ~(uint64_t)ENTRY_HAS_OBJECT;
}

uint64_t cp_mono_handle_target(struct cp_mono *mono, uint32_t handle)
{
    uint32_t type = handle % (1 << NUMBER_TYPE_BITS) - 1;
    uint64_t table = type < CP_MONO_HANDLE_TYPE_COUNT ? cp_mono_handle_table(mono, type) : 0;
    if (!table)
        return 0;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t slot = cp_mono_list_slot(&reader, table, handle >> NUMBER_TYPE_BITS);
    return object_of(type, layout_pointer(&reader, slot));
}

struct table_walk {
    struct cp_mono_root_walk *walk;
    enum cp_mono_handle_type type;
};

static cp_status report_entry(void *context, uint64_t slot, uint64_t entry)
{
    const struct table_walk *table = context;
    return cp_mono_report_root(table->walk, slot, object_of(table->type, entry));
}

cp_status cp_mono_visit_handles(struct cp_mono_root_walk *walk)
{
    struct cp_mono *mono = walk->mono;
    if (!cp_mono_collector_has(mono, walk->collector->handles, "tables of handles"))
        return CLRPEEK_OK;
    cp_status status = CLRPEEK_OK;
    for (unsigned type = 0; type < CP_MONO_HANDLE_TYPE_COUNT && !status; type++) {
        struct cp_layout_reader reader = mono_reader(mono);
        walk->like = (struct cp_root){.kind = CLRPEEK_ROOT_HANDLE,
                                      .flags = KINDS[type].flags,
                                      .handle_kind = KINDS[type].name};
        status = cp_mono_list_visit(&reader, cp_mono_handle_table(mono, type), report_entry,
                                    &(struct table_walk){walk, type});
        mono_check(mono, &reader, "a table of handles");
    }
    return status;
}
