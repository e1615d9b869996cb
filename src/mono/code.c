#include "mono/code.h"

#include "mono/modules.h"
#include "mono/unwind/aot.h"
#include "mono/unwind/jit_info.h"

enum {
    AOT_METHOD_MAX = 1 << 24,
    SEARCHES_MAX = 8,
};

static void *allocate(struct cp_mono *mono, struct cp_layout_reader *reader, size_t size)
{
    void *room = layout_ok(reader) ? cp_arena_alloc(mono->runtime.cache_arena, size, 1) : NULL;
    if (!room && layout_ok(reader))
        reader->bytes.status = CLRPEEK_NO_MEMORY;
    return room;
}

const struct cp_mono_aot_methods *
cp_mono_aot_methods_get(struct cp_mono *mono, struct cp_layout_reader *reader, uint64_t image)
{
    struct cp_mono_aot_methods *known = cp_map_get(&mono->learnt.aot_methods, image);
    if (known)
        return known;
    uint64_t module = layout_read(reader, image, MONO_Image_AotModule);
    uint64_t array = layout_read(reader, module, MONO_AotModule_Methods);
    uint32_t count = (uint32_t)layout_read(reader, module, MONO_AotModule_MethodCount);
    if (count > AOT_METHOD_MAX)
        layout_reject(reader, module);
    /* Fail before allocating for an array that is not there. */
    layout_pointer_at(reader, array, count ? count - 1 : 0);
    struct cp_mono_aot_methods methods = {module, count,
                                          allocate(mono, reader, count * sizeof(uint64_t))};
    if (!methods.starts)
        return NULL;
    cp_read_bytes(&reader->bytes, array, methods.starts, count * sizeof(uint64_t));
    return layout_ok(reader)
               ? mono_remember(mono, &mono->learnt.aot_methods, image, &methods, sizeof(methods))
               : NULL;
}

/* Nearly all methods lie in the order of their indexes. */
static uint32_t guess_index(const struct cp_mono_aot_methods *methods, uint64_t address)
{
    uint32_t best = methods->count;
    for (uint32_t low = 0, high = methods->count; low < high;) {
        uint32_t middle = low + (high - low) / 2, tried = middle;
        while (tried < high && methods->starts[tried] == UINT64_MAX)
            tried++;
        if (tried < high && methods->starts[tried] <= address) {
            best = tried;
            low = tried + 1;
        } else {
            high = middle;
        }
    }
    return best;
}

static uint32_t nearest_index(const struct cp_mono_aot_methods *methods, uint64_t address)
{
    uint32_t best = methods->count;
    uint64_t latest = 0;
    for (uint32_t i = 0; i < methods->count; i++) {
        if (latest < methods->starts[i] && methods->starts[i] <= address) {
            latest = methods->starts[i];
            best = i;
        }
    }
    return best;
}

static uint64_t next_start(const struct cp_mono_aot_methods *methods, uint64_t address,
                           uint64_t limit)
{
    for (uint32_t i = 0; i < methods->count; i++) {
        if (address < methods->starts[i] && methods->starts[i] < limit)
            limit = methods->starts[i];
    }
    return limit;
}

static struct cp_mono_code read_precompiled(struct cp_layout_reader *reader,
                                            const struct cp_mono_aot_methods *methods,
                                            uint32_t index)
{
    return index < methods->count
               ? cp_mono_aot_read(reader, methods->module, index, methods->starts[index])
               : (struct cp_mono_code){0};
}

static struct cp_mono_code find_precompiled(struct cp_mono *mono, struct cp_layout_reader *reader,
                                            uint64_t address)
{
    uint64_t table = layout_read(reader, mono->root_domain, MONO_Domain_AotModules);
    uint64_t entry = cp_mono_jit_info_find(reader, table, address);
    uint64_t image = entry ? layout_read(reader, entry, MONO_JitInfo_Owner) : 0;
    const struct cp_mono_aot_methods *methods =
        image ? cp_mono_aot_methods_get(mono, reader, image) : NULL;
    if (!methods)
        return (struct cp_mono_code){0};

    struct cp_mono_code code = read_precompiled(reader, methods, guess_index(methods, address));
    if (!cp_range_contains(code.range, address))
        code = read_precompiled(reader, methods, nearest_index(methods, address));
    if (code.kind && !cp_range_size(code.range))
        code.range.end = next_start(methods, address, cp_mono_jit_info_range(reader, entry).end);
    /* Between methods lie the stubs that unbox `this`. */
    if (!cp_range_contains(code.range, address))
        return (struct cp_mono_code){.kind = MONO_CODE_STUB};
    code.owner = image;
    code.domain = mono->root_domain;
    return code;
}

/* When a chunk is full, jit_info_table_add (mono/metadata/jit-info.c) makes a new table and frees
 * the old. A search in a running process that fails is made again if that happened under it. */
static uint64_t find_jit_info(struct cp_layout_reader *reader, uint64_t domain, uint64_t address)
{
    const struct cp_layout_reader before = *reader;
    uint64_t table = layout_read(reader, domain, MONO_Domain_JitInfoTable);
    for (unsigned searches = 1;; searches++) {
        uint64_t jit_info = cp_mono_jit_info_find(reader, table, address);
        if ((jit_info && layout_ok(reader)) || searches == SEARCHES_MAX)
            return jit_info;
        struct cp_layout_reader again = before;
        uint64_t successor = layout_read(&again, domain, MONO_Domain_JitInfoTable);
        if (successor == table || !layout_ok(&again))
            return jit_info;
        *reader = again;
        table = successor;
    }
}

static struct cp_mono_code find_in_domain(struct cp_mono *mono, struct cp_layout_reader *reader,
                                          uint64_t domain, uint64_t address)
{
    uint64_t jit_info = find_jit_info(reader, domain, address);
    if (!jit_info)
        return (struct cp_mono_code){0};
    uint64_t programs = mono->unwind_programs ? layout_pointer(reader, mono->unwind_programs) : 0;
    struct cp_mono_code code = cp_mono_jit_info_read(reader, jit_info, programs);
    code.domain = domain;
    code.may_be_freed =
        domain != mono->root_domain ||
        (code.kind == MONO_CODE_JIT && layout_read(reader, code.owner, MONO_Method_IsDynamic));
    return code;
}

/* A damaged domain does not hide the code of the others. */
static struct cp_mono_code find_compiled(struct cp_mono *mono, struct cp_layout_reader *reader,
                                         uint64_t address)
{
    /* Domains come and go between samples. */
    if (mono->runtime.snapshot->sampling)
        mono->learnt.domains.count = 0;
    cp_mono_domains_load(mono);
    struct cp_layout_reader fresh = *reader;
    CP_FOR_EACH(domain, &mono->learnt.domains) {
        struct cp_layout_reader own = fresh;
        struct cp_mono_code code = find_in_domain(mono, &own, domain->address, address);
        if (!layout_ok(&own)) {
            *reader = own;
        } else if (code.kind) {
            *reader = own;
            return code;
        }
    }
    return (struct cp_mono_code){0};
}

cp_status cp_mono_code_find(struct cp_mono *mono, uint64_t address,
                            const struct cp_mono_code **code, struct clrpeek_error *error)
{
    *code = cp_cache_get(&mono->runtime, &mono->learnt.code, address);
    if (*code)
        return CLRPEEK_OK;

    CP_CACHE_SCOPE(scope, &mono->runtime);
    struct cp_layout_reader reader = mono_reader(mono);
    bool in_file = cp_images_path_at(mono->runtime.images, address);
    struct cp_mono_code found =
        in_file ? find_precompiled(mono, &reader, address) : find_compiled(mono, &reader, address);
    /* A table that grew while the snapshot remembered parts of it misleads the search. */
    if (!in_file && !found.kind && !cp_snapshot_is_frozen(mono->runtime.snapshot)) {
        reader = layout_reader(&mono->layout, &mono->runtime.source->memory);
        found = find_compiled(mono, &reader, address);
    }
    cp_status status = layout_check(&reader, "the records of compiled code", error);
    if (status)
        return status;
    struct cp_sampling *sampling = mono->runtime.snapshot->sampling;
    bool lasts = found.kind ? !found.may_be_freed
                            : cp_range_contains(mono->runtime.identity.image.range, address);
    *code = sampling && !lasts
                ? cp_arena_copy(&sampling->arena, &found, sizeof(found))
                : cp_cache_put(&scope, &mono->learnt.code, address, &found, sizeof(found));
    return *code ? CLRPEEK_OK : cp_fail_no_memory(error);
}
