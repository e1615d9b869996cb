#include "coreclr/methods.h"

#include "format/metadata.h"

enum {
    KIND_MASK = 7,
    STORED_NAME_SIZE = 1024,
    STORED_SIGNATURE_MAX = 64 * 1024,
    FCALL_CHAIN_MAX = 256,
};

/* A chunk of methods holds the high bits of their rows, and each method its own low bits. */
static uint32_t read_token(struct cp_layout_reader *reader, uint64_t method, uint64_t chunk)
{
    uint64_t low_bits =
        cp_min(layout_value(reader, CLR_MethodDescTokenRemainderBitCount), CP_ROW_BITS);
    uint64_t low = layout_read(reader, method, CLR_MethodDesc_Flags3AndTokenRemainder);
    uint64_t high = layout_read(reader, chunk, CLR_MethodDescChunk_FlagsAndTokenRange);
    return cp_token(CP_TABLE_METHOD, (uint32_t)(high << low_bits | low % (1U << low_bits)));
}

static void read_stored_parts(struct cp_clr *clr, struct cp_clr_method *method)
{
    struct cp_layout_reader reader = clr_reader(clr);
    if (method->kind == CLR_METHOD_DYNAMIC) {
        char name[STORED_NAME_SIZE];
        uint64_t address = layout_read(&reader, method->address, CLR_DynamicMethodDesc_MethodName);
        cp_read_string(&reader.bytes, address, name, sizeof(name));
        if (layout_ok(&reader))
            method->stored_name =
                cp_runtime_require(&clr->runtime, cp_arena_strdup(clr->runtime.arena, name));
    }

    uint64_t signature = layout_read(&reader, method->address, CLR_StoredSigMethodDesc_Sig);
    uint64_t size = layout_read(&reader, method->address, CLR_StoredSigMethodDesc_cSig);
    if (!signature || size > STORED_SIGNATURE_MAX)
        return;
    uint8_t *bytes = cp_runtime_require(&clr->runtime, cp_arena_alloc(clr->runtime.arena, size, 1));
    if (!bytes)
        return;
    cp_read_bytes(&reader.bytes, signature, bytes, size);
    if (layout_ok(&reader))
        method->stored_signature = (struct cp_span){bytes, size};
}

cp_status cp_clr_method_get(struct cp_clr *clr, uint64_t address, struct cp_clr_method **method,
                            struct clrpeek_error *error)
{
    *method = cp_map_get(&clr->methods, address);
    if (*method)
        return CLRPEEK_OK;

    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_clr_method found = {.address = address};
    uint64_t chunk = address - layout_value(&reader, CLR_SIZEOF_MethodDescChunk) -
                     layout_read(&reader, address, CLR_MethodDesc_ChunkIndex) *
                         layout_value(&reader, CLR_MethodDescAlignment);
    uint64_t handle = layout_read(&reader, chunk, CLR_MethodDescChunk_MethodTable);
    found.flags = (uint32_t)layout_read(&reader, address, CLR_MethodDesc_Flags);
    found.kind = found.flags & KIND_MASK;
    bool has_metadata = found.kind != CLR_METHOD_DYNAMIC && found.kind != CLR_METHOD_ARRAY;
    if (has_metadata)
        found.token = read_token(&reader, address, chunk);
    if (found.kind == CLR_METHOD_GENERIC) {
        found.arguments = layout_read(&reader, address, CLR_InstantiatedMethodDesc_PerInstInfo);
        found.argument_count =
            (uint32_t)layout_read(&reader, address, CLR_InstantiatedMethodDesc_NumGenericArgs);
    }

    struct cp_clr_type *type;
    cp_status status = layout_check(&reader, "a method", error);
    if (!status)
        status = cp_clr_type_get(clr, handle, &type, error);
    if (status)
        return status;
    found.type = type;
    if (!has_metadata)
        read_stored_parts(clr, &found);
    *method = clr_remember(clr, &clr->methods, address, &found, sizeof(found));
    return *method ? CLRPEEK_OK : cp_fail_no_memory(error);
}

bool cp_clr_method_calls_native(const struct cp_clr_method *method)
{
    return method->kind == CLR_METHOD_PINVOKE ||
           (method->stored_name && strcmp(method->stored_name, "IL_STUB_PInvoke") == 0);
}

static uint64_t look_up_fcall(struct cp_clr *clr, enum cp_clr_item table, uint64_t function)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t bucket = function % cp_max(layout_value(&reader, CLR_FCallBucketCount), 1);
    uint64_t entry = layout_pointer_at(&reader, layout_value(&reader, table), bucket);
    for (unsigned seen = 0; entry && seen < FCALL_CHAIN_MAX; seen++) {
        if (layout_read(&reader, entry, CLR_ECHash_Implementation) == function)
            return layout_read(&reader, entry, CLR_ECHash_MethodDesc);
        entry = layout_read(&reader, entry, CLR_ECHash_Next);
    }
    return 0;
}

uint64_t cp_clr_method_of_fcall(struct cp_clr *clr, uint64_t function)
{
    uint64_t address = look_up_fcall(clr, CLR_FCallMethods, function);
    if (!address)
        address = look_up_fcall(clr, CLR_FCallMethodsMoved, function);
    struct cp_clr_method *method;
    if (!address || cp_clr_method_get(clr, address, &method, NULL) != CLRPEEK_OK)
        return 0;
    return method->kind == CLR_METHOD_FCALL ? address : 0;
}
