#include "analysis/profile/side_runtime.h"

#include "base/clock.h"

enum {
    MEMORY_SECONDS = 30,
    IMAGE_MAX = 1000,
    ADDITIONS_MAX = 50 * 1000,
    /* Reading the mappings takes about a millisecond. */
    REFRESH_INTERVAL = 50 * CP_MILLISECOND,
};

cp_status cp_side_runtime_open(struct cp_side_runtime *side, const struct cp_runtime *model,
                               const struct cp_native_options *native, struct clrpeek_error *error)
{
    const struct cp_symbol_search *search = &model->images->search;
    cp_images_init(&side->images, model->source, search->folders, search->folder_count,
                   model->images->user_code);
    side->native_options = *native;
    const struct cp_runtime common = {model->backend,
                                      model->identity,
                                      model->source,
                                      .images = &side->images,
                                      .notes = &side->notes,
                                      .arena = &side->arena,
                                      .cache_arena = &side->arena};
    cp_status status = model->backend->copy(model, &common, &side->runtime, error);
    return status ? status : cp_side_runtime_renew(side, error);
}

void cp_side_runtime_forget(struct cp_side_runtime *side)
{
    side->runtime->backend->release(side->runtime);
    side->runtime->heap = NULL;
    side->runtime->cache_additions = 0;
    cp_arena_deinit(&side->arena);
    cp_notes_deinit(&side->notes);
}

bool cp_side_runtime_is_old(const struct cp_side_runtime *side)
{
    return side->images.opened.count > IMAGE_MAX ||
           side->runtime->cache_additions > ADDITIONS_MAX ||
           cp_now() - side->renewed_ns > (uint64_t)MEMORY_SECONDS * CP_SECOND;
}

static void release(struct cp_side_runtime *side)
{
    cp_side_runtime_forget(side);
    cp_images_close_all(&side->images);
    cp_native_destroy(side->runtime->native);
    side->runtime->native = NULL;
}

cp_status cp_side_runtime_renew(struct cp_side_runtime *side, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = side->runtime;
    struct cp_native *native;
    cp_status status = cp_native_create(runtime->source, &side->native_options, &native, error);
    if (status)
        return status;
    release(side);
    runtime->native = native;
    side->renewed_ns = cp_now();
    return CLRPEEK_OK;
}

bool cp_side_runtime_refresh(struct cp_side_runtime *side)
{
    struct cp_source *source = side->runtime->source;
    return cp_now() - source->regions_read_ns > REFRESH_INTERVAL &&
           cp_source_may_have_grown(source) && cp_source_refresh(source, NULL) == CLRPEEK_OK;
}

void cp_side_runtime_close(struct cp_side_runtime *side)
{
    if (!side->runtime)
        return;
    release(side);
    side->runtime->backend->close(side->runtime);
}
