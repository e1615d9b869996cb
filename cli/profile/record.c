#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/result_file.h"
#include "common/support.h"
#include "common/terminal.h"
#include "profile/launch.h"
#include "profile/profile_formats.h"

static const struct format {
    const char *name;
    const char *endings[3]; /* of a file's name; the first is the one that we give */
    bool keeps_threads_apart;
    void (*write)(FILE *file, const struct recording *recording);
} FORMATS[] = {
    {"svg", {".svg"}, false, write_flame_graph},
    {"folded", {".folded", ".txt"}, false, write_folded},
    {"pprof", {".pb.gz", ".pprof", ".gz"}, true, write_pprof},
    {"speedscope", {".speedscope.json", ".json"}, true, write_speedscope},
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

static bool is_standard_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

/* Better known now than after the recording. An older file stays as it is until then. */
static bool can_write(const char *path)
{
    int fd = is_standard_output(path) ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    if (fd >= 0) {
        close(fd);
        unlink(path);
    } else if (!is_standard_output(path) && (errno != EEXIST || access(path, W_OK) != 0)) {
        report_error("cannot write %s: %s", path, strerror(errno));
        return false;
    }
    return true;
}

static bool write_file(const struct format *format, const char *path,
                       const struct recording *recording)
{
    if (is_standard_output(path)) {
        format->write(stdout, recording);
        return true;
    }
    struct clrpeek_error error;
    FILE *file = result_file_open(path, &error);
    if (file)
        format->write(file, recording);
    if (file && result_file_close(file, path, true, &error))
        return true;
    report_error("%s", error.message);
    return false;
}

/* Standard output may be the profile's, or the command's. */
static void summarise(const struct recording *recording, const struct format *format,
                      const char *path)
{
    const struct sampling *sampling = recording->sampling;
    const struct clrpeek_profile *profile = recording->profile;
    if (sampling->inspection.json) {
        sampling_begin_answer(sampling, profile);
        answer_add("file", text_value(path));
        answer_add("format", text_value(format->name));
        answer_end();
        return;
    }
    report_prefixed("", "Wrote %s: %s sample%s of %s in %.1f s; %s broken, %s truncated, %s lost",
                    is_standard_output(path) ? "the profile" : path,
                    count_text(profile->samples).text, plural(profile->samples),
                    sampling_subject(sampling), (double)profile->duration_ns / 1e9,
                    count_text(profile->broken).text, count_text(profile->truncated).text,
                    count_text(profile->lost).text);
    if (!profile->samples && !sampling->target_ended &&
        !(sampling->options.flags & CLRPEEK_PROFILER_WALL))
        report_prefixed("", "The process used next to no CPU. --wall shows where it waits.");
}

static enum exit_code record(struct sampling *sampling, const struct format *format,
                             const char *path)
{
    struct timespec began;
    clock_gettime(CLOCK_REALTIME, &began);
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
    if (sampling->failed && !profile->samples) {
        clrpeek_profiler_free(sampling->profiler);
        return inspection_fail(&sampling->inspection);
    }
    char *title = format_text("Process %d: %s", pid, sampling_subject(sampling));
    struct recording recording = {sampling, profile, title,
                                  (uint64_t)began.tv_sec * 1000000000 + (uint64_t)began.tv_nsec};
    bool written = write_file(format, path, &recording);
    if (written)
        summarise(&recording, format, path);
    free(title);
    enum exit_code code = sampling_finish(sampling);
    terminal_flush();
    return written ? code : EXIT_NO_ANSWER;
}

static enum exit_code record_target(struct sampling *sampling, const struct arguments *arguments,
                                    const struct format *format, const char *path, bool launches)
{
    pid_t child = launches ? launch_start(arguments->operands) : 0;
    if (launches && !child)
        return EXIT_NO_ANSWER;
    sampling_catch_signals();
    sampling->expects_exit = launches;
    struct inspection *inspection = &sampling->inspection;
    bool is_open = child ? launch_await_runtime(child, arguments, inspection)
                         : inspection_open(inspection, arguments, arguments->operands[0]);
    enum exit_code code = is_open ? record(sampling, format, path) : inspection_fail(inspection);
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
    if (!format || !sampling_read_options(&sampling, arguments))
        return EXIT_USAGE;
    if (is_standard_output(given) && option_given(arguments, "json")) {
        report_error("--json and `-o -` cannot both have the standard output");
        return EXIT_USAGE;
    }
    if (format->keeps_threads_apart || option_given(arguments, "threads"))
        sampling.options.flags |= CLRPEEK_PROFILER_BY_THREAD;
    if (option_given(arguments, "no-lines"))
        sampling.options.flags |= CLRPEEK_PROFILER_NO_LINES;

    char *path = given ? format_text("%s", given) : default_path(format);
    enum exit_code code = can_write(path)
                              ? record_target(&sampling, arguments, format, path, launches)
                              : EXIT_NO_ANSWER;
    free(path);
    return code;
}

const struct command record_command = {
    .name = "record",
    .operands = "PID | -- COMMAND",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Records where the time goes, as a flame graph or for pprof.",
    .options =
        (const struct option_spec[]){
            {"output", "FILE", "where to write the profile; - is the standard output", 'o'},
            {"format", "NAME", "svg, folded, pprof or speedscope (default by FILE, or svg)", 0},
            {"duration", "SECONDS", "stop after this long, rather than at Ctrl-C or exit", 0},
            SAMPLING_OPTIONS,
            {"threads", NULL, "start each stack with the name of its thread", 0},
            {"no-lines", NULL, "merge the lines of each method", 0},
            {0},
        },
    .opens_target = true,
    .run = run,
};
