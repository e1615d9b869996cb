#include "watch/watch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/inspection.h"
#include "common/privacy.h"
#include "common/terminal.h"
#include "common/watchdog.h"
#include "print/reading.h"

/* ---- The command line ---- */

static bool add_action(struct watch *watch, const char *name, size_t length)
{
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        if (strlen(ACTION_NAMES[action]) != length ||
            strncmp(name, ACTION_NAMES[action], length) != 0)
            continue;
        size_t at = 0;
        while (at < watch->action_count && watch->actions[at] != action)
            at++;
        watch->actions[at] = action;
        watch->action_count += at == watch->action_count;
        return true;
    }
    report_error("--do takes report, dump or profile, not '%.*s'", (int)length, name);
    return false;
}

static bool read_actions(struct watch *watch)
{
    size_t count;
    const char **lists = option_values(watch->arguments, "do", &count);
    bool is_valid = true;
    for (size_t i = 0; is_valid && i < count; i++) {
        const char *rest = lists[i];
        do {
            size_t length = strcspn(rest, ",");
            is_valid = add_action(watch, rest, length);
            rest += length;
        } while (is_valid && *rest++);
    }
    free(lists);
    if (!count)
        watch->actions[watch->action_count++] = ACTION_REPORT;
    return is_valid;
}

static bool read_limits(const struct watch *watch, struct clrpeek_archive_options *limits)
{
    const char *size = option_value(watch->arguments, "max-size"), *rest = size;
    if (size && (!cp_take_size(&rest, &limits->max_bytes) || *rest)) {
        report_error("--max-size takes a size such as 500MB or 10GB, not '%s'", size);
        return false;
    }
    if (!option_number(watch->arguments, "max-files", &limits->max_files))
        return false;
    if (option_given(watch->arguments, "max-files") && limits->max_files < watch->action_count) {
        report_error("--max-files must be at least %zu, a file for each action",
                     watch->action_count);
        return false;
    }
    return true;
}

/* To the library a time of 0 means its default. */
static bool read_time(const struct arguments *arguments, const char *name, uint64_t *microseconds)
{
    bool is_valid = option_seconds(arguments, name, 0, microseconds);
    *microseconds += option_given(arguments, name) && !*microseconds;
    return is_valid;
}

static enum exit_code create_watcher(struct watch *watch)
{
    const struct arguments *arguments = watch->arguments;
    struct clrpeek_watcher_options options = {.size = sizeof(options)};
    struct clrpeek_snapshot_options budget = {0};
    struct inspection inspection = {0};
    if (!read_time(arguments, "for", &options.hold_us) ||
        !read_time(arguments, "cooldown", &options.cooldown_us))
        return EXIT_USAGE;
    if (!inspection_read_budget(&inspection, arguments, &budget))
        return inspection_fail(&inspection);
    options.max_pause_us = budget.max_pause_us;
    const char **conditions = option_values(arguments, "when", &options.condition_count);
    options.conditions = conditions;
    enum clrpeek_status status = clrpeek_watcher_create(&options, &watch->watcher, &watch->error);
    free(conditions);
    if (!status)
        return EXIT_COMPLETE;
    report_error("%s", watch->error.message);
    return status == CLRPEEK_INVALID ? EXIT_USAGE : EXIT_NO_ANSWER;
}

/* ---- Watching ---- */

static void make_check(struct watch *watch)
{
    struct clrpeek_check *check =
        mmap(NULL, sizeof(*check), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = check == MAP_FAILED ? -1 : child_fork();
    if (!child) {
        watchdog_start();
        watchdog_hurry();
        clrpeek_watcher_check(watch->watcher, check);
        _exit(EXIT_COMPLETE);
    }
    bool is_made = child > 0 && child_await(child, NULL, NULL) == 0;
    if (is_made) {
        watch->check_count++;
        watch->check_pause_us += check->pause_us;
    }
    if (is_made || !rhythm_is_ending())
        clrpeek_watcher_conclude(watch->watcher, is_made ? check : NULL);
    if (check != MAP_FAILED)
        munmap(check, sizeof(*check));
}

/* Until the process goes, which gives CLRPEEK_GONE, or there is another reason to end. */
static enum clrpeek_status watch_process(struct watch *watch, uint64_t count)
{
    const struct clrpeek_process *process = clrpeek_target_describe(watch->target)->process;
    uint64_t beat_us = rhythm_now_us();
    for (bool is_first = true; is_first || rhythm_wait(&beat_us, watch->interval_us);
         is_first = false) {
        const struct clrpeek_look *look;
        enum clrpeek_status status = clrpeek_watcher_look(watch->watcher, &look, &watch->error);
        if (status)
            return status;
        if (is_first)
            report_prefixed("", "Watching process %d, %s.", process->pid,
                            process_name(process) ?: "whose program is unknown");
        if (look->wants_check)
            make_check(watch);
        warn_once(look->diagnostics, look->diagnostic_count);
        if (look->alarm && (!capture(watch, look->alarm) || watch->capture_count == count))
            break;
    }
    return CLRPEEK_OK;
}

static void summarise(const struct watch *watch)
{
    char *stops = watch->check_pause_us ? format_text("stopped it for %.1f ms in all",
                                                      (double)watch->check_pause_us / 1000)
                                        : format_text("never stopped it");
    report_prefixed("",
                    "The watch has ended with %" PRIu64 " capture%s. It made %" PRIu64
                    " closer check%s, and between captures %s.",
                    watch->capture_count, cp_plural(watch->capture_count), watch->check_count,
                    cp_plural(watch->check_count), stops);
    free(stops);
}

static enum exit_code watch_until_end(struct watch *watch, const char *name, uint64_t count)
{
    enum clrpeek_status status = CLRPEEK_OK;
    watchdog_start();
    do {
        if (!follow(watch, name)) {
            status = watch->error.message[0] ? CLRPEEK_NOT_FOUND : CLRPEEK_OK;
            break;
        }
        status = watch_process(watch, count);
        if (status == CLRPEEK_GONE)
            report_prefixed("clrpeek: note: ", "%s", watch->error.message);
        status = clrpeek_watcher_attach(watch->watcher, NULL, NULL) ?: status;
        clrpeek_target_close(watch->target);
        watch->target = NULL;
    } while (status == CLRPEEK_GONE && !is_process_id(name) && !rhythm_is_ending());
    if (status && status != CLRPEEK_GONE) {
        report_error("%s", watch->error.message);
        return EXIT_NO_ANSWER;
    }
    summarise(watch);
    bool falls_short = watch->has_failed_action || watch->capture_count < count;
    return count && falls_short && !rhythm_is_ending() ? EXIT_PARTIAL : EXIT_COMPLETE;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct watch watch = {arguments, option_value(arguments, "output"),
                          .interval_us = MICROSECONDS};
    if (!watch.folder || !*watch.folder || !option_given(arguments, "when")) {
        report_error("usage: clrpeek watch [OPTIONS] PID|NAME --when CONDITION -o DIR");
        return EXIT_USAGE;
    }
    struct clrpeek_archive_options limits = {.size = sizeof(limits)};
    uint64_t count = 0, duration_us;
    if (!read_actions(&watch) || !read_limits(&watch, &limits) ||
        !option_seconds(arguments, "interval", 0.01, &watch.interval_us) ||
        !option_seconds(arguments, "duration", 0.01, &duration_us) ||
        !option_number(arguments, "count", &count))
        return EXIT_USAGE;
    enum exit_code code = create_watcher(&watch);
    if (code)
        return code;
    rhythm_catch_signals();
    if (clrpeek_archive_open(watch.folder, &limits, &watch.archive, &watch.error)) {
        report_error("%s", watch.error.message);
        code = EXIT_NO_ANSWER;
    } else {
        code = watch_until_end(&watch, arguments->operands[0], count);
    }
    clrpeek_archive_close(watch.archive);
    clrpeek_watcher_free(watch.watcher);
    return code;
}

const struct command watch_command = {
    .name = "watch",
    .operands = "PID|NAME -o DIR",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Captures a report, a dump or a profile when a line is crossed.",
    .options =
        (const struct option_spec[]){
            {"when", "CONDITION",
             "such as 'memory>90%', 'heap-growth>200MB/10min', 'cpu>150%', 'gc>20%', starvation, "
             "deadlock or 'request-age>30s'; may be repeated",
             0},
            {"do", "ACTION", "report (the default), dump or profile; may be repeated", 0},
            {"output", "DIR", "the folder for the captures", 'o'},
            {"for", "SECONDS", "how long a condition must last (default 5)", 0},
            {"cooldown", "SECONDS", "the least time between two captures of one (default 300)", 0},
            {"max-files", "N", "keep the newest N files (default 20)", 0},
            {"max-size", "SIZE", "and no more than this on disk (default 4GB)", 0},
            {"count", "N", "end after N captures", 0},
            {"duration", "SECONDS", "the length of a profile (default 10)", 0},
            {"interval", "SECONDS", "the time between two looks (default 1)", 0},
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
