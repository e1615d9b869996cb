#include "query/private_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/progress.h"
#include "common/terminal.h"
#include "common/watchdog.h"

static bool is_on_disk(const char *folder)
{
    struct statfs home;
    return folder && statfs(folder, &home) == 0 && home.f_type != TMPFS_MAGIC &&
           home.f_type != RAMFS_MAGIC && access(folder, W_OK | X_OK) == 0;
}

static const char *choose_folder(void)
{
    const char *const folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (is_on_disk(folders[i]))
            return folders[i];
    }
    return NULL;
}

static bool fail(struct inspection *inspection, const char *cause, const char *advice)
{
    char *message = format_text("cannot make a private copy of the process: %s%s", cause, advice);
    snprintf(inspection->error.message, sizeof(inspection->error.message), "%s", message);
    free(message);
    return false;
}

/* Gives a descriptor of the core, or -1. Meanwhile the usual signals only cancel the work. */
static int write_core(struct inspection *inspection, const struct arguments *arguments,
                      const char *path, uint64_t flags)
{
    static const char ADVICE[] = "; set TMPDIR to a folder on a disk with room for it";
    struct clrpeek_snapshot_options terms = {sizeof(terms), flags, .progress = progress_report};
    struct clrpeek_error *error = &inspection->error;
    const struct clrpeek_dump *dump;
    if (!inspection_read_budget(inspection, arguments, &terms))
        return -1;
    report_prefixed("clrpeek: note: ",
                    "copying process %d, with a pause that grows with its memory; see --max-pause",
                    inspection->info->process->pid);
    signal(SIGXFSZ, SIG_IGN);
    progress_begin();
    watchdog_hurry();
    if (clrpeek_dump_prepare(inspection->target, path, NULL, &terms, &inspection->snapshot,
                             error) ||
        clrpeek_dump_write(inspection->snapshot, path, NULL, &dump, error)) {
        fail(inspection, error->message, strstr(error->message, path) ? ADVICE : "");
        unlink(path);
        return -1;
    }
    int core = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (core < 0)
        fail(inspection, strerror(errno), ADVICE);
    unlink(path);
    return core;
}

/* Its files are the target's own, which may lie in a container. */
static bool open_core(struct inspection *inspection, const struct arguments *arguments, int core,
                      int32_t pid)
{
    struct arguments rooted = *arguments;
    char *path = format_text("/proc/self/fd/%d", core), *root = format_text("/proc/%d/root", pid);
    rooted.options = allocate(arguments->option_count + 1, sizeof(*rooted.options));
    for (size_t i = 0; i < arguments->option_count; i++)
        rooted.options[i] = arguments->options[i];
    /* It may have ended since. The copy has its assemblies and libraries, but not their symbols. */
    if (access(root, F_OK) == 0)
        rooted.options[rooted.option_count++] = (struct given_option){"sysroot", root};
    bool is_open = inspection_open(inspection, &rooted, path);
    free(rooted.options);
    free(root);
    free(path);
    return is_open;
}

bool private_copy_make(struct private_copy *copy, struct inspection *inspection,
                       const struct arguments *arguments)
{
    const char *folder = choose_folder();
    if (!folder)
        return fail(
            inspection, "neither TMPDIR, /var/tmp nor /tmp can be written and is on a disk",
            "; set TMPDIR to such a folder, since a copy in memory could crowd out the process");
    uint64_t unique;
    if (getrandom(&unique, sizeof(unique), 0) != sizeof(unique))
        return fail(inspection, strerror(errno), "");
    char *path = format_text("%s/.clrpeek-%016" PRIx64, folder, unique);
    int core =
        write_core(inspection, arguments, path, copy->is_urgent ? 0 : CLRPEEK_SNAPSHOT_AWAIT_HEAP);
    free(path);
    if (core < 0)
        return false;

    copy->stop = *clrpeek_snapshot_describe(inspection->snapshot);
    if (copy->stop.overran) {
        close(core);
        return false;
    }
    progress_end();
    /* What the core lacks is a gap in each answer that needs it. */
    for (size_t i = 0; i < copy->stop.diagnostic_count; i++) {
        if (copy->stop.diagnostics[i]->is_gap)
            report_warning("%s", copy->stop.diagnostics[i]->text);
    }
    copy->stop.warning_count = copy->stop.diagnostic_count = 0;
    clrpeek_snapshot_free(inspection->snapshot);
    copy->live = inspection->target;
    copy->original = (struct original){inspection->info, &copy->stop};

    bool is_open = open_core(inspection, arguments, core, inspection->info->process->pid);
    close(core);
    inspection->original = &copy->original;
    return is_open;
}

void private_copy_free(struct private_copy *copy)
{
    clrpeek_target_close(copy->live);
}
