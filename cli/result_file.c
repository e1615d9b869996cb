#include "result_file.h"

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

FILE *result_file_open(const char *path, struct clrpeek_error *error)
{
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
