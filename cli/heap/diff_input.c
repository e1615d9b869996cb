#include "heap/diff_input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/heap_reading.h"
#include "common/privacy.h"
#include "common/progress.h"
#include "common/terminal.h"
#include "heap/retention.h"

struct questions {
    struct diff_side *side;
    const struct arguments *arguments;
    bool wants_live;
};

static bool ask(struct inspection *inspection, void *context)
{
    const struct questions *questions = context;
    const struct clrpeek_summary **summary = &questions->side->summary;
    clrpeek_summary_free(*summary);
    *summary = NULL;
    const struct clrpeek_summary_options options = {
        sizeof(options), questions->wants_live ? CLRPEEK_SUMMARY_LIVE : 0};
    return (!questions->wants_live || retention_read_graph(inspection, questions->arguments)) &&
           clrpeek_summary_take(inspection->snapshot, &options, summary, &inspection->error) ==
               CLRPEEK_OK;
}

static bool summarise(struct inspection *inspection, struct questions questions)
{
    struct heap_reading reading = {questions.wants_live ? CLRPEEK_WORK_OBJECTS : CLRPEEK_WORK_COUNT,
                                   .ask = ask, .context = &questions};
    return heap_read(inspection, questions.arguments, reading);
}

/* A count needs little memory, and fits between two full collections more easily. */
static bool may_still_count(const struct inspection *inspection)
{
    enum clrpeek_status status = inspection->error.status;
    bool is_too_large = status == CLRPEEK_LIMIT && inspection->snapshot &&
                        !clrpeek_snapshot_describe(inspection->snapshot)->overran;
    return !inspection->misused && (is_too_large || status == CLRPEEK_CHANGED);
}

static enum exit_code read_target(struct diff_side *side, const struct arguments *arguments,
                                  bool wants_live)
{
    struct inspection inspection;
    if (!inspection_open(&inspection, arguments, side->name))
        return inspection_fail(&inspection);
    bool is_read = summarise(&inspection, (struct questions){side, arguments, wants_live});
    if (!is_read && wants_live && may_still_count(&inspection)) {
        side->live_failure = inspection.error;
        clrpeek_snapshot_free(inspection.snapshot);
        inspection.snapshot = NULL;
        is_read = summarise(&inspection, (struct questions){side, arguments, false});
    }
    if (!is_read)
        return inspection_fail(&inspection);
    const struct clrpeek_snapshot_info *snapshot = clrpeek_snapshot_describe(inspection.snapshot);
    side->target = target_value(inspection.info, snapshot);
    side->is_live = inspection.info->is_live;
    side->outcome = *snapshot;
    clrpeek_target_close(inspection.target);
    progress_end();
    return EXIT_COMPLETE;
}

static enum exit_code read_saved(struct diff_side *side, int fd)
{
    struct clrpeek_error error;
    if (clrpeek_summary_load(fd, side->name, NULL, &side->summary, &error)) {
        report_error("%s", error.message);
        return EXIT_NO_ANSWER;
    }
    side->is_saved = true;
    if (side->summary->saved_target)
        side->target = json_loads(side->summary->saved_target, 0, NULL);
    const char *command = json_string_value(json_object_get(side->target, "command"));
    if (command && !may_repeat_command(command))
        json_object_del(side->target, "command");
    return EXIT_COMPLETE;
}

/* Cores, compressed or not, have a NUL among their first bytes; text has one only as UTF-16. */
static bool may_be_core(int fd)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return false;
    if (!S_ISREG(info.st_mode))
        return S_ISDIR(info.st_mode);
    uint8_t start[256];
    ssize_t size = pread(fd, start, sizeof(start), 0);
    return size > 0 && memchr(start, 0, (size_t)size) && start[0] != 0xfe && start[0] != 0xff;
}

enum exit_code diff_side_read(struct diff_side *side, const struct arguments *arguments,
                              const char *name, bool wants_live)
{
    *side = (struct diff_side){.name = name};
    if (is_process_id(name))
        return read_target(side, arguments, wants_live);
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        report_error("cannot open %s: %s", name, strerror(errno));
        return EXIT_NO_ANSWER;
    }
    enum exit_code code =
        may_be_core(fd) ? read_target(side, arguments, wants_live) : read_saved(side, fd);
    close(fd);
    return code;
}

void diff_side_free(struct diff_side *side)
{
    clrpeek_summary_free(side->summary);
    json_decref(side->target);
}
