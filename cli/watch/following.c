/* Finding the process to watch, again after each restart. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/inspection.h"
#include "common/terminal.h"
#include "watch/watch.h"

enum {
    /* A search reads every process's mappings, so one that goes on for long is made less often. */
    LONGEST_GAP_US = 10 * MICROSECONDS,
};

static bool open_process(struct watch *watch, int32_t pid)
{
    size_t folder_count, glob_count;
    const char **globs = option_values(watch->arguments, "user-code", &glob_count);
    const char **folders = option_values(watch->arguments, "symbols", &folder_count);
    const struct clrpeek_target_options options = {sizeof(options), .symbol_folders = folders,
                                                   folder_count, globs, glob_count};
    watch->target = NULL;
    bool is_open = !clrpeek_target_open_process(pid, &options, &watch->target, &watch->error) &&
                   !clrpeek_watcher_attach(watch->watcher, watch->target, &watch->error);
    free(folders);
    free(globs);
    if (!is_open) {
        clrpeek_target_close(watch->target);
        watch->target = NULL;
    }
    return is_open;
}

/* `program` ends with the path of the entry assembly, or else of the executable. A pattern with a
 * slash is for that whole path, and any other for the file's name, with or without its ending. */
static bool is_named(const char *program, const char *pattern)
{
    const char *space = strstr(program, " /"), *path = space ? space + 1 : program;
    if (strchr(pattern, '/'))
        return fnmatch(pattern, path, 0) == 0;
    const char *slash = strrchr(path, '/');
    char *name = format_text("%s", slash ? slash + 1 : path), *dot = strrchr(name, '.');
    bool matches = fnmatch(pattern, name, 0) == 0;
    if (!matches && dot && (strcmp(dot, ".dll") == 0 || strcmp(dot, ".exe") == 0)) {
        *dot = '\0';
        matches = fnmatch(pattern, name, 0) == 0;
    }
    free(name);
    return matches;
}

static void remark_once(char *text)
{
    const struct clrpeek_diagnostic diagnostic = {"remark", "answer", .text = text};
    warn_once(&(const struct clrpeek_diagnostic *){&diagnostic}, 1);
    free(text);
}

/* One that cannot be opened may only be starting, so it is told of when it has failed twice. */
static bool search(struct watch *watch, const char *name, int32_t *refused)
{
    const struct clrpeek_processes *all;
    if (clrpeek_processes_find(NULL, &all, &watch->error)) {
        remark_once(format_text("%s", watch->error.message));
        return false;
    }
    size_t count = 0;
    for (size_t i = 0; i < all->process_count; i++) {
        const struct clrpeek_process *process = all->processes[i];
        if (!process->program || !is_named(process->program, name))
            continue;
        count++;
        if (watch->target || open_process(watch, process->pid))
            continue;
        if (*refused == process->pid)
            remark_once(format_text("%s", watch->error.message));
        *refused = process->pid;
    }
    if (watch->target && count > 1)
        report_warning("%zu processes are named %s, and only one is watched", count, name);
    if (!count && (all->denied_count || all->some_are_hidden))
        remark_once(format_text("some processes are closed to this user, and may be %s", name));
    clrpeek_processes_free(all);
    return watch->target;
}

bool follow(struct watch *watch, const char *name)
{
    int32_t pid, refused = 0;
    if (is_process_id(name))
        return parse_process_id(name, &pid, &watch->error) && open_process(watch, pid);
    uint64_t beat_us = rhythm_now_us(), began_us = beat_us;
    for (bool is_first = true; !search(watch, name, &refused); is_first = false) {
        if (is_first)
            report_prefixed("", "Waiting for a program named %s.", name);
        uint64_t gap_us = (rhythm_now_us() - began_us) / 10;
        gap_us = gap_us < LONGEST_GAP_US ? gap_us : LONGEST_GAP_US;
        if (!rhythm_wait(&beat_us, gap_us > watch->interval_us ? gap_us : watch->interval_us)) {
            watch->error.message[0] = '\0';
            return false;
        }
    }
    return true;
}
