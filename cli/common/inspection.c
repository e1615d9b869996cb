#include "common/inspection.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "common/progress.h"
#include "common/support.h"
#include "common/terminal.h"

static bool is_number(const char *text)
{
    return *text && text[strspn(text, "0123456789")] == '\0';
}

bool is_process_id(const char *name)
{
    return is_number(name);
}

bool parse_process_id(const char *name, int32_t *pid, struct clrpeek_error *error)
{
    unsigned long long number = strtoull(name, NULL, 10);
    *pid = (int32_t)number;
    if (number > INT32_MAX)
        snprintf(error->message, sizeof(error->message), "no such process: %s", name);
    return number <= INT32_MAX;
}

static void warn_unless_folder(const char *option, const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISDIR(info.st_mode))
        report_warning("--%s %s is not a folder", option, path);
}

static enum clrpeek_status open_named(const char *name,
                                      const struct clrpeek_target_options *options,
                                      struct inspection *inspection)
{
    if (!is_process_id(name))
        return clrpeek_target_open_core(name, options, &inspection->target, &inspection->error);
    int32_t pid;
    if (!parse_process_id(name, &pid, &inspection->error))
        return CLRPEEK_NOT_FOUND;
    return clrpeek_target_open_process(pid, options, &inspection->target, &inspection->error);
}

bool inspection_open(struct inspection *inspection, const struct arguments *arguments,
                     const char *name)
{
    *inspection = (struct inspection){.json = option_given(arguments, "json")};
    size_t folder_count;
    const char **folders = option_values(arguments, "symbols", &folder_count);
    for (size_t i = 0; i < folder_count; i++)
        warn_unless_folder("symbols", folders[i]);
    struct clrpeek_target_options options = {
        .size = sizeof(options),
        .flags = option_given(arguments, "native-lines") ? CLRPEEK_TARGET_NATIVE_LINES : 0,
        .sysroot = option_value(arguments, "sysroot"),
        .symbol_folders = folders,
        .symbol_folder_count = folder_count,
    };
    enum clrpeek_status status = open_named(name, &options, inspection);
    free(folders);
    if (status == CLRPEEK_OK)
        inspection->info = clrpeek_target_describe(inspection->target);
    return status == CLRPEEK_OK;
}

static bool take_within_budget(struct inspection *inspection, const struct arguments *arguments,
                               struct clrpeek_snapshot_options options)
{
    const char *limit = option_value(arguments, "max-pause");
    if (limit) {
        char *end;
        double microseconds = strtod(limit, &end) * 1000;
        if (*end || !(microseconds >= 1 && microseconds < (double)INT64_MAX)) {
            snprintf(inspection->error.message, sizeof(inspection->error.message),
                     "--max-pause takes a number of milliseconds above 0, not '%s'", limit);
            inspection->misused = true;
            return false;
        }
        options.max_pause_us = (uint64_t)microseconds;
    }
    options.size = sizeof(options);
    return clrpeek_snapshot_take(inspection->target, &options, &inspection->snapshot,
                                 &inspection->error) == CLRPEEK_OK;
}

bool inspection_take_snapshot(struct inspection *inspection, const struct arguments *arguments)
{
    return take_within_budget(inspection, arguments, (struct clrpeek_snapshot_options){0});
}

bool inspection_hold_with(struct inspection *inspection, const struct arguments *arguments,
                          uint64_t flags)
{
    progress_begin();
    return take_within_budget(
        inspection, arguments,
        (struct clrpeek_snapshot_options){.flags = flags, .progress = progress_report});
}

bool inspection_hold(struct inspection *inspection, const struct arguments *arguments)
{
    return inspection_hold_with(inspection, arguments, CLRPEEK_SNAPSHOT_AWAIT_HEAP);
}

bool option_number(const struct arguments *arguments, const char *name, uint64_t *number)
{
    const char *value = option_value(arguments, name);
    if (value && !is_number(value)) {
        report_error("--%s takes a whole number, not '%s'", name, value);
        return false;
    }
    if (value)
        *number = strtoull(value, NULL, 10);
    return true;
}

bool option_top(const struct arguments *arguments, size_t *top)
{
    enum {
        DEFAULT_TOP = 20
    };
    uint64_t number = option_given(arguments, "json") ? 0 : DEFAULT_TOP;
    bool is_valid = option_number(arguments, "top", &number);
    *top = number;
    return is_valid;
}

json_t *process_value(const struct clrpeek_process *process)
{
    json_t *object = json_object();
    put(object, "pid", json_integer(process->pid));
    put(object, "namespace_pid", nonzero_value((uint64_t)process->namespace_pid));
    put(object, "runtime", text_value(process->runtime));
    put(object, "version", text_value(process->version));
    put(object, "command", text_value(process->command));
    return object;
}

const char *runtime_title(const struct clrpeek_process *process)
{
    if (strcmp(process->runtime, "nativeaot") == 0)
        return ".NET Native AOT";
    return strcmp(process->runtime, "coreclr") == 0 ? ".NET" : process->runtime;
}

static json_t *crash_value(const struct clrpeek_crash *crash)
{
    const char *name = sigabbrev_np(crash->signal);
    json_t *object = json_object();
    put(object, "signal", json_integer(crash->signal));
    put(object, "signal_name", name ? json_sprintf("SIG%s", name) : NULL);
    put(object, "tid", json_integer(crash->tid));
    put(object, "address", crash->has_address ? address_value(crash->address) : NULL);
    return object;
}

json_t *target_value(const struct clrpeek_target_info *info,
                     const struct clrpeek_snapshot_info *snapshot)
{
    json_t *target = process_value(info->process);
    put(target, "arch", text_value(info->arch));
    put(target, "live", json_boolean(info->is_live));
    put(target, "stopped", flag_value(snapshot->was_stopped));
    put(target, "pause_us", number_value(snapshot->pause_us));
    return target;
}

static void begin_json(const struct clrpeek_target_info *info,
                       const struct clrpeek_snapshot_info *snapshot)
{
    answer_begin(snapshot->complete, snapshot->warnings, snapshot->warning_count);
    answer_add("target", target_value(info, snapshot));
    answer_add("crash", info->crash ? crash_value(info->crash) : NULL);
}

static void print_crash(const struct clrpeek_crash *crash)
{
    const char *name = sigabbrev_np(crash->signal);
    if (name)
        print_styled(STYLE_ALERT, "Crashed with SIG%s (%s)", name, sigdescr_np(crash->signal));
    else
        print_styled(STYLE_ALERT, "Crashed with signal %d", crash->signal);
    if (crash->has_address)
        print_styled(STYLE_ALERT, " at address 0x%" PRIx64, crash->address);
    print_styled(STYLE_ALERT, " in thread %d", crash->tid);
    putchar('\n');
}

static void print_heading(const struct clrpeek_target_info *info,
                          const struct clrpeek_snapshot_info *snapshot)
{
    const struct clrpeek_process *process = info->process;
    if (info->crash)
        print_crash(info->crash);
    print_styled(STYLE_HEADING, "%s %d", info->is_live ? "Process" : "Core of process",
                 process->pid);
    if (process->namespace_pid)
        printf(" (%d in its container)", process->namespace_pid);
    print_styled(STYLE_PLAIN, ": %s%s%s, %s", runtime_title(process), process->version ? " " : "",
                 process->version ? process->version : "", info->arch);
    if (snapshot->was_stopped)
        printf(", stopped by a signal");
    else if (info->is_live)
        printf(", paused for %.2f ms", (double)snapshot->pause_us / 1000);
    putchar('\n');
}

void inspection_head_answer(const struct inspection *inspection,
                            const struct clrpeek_snapshot_info *outcome)
{
    if (inspection->json)
        begin_json(inspection->info, outcome);
    else
        print_heading(inspection->info, outcome);
}

void inspection_begin_answer(struct inspection *inspection)
{
    clrpeek_snapshot_resume(inspection->snapshot);
    const struct clrpeek_snapshot_info *snapshot = clrpeek_snapshot_describe(inspection->snapshot);
    if (snapshot->overran)
        exit((int)inspection_fail(inspection));
    progress_end();
    inspection_head_answer(inspection, snapshot);
}

enum exit_code inspection_fail(struct inspection *inspection)
{
    /* Whatever else went wrong after that is only a consequence. */
    const struct clrpeek_snapshot_info *snapshot =
        inspection->snapshot ? clrpeek_snapshot_describe(inspection->snapshot) : NULL;
    if (snapshot && snapshot->exited)
        snprintf(inspection->error.message, sizeof(inspection->error.message),
                 "process %d has exited", inspection->info->process->pid);
    else if (snapshot && snapshot->overran)
        snprintf(inspection->error.message, sizeof(inspection->error.message),
                 "gave up at --max-pause, and let the process go on after %.2f ms; allow a longer "
                 "pause, or inspect a core",
                 (double)snapshot->pause_us / 1000);
    clrpeek_target_close(inspection->target);
    progress_end();
    report_error("%s", inspection->error.message);
    return inspection->misused ? EXIT_USAGE : EXIT_NO_ANSWER;
}

enum exit_code inspection_finish(struct inspection *inspection)
{
    return inspection_finish_with(inspection, clrpeek_snapshot_describe(inspection->snapshot));
}

enum exit_code inspection_finish_with(struct inspection *inspection,
                                      const struct clrpeek_snapshot_info *outcome)
{
    if (inspection->json)
        answer_end();
    terminal_flush();
    for (size_t i = 0; i < outcome->warning_count; i++)
        report_warning("%s", outcome->warnings[i]);
    enum exit_code code = outcome->complete ? EXIT_COMPLETE : EXIT_PARTIAL;
    clrpeek_target_close(inspection->target);
    return code;
}
