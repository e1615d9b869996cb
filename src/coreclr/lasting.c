#include "coreclr/lasting.h"

#include "coreclr/code.h"
#include "coreclr/collectible.h"
#include "coreclr/globals/owners.h"
#include "coreclr/methods.h"
#include "coreclr/modules.h"
#include "coreclr/values/cache.h"
#include "coreclr/values/lookup.h"

struct sieve {
    struct cp_clr *clr;
    uint64_t global_allocator;
    /* Only code, objects and set statics prove that a method or a type is loaded to the end. */
    struct cp_map used;
};

static bool mark_used(struct sieve *sieve, uint64_t address)
{
    return cp_map_put(&sieve->used, address, sieve);
}

static uint64_t allocator_of(const struct cp_clr *clr, uint64_t module)
{
    struct cp_layout_reader reader = clr_reader(clr);
    return layout_read(&reader, module, CLR_Module_LoaderAllocator);
}

static bool module_lasts(void *context, uint64_t address, const void *record)
{
    const struct sieve *sieve = context;
    const struct cp_clr_module *module = record;
    return !cp_cache_has_notes(module) && !module->is_emitted && sieve->global_allocator &&
           allocator_of(sieve->clr, address) == sieve->global_allocator;
}

static bool code_lasts(void *context, uint64_t address, const void *record)
{
    struct sieve *sieve = context;
    const struct cp_clr_code *code = record;
    if (cp_cache_has_notes(code))
        return false;
    if (!clr_code_is_method(code))
        return cp_range_contains(sieve->clr->runtime.identity.image.range, address);
    return !code->may_be_freed && mark_used(sieve, code->method);
}

/* A variant of a continuation's type stands for a place in code that may be freed. */
static bool is_sound_and_lasting(const struct cp_clr *clr, const struct cp_clr_type *type)
{
    struct cp_layout_reader reader = clr_reader(clr);
    const struct cp_type_name *name = &type->name;
    return type->ee_class && !type->is_continuation && !cp_cache_has_notes(type) &&
           !clr_type_is_collectible(&reader, type) && layout_ok(&reader) && !name->spelling.notes &&
           (name->text || !name->spelling.is_done);
}

static bool method_lasts(void *context, uint64_t address, const void *record)
{
    struct sieve *sieve = context;
    const struct cp_clr_method *method = record;
    return cp_map_get(&sieve->used, address) && method->kind != CLR_METHOD_DYNAMIC &&
           !cp_cache_has_notes(method) && !method->name_notes &&
           cp_map_get(&sieve->clr->modules, method->type->module) &&
           is_sound_and_lasting(sieve->clr, method->type) && mark_used(sieve, method->type->handle);
}

static bool shape_lasts(void *context, uint64_t handle, const void *shape)
{
    struct sieve *sieve = context;
    const struct cp_clr_type *type = cp_map_get(&sieve->clr->types, handle);
    return !cp_cache_has_notes(shape) && type && is_sound_and_lasting(sieve->clr, type) &&
           mark_used(sieve, handle);
}

/* A static is named only once it is seen to hold an object. */
static void mark_owners(struct sieve *sieve, const cp_clr_static_owners *owners)
{
    CP_FOR_EACH(owner, owners) {
        bool is_in_use = false;
        for (size_t i = 0; i < owner->count; i++)
            is_in_use |= owner->statics[i].naming.is_done;
        if (is_in_use && is_sound_and_lasting(sieve->clr, owner->type) &&
            !mark_used(sieve, owner->type->handle))
            return;
    }
}

static bool type_lasts(void *context, uint64_t handle, CP_UNUSED const void *type)
{
    const struct sieve *sieve = context;
    return cp_map_get(&sieve->used, handle);
}

static void sift_values(struct sieve *sieve)
{
    struct cp_clr_values *old = sieve->clr->values;
    sieve->clr->values = NULL;
    struct cp_clr_values *values = old ? cp_clr_values_of(sieve->clr) : NULL;
    if (!values)
        return;
    values->shapes = old->shapes;
    old->shapes = (struct cp_map){0};
    cp_map_retain(&values->shapes, shape_lasts, sieve);
}

void cp_clr_sift_caches(struct cp_clr *clr)
{
    cp_clr_globals_set_aside(clr);
    struct sieve sieve = {clr, .global_allocator = allocator_of(clr, cp_clr_core_library(clr))};
    cp_map_retain(&clr->modules, module_lasts, &sieve);
    cp_map_retain(&clr->code, code_lasts, &sieve);
    cp_map_retain(&clr->methods, method_lasts, &sieve);
    sift_values(&sieve);
    if (clr->globals)
        mark_owners(&sieve, &clr->globals->plain);
    cp_map_retain(&clr->types, type_lasts, &sieve);
    cp_map_deinit(&sieve.used);
}
