#include "mono/classes.h"

enum {
    CHAIN_MAX = 1 << 16
};

static uint64_t find_defined(struct cp_mono *mono, uint64_t image, uint32_t token)
{
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t count = layout_read(&reader, image, MONO_Image_ClassBucketCount);
    uint64_t buckets = layout_read(&reader, image, MONO_Image_ClassBuckets);
    struct cp_list_guard guard = {0};
    for (uint64_t klass = count ? layout_pointer_at(&reader, buckets, token % count) : 0;
         layout_list_continues(&reader, &guard, klass, CHAIN_MAX);
         klass = layout_read(&reader, klass, MONO_Class_NextInBucket)) {
        if (layout_read(&reader, klass, MONO_Class_Token) == token)
            return klass;
    }
    return 0;
}

struct search {
    struct cp_mono *mono;
    const char *name_space, *name;
    uint64_t found;
};

static cp_status search_image(void *context, uint64_t image)
{
    struct search *search = context;
    const struct cp_metadata *metadata = cp_mono_module_get(search->mono, image)->metadata;
    uint32_t token =
        metadata ? cp_metadata_find_type(metadata, search->name_space, search->name) : 0;
    uint64_t klass = token ? find_defined(search->mono, image, token) : 0;
    if (klass && search->found)
        return CLRPEEK_CANCELLED;
    search->found |= klass;
    return CLRPEEK_OK;
}

uint64_t cp_mono_class_of_token(struct cp_mono *mono, uint64_t domain,
                                const struct cp_mono_module *module, uint32_t token)
{
    if (cp_token_table(token) == CP_TABLE_TYPE_DEF)
        return find_defined(mono, module->address, token);
    if (cp_token_table(token) != CP_TABLE_TYPE_REF ||
        cp_metadata_enclosing_type(module->metadata, token))
        return 0;
    struct search search = {mono, cp_metadata_type_namespace(module->metadata, token),
                            cp_metadata_type_name(module->metadata, token), 0};
    return cp_mono_images_visit(mono, domain, search_image, &search) ? 0 : search.found;
}
