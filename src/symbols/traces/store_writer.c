#include "symbols/traces/store_writer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/file.h"

enum {
    FOLDER_MODE = 0777, /* both less the umask */
    FILE_MODE = 0666,
    COPIES_MAX = 3,
};

struct job {
    const char *staging, *folder; /* where the copies are made, and where they belong */
    const char *names[COPIES_MAX];
    size_t count;
    struct cp_arena arena;
    struct clrpeek_error *error;
};

static cp_status make_folders(struct job *job, const char *path)
{
    char *copy = cp_arena_printf(&job->arena, "%s/", path);
    if (!copy)
        return cp_fail_no_memory(job->error);
    for (char *slash = copy; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(copy, FOLDER_MODE) != 0 && errno != EEXIST)
            return cp_fail_errno(job->error, "cannot create %s", copy);
        *slash = '/';
    }
    return CLRPEEK_OK;
}

static bool write_all(int fd, struct cp_span bytes)
{
    while (bytes.size) {
        ssize_t written = write(fd, bytes.data, bytes.size);
        if (written < 0 && errno != EINTR)
            return false;
        bytes = cp_span_from(bytes, written < 0 ? 0 : (size_t)written);
    }
    return fsync(fd) == 0;
}

static cp_status stage(struct job *job, int staging, const char *name, struct cp_span bytes)
{
    if (!name)
        return cp_fail_no_memory(job->error);
    job->names[job->count++] = name;
    CP_AUTO_CLOSE int fd =
        openat(staging, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (fd < 0 || !write_all(fd, bytes))
        return cp_fail_errno(job->error, "cannot write %s/%s", job->folder, name);
    return CLRPEEK_OK;
}

/* The assembly goes last, so that one in the store always has its symbols. */
static cp_status stage_all(struct job *job, int staging, const struct cp_stored_file *module,
                           const struct cp_stored_file *msym)
{
    cp_status status = CLRPEEK_OK;
    bool is_mdb;
    struct cp_span symbols = cp_assembly_symbol_file(module->assembly, &is_mdb);
    if (symbols.data) {
        int stem = (int)(is_mdb ? strlen(module->name)
                                : (size_t)(strrchr(module->name, '.') - module->name));
        status = stage(
            job, staging,
            cp_arena_printf(&job->arena, "%.*s.%s", stem, module->name, is_mdb ? "mdb" : "pdb"),
            symbols);
    }
    if (!status && msym)
        status = stage(job, staging, msym->name, msym->bytes);
    return status ? status : stage(job, staging, module->name, module->bytes);
}

static bool is_superseded(const struct job *job, const char *name)
{
    for (size_t i = 0; i < job->count; i++) {
        if (strcmp(job->names[i], name) == 0)
            return false;
    }
    return cp_is_assembly_name(name) || cp_has_extension(name, ".pdb") ||
           cp_has_extension(name, ".mdb");
}

/* Old and new files are of one build, so the folder is sound after each step. */
static cp_status replace_files(const struct job *job, int staging)
{
    DIR *folder = opendir(job->folder);
    if (!folder)
        return cp_fail_errno(job->error, "cannot open %s", job->folder);
    /* Two writers must not remove each other's files. Not every file system has locks. */
    flock(dirfd(folder), LOCK_EX);
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < job->count && !status; i++) {
        if (renameat(staging, job->names[i], dirfd(folder), job->names[i]) != 0)
            status = cp_fail_errno(job->error, "cannot write %s/%s", job->folder, job->names[i]);
    }
    /* mono-symbolicate refuses a folder that holds two assemblies. */
    for (struct dirent *entry; !status && (entry = readdir(folder));) {
        if (is_superseded(job, entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
    return status;
}

static cp_status publish(const struct job *job, int staging)
{
    if (rename(job->staging, job->folder) == 0)
        return CLRPEEK_OK;
    if (errno == ENOTEMPTY || errno == EEXIST)
        return replace_files(job, staging);
    return cp_fail_errno(job->error, "cannot create %s", job->folder);
}

static cp_status run(struct job *job, const char *store, const struct cp_stored_file *module,
                     const struct cp_stored_file *msym)
{
    /* mkdtemp would make a folder that only its owner can read. */
    unsigned long long nonce;
    if (getrandom(&nonce, sizeof(nonce), 0) < 0)
        return cp_fail_errno(job->error, "cannot name a temporary folder");
    job->staging = cp_arena_printf(&job->arena, "%s/.new-%llx", store, nonce);
    job->folder = cp_arena_printf(&job->arena, "%s/%s", store, module->mvid.digits);
    if (!job->staging || !job->folder)
        return cp_fail_no_memory(job->error);
    cp_status status = make_folders(job, job->staging);
    if (status)
        return status;

    CP_AUTO_CLOSE int staging = open(job->staging, O_PATH | O_DIRECTORY | O_CLOEXEC);
    status = staging < 0 ? cp_fail_errno(job->error, "cannot open %s", job->staging)
                         : stage_all(job, staging, module, msym);
    if (!status)
        status = publish(job, staging);
    for (size_t i = 0; status && i < job->count; i++)
        unlinkat(staging, job->names[i], 0);
    rmdir(job->staging);
    return status;
}

cp_status cp_store_add(const char *store, const struct cp_stored_file *module,
                       const struct cp_stored_file *msym, struct clrpeek_error *error)
{
    struct job job = {.error = error};
    cp_status status = run(&job, store, module, msym);
    cp_arena_deinit(&job.arena);
    return status;
}
