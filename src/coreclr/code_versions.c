#include "coreclr/code_versions.h"

#include "coreclr/values/lookup.h"
#include "format/metadata.h"

enum {
    PROBES_MAX = 4096 /* a table is at most three quarters full, so a few are the rule */
};

static const uint64_t DELETED_POINTER = UINT64_MAX;

/* The entries that a search of an SHash tries in turn, as in inc/shash.inl. */
struct probe {
    uint64_t entries, entry_size;
    uint64_t size, index, step, count;
};

static struct probe probe_for(struct cp_layout_reader *reader, uint64_t table, uint64_t entry_size,
                              uint32_t hash)
{
    if (!table)
        return (struct probe){0};
    layout_require(reader, CLR_CONTRACT_SHash);
    uint64_t size = layout_read(reader, table, CLR_SHash_TableSize);
    if (size < 2 || !layout_read(reader, table, CLR_SHash_Count))
        return (struct probe){0};
    return (struct probe){
        .entries = layout_read(reader, table, CLR_SHash_Table),
        .entry_size = entry_size,
        .size = size,
        .index = hash % size,
        .step = hash % (size - 1) + 1,
    };
}

/* 0 if there are no more. */
static uint64_t probe_next(struct cp_layout_reader *reader, struct probe *probe)
{
    if (probe->count == PROBES_MAX)
        layout_reject(reader, probe->entries);
    if (probe->count++ == probe->size || !layout_ok(reader))
        return 0;
    uint64_t entry = probe->entries + probe->index * probe->entry_size;
    probe->index = (probe->index + probe->step) % probe->size;
    return entry;
}

/* For a table of pointers. 0 at an empty entry, which ends the search. */
static uint64_t probe_next_pointer(struct cp_layout_reader *reader, struct probe *probe)
{
    uint64_t pointer = DELETED_POINTER;
    while (pointer == DELETED_POINTER) {
        uint64_t entry = probe_next(reader, probe);
        pointer = entry ? layout_pointer(reader, entry) : 0;
    }
    return pointer;
}

uint64_t cp_clr_token_entry(struct cp_layout_reader *reader, uint64_t module,
                            enum cp_clr_item table, enum cp_clr_item entry_size, uint32_t token)
{
    struct probe probe = probe_for(reader, layout_read(reader, module, table),
                                   layout_value(reader, entry_size), token);
    for (uint64_t entry; (entry = probe_next(reader, &probe));) {
        uint32_t key = cp_read_u32(&reader->bytes, entry);
        if (key == token)
            return entry;
        if (!cp_token_row(key))
            break;
    }
    return 0;
}

static struct probe probe_domain(struct cp_layout_reader *reader, enum cp_clr_item table,
                                 uint64_t hash)
{
    uint64_t domain = clr_global(reader, CLR_AppDomain);
    return probe_for(reader, layout_address(reader, domain, table), CP_POINTER_SIZE,
                     (uint32_t)hash);
}

static uint64_t il_state_of(struct cp_layout_reader *reader, uint64_t module, uint32_t token)
{
    if (!layout_has(reader->layout, CLR_AppDomain_ILVersioningStateTable))
        return cp_clr_lookup(reader, module, CLR_Module_MethodDefToILCodeVersioningStateMap,
                             cp_token_row(token));
    struct probe probe = probe_domain(reader, CLR_AppDomain_ILVersioningStateTable, module ^ token);
    for (uint64_t state; (state = probe_next_pointer(reader, &probe));) {
        if (layout_read(reader, state, CLR_ILCodeVersioningState_Module) == module &&
            layout_read(reader, state, CLR_ILCodeVersioningState_MethodDef) == token)
            return state;
    }
    return 0;
}

uint64_t cp_clr_il_versions(struct cp_layout_reader *reader, uint64_t module, uint32_t token)
{
    layout_require(reader, CLR_CONTRACT_CodeVersions);
    uint64_t state = il_state_of(reader, module, token);
    return state ? layout_read(reader, state, CLR_ILCodeVersioningState_FirstVersionNode) : 0;
}

static uint64_t native_state_of(struct cp_layout_reader *reader, uint64_t method)
{
    if (!layout_has(reader->layout, CLR_AppDomain_VersioningStateTable)) {
        uint64_t data = layout_read(reader, method, CLR_MethodDesc_CodeData);
        return data ? layout_read(reader, data, CLR_MethodDescCodeData_VersioningState) : 0;
    }
    struct probe probe = probe_domain(reader, CLR_AppDomain_VersioningStateTable, method);
    for (uint64_t state; (state = probe_next_pointer(reader, &probe));) {
        if (layout_read(reader, state, CLR_MethodDescVersioningState_MethodDesc) == method)
            return state;
    }
    return 0;
}

uint64_t cp_clr_native_versions(struct cp_layout_reader *reader, uint64_t method)
{
    layout_require(reader, CLR_CONTRACT_CodeVersions);
    uint64_t state = native_state_of(reader, method);
    return state ? layout_read(reader, state, CLR_MethodDescVersioningState_NativeCodeVersionNode)
                 : 0;
}

uint64_t cp_clr_current_code(struct cp_layout_reader *reader, const struct cp_clr_method *method)
{
    uint64_t slot = cp_clr_method_code_slot(reader, method);
    return slot ? layout_pointer(reader, slot) : 0;
}
