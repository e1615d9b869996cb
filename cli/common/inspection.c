#include "common/inspection.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/privacy.h"
#include "common/progress.h"
#include "common/support.h"
#include "common/terminal.h"
#include "common/watchdog.h"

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
    watchdog_start();
    return clrpeek_target_open_process(pid, options, &inspection->target, &inspection->error);
}

bool inspection_open(struct inspection *inspection, const struct arguments *arguments,
                     const char *name)
{
    *inspection =
        (struct inspection){.out = arguments->out, .json = option_given(arguments, "json")};
    if (arguments->lender) {
        inspection->target = arguments->lender->target;
        inspection->snapshot = arguments->lender->snapshot;
        inspection->info = arguments->lender->info;
        inspection->original = arguments->lender->original;
        inspection->is_lent = true;
        return true;
    }
    size_t folder_count, glob_count;
    const char **globs = option_values(arguments, "user-code", &glob_count);
    const char **folders = option_values(arguments, "symbols", &folder_count);
    for (size_t i = 0; i < folder_count; i++)
        warn_unless_folder("symbols", folders[i]);
    struct clrpeek_target_options options = {
        .size = sizeof(options),
        .flags = option_given(arguments, "native-lines") ? CLRPEEK_TARGET_NATIVE_LINES : 0,
        .sysroot = option_value(arguments, "sysroot"),
        .symbol_folders = folders,
        .symbol_folder_count = folder_count,
        .user_code = globs,
        .user_code_count = glob_count,
    };
    enum clrpeek_status status = open_named(name, &options, inspection);
    free(folders);
    free(globs);
    if (status == CLRPEEK_OK)
        inspection->info = clrpeek_target_describe(inspection->target);
    return status == CLRPEEK_OK;
}

/* What goes to a terminal or to /dev/null is not kept, so it may be mixed. */
static bool is_standard_output(const char *path)
{
    struct stat named, output;
    return stat(path, &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
           !S_ISCHR(named.st_mode) && named.st_dev == output.st_dev &&
           named.st_ino == output.st_ino;
}

bool inspection_open_file(struct inspection *inspection, struct result_file *file, const char *path,
                          uint64_t flags)
{
    const struct clrpeek_target_info *info =
        inspection->original ? inspection->original->info : inspection->info;
    if (!result_file_open(file, path, info->is_live ? info->process->pid : 0, flags,
                          &inspection->error))
        return false;
    /* The file has its own descriptor by now, and the answer must not be mixed into it. */
    if (path && is_standard_output(path) && inspection->is_lent) {
        snprintf(inspection->error.message, sizeof(inspection->error.message),
                 "the prompt's own answers go to %s; name another file", path);
        return false;
    }
    if (path && is_standard_output(path))
        dup2(STDERR_FILENO, STDOUT_FILENO);
    return true;
}

bool inspection_check_core_file(struct inspection *inspection, const char *path)
{
    AUTO_CLOSED struct result_file trial = {0};
    return inspection_open_file(inspection, &trial, path,
                                CLRPEEK_OUTPUT_PRIVATE | CLRPEEK_OUTPUT_PLAIN_FILE |
                                    CLRPEEK_OUTPUT_REPLACE_CORE);
}

bool inspection_read_budget(struct inspection *inspection, const struct arguments *arguments,
                            struct clrpeek_snapshot_options *options)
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
        options->max_pause_us = (uint64_t)microseconds;
    }
    return true;
}

static bool take_within_budget(struct inspection *inspection, const struct arguments *arguments,
                               struct clrpeek_snapshot_options options)
{
    if (!inspection_read_budget(inspection, arguments, &options))
        return false;
    if (inspection->is_lent)
        return true;
    options.size = sizeof(options);
    watchdog_hurry();
    return clrpeek_snapshot_take(inspection->target, &options, &inspection->snapshot,
                                 &inspection->error) == CLRPEEK_OK;
}

bool inspection_take_snapshot(struct inspection *inspection, const struct arguments *arguments)
{
    return take_within_budget(inspection, arguments,
                              (struct clrpeek_snapshot_options){.flags = CLRPEEK_SNAPSHOT_BATCHES});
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
    put(object, "command", text_value(process_name(process)));
    return object;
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

json_t *time_value(uint64_t microseconds)
{
    time_t seconds = (time_t)(microseconds / 1000000);
    struct tm parts;
    char text[sizeof("2027-01-01T00:00:00")];
    if (!microseconds || !gmtime_r(&seconds, &parts) ||
        !strftime(text, sizeof(text), "%FT%T", &parts))
        return NULL;
    return json_sprintf("%s.%03uZ", text, (unsigned)(microseconds / 1000 % 1000));
}

json_t *target_value(const struct clrpeek_target_info *info,
                     const struct clrpeek_snapshot_info *snapshot)
{
    json_t *target = process_value(info->process);
    put(target, "arch", text_value(info->arch));
    put(target, "live", json_boolean(info->is_live));
    put(target, "stopped", flag_value(snapshot->was_stopped));
    put(target, "captured_at", time_value(snapshot->captured_at_us));
    put(target, "pause_us", number_value(snapshot->pause_us));
    put(target, "longest_stop_us", number_value(snapshot->longest_stop_us));
    put(target, "consistent", json_boolean(snapshot->consistent));
    put(target, "changed_bytes", nonzero_value(snapshot->changed_bytes));
    return target;
}

void print_pause(struct cp_sink *out, const struct clrpeek_snapshot_info *snapshot)
{
    if (snapshot->was_stopped) {
        cp_print(out, "stopped by a signal");
        return;
    }
    if (!snapshot->pause_us) {
        cp_print(out, "not paused");
        return;
    }
    cp_print(out, "paused for %.2f ms", (double)snapshot->pause_us / 1000);
    if (snapshot->stop_count > 1)
        cp_print(out, " in %" PRIu32 " stops of up to %.2f ms", snapshot->stop_count,
                 (double)snapshot->longest_stop_us / 1000);
    if (snapshot->changed_bytes)
        cp_print(out, "; %s changed while it was read", cp_size_text(snapshot->changed_bytes).text);
    else if (!snapshot->consistent && !snapshot->overran)
        cp_print(out, "; not one instant");
}

void inspection_add_target(const struct inspection *inspection,
                           const struct clrpeek_snapshot_info *outcome)
{
    const struct original *original = inspection->original;
    const struct clrpeek_crash *crash = inspection->info->crash;
    cp_json_add(inspection->out, "target",
                original ? target_value(original->info, original->stop)
                         : target_value(inspection->info, outcome));
    cp_json_add(inspection->out, "crash", crash ? crash_value(crash) : NULL);
}

static void print_crash(struct cp_sink *out, const struct clrpeek_crash *crash)
{
    const char *name = sigabbrev_np(crash->signal);
    if (name)
        print_styled(out, STYLE_ALERT, "Crashed with SIG%s (%s)", name, sigdescr_np(crash->signal));
    else
        print_styled(out, STYLE_ALERT, "Crashed with signal %d", crash->signal);
    if (crash->has_address)
        print_styled(out, STYLE_ALERT, " at address 0x%" PRIx64, crash->address);
    print_styled(out, STYLE_ALERT, " in thread %d", crash->tid);
    cp_print(out, "\n");
}

static void print_heading(struct cp_sink *out, const struct clrpeek_target_info *info,
                          const struct clrpeek_snapshot_info *snapshot)
{
    const struct clrpeek_process *process = info->process;
    if (info->crash)
        print_crash(out, info->crash);
    print_styled(out, STYLE_HEADING, "%s %d", info->is_live ? "Process" : "Core of process",
                 process->pid);
    if (process->namespace_pid)
        cp_print(out, " (%d in its container)", process->namespace_pid);
    cp_print(out, ": %s%s%s, %s", cp_runtime_title(process), process->version ? " " : "",
             process->version ? process->version : "", info->arch);
    if (info->is_live) {
        cp_print(out, ", ");
        print_pause(out, snapshot);
    }
    cp_print(out, "\n");
}

void inspection_head_answer(const struct inspection *inspection,
                            const struct clrpeek_snapshot_info *outcome)
{
    struct cp_sink *out = inspection->out;
    const struct original *original = inspection->original;
    if (inspection->json) {
        answer_begin(out, outcome->complete, outcome->diagnostics, outcome->diagnostic_count);
        inspection_add_target(inspection, outcome);
    } else if (!inspection->is_lent) {
        print_heading(out, original ? original->info : inspection->info,
                      original ? original->stop : outcome);
    }
}

static void head_answer_with_gap(const struct inspection *inspection,
                                 struct clrpeek_snapshot_info outcome)
{
    size_t count = outcome.diagnostic_count;
    const struct clrpeek_diagnostic **diagnostics = allocate(count + 1, sizeof(*diagnostics));
    const char **warnings = allocate(count + 1, sizeof(*warnings));
    for (size_t i = 0; i <= count; i++) {
        diagnostics[i] = i < count ? outcome.diagnostics[i] : inspection->gap;
        warnings[i] = diagnostics[i]->text;
    }
    outcome.complete = false;
    outcome.diagnostics = diagnostics;
    outcome.warnings = warnings;
    outcome.diagnostic_count = outcome.warning_count = count + 1;
    inspection_head_answer(inspection, &outcome);
    free(diagnostics);
    free(warnings);
}

void inspection_begin_answer(struct inspection *inspection)
{
    clrpeek_snapshot_resume(inspection->snapshot);
    const struct clrpeek_snapshot_info *snapshot = clrpeek_snapshot_describe(inspection->snapshot);
    if (snapshot->overran)
        exit((int)inspection_fail(inspection));
    progress_end();
    if (inspection->gap)
        head_answer_with_gap(inspection, *snapshot);
    else
        inspection_head_answer(inspection, snapshot);
}

void inspection_close(struct inspection *inspection)
{
    if (!inspection->is_lent)
        clrpeek_target_close(inspection->target);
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
                 (double)snapshot->longest_stop_us / 1000);
    inspection_close(inspection);
    progress_end();
    report_error("%s", inspection->error.message);
    return inspection->misused ? EXIT_USAGE : EXIT_NO_ANSWER;
}

enum exit_code inspection_finish(struct inspection *inspection)
{
    struct cp_sink *out = inspection->out;
    const struct clrpeek_snapshot_info *outcome = clrpeek_snapshot_describe(inspection->snapshot);
    if (inspection->json)
        answer_end(out);
    terminal_flush();
    report_warnings(outcome->warnings, outcome->warning_count, outcome->diagnostics,
                    outcome->diagnostic_count);
    if (inspection->gap)
        report_warning("%s", inspection->gap->text);
    enum exit_code code = outcome->complete && !inspection->gap ? EXIT_COMPLETE : EXIT_PARTIAL;
    inspection_close(inspection);
    return code;
}
