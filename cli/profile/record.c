#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/privacy.h"
#include "common/result_file.h"
#include "common/support.h"
#include "common/terminal.h"
#include "print/phrases.h"
#include "profile/launch.h"
#include "profile/leaders.h"
#include "profile/sampling.h"

static const struct format {
    const char *name;
    const char *endings[3]; /* of a file's name; the first is the one that we give */
    bool keeps_threads_apart;
    enum clrpeek_profile_format id;
} FORMATS[] = {
    {"svg", {".svg"}, false, CLRPEEK_PROFILE_FLAME_GRAPH},
    {"folded", {".folded", ".txt"}, false, CLRPEEK_PROFILE_FOLDED},
    {"pprof", {".pb.gz", ".pprof", ".gz"}, true, CLRPEEK_PROFILE_PPROF},
    {"speedscope", {".speedscope.json", ".json"}, true, CLRPEEK_PROFILE_SPEEDSCOPE},
};

static bool has_ending(const struct format *format, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(format->endings) && format->endings[i]; i++) {
        size_t length = strlen(format->endings[i]);
        if (strlen(path) >= length && strcmp(path + strlen(path) - length, format->endings[i]) == 0)
            return true;
    }
    return false;
}

/* NULL, with a message, for an unknown one. */
static const struct format *choose_format(const char *name, const char *path)
{
    for (const struct format *format = FORMATS; format < FORMATS + COUNT_OF(FORMATS); format++) {
        if (name ? strcmp(name, format->name) == 0 : path && has_ending(format, path))
            return format;
    }
    if (name)
        report_error("--format takes svg, folded, pprof or speedscope, not '%s'", name);
    return name ? NULL : FORMATS;
}

/* It stands for the standard output. */
static bool is_dash(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

/* This also sets the file's descriptors aside, since sampling may take all the rest. `process` is
 * NULL for a command that is yet to start. */
static bool open_file(struct result_file *file, const char *path, const char *process)
{
    struct clrpeek_error error;
    int32_t pid = 0;
    if ((!process || parse_process_id(process, &pid, &error)) &&
        result_file_open(file, is_dash(path) ? NULL : path, pid, 0, &error))
        return true;
    report_error("%s", error.message);
    return false;
}

static bool write_file(const struct format *format, struct result_file *file,
                       struct clrpeek_profiler *profiler)
{
    const struct clrpeek_profile_write_options options = {
        .size = sizeof(options),
        .flags = privacy_shows_command_lines() ? CLRPEEK_PROFILE_COMMAND_LINE : 0,
        .format = format->id};
    struct clrpeek_error error;
    if (!file->path) {
        /* A reader that has seen enough is no error. */
        if (!clrpeek_profile_write(profiler, STDOUT_FILENO, &options, &error) ||
            error.os_error == EPIPE)
            return true;
    } else if (result_file_begin(file, &error)) {
        /* It is told with the name of the file. */
        if (clrpeek_profile_write(profiler, file->sink.fd, &options, &error))
            file->sink.failure = error.os_error ? error.os_error : EIO;
        if (result_file_finish(file, &error))
            return true;
    }
    report_error("%s", error.message);
    return false;
}

/* Standard output may be the profile's, and `path` is then NULL, or the command's. */
static void summarise(const struct sampling *sampling, const struct format *format,
                      const char *path)
{
    struct cp_sink *out = sampling->inspection.out;
    const struct clrpeek_profile *profile = clrpeek_profiler_describe(sampling->profiler);
    if (sampling->inspection.json) {
        sampling_begin_answer(sampling, profile);
        cp_json_add(out, "file", text_value(path));
        cp_json_add(out, "format", text_value(format->name));
        leaders_add_json(out, sampling->profiler, profile);
        answer_end(out);
        return;
    }
    report_prefixed("", "Wrote %s: %s sample%s of %s in %.1f s; %s broken, %s truncated, %s lost",
                    path ? path : "the profile", cp_count_text(profile->samples).text,
                    cp_plural(profile->samples), sampling_subject(sampling),
                    (double)profile->duration_ns / 1e9, cp_count_text(profile->broken).text,
                    cp_count_text(profile->truncated).text, cp_count_text(profile->lost).text);
    if (profile->kind != CLRPEEK_PROFILE_OF_TIME)
        leaders_report(sampling->profiler, profile);
    else if (!profile->samples && !sampling->target_ended && !profile->is_wall)
        report_prefixed("", "The process used next to no CPU. --wall shows where it waits.");
}

static enum exit_code record(struct sampling *sampling, const struct format *format,
                             struct result_file *file)
{
    if (!sampling_start(sampling))
        return inspection_fail(&sampling->inspection);
    int32_t pid = sampling->inspection.info->process->pid;
    if (!sampling->inspection.json)
        report_prefixed("",
                        "Recording the %s of process %d. Ctrl-C ends it and writes the profile.",
                        sampling_subject(sampling), pid);
    while (sampling_continue(sampling))
        continue;

    const struct clrpeek_profile *profile = clrpeek_profiler_describe(sampling->profiler);
    if (sampling->failed && !profile->weight) {
        clrpeek_profiler_free(sampling->profiler);
        return inspection_fail(&sampling->inspection);
    }
    bool written = write_file(format, file, sampling->profiler);
    if (written)
        summarise(sampling, format, file->path);
    enum exit_code code = sampling_finish(sampling);
    terminal_flush();
    return written ? code : EXIT_NO_ANSWER;
}

static enum exit_code record_target(struct sampling *sampling, const struct arguments *arguments,
                                    const struct format *format, struct result_file *file,
                                    bool launches)
{
    pid_t child = launches ? launch_start(arguments->operands) : 0;
    if (launches && !child)
        return EXIT_NO_ANSWER;
    sampling_catch_signals();
    sampling->expects_exit = launches;
    struct inspection *inspection = &sampling->inspection;
    bool is_open = child ? launch_await_runtime(child, arguments, inspection)
                         : inspection_open(inspection, arguments, arguments->operands[0]);
    enum exit_code code = is_open ? record(sampling, format, file) : inspection_fail(inspection);
    if (child)
        launch_finish(child);
    return code;
}

static char *default_path(const struct format *format)
{
    char stamp[sizeof("20001231-235959")];
    time_t now = time(NULL);
    struct tm local;
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    return format_text("clrpeek-%s%s", stamp, format->endings[0]);
}

/* False, with a message, if the options ask for two kinds of profile. */
static bool choose_kind(struct sampling *sampling, const struct arguments *arguments)
{
    bool allocations = option_given(arguments, "alloc"), locks = option_given(arguments, "locks");
    if (allocations + locks + (sampling->options.flags != 0) > 1) {
        report_error("--alloc and --locks go neither with each other, nor with --wall or "
                     "--stop-threads");
        return false;
    }
    if (allocations) {
        sampling->kind = CLRPEEK_PROFILE_OF_ALLOCATIONS;
        sampling->options.flags = CLRPEEK_PROFILER_ALLOCATIONS;
    } else if (locks) {
        sampling->kind = CLRPEEK_PROFILE_OF_LOCKS;
        sampling->options.flags = CLRPEEK_PROFILER_LOCKS;
    }
    return true;
}

static enum exit_code run(const struct arguments *arguments)
{
    /* The parser leaves a "--" just before the operands. */
    bool launches = strcmp(arguments->operands[-1], "--") == 0;
    if (!launches && (arguments->operand_count > 1 || !is_process_id(arguments->operands[0]))) {
        report_error("usage: clrpeek record [OPTIONS] PID, or clrpeek record [OPTIONS] -- COMMAND");
        return EXIT_USAGE;
    }
    struct sampling sampling;
    const char *given = option_value(arguments, "output");
    const struct format *format = choose_format(option_value(arguments, "format"), given);
    if (!format || !sampling_read_options(&sampling, arguments) ||
        !choose_kind(&sampling, arguments))
        return EXIT_USAGE;
    if (is_dash(given) && option_given(arguments, "json")) {
        report_error("--json and `-o -` cannot both have the standard output");
        return EXIT_USAGE;
    }
    if (format->keeps_threads_apart || option_given(arguments, "threads"))
        sampling.options.flags |= CLRPEEK_PROFILER_BY_THREAD;
    if (option_given(arguments, "no-lines"))
        sampling.options.flags |= CLRPEEK_PROFILER_NO_LINES;

    char *path = given ? format_text("%s", given) : default_path(format);
    struct result_file file = {0};
    enum exit_code code = open_file(&file, path, launches ? NULL : arguments->operands[0])
                              ? record_target(&sampling, arguments, format, &file, launches)
                              : EXIT_NO_ANSWER;
    result_file_close(&file);
    free(path);
    return code;
}

const struct command record_command = {
    .name = "record",
    .operands = "PID | -- COMMAND",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Records time, allocations or locks, as a flame graph or for pprof.",
    .options =
        (const struct option_spec[]){
            {"output", "FILE", "where to write the profile; - is the standard output", 'o'},
            {"format", "NAME", "svg, folded, pprof or speedscope (default by FILE, or svg)", 0},
            {"duration", "SECONDS", "stop after this long, rather than at Ctrl-C or exit", 0},
            {"alloc", NULL, "record who allocates how many bytes, and of which types", 0},
            {"locks", NULL, "record who waits how long for which lock, and who holds it", 0},
            SAMPLING_OPTIONS,
            {"threads", NULL, "start each stack with the name of its thread", 0},
            {"no-lines", NULL, "merge the lines of each method", 0},
            {0},
        },
    .opens_target = true,
    .run = run,
};
