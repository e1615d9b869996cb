/* The loaded modules and the compiled code of all domains. */
#include "mono/code.h"
#include "mono/globals.h"
#include "mono/methods.h"
#include "mono/unwind/aot.h"
#include "mono/unwind/jit_info.h"
#include "runtime/modules.h"

typedef CP_VECTOR(uint64_t) addresses;

static cp_status collect_image(void *context, uint64_t image)
{
    return cp_vector_push((addresses *)context, image) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

static cp_status list_modules(struct cp_runtime *runtime, cp_module_visitor *visit, void *context,
                              struct clrpeek_error *error)
{
    struct cp_mono *mono = mono_of(runtime);
    CP_CLEANUP(cp_map_deinit) struct cp_map seen = {0};
    addresses images = {0};
    cp_status status = CLRPEEK_OK;
    cp_mono_domains_load(mono);
    for (size_t i = 0; i < mono->learnt.domains.count && !status; i++) {
        images.count = 0;
        status = cp_mono_images_visit(mono, mono->learnt.domains.items[i].address, collect_image,
                                      &images);
        for (size_t next = 0; next < images.count && !status; next++) {
            uint64_t image = images.items[next];
            if (cp_map_get(&seen, image))
                continue;
            const struct cp_mono_module *module = cp_mono_module_get(mono, image);
            status =
                cp_map_put(&seen, image, mono)
                    ? visit(context, &(struct cp_loaded_module){image, module->name, module->image,
                                                                module->origin,
                                                                module->path ? NULL : module->name})
                    : CLRPEEK_NO_MEMORY;
        }
    }
    cp_vector_deinit(&images);
    return status == CLRPEEK_NO_MEMORY ? cp_fail_no_memory(error) : status;
}

struct listing {
    struct cp_mono *mono;
    cp_code_visitor *visit;
    void *context;
    cp_status status;
    uint64_t last;   /* a record is listed twice while its table is being changed */
    uint64_t domain; /* whose table that is */
};

static bool list_compiled(void *context, uint64_t jit_info)
{
    struct listing *listing = context;
    struct cp_layout_reader reader = mono_reader(listing->mono);
    if (jit_info == listing->last || layout_read(&reader, jit_info, MONO_JitInfo_IsFromAot))
        return true;
    listing->last = jit_info;

    struct cp_code_range code = {.range = cp_mono_jit_info_range(&reader, jit_info),
                                 .kind = "stub",
                                 .method = layout_read(&reader, jit_info, MONO_JitInfo_Owner)};
    code.may_be_freed = listing->domain != listing->mono->root_domain;
    if (!layout_read(&reader, jit_info, MONO_JitInfo_IsTrampoline)) {
        code.may_be_freed |= layout_read(&reader, code.method, MONO_Method_IsDynamic) != 0;
        uint64_t wrapper = layout_read(&reader, code.method, MONO_Method_WrapperType);
        if (!cp_mono_wrapper_name((unsigned)wrapper))
            code.kind = "jit";
        if (!wrapper) {
            uint64_t klass = layout_read(&reader, code.method, MONO_Method_Class);
            code.module = layout_read(&reader, klass, MONO_Class_Image);
            code.token = (uint32_t)layout_read(&reader, code.method, MONO_Method_Token);
        }
    }
    if (mono_check(listing->mono, &reader, CP_METHODS_MISSING, "the record of a compiled method"))
        listing->status = listing->visit(listing->context, &code);
    return listing->status == CLRPEEK_OK;
}

static void list_precompiled_method(struct listing *listing, uint64_t image, uint32_t defined,
                                    const struct cp_mono_code *found)
{
    struct cp_code_range code = {
        .range = found->range, .kind = "aot", .method = mono_code_id(found)};
    if (found->aot_index < defined) {
        code.module = image;
        code.token = cp_token(CP_TABLE_METHOD, found->aot_index + 1);
    } else {
        const struct cp_mono_method *method = cp_mono_method_of(listing->mono, found);
        if (method->wrapper) {
            code.kind = "stub";
        } else if (method->module) {
            code.module = method->module->address;
            code.token = method->token;
        }
    }
    listing->status = listing->visit(listing->context, &code);
}

static int compare_starts(const void *a, const void *b)
{
    const uint64_t *left = a, *right = b;
    return (*left > *right) - (*left < *right);
}

/* For a method whose record has no size. `sorted` is filled on first use. */
static uint64_t next_start(const struct cp_mono_aot_methods *methods, uint64_t **sorted,
                           uint64_t start)
{
    size_t size = methods->count * sizeof(uint64_t);
    if (!*sorted && (*sorted = cp_allocated(malloc(size))))
        qsort(memcpy(*sorted, methods->starts, size), methods->count, sizeof(uint64_t),
              compare_starts);
    if (!*sorted)
        return start;
    uint32_t low = 0;
    for (uint32_t high = methods->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if ((*sorted)[middle] <= start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < methods->count ? (*sorted)[low] : UINT64_MAX;
}

static bool list_precompiled(void *context, uint64_t jit_info)
{
    struct listing *listing = context;
    struct cp_mono *mono = listing->mono;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t image = layout_read(&reader, jit_info, MONO_JitInfo_Owner);
    struct cp_range range = cp_mono_jit_info_range(&reader, jit_info);
    const struct cp_mono_aot_methods *methods = cp_mono_aot_methods_get(mono, &reader, image);
    const struct cp_metadata *metadata = methods ? cp_mono_module_get(mono, image)->metadata : NULL;
    uint32_t defined = metadata ? cp_metadata_row_count(metadata, CP_TABLE_METHOD) : 0;

    CP_AUTO_FREE uint64_t *sorted = NULL;
    for (uint32_t i = 0; metadata && i < methods->count && !listing->status && layout_ok(&reader);
         i++) {
        if (!cp_range_contains(range, methods->starts[i]))
            continue;
        struct cp_mono_code code =
            cp_mono_aot_read(&reader, methods->module, i, methods->starts[i]);
        code.owner = image;
        if (!cp_range_size(code.range))
            code.range.end = cp_min(next_start(methods, &sorted, code.range.start), range.end);
        if (layout_ok(&reader))
            list_precompiled_method(listing, image, defined, &code);
    }
    mono_check(mono, &reader, CP_METHODS_MISSING, "the records of precompiled code");
    return listing->status == CLRPEEK_OK;
}

static void list_table(struct listing *listing, uint64_t domain, enum cp_mono_item table,
                       cp_mono_jit_info_visitor *list)
{
    struct cp_layout_reader reader = mono_reader(listing->mono);
    listing->domain = domain;
    if (!listing->status)
        cp_mono_jit_info_visit(&reader, layout_read(&reader, domain, table), list, listing);
    mono_check(listing->mono, &reader, CP_METHODS_MISSING, "a table of compiled code");
}

static cp_status list_code(struct cp_runtime *runtime, cp_code_visitor *visit, void *context,
                           struct clrpeek_error *error)
{
    struct cp_mono *mono = mono_of(runtime);
    struct listing listing = {mono, visit, context, .status = CLRPEEK_OK};
    cp_mono_domains_load(mono);
    CP_FOR_EACH(domain, &mono->learnt.domains)
        list_table(&listing, domain->address, MONO_Domain_JitInfoTable, list_compiled);
    list_table(&listing, mono->root_domain, MONO_Domain_AotModules, list_precompiled);
    return listing.status == CLRPEEK_NO_MEMORY ? cp_fail_no_memory(error) : listing.status;
}

static const char *name_code(struct cp_runtime *runtime, const struct cp_code_range *range)
{
    struct cp_mono *mono = mono_of(runtime);
    /* Listing AOT code that has no row of its own reads its name, which spares a search here. */
    bool is_aot = range->method == range->range.start;
    const struct cp_mono_method *known =
        is_aot ? cp_cache_get(runtime, &mono->learnt.methods, range->method) : NULL;
    if (known)
        return known->name;
    if (is_aot && range->token) {
        uint32_t index = cp_token_row(range->token) - 1;
        struct cp_mono_code code = {MONO_CODE_AOT, range->range, .owner = range->module,
                                    .aot_index = index};
        return cp_mono_method_of(mono, &code)->name;
    }
    const struct cp_mono_code *code;
    if (cp_mono_code_find(mono, range->range.start, &code, NULL) || !code->owner)
        return NULL;
    return mono_code_is_method(code) ? cp_mono_method_of(mono, code)->name
                                     : cp_mono_trampoline_name(mono, code);
}

static uint64_t count_of(struct cp_mono *mono, uint64_t variable, unsigned counter)
{
    struct cp_layout_reader reader = mono_reader(mono);
    return layout_read(&reader, layout_pointer(&reader, variable), counter);
}

static bool leads_to_counters(void *context, uint64_t variable)
{
    struct cp_mono *mono = context;
    uint64_t count = mono->learnt.domains.count;
    return cp_range_contains(mono_data_range(mono), variable) &&
           count_of(mono, variable, MONO_PerfCounters_Domains) == count &&
           count_of(mono, variable, MONO_PerfCounters_DomainsEver) >= count;
}

/* The chunks of code of an unloaded domain are kept for any other (mono-codeman.c). Dynamic methods
 * have an allocator of their own, and precompiled code is in files. */
static bool may_reuse_memory(struct cp_runtime *runtime, bool for_precompiled)
{
    if (for_precompiled)
        return false;
    struct cp_mono *mono = mono_of(runtime);
    cp_mono_domains_load(mono);
    uint64_t variable = cp_mono_find_global(
        mono, &(struct cp_mono_clues){"mono_perfcounters", "mono_domain_create",
                                      .test = leads_to_counters, .context = mono});
    return !variable ||
           count_of(mono, variable, MONO_PerfCounters_DomainsEver) > mono->learnt.domains.count;
}

const struct cp_module_ops cp_mono_module_ops = {list_modules, list_code, name_code,
                                                 may_reuse_memory};
