#include "coreclr/values/lookup.h"

enum {
    /* A look-up is made very often, and a listing once. */
    LOOKUP_BLOCKS_MAX = 4096,
    LISTED_BLOCKS_MAX = 1 << 16,
    ROW_MAX = 1 << 24,
    ROWS_PER_READ = 1024,
    HASH_STEPS_MAX = 8 * 1000 * 1000, /* over the buckets and entries of one table */
    SUCCESSORS_MAX = 64,
    END_OF_CHAIN = 1, /* the tag of a link that leads to no entry */
};

uint64_t cp_clr_lookup(struct cp_layout_reader *reader, uint64_t module, enum cp_clr_item map,
                       uint32_t row)
{
    layout_require(reader, CLR_CONTRACT_Loader);
    uint64_t block = layout_address(reader, module, map);
    uint64_t flags = layout_read(reader, block, CLR_ModuleLookupMap_SupportedFlagsMask);
    for (unsigned seen = 0; block; seen++) {
        if (seen == LOOKUP_BLOCKS_MAX)
            layout_reject(reader, block);
        uint32_t count = (uint32_t)layout_read(reader, block, CLR_ModuleLookupMap_Count);
        if (row < count) {
            uint64_t table = layout_read(reader, block, CLR_ModuleLookupMap_TableData);
            return layout_pointer_at(reader, table, row) & ~flags;
        }
        row -= count;
        block = layout_read(reader, block, CLR_ModuleLookupMap_Next);
    }
    return 0;
}

static cp_status visit_rows(struct cp_layout_reader *reader, uint64_t table, uint64_t count,
                            uint64_t flags, cp_clr_handle_visitor *visit, void *context)
{
    cp_status status = CLRPEEK_OK;
    for (uint64_t first = 0; first < count && !status && layout_ok(reader);
         first += ROWS_PER_READ) {
        uint64_t rows[ROWS_PER_READ];
        size_t taken = cp_min(count - first, ROWS_PER_READ);
        cp_read_bytes(&reader->bytes, table + first * sizeof(*rows), rows, taken * sizeof(*rows));
        for (size_t i = 0; i < taken && !status; i++)
            status = rows[i] & ~flags ? visit(context, rows[i] & ~flags) : CLRPEEK_OK;
    }
    return status;
}

cp_status cp_clr_defined_types(struct cp_clr *clr, uint64_t module, cp_clr_handle_visitor *visit,
                               void *context, struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_list_guard guard = {0};
    layout_require(&reader, CLR_CONTRACT_Loader);
    uint64_t block = layout_address(&reader, module, CLR_Module_TypeDefToMethodTableMap);
    uint64_t flags = layout_read(&reader, block, CLR_ModuleLookupMap_SupportedFlagsMask);
    cp_status status = CLRPEEK_OK;
    for (uint64_t seen = 0;
         !status && layout_list_continues(&reader, &guard, block, LISTED_BLOCKS_MAX);) {
        uint64_t count = layout_read(&reader, block, CLR_ModuleLookupMap_Count);
        seen += count;
        if (seen > ROW_MAX)
            layout_reject(&reader, block);
        status = visit_rows(&reader, layout_read(&reader, block, CLR_ModuleLookupMap_TableData),
                            count, flags, visit, context);
        block = layout_read(&reader, block, CLR_ModuleLookupMap_Next);
    }
    return status ? status : layout_check(&reader, "a module's types", error);
}

struct table_walk {
    struct cp_layout_reader reader;
    const uint32_t *hash; /* NULL for every entry */
    cp_clr_handle_visitor *visit;
    void *context;
    uint64_t steps;
};

static bool take_step(struct table_walk *walk, uint64_t address)
{
    if (++walk->steps > HASH_STEPS_MAX)
        layout_reject(&walk->reader, address);
    return layout_ok(&walk->reader);
}

static cp_status visit_chain(struct table_walk *walk, uint64_t entry)
{
    struct cp_layout_reader *reader = &walk->reader;
    struct cp_list_guard guard = {0};
    while (!(entry & END_OF_CHAIN) &&
           layout_list_continues(reader, &guard, entry, HASH_STEPS_MAX) && take_step(walk, entry)) {
        uint64_t handle = layout_read(reader, entry, CLR_EETypeHashTable_VolatileEntryValue);
        bool is_wanted =
            !walk->hash || *walk->hash == layout_read(reader, entry, CLR_HashEntry_Hash);
        cp_status status = handle && is_wanted ? walk->visit(walk->context, handle) : CLRPEEK_OK;
        if (status)
            return status;
        entry = layout_read(reader, entry, CLR_EETypeHashTable_VolatileEntryNextEntry);
    }
    return CLRPEEK_OK;
}

static cp_status walk_table(struct table_walk *walk, uint64_t module, struct clrpeek_error *error)
{
    struct cp_layout_reader *reader = &walk->reader;
    layout_require(reader, CLR_CONTRACT_Loader);
    uint64_t table = layout_read(reader, module, CLR_Module_AvailableTypeParams);
    uint64_t buckets = table ? layout_read(reader, table, CLR_EETypeHashTable_Buckets) : 0;

    /* While a table grows, some of its entries are in the successor of its buckets. */
    struct cp_list_guard guard = {0};
    for (; layout_list_continues(reader, &guard, buckets, SUCCESSORS_MAX);
         buckets = layout_read(reader, buckets, CLR_HashBuckets_Successor)) {
        uint64_t first = 0, end = layout_read(reader, buckets, CLR_HashBuckets_Count);
        if (end > HASH_STEPS_MAX)
            layout_reject(reader, buckets);
        if (walk->hash && end) {
            first = *walk->hash % end;
            end = first + 1;
        }
        uint64_t chains = layout_address(reader, buckets, CLR_HashBuckets_Chains);
        for (uint64_t i = first; i < end && take_step(walk, buckets); i++) {
            cp_status status = visit_chain(walk, layout_pointer_at(reader, chains, i));
            if (status)
                return status;
        }
    }
    return layout_check(reader, "a module's table of generic types", error);
}

cp_status cp_clr_constructed_types(struct cp_clr *clr, uint64_t module,
                                   cp_clr_handle_visitor *visit, void *context,
                                   struct clrpeek_error *error)
{
    struct table_walk walk = {clr_reader(clr), .visit = visit, .context = context};
    return walk_table(&walk, module, error);
}

struct search {
    struct cp_clr *clr;
    const struct cp_clr_instantiation *wanted;
    uint64_t found;
};

static cp_status compare_candidate(void *context, uint64_t handle)
{
    struct search *search = context;
    const struct cp_clr_instantiation *wanted = search->wanted;
    struct cp_clr_type *type;
    if (cp_clr_type_get(search->clr, handle, &type, NULL) != CLRPEEK_OK ||
        type->module != wanted->generic->module || type->token != wanted->generic->token ||
        type->argument_count != wanted->count)
        return CLRPEEK_OK;
    struct cp_layout_reader reader = clr_reader(search->clr);
    uint64_t arguments[CLR_TYPE_ARGUMENTS_MAX];
    size_t size = wanted->count * sizeof(*arguments);
    cp_read_bytes(&reader.bytes, type->arguments, arguments, size);
    if (layout_ok(&reader) && memcmp(arguments, wanted->arguments, size) == 0)
        search->found = handle;
    return CLRPEEK_OK;
}

uint64_t cp_clr_instantiation_in(struct cp_clr *clr, uint64_t module,
                                 const struct cp_clr_instantiation *wanted)
{
    /* Bernstein's hash of the token and the arguments' addresses. */
    enum {
        SEED = 5381,
        FACTOR = 33
    };
    uint32_t hash = (SEED * FACTOR) ^ wanted->generic->token;
    for (uint32_t i = 0; i < wanted->count; i++)
        hash = (hash * FACTOR) ^ (uint32_t)wanted->arguments[i];

    struct search search = {.clr = clr, .wanted = wanted};
    struct table_walk walk = {clr_reader(clr), &hash, compare_candidate, &search, 0};
    walk_table(&walk, module, NULL);
    return search.found;
}

uint64_t cp_clr_core_library(struct cp_clr *clr)
{
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_clr_type *object;
    if (cp_clr_type_get(clr, clr_global(&reader, CLR_ObjectMethodTable), &object, NULL))
        return 0;
    return object->module;
}
