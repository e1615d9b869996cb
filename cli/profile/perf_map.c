#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/inspection.h"
#include "common/result_file.h"
#include "common/support.h"
#include "common/terminal.h"
#include "profile/perf_data.h"

struct map {
    FILE *file;
    uint64_t entries;
};

static int write_entry(void *context, const struct clrpeek_code *code)
{
    struct map *map = context;
    char *name = escape_text(code->name);
    fprintf(map->file, "%" PRIx64 " %" PRIx64 " %s\n", code->start, code->size, name);
    map->entries++;
    free(name);
    return 0;
}

static bool write_map(struct inspection *inspection, const char *path, struct map *map)
{
    bool whole = map->file && clrpeek_code_visit(inspection->snapshot, NULL, write_entry, map,
                                                 &inspection->error) == CLRPEEK_OK;
    return map->file && result_file_close(map->file, path, whole, &inspection->error);
}

/* Anyone may have put a link at a known name in /tmp, so the file is made new and then renamed. */
static bool replace_map(struct inspection *inspection, const char *path, struct map *map)
{
    char *draft = format_text("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    map->file = fd < 0 ? NULL : fdopen(fd, "w");
    bool written = write_map(inspection, draft, map);
    if (!map->file || (written && rename(draft, path) != 0)) {
        snprintf(inspection->error.message, sizeof(inspection->error.message),
                 "cannot write %s: %s", path, strerror(errno));
        unlink(draft);
        written = false;
    }
    free(draft);
    return written;
}

static void print_answer(struct inspection *inspection, const char *path, uint64_t entries,
                         const char *recording, uint64_t relabelled)
{
    if (inspection->json) {
        answer_add("file", text_value(path));
        answer_add("entries", number_value(entries));
        answer_add("relabelled", recording ? number_value(relabelled) : NULL);
        return;
    }
    print_styled(STYLE_PLAIN, "Wrote %s, with %s names", path, count_text(entries).text);
    putchar('\n');
    if (recording) {
        print_styled(STYLE_PLAIN, "Marked %s mapping%s in %s for perf to look up there",
                     count_text(relabelled).text, plural(relabelled), recording);
        putchar('\n');
    } else if (strcmp(inspection->info->process->runtime, "coreclr") == 0) {
        puts("perf does not look .NET's code up there by itself. After `perf record`, run this "
             "with --perf-data perf.data");
    }
}

static enum exit_code run(const struct arguments *arguments)
{
    struct inspection inspection;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_take_snapshot(&inspection, arguments))
        return inspection_fail(&inspection);

    int32_t pid = inspection.info->process->pid;
    const char *given = option_value(arguments, "output");
    const char *recording = option_value(arguments, "perf-data");
    char *path = given ? format_text("%s", given) : format_text("/tmp/perf-%d.map", pid);
    struct map map = {given ? result_file_open(path, &inspection.error) : NULL, 0};
    uint64_t relabelled = 0;
    bool done = (given ? write_map : replace_map)(&inspection, path, &map) &&
                (!recording || perf_data_relabel(recording, pid, &relabelled, &inspection.error));
    if (done) {
        inspection_begin_answer(&inspection);
        print_answer(&inspection, path, map.entries, recording, relabelled);
    }
    free(path);
    return done ? inspection_finish(&inspection) : inspection_fail(&inspection);
}

const struct command perf_map_command = {
    .name = "perf-map",
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Writes the names of compiled code for perf.",
    .options =
        (const struct option_spec[]){
            {"output", "FILE", "write here, and not to /tmp/perf-PID.map", 'o'},
            {"perf-data", "FILE", "also change this recording so that perf uses the map", 0},
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
