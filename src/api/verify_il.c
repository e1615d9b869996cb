#include <fcntl.h>
#include <libgen.h>

#include "api/options.h"
#include "base/file.h"
#include "base/shortage.h"
#include "ilverify/verify.h"
#include "symbols/frameworks.h"

static bool add_places(struct cp_references *references, const struct cp_metadata *metadata,
                       const char *path, const struct clrpeek_verify_il_options *options,
                       bool for_mono)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    char *copy = cp_arena_strdup(&arena, path);
    bool added = copy && cp_references_add_assembly(references, metadata);
    for (size_t i = 0; i < options->reference_folder_count && added; i++)
        added = cp_references_add_folder(references, options->reference_folders[i], NULL);
    added = added && cp_references_add_folder(references, dirname(copy), NULL);
    return added && cp_references_add_framework(references, metadata, for_mono);
}

static cp_status verify_assembly(struct cp_assembly *assembly, const char *path,
                                 const struct clrpeek_verify_il_options *options,
                                 const struct clrpeek_il_report **report,
                                 struct clrpeek_error *error)
{
    CP_CLEANUP(cp_references_deinit) struct cp_references references = {0};
    const struct cp_metadata *metadata = cp_assembly_metadata(assembly), *core;
    bool for_mono = cp_is_built_for_mono(metadata);
    if (!add_places(&references, metadata, path, options, for_mono))
        return cp_fail_no_memory(error);
    /* Where one runtime is not installed, the other's facades may do. */
    if (cp_references_core_library(&references, metadata, &core, NULL)) {
        cp_references_deinit(&references);
        if (!add_places(&references, metadata, path, options, !for_mono))
            return cp_fail_no_memory(error);
    }
    return cp_il_verify(assembly, &references, options, report, error);
}

static cp_status open_beside(CP_UNUSED void *context, const char *path, int *fd,
                             struct clrpeek_error *error)
{
    return cp_file_open(AT_FDCWD, path, fd, error);
}

enum clrpeek_status clrpeek_verify_il(const char *path,
                                      const struct clrpeek_verify_il_options *options,
                                      const struct clrpeek_il_report **report,
                                      struct clrpeek_error *error)
{
    static const struct cp_symbol_search search = {.open_target_path = open_beside};
    struct clrpeek_verify_il_options own;
    CP_AUTO_CLOSE int fd = -1;
    CP_CLEANUP(cp_file_unmap) struct cp_span bytes = {0};
    *report = NULL;
    cp_status status =
        cp_options_copy(options, &own, sizeof(own),
                        CLRPEEK_VERIFY_IL_SKIP_METADATA | CLRPEEK_VERIFY_IL_SKIP_CODE, error);
    if (!status)
        status = cp_file_open(AT_FDCWD, path, &fd, error);
    if (status)
        return status;

    uint64_t shortages = cp_shortage_count();
    struct clrpeek_error cause;
    struct cp_assembly *assembly = NULL;
    status = cp_file_map(fd, &bytes, &cause);
    if (!status)
        status = cp_assembly_open(bytes, CP_IMAGE_FILE, path, &search, &assembly, &cause);
    if (!status)
        status = verify_assembly(assembly, path, &own, report, &cause);
    cp_assembly_close(assembly);
    if (cp_shortage_count() != shortages) {
        cp_il_report_free(*report);
        *report = NULL;
        status = cp_fail_no_memory(&cause);
    }
    return status ? cp_fail(error, status, "cannot verify %s: %s", path, cause.message)
                  : CLRPEEK_OK;
}

void clrpeek_il_report_free(const struct clrpeek_il_report *report)
{
    cp_il_report_free(report);
}
