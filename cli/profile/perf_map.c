#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/inspection.h"
#include "common/support.h"
#include "common/terminal.h"
#include "profile/perf_data.h"

/* Ends the name of code that may have taken the place of other code. */
static const char DOUBT[] = " [or earlier code]";

struct map {
    struct cp_sink *out;
    uint64_t entries;
    struct perf_survey survey;
    size_t doubtful_room;
};

static void add_doubtful(struct map *map, const struct clrpeek_code *code)
{
    struct perf_survey *survey = &map->survey;
    if (survey->doubtful_count == map->doubtful_room) {
        map->doubtful_room = 2 * map->doubtful_room + 1;
        survey->doubtful =
            reallocate(survey->doubtful, map->doubtful_room, sizeof(*survey->doubtful));
    }
    survey->doubtful[survey->doubtful_count++] =
        (struct perf_range){code->start, code->start + code->size};
}

static int write_entry(void *context, const struct clrpeek_code *code)
{
    struct map *map = context;
    bool is_doubtful = code->may_be_freed || code->may_follow_freed;
    cp_print(map->out, "%" PRIx64 " %" PRIx64 " %s%s\n", code->start, code->size, code->name,
             is_doubtful ? DOUBT : "");
    map->entries++;
    if (is_doubtful)
        add_doubtful(map, code);
    return 0;
}

static bool write_map(struct inspection *inspection, struct result_file *file, struct map *map)
{
    struct clrpeek_error *error = &inspection->error;
    if (!result_file_begin(file, error))
        return false;
    file->sink.medium = CP_MEDIUM_TEXT;
    map->out = &file->sink;
    enum clrpeek_status status =
        clrpeek_code_visit(inspection->snapshot, NULL, write_entry, map, error);
    return status == CLRPEEK_OK && result_file_finish(file, error);
}

static void print_answer(struct inspection *inspection, const char *path, const struct map *map,
                         const char *recording)
{
    uint64_t entries = map->entries, relabelled = map->survey.relabelled;
    struct cp_sink *out = inspection->out;
    if (inspection->json) {
        cp_json_add(out, "file", text_value(path));
        cp_json_add(out, "entries", number_value(entries));
        cp_json_add(out, "relabelled", recording ? number_value(relabelled) : NULL);
        cp_json_add(out, "uncertain_entries", number_value(map->survey.doubtful_count));
        cp_json_add(out, "uncertain_samples",
                    recording ? number_value(map->survey.uncertain) : NULL);
        return;
    }
    cp_print(out, "Wrote %s, with %s names\n", path, cp_count_text(entries).text);
    if (map->survey.doubtful_count)
        cp_print(out, "Added%s to %s of them, whose addresses other code may have had\n", DOUBT,
                 cp_count_text(map->survey.doubtful_count).text);
    if (recording) {
        cp_print(out, "Marked %s mapping%s in %s for perf to look up there\n",
                 cp_count_text(relabelled).text, cp_plural(relabelled), recording);
    } else if (strcmp(inspection->info->process->runtime, "coreclr") == 0) {
        cp_print(out,
                 "perf does not look .NET's code up there by itself. After `perf record`, run this "
                 "with --perf-data perf.data\n");
    }
}

static enum exit_code run(const struct arguments *arguments)
{
    struct inspection inspection;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]))
        return inspection_fail(&inspection);

    int32_t pid = inspection.info->process->pid;
    const char *given = option_value(arguments, "output");
    const char *recording = option_value(arguments, "perf-data");
    char *path = given ? format_text("%s", given) : format_text("/tmp/perf-%d.map", pid);
    uint64_t flags = given ? 0 : CLRPEEK_OUTPUT_FIXED_NAME | CLRPEEK_OUTPUT_PRIVATE;
    AUTO_CLOSED struct result_file file = {0};
    AUTO_CLOSED struct result_file data = {0};
    struct map map = {.survey.pid = pid};
    bool done = inspection_open_file(&inspection, &file, path, flags) &&
                inspection_open_file(&inspection, &data, recording, CLRPEEK_OUTPUT_PLAIN_FILE) &&
                inspection_take_snapshot(&inspection, arguments) &&
                write_map(&inspection, &file, &map) &&
                (!recording || perf_data_relabel(&data, &map.survey, &inspection.error));
    char *doubt = format_text(
        "%s sample%s in code that may have taken the place of other code; its names end in%s",
        cp_count_text(map.survey.uncertain).text, map.survey.uncertain == 1 ? " is" : "s are",
        DOUBT);
    struct clrpeek_diagnostic gap = {"uncertain", "answer", doubt, .is_gap = true};
    inspection.gap = map.survey.uncertain ? &gap : NULL;
    if (done) {
        inspection_begin_answer(&inspection);
        print_answer(&inspection, path, &map, recording);
    }
    enum exit_code code = done ? inspection_finish(&inspection) : inspection_fail(&inspection);
    free(doubt);
    free(map.survey.doubtful);
    free(path);
    return code;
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
