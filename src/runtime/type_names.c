#include "runtime/type_names.h"

#include "format/signature.h"

static void spell(struct cp_type_namer *namer, uint64_t type, struct cp_type_name *name)
{
    CP_CACHE_ONCE(namer->runtime, &name->spelling);
    CP_AUTO_TEXT struct cp_text text = {0};
    unsigned siblings_height = namer->height;
    namer->height = 0;
    namer->depth++;
    namer->spell(namer, type, &text);
    namer->depth--;
    name->height = namer->height + 1;
    name->text = namer->is_too_deep ? NULL : cp_text_keep(&text, namer->runtime->arena);
    namer->height = siblings_height;
}

const char *cp_type_name_get(struct cp_type_namer *namer, uint64_t type, struct cp_type_name *name)
{
    if (!namer->depth)
        namer->is_too_deep = false;
    namer->is_too_deep |= namer->depth + cp_max(name->height, 1) > CP_SIGNATURE_MAX_DEPTH;
    if (namer->is_too_deep)
        return NULL;
    if (!cp_cache_is_done(namer->runtime, &name->spelling)) {
        spell(namer, type, name);
        /* Only the outermost type is known to be too deep. */
        if (namer->is_too_deep && namer->depth)
            *name = (struct cp_type_name){0};
    }
    namer->height = (unsigned)cp_max(namer->height, name->height);
    return name->text;
}
