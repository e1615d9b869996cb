#include "mono/roots/handles.h"

#include "mono/heap/words.h"
#include "mono/roots/roots.h"

enum {
    ENTRY_HAS_OBJECT = 3, /* both of its low bits */
    TOGGLE_REF_MAX = 100 * 1000 * 1000,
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
        mono_check(mono, &reader, CP_ROOTS_MISSING, "a table of handles");
    }
    return status;
}

struct toggle_walk {
    struct cp_mono_root_walk *walk;
    uint64_t array;
};

static cp_status report_toggle_ref(void *context, uint64_t slot, uint64_t value)
{
    const struct toggle_walk *toggles = context;
    struct cp_mono_root_walk *walk = toggles->walk;
    const uint64_t *layout = walk->mono->layout.value;
    bool is_weak =
        (slot - toggles->array) % layout[MONO_SIZEOF_ToggleRef] == layout[MONO_ToggleRef_Weak];
    walk->like = (struct cp_root){.kind = CLRPEEK_ROOT_HANDLE,
                                  .flags = is_weak ? CLRPEEK_ROOT_WEAK : 0,
                                  .handle_kind = is_weak ? "toggle-weak" : "toggle-strong"};
    return cp_mono_report_root(walk, slot, value);
}

/* Before each collection the host says anew which are strong; see metadata/sgen-toggleref.c. */
cp_status cp_mono_visit_toggle_refs(struct cp_mono_root_walk *walk)
{
    struct cp_mono *mono = walk->mono;
    const struct cp_mono_collector *collector = walk->collector;
    if (!cp_mono_collector_has(mono, collector->toggle_refs, "toggle references") ||
        !cp_mono_collector_has(mono, collector->toggle_ref_count, "toggle references"))
        return CLRPEEK_OK;
    struct cp_layout_reader reader = mono_reader(mono);
    struct toggle_walk toggles = {walk, layout_pointer(&reader, collector->toggle_refs)};
    uint64_t count = cp_read_u32(&reader.bytes, collector->toggle_ref_count);
    if (count > TOGGLE_REF_MAX)
        layout_reject(&reader, collector->toggle_ref_count);
    uint64_t words = count * layout_value(&reader, MONO_SIZEOF_ToggleRef) / CP_POINTER_SIZE;
    cp_status status =
        cp_mono_words_visit(&reader, toggles.array, words, report_toggle_ref, &toggles);
    mono_check(mono, &reader, CP_ROOTS_MISSING, "the toggle references");
    return status;
}
