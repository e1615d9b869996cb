#include "coreclr/methods.h"

#include "base/holes.h"
#include "format/metadata.h"

enum {
    KIND_MASK = 7,
    STORED_NAME_SIZE = 1024,
    STORED_SIGNATURE_MAX = 64 * 1024,
    FCALL_CHAIN_MAX = 256,
    CHUNK_MAX = 64 * 1024, /* of one type */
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

/* Optional parts follow a MethodDesc in the order of their flags. Returns where the part with the
 * flag `part` starts, or where the method ends if `part` is 0. */
static uint64_t find_part(struct cp_layout_reader *reader, uint64_t method, uint32_t flags,
                          uint64_t part)
{
    static const enum cp_clr_item sizes[KIND_MASK + 1] = {
        [CLR_METHOD_IL] = CLR_SIZEOF_MethodDesc,
        [CLR_METHOD_FCALL] = CLR_SIZEOF_FCallMethodDesc,
        [CLR_METHOD_PINVOKE] = CLR_SIZEOF_PInvokeMethodDesc,
        [CLR_METHOD_DELEGATE] = CLR_SIZEOF_EEImplMethodDesc,
        [CLR_METHOD_ARRAY] = CLR_SIZEOF_ArrayMethodDesc,
        [CLR_METHOD_GENERIC] = CLR_SIZEOF_InstantiatedMethodDesc,
        [CLR_METHOD_COM] = CLR_SIZEOF_MethodDesc, /* only Windows has any */
        [CLR_METHOD_DYNAMIC] = CLR_SIZEOF_DynamicMethodDesc,
    };
    uint64_t before = flags & (part - 1);
    uint64_t address = method + layout_value(reader, sizes[flags & KIND_MASK]);
    if (before & layout_value(reader, CLR_MethodDescHasNonVtableSlot))
        address += CP_POINTER_SIZE;
    if (before & layout_value(reader, CLR_MethodDescHasMethodImpl))
        address += layout_value(reader, CLR_SIZEOF_MethodImpl);
    if (before & layout_value(reader, CLR_MethodDescHasNativeCodeSlot))
        address += CP_POINTER_SIZE;
    if (before & layout_value(reader, CLR_MethodDescHasAsyncMethodData))
        address += layout_value(reader, CLR_SIZEOF_AsyncMethodData);
    return address;
}

/* 0 if the method lacks that part. */
static uint64_t optional_part(struct cp_layout_reader *reader, uint64_t method, uint32_t flags,
                              enum cp_clr_item flag)
{
    uint64_t part = flags & layout_value(reader, flag);
    return part ? find_part(reader, method, flags, part) : 0;
}

static struct cp_span copy_signature(struct cp_clr *clr, struct cp_layout_reader *reader,
                                     uint64_t signature, uint64_t size)
{
    if (!signature || size > STORED_SIGNATURE_MAX)
        return (struct cp_span){0};
    uint8_t *bytes = cp_arena_alloc(clr->runtime.arena, size, 1);
    if (!bytes)
        return (struct cp_span){0};
    cp_read_bytes(&reader->bytes, signature, bytes, size);
    return layout_ok(reader) ? (struct cp_span){bytes, size} : (struct cp_span){0};
}

/* The variant of a method that is not itself async has the thunk's flag too. But the JIT compiles
 * it from the method's own IL where it can, and otherwise notes no offsets. */
static void read_async_flags(struct cp_layout_reader *reader, uint64_t data,
                             struct cp_clr_method *method)
{
    uint64_t flags = layout_read(reader, data, CLR_AsyncMethodData_Flags);
    method->takes_continuation = flags & layout_value(reader, CLR_AsyncMethodTakesContinuation);
    method->is_async_variant = flags & layout_value(reader, CLR_AsyncMethodIsVariant);
    method->is_async_thunk =
        flags & layout_value(reader, method->is_async_variant ? CLR_AsyncMethodDropsResult
                                                              : CLR_AsyncMethodIsThunk);
}

static struct cp_span read_variant_signature(struct cp_clr *clr, uint64_t data)
{
    CP_IGNORE_HOLES(); /* few answers need it, and those say so */
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t signature = layout_address(&reader, data, CLR_AsyncMethodData_Signature);
    uint64_t bytes = layout_read(&reader, signature, CLR_Signature_SignaturePointer);
    uint64_t size = layout_read(&reader, signature, CLR_Signature_SignatureLength);
    return copy_signature(clr, &reader, bytes, size);
}

static void read_stored_parts(struct cp_clr *clr, struct cp_clr_method *method)
{
    struct cp_layout_reader reader = clr_reader(clr);
    if (method->kind == CLR_METHOD_DYNAMIC) {
        char name[STORED_NAME_SIZE];
        uint64_t address = layout_read(&reader, method->address, CLR_DynamicMethodDesc_MethodName);
        cp_read_string(&reader.bytes, address, name, sizeof(name));
        if (layout_ok(&reader))
            method->stored_name = cp_arena_strdup(clr->runtime.arena, name);
    }

    uint64_t signature = layout_read(&reader, method->address, CLR_StoredSigMethodDesc_Sig);
    uint64_t size = layout_read(&reader, method->address, CLR_StoredSigMethodDesc_cSig);
    method->stored_signature = copy_signature(clr, &reader, signature, size);
}

cp_status cp_clr_method_get(struct cp_clr *clr, uint64_t address, struct cp_clr_method **method,
                            struct clrpeek_error *error)
{
    *method = cp_cache_get(&clr->runtime, &clr->methods, address);
    if (*method)
        return CLRPEEK_OK;

    CP_CACHE_SCOPE(scope, &clr->runtime);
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
    uint64_t async_data =
        optional_part(&reader, address, found.flags, CLR_MethodDescHasAsyncMethodData);
    if (async_data)
        read_async_flags(&reader, async_data, &found);

    struct cp_clr_type *type;
    cp_status status = layout_check(&reader, "a method", error);
    if (!status)
        status = cp_clr_type_get(clr, handle, &type, error);
    if (status)
        return status;
    found.type = type;
    if (!has_metadata)
        read_stored_parts(clr, &found);
    else if (found.is_async_variant)
        found.stored_signature = read_variant_signature(clr, async_data);
    *method = cp_cache_put(&scope, &clr->methods, address, &found, sizeof(found));
    return *method ? CLRPEEK_OK : cp_fail_no_memory(error);
}

uint64_t cp_clr_method_code_slot(struct cp_layout_reader *reader,
                                 const struct cp_clr_method *method)
{
    return optional_part(reader, method->address, method->flags, CLR_MethodDescHasNativeCodeSlot);
}

uint64_t cp_clr_async_variant_in_slot(struct cp_layout_reader *reader,
                                      const struct cp_clr_type *type, uint64_t slot)
{
    uint64_t has_data = layout_value(reader, CLR_MethodDescHasAsyncMethodData);
    uint64_t chunk =
        has_data ? layout_read(reader, type->ee_class, CLR_EEClass_MethodDescChunk) : 0;
    for (struct cp_list_guard guard = {0}; layout_list_continues(reader, &guard, chunk, CHUNK_MAX);
         chunk = layout_read(reader, chunk, CLR_MethodDescChunk_Next)) {
        uint64_t method = chunk + layout_value(reader, CLR_SIZEOF_MethodDescChunk);
        uint64_t last = layout_read(reader, chunk, CLR_MethodDescChunk_Count);
        for (uint64_t i = 0; i <= last && layout_ok(reader); i++) {
            uint32_t flags = (uint32_t)layout_read(reader, method, CLR_MethodDesc_Flags);
            if ((flags & has_data) && layout_read(reader, method, CLR_MethodDesc_Slot) == slot)
                return method;
            method = find_part(reader, method, flags, 0);
        }
    }
    return 0;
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

/* The table's slot differs between patches. The wrong slot leads anywhere, so what a core lacks
 * matters only if neither has the function. */
static uint64_t try_both_slots(struct cp_clr *clr, uint64_t function, uint64_t *hole)
{
    CP_DEFER_HOLES(hole);
    return look_up_fcall(clr, CLR_FCallMethods, function)
               ?: look_up_fcall(clr, CLR_FCallMethodsMoved, function);
}

uint64_t cp_clr_method_of_fcall(struct cp_clr *clr, uint64_t function)
{
    /* A helper of the JIT is no method, and its frame names no function. */
    uint64_t hole = 0, address = function ? try_both_slots(clr, function, &hole) : 0;
    if (!address)
        cp_hole_met(hole);
    struct cp_clr_method *method;
    if (!address || cp_clr_method_get(clr, address, &method, NULL) != CLRPEEK_OK)
        return 0;
    return method->kind == CLR_METHOD_FCALL ? address : 0;
}
