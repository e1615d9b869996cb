#include "mono/lasting.h"

#include "mono/heap/vtables.h"
#include "mono/method_record.h"
#include "mono/unwind/code.h"
#include "mono/values/shapes.h"

struct sieve {
    struct cp_mono *mono;
    struct cp_map lasting; /* the root domain's images, and the ids of its methods */
};

static cp_status mark_lasting(void *context, uint64_t id)
{
    struct sieve *sieve = context;
    return cp_map_put(&sieve->lasting, id, sieve) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

static bool is_marked(void *context, uint64_t id, CP_UNUSED const void *record)
{
    const struct sieve *sieve = context;
    return cp_map_get(&sieve->lasting, id);
}

static bool is_marked_and_sound(void *context, uint64_t id, const void *record)
{
    return is_marked(context, id, record) && !cp_cache_has_notes(record);
}

/* Precompiled code counts as the root domain's, whichever domain loaded its image. */
static bool code_lasts(void *context, uint64_t address, const void *record)
{
    struct sieve *sieve = context;
    const struct cp_mono_code *code = record;
    if (cp_cache_has_notes(code))
        return false;
    if (!mono_code_is_method(code))
        return cp_range_contains(sieve->mono->runtime.identity.image.range, address);
    bool lasts =
        code->kind == MONO_CODE_AOT ? is_marked(sieve, code->owner, code) : !code->may_be_freed;
    return lasts && mark_lasting(sieve, mono_code_id(code)) == CLRPEEK_OK;
}

static struct cp_map take(struct cp_map *map, cp_map_test *test, struct sieve *sieve)
{
    struct cp_map taken = *map;
    *map = (struct cp_map){0};
    if (test)
        cp_map_retain(&taken, test, sieve);
    return taken;
}

struct cp_mono_learnt cp_mono_take_lasting(struct cp_mono *mono)
{
    struct cp_mono_learnt *learnt = &mono->learnt, kept = {0};
    struct sieve sieve = {.mono = mono};
    if (cp_mono_images_visit(mono, mono->root_domain, mark_lasting, &sieve) == CLRPEEK_OK) {
        cp_mono_shapes_sift(mono);
        cp_mono_vtables_sift(mono);
        kept.values = learnt->values;
        kept.heap = learnt->heap;
        kept.modules = take(&learnt->modules, is_marked_and_sound, &sieve);
        kept.aot_methods = take(&learnt->aot_methods, is_marked, &sieve);
        kept.code = take(&learnt->code, code_lasts, &sieve);
        kept.methods = take(&learnt->methods, is_marked_and_sound, &sieve);
        kept.static_owners = take(&learnt->static_owners, NULL, &sieve);
    }
    cp_map_deinit(&sieve.lasting);
    return kept;
}
