#include "common/result_file.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void describe_failure(const char *path, struct clrpeek_error *error)
{
    *error = (struct clrpeek_error){.status = CLRPEEK_SYSTEM, .os_error = errno};
    snprintf(error->message, sizeof(error->message), "cannot write %s: %s", path,
             strerror(error->os_error));
}

static bool is_core(const char *path)
{
    struct stat info;
    FILE *file = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    Elf64_Ehdr header;
    bool has_header = fread(&header, sizeof(header), 1, file) == 1;
    fclose(file);
    return has_header && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_CORE;
}

FILE *result_file_open(const char *path, struct clrpeek_error *error)
{
    /* A slip of the hand must not cost the only record of a crash. */
    if (is_core(path)) {
        *error = (struct clrpeek_error){.status = CLRPEEK_SYSTEM, .os_error = EEXIST};
        snprintf(error->message, sizeof(error->message),
                 "will not write over %s, which is a core; name another file", path);
        return NULL;
    }
    FILE *file = fopen(path, "we");
    if (!file)
        describe_failure(path, error);
    return file;
}

bool result_file_close(FILE *file, const char *path, bool whole, struct clrpeek_error *error)
{
    bool failed = ferror(file);
    failed |= fclose(file) != 0;
    if (whole && failed)
        describe_failure(path, error);
    struct stat info;
    if ((!whole || failed) && lstat(path, &info) == 0 && S_ISREG(info.st_mode))
        unlink(path);
    return whole && !failed;
}
