#include <fcntl.h>
#include <libgen.h>

#include "api/options.h"
#include "base/allocation.h"
#include "base/file.h"
#include "ilverify/verify.h"
#include "symbols/frameworks.h"

struct subject {
    struct cp_assembly *assembly;
    const char *path;
    const struct clrpeek_verify_il_options *options;
    struct cp_file_watch *watch;
};

static bool add_places(struct cp_references *references, const struct subject *subject,
                       bool for_mono)
{
    const struct cp_metadata *metadata = cp_assembly_metadata(subject->assembly);
    const struct clrpeek_verify_il_options *options = subject->options;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    char *copy = cp_arena_strdup(&arena, subject->path);
    references->watch = subject->watch;
    bool added = copy && cp_references_add_assembly(references, metadata);
    for (size_t i = 0; i < options->reference_folder_count && added; i++)
        added = cp_references_add_folder(references, options->reference_folders[i], NULL);
    added = added && cp_references_add_folder(references, dirname(copy), NULL);
    return added && cp_references_add_framework(references, metadata, subject->path, for_mono);
}

/* An older assembly, or the other runtime's facades, may stand in for what is missing. That can
 * show that the code is sound, but a fault may be the stand-in's. So the result replaces `*report`
 * only if it has nothing invalid, and lacks less. */
static cp_status try_stand_ins(const struct subject *subject, bool for_mono,
                               const struct clrpeek_il_report **report, struct clrpeek_error *error)
{
    CP_CLEANUP(cp_references_deinit) struct cp_references references = {0};
    if (!add_places(&references, subject, for_mono) ||
        !cp_references_add_framework(&references, cp_assembly_metadata(subject->assembly),
                                     subject->path, !for_mono))
        return cp_fail_no_memory(error);
    const struct clrpeek_il_report *other;
    cp_status status =
        cp_il_verify(subject->assembly, &references, subject->options, &other, error);
    if (status)
        return status;
    bool is_better = other->verdict != CLRPEEK_IL_VERDICT_INVALID &&
                     other->missing_reference_count < (*report)->missing_reference_count;
    cp_il_report_free(is_better ? *report : other);
    if (is_better)
        *report = other;
    return CLRPEEK_OK;
}

static cp_status verify_assembly(const struct subject *subject,
                                 const struct clrpeek_il_report **report,
                                 struct clrpeek_error *error)
{
    CP_CLEANUP(cp_references_deinit) struct cp_references references = {.refuses_older = true};
    const struct cp_metadata *metadata = cp_assembly_metadata(subject->assembly), *core;
    bool for_mono = cp_is_built_for_mono(metadata);
    if (!add_places(&references, subject, for_mono))
        return cp_fail_no_memory(error);
    cp_status status =
        cp_il_verify(subject->assembly, &references, subject->options, report, error);
    if (status || (*report)->verdict != CLRPEEK_IL_VERDICT_UNKNOWN)
        return status;
    bool lacks_core = cp_references_core_library(&references, metadata, &core, NULL);
    if (!lacks_core && !references.has_refused)
        return CLRPEEK_OK;
    return try_stand_ins(subject, for_mono, report, error);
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
    CP_AUTO_COPY struct cp_file_copy *file = NULL;
    CP_CLEANUP(cp_file_watch_deinit) struct cp_file_watch watch = {0};
    *report = NULL;
    cp_status status =
        cp_options_copy(options, &own, sizeof(own),
                        CLRPEEK_VERIFY_IL_SKIP_METADATA | CLRPEEK_VERIFY_IL_SKIP_CODE, error);
    if (!status)
        status = cp_file_open(AT_FDCWD, path, &fd, error);
    if (status)
        return status;

    atomic_bool ran_out = false;
    CP_WATCH_ALLOCATIONS(&ran_out);
    struct clrpeek_error cause;
    struct cp_assembly *assembly = NULL;
    /* The verifier reads all of its subject, and only a little of each reference. */
    status = cp_file_copy_open(fd, path, NULL, &file, &cause);
    if (!status)
        status = cp_assembly_open(file->bytes, CP_IMAGE_FILE, path, &search, &assembly, &cause);
    if (!status)
        status = verify_assembly(&(struct subject){assembly, path, &own, &watch}, report, &cause);
    cp_assembly_close(assembly);
    /* Either could make sound code look wrong. */
    cp_status spoilt = ran_out ? cp_fail_no_memory(&cause) : cp_file_watch_check(&watch, &cause);
    status = spoilt ? spoilt : status;
    if (status) {
        cp_il_report_free(*report);
        *report = NULL;
    }
    return status ? cp_fail(error, status, "cannot verify %s: %s", path, cause.message)
                  : CLRPEEK_OK;
}

void clrpeek_il_report_free(const struct clrpeek_il_report *report)
{
    cp_il_report_free(report);
}
