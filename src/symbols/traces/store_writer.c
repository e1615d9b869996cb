#include "symbols/traces/store_writer.h"

#include <dirent.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/output.h"

enum {
    COPIES_MAX = 3
};

struct job {
    const char *folder;
    struct cp_output copies[COPIES_MAX];
    size_t count;
    struct cp_arena arena;
    struct clrpeek_error *error;
};

static cp_status stage(struct job *job, const char *name, struct cp_span bytes)
{
    const char *path = name ? cp_arena_printf(&job->arena, "%s/%s", job->folder, name) : NULL;
    if (!path)
        return cp_fail_no_memory(job->error);
    struct cp_output *copy = &job->copies[job->count++];
    cp_status status =
        cp_output_open(copy, path, CLRPEEK_OUTPUT_FIXED_NAME | CLRPEEK_OUTPUT_MAKE_FOLDERS,
                       CP_NO_TARGET, job->error);
    if (!status)
        status = cp_output_begin(copy, job->error);
    if (!status && (!cp_file_write_at(copy->fd, 0, bytes) || fsync(copy->fd) != 0))
        status = cp_output_fail(copy, job->error);
    return status;
}

/* The assembly goes last, so that one in the store always has its symbols. */
static cp_status stage_all(struct job *job, const struct cp_stored_file *module,
                           const struct cp_stored_file *msym)
{
    cp_status status = CLRPEEK_OK;
    bool is_mdb;
    struct cp_span symbols = cp_assembly_symbol_file(module->assembly, &is_mdb);
    if (symbols.data) {
        int stem = (int)(is_mdb ? strlen(module->name)
                                : (size_t)(strrchr(module->name, '.') - module->name));
        status = stage(
            job,
            cp_arena_printf(&job->arena, "%.*s.%s", stem, module->name, is_mdb ? "mdb" : "pdb"),
            symbols);
    }
    if (!status && msym)
        status = stage(job, msym->name, msym->copy->bytes);
    return status ? status : stage(job, module->name, module->copy->bytes);
}

static bool is_superseded(const struct job *job, const char *name)
{
    for (size_t i = 0; i < job->count; i++) {
        if (strcmp(job->copies[i].place.name, name) == 0)
            return false;
    }
    return cp_is_assembly_name(name) || cp_has_extension(name, ".pdb") ||
           cp_has_extension(name, ".mdb");
}

/* Old and new files are of one build, so the folder is sound after each step. */
static cp_status publish_all(struct job *job)
{
    DIR *folder = opendir(cp_descriptor_path(job->copies[0].place.folder).text);
    if (!folder)
        return cp_fail_errno(job->error, "cannot open %s", job->folder);
    /* Two writers must not remove each other's files. Not every file system has locks. */
    flock(dirfd(folder), LOCK_EX);
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < job->count && !status; i++)
        status = cp_output_publish(&job->copies[i], job->error);
    /* mono-symbolicate refuses a folder that holds two assemblies. */
    for (struct dirent *entry; !status && (entry = readdir(folder));) {
        if (is_superseded(job, entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
    return status;
}

cp_status cp_store_add(const char *store, const struct cp_stored_file *module,
                       const struct cp_stored_file *msym, struct clrpeek_error *error)
{
    struct job job = {.error = error};
    job.folder = cp_arena_printf(&job.arena, "%s/%s", store, module->mvid.digits);
    cp_status status = job.folder ? stage_all(&job, module, msym) : cp_fail_no_memory(error);
    if (!status)
        status = publish_all(&job);
    bool was_entered = job.count && job.copies[0].place.folder >= 0;
    for (size_t i = 0; i < job.count; i++)
        cp_output_close(&job.copies[i]);
    if (status && was_entered)
        rmdir(job.folder); /* if it is empty */
    cp_arena_deinit(&job.arena);
    return status;
}
