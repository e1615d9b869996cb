#include "api/cut_core.h"

#include "api/backends.h"
#include "base/file.h"
#include "coreclr/coreclr.h"
#include "mono/mono.h"
#include "nativeaot/nativeaot.h"

static const struct cp_backend *guess_backend(const struct cp_source *source)
{
    CP_FOR_EACH(region, &source->regions) {
        if (region->path && cp_is_named_as_runtime(region->path))
            return strstr(cp_path_file_name(region->path), "coreclr") ? &cp_coreclr_backend
                                                                      : &cp_mono_backend;
    }
    return NULL;
}

cp_status cp_cut_core_open(struct clrpeek_target *target, struct cp_runtime *common,
                           struct clrpeek_error *error)
{
    const struct cp_source *source = target->source;
    const char *loss = source->notes.texts.count ? source->notes.texts.items[0] : "it is cut short";
    const struct cp_backend *lost = common->backend ? common->backend : guess_backend(source);
    if (!lost)
        return cp_fail(error, CLRPEEK_TRUNCATED, "no runtime can be found in what is left: %s",
                       loss);

    struct cp_backend *backend =
        cp_arena_copy(&target->arena, &cp_nativeaot_backend, sizeof(*backend));
    const char *limit = cp_arena_printf(
        &target->arena,
        "the runtime's own data is lost, so only `clrpeek stack` works, with native frames: %s",
        loss);
    if (!backend || !limit)
        return cp_fail_no_memory(error);
    backend->name = lost->name;
    backend->limit = limit;
    common->backend = backend;
    return backend->open(common, &target->runtime, error);
}
