/* One capture: each action is the command that a user would run, with its file in the archive. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/inspection.h"
#include "common/kept_warnings.h"
#include "common/privacy.h"
#include "common/terminal.h"
#include "report/report.h"
#include "watch/watch.h"

enum {
    HEAD_SIZE = 4096, /* of what an action printed, as much as is read back */
    FIXED_WORDS_MAX = 16,
};

const char *const ACTION_NAMES[ACTION_COUNT] = {"report", "dump", "profile"};
static const char *const ENDINGS[ACTION_COUNT] = {".txt", ".core", ".svg"};

struct job {
    struct watch *watch;
    const struct clrpeek_alarm *alarm;
    enum action action;
    const char *draft;
    int output, messages; /* the child's standard output and error */
    bool lacks_room;
    struct clrpeek_error error;
};

static bool fail(struct job *job, const char *what, const char *why)
{
    snprintf(job->error.message, sizeof(job->error.message), "%.400s%s%.80s", what, why ? ": " : "",
             why ?: "");
    return false;
}

/* ---- The child ---- */

static bool is_passed_on(const struct job *job, const char *option)
{
    static const char *const options[] = {"symbols", "user-code", "command-line"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (strcmp(option, options[i]) == 0)
            return true;
    }
    return strcmp(option, "max-pause") == 0 && job->action != ACTION_PROFILE;
}

static _Noreturn void become_command(const struct job *job)
{
    const struct arguments *arguments = job->watch->arguments;
    char **words = allocate(arguments->option_count + FIXED_WORDS_MAX, sizeof(*words));
    char **word = words;
    *word++ = format_text("clrpeek");
    *word++ =
        format_text("%s", job->action == ACTION_PROFILE ? "record" : ACTION_NAMES[job->action]);
    *word++ = format_text("%d", clrpeek_target_describe(job->watch->target)->process->pid);
    if (job->action != ACTION_REPORT)
        *word++ = format_text("--output=%s", job->draft);
    if (job->action == ACTION_PROFILE) {
        *word++ = format_text("--format=svg");
        *word++ = format_text("--duration=%s", option_value(arguments, "duration") ?: "10");
        if (job->alarm->is_about_waits)
            *word++ = format_text("--wall");
    }
    for (size_t i = 0; i < arguments->option_count; i++) {
        const struct given_option *option = &arguments->options[i];
        if (is_passed_on(job, option->name))
            *word++ = format_text("--%s%s%s", option->name, option->value ? "=" : "",
                                  option->value ?: "");
    }
    /* Whatever else we were started with is none of its business, or of its account of the disk. */
    if (dup2(job->output, STDOUT_FILENO) >= 0 && dup2(job->messages, STDERR_FILENO) >= 0) {
        closefrom(STDERR_FILENO + 1);
        execv("/proc/self/exe", words);
    }
    dprintf(STDERR_FILENO, "cannot run clrpeek: %s\n", strerror(errno));
    _exit(EXIT_NO_ANSWER);
}

static bool has_room(void *context, pid_t child)
{
    struct job *job = context;
    job->lacks_room =
        job->lacks_room || clrpeek_archive_follow(job->watch->archive, child, &job->error);
    return !job->lacks_room;
}

/* The line that follows the first `marker` in what the child wrote to `fd`, or NULL. */
static const char *find_line(int fd, const char *marker, char head[HEAD_SIZE])
{
    ssize_t size = pread(fd, head, HEAD_SIZE - 1, 0);
    head[size > 0 ? size : 0] = '\0';
    char *line = strstr(head, marker);
    if (!line)
        return NULL;
    line += strlen(marker);
    line[strcspn(line, "\n")] = '\0';
    return line;
}

static const char *last_message(const struct job *job, char tail[HEAD_SIZE])
{
    off_t size = lseek(job->messages, 0, SEEK_END);
    ssize_t length = pread(job->messages, tail, HEAD_SIZE - 1,
                           size > HEAD_SIZE - 1 ? size - (HEAD_SIZE - 1) : 0);
    tail[length > 0 ? length - 1 : 0] = '\0';
    const char *line = strrchr(tail, '\n');
    return line ? line + 1 : tail;
}

/* Its last words are the error. */
static bool fail_as_child(struct job *job, int status)
{
    if (rhythm_is_ending())
        return fail(job, "the watch was told to end", NULL);
    if (WIFSIGNALED(status))
        return fail(job, "it was killed", strsignal(WTERMSIG(status)));
    char tail[HEAD_SIZE];
    const char *line = last_message(job, tail);
    static const char prefix[] = "clrpeek: ";
    return fail(job, strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : line,
                NULL);
}

/* A report says "see the warnings", and whoever reads it has only the file. */
static bool append_messages(struct job *job)
{
    char piece[HEAD_SIZE];
    ssize_t size;
    for (off_t at = 0; (size = pread(job->messages, piece, sizeof(piece), at)) > 0; at += size) {
        if (dprintf(job->output, "%s%.*s", at ? "" : "\n", (int)size, piece) < 0)
            return fail(job, "its warnings cannot be written", strerror(errno));
    }
    return true;
}

static bool write_draft(struct job *job, int *code)
{
    uint64_t expected_bytes = job->action == ACTION_DUMP ? job->alarm->dump_bytes : 0;
    if (clrpeek_archive_draft(job->watch->archive, expected_bytes, &job->draft, &job->error))
        return false;
    mode_t mode = privacy_shows_command_lines() ? 0600 : 0666;
    job->messages = memfd_create("messages", MFD_CLOEXEC);
    job->output = job->action == ACTION_REPORT
                      ? open(job->draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)
                      : memfd_create("output", MFD_CLOEXEC);
    pid_t child = job->messages >= 0 && job->output >= 0 ? child_fork() : -1;
    if (child < 0)
        return fail(job, "it cannot be begun", strerror(errno));
    if (!child)
        become_command(job);
    int status = child_await(child, has_room, job);
    *code = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_NO_ANSWER;
    if (job->lacks_room)
        return false;
    if (*code != EXIT_COMPLETE && *code != EXIT_PARTIAL && *code != EXIT_FINDING)
        return fail_as_child(job, status);
    return job->action != ACTION_REPORT || append_messages(job);
}

/* ---- The answer ---- */

/* Such as 20270102T103224.123Z-1234-memory.core, so that they sort by time. */
static char *name_of(const struct job *job)
{
    uint64_t microseconds = job->alarm->stats->captured_at_us;
    time_t seconds = (time_t)(microseconds / MICROSECONDS);
    char stamp[sizeof("20270102T103224")] = "";
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", &parts);
    return format_text("%s.%03uZ-%d-%s%s", stamp, (unsigned)(microseconds / 1000 % 1000),
                       clrpeek_target_describe(job->watch->target)->process->pid, job->alarm->kind,
                       ENDINGS[job->action]);
}

static json_t *path_value(const struct watch *watch, const char *name)
{
    bool has_slash = watch->folder[strlen(watch->folder) - 1] == '/';
    char *path = format_text("%s%s%s", watch->folder, has_slash ? "" : "/", name);
    json_t *value = text_value(path);
    free(path);
    return value;
}

/* A report's verdict follows its heading and an empty line. */
static void describe_file(const struct job *job, const char *name, int code, json_t *file,
                          struct kept_warnings *warnings)
{
    char head[HEAD_SIZE];
    json_t *path = path_value(job->watch, name);
    put(file, "path", path);
    report_prefixed("", "Wrote %s", json_string_value(path));
    const char *verdict =
        job->action == ACTION_REPORT ? find_line(job->output, "\n\n", head) : NULL;
    if (verdict) {
        put(file, "verdict", text_value(verdict));
        put(file, "finding", json_boolean(code == EXIT_FINDING));
        report_prefixed("", "  %s", verdict);
    }
    if (code == EXIT_PARTIAL || strcmp(last_message(job, head), REPORT_IS_PARTIAL) == 0)
        warn_and_keep(warnings, "part_missing",
                      format_text("the %s is partial: %s", ACTION_NAMES[job->action],
                                  find_line(job->messages, "warning: ", head) ?: "see the file"));
}

static json_t *act(struct job *job, struct kept_warnings *warnings)
{
    json_t *file = json_object();
    put(file, "action", text_value(ACTION_NAMES[job->action]));
    char *name = name_of(job);
    uint64_t bytes;
    int code;
    if ((rhythm_is_ending() ? fail(job, "the watch was told to end", NULL)
                            : write_draft(job, &code)) &&
        !clrpeek_archive_keep(job->watch->archive, name, &bytes, &job->error)) {
        describe_file(job, name, code, file, warnings);
        put(file, "bytes", number_value(bytes));
    } else {
        clrpeek_archive_discard(job->watch->archive);
        put(file, "error", text_value(job->error.message));
        warn_and_keep(
            warnings, "part_missing",
            format_text("there is no %s: %s", ACTION_NAMES[job->action], job->error.message));
        job->watch->has_failed_action = true;
    }
    free(name);
    if (job->output >= 0)
        close(job->output);
    if (job->messages >= 0)
        close(job->messages);
    return file;
}

bool capture(struct watch *watch, const struct clrpeek_alarm *alarm)
{
    report_prefixed("", "'%s' has fired. %s", alarm->condition, alarm->reason);
    clrpeek_archive_begin_capture(watch->archive);
    struct kept_warnings warnings = {0};
    json_t *files = json_array(), *removed = json_array(), *stats = json_object();
    for (size_t i = 0; i < watch->action_count; i++) {
        struct job job = {watch, alarm, watch->actions[i], .output = -1, .messages = -1};
        json_array_append_new(files, act(&job, &warnings));
    }
    const char *name;
    for (size_t i = 0; (name = clrpeek_archive_removed(watch->archive, i)); i++)
        json_array_append_new(removed, path_value(watch, name));
    stats_put(stats, alarm->stats);

    json_t *line = line_begin(!warnings.count, warnings.items, warnings.count);
    kept_warnings_free(&warnings);
    put(line, "time", time_value(alarm->stats->captured_at_us));
    put(line, "process", process_value(clrpeek_target_describe(watch->target)->process));
    put(line, "condition", text_value(alarm->condition));
    put(line, "kind", text_value(alarm->kind));
    put(line, "reason", text_value(alarm->reason));
    put(line, "held_us", number_value(alarm->held_us));
    put(line, "files", files);
    put(line, "removed", removed);
    put(line, "stats", stats);
    watch->capture_count++;
    return line_print(watch->arguments->out, line);
}
