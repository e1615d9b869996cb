#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#include "common/inspection.h"
#include "common/privacy.h"
#include "common/support.h"
#include "common/terminal.h"
#include "targets/debuginfod.h"

/* In the order of printing. */
static const struct {
    enum clrpeek_file_state state;
    const char *name;
    enum style style;
} STATES[] = {
    {CLRPEEK_FILE_DIFFERENT, "different", STYLE_ALERT},
    {CLRPEEK_FILE_MISSING, "missing", STYLE_ALERT},
    {CLRPEEK_FILE_UNREADABLE, "unreadable", STYLE_ALERT},
    {CLRPEEK_FILE_UNCONFIRMED, "unconfirmed", STYLE_PLAIN},
    {CLRPEEK_FILE_SAME, "same", STYLE_PLAIN},
};

struct listing {
    const struct clrpeek_files *list;
    char **debug_files; /* one for each file, or NULL */
};

static json_t *file_value(const struct clrpeek_file *file, const char *state,
                          const char *debug_file)
{
    json_t *object = json_object();
    put(object, "path", text_value(file->path));
    put(object, "state", text_value(state));
    put(object, "problem", text_value(file->problem));
    put(object, "build_id", text_value(file->build_id));
    put(object, "mvid", text_value(file->mvid));
    put(object, "pe_stamp", file->pe_stamp ? json_sprintf("%08" PRIx32, file->pe_stamp) : NULL);
    put(object, "pe_image_size", nonzero_value(file->pe_image_size));
    put(object, "size", nonzero_value(file->size));
    put(object, "debug_file", text_value(debug_file));
    return object;
}

static void print_file(struct cp_sink *out, const struct clrpeek_file *file, size_t state,
                       const char *debug_file)
{
    print_styled(out, STATES[state].style, "%-11s", STATES[state].name);
    cp_print(out, "  %s", file->path);
    if (file->build_id)
        print_styled(out, STYLE_FAINT, "  build id %s", file->build_id);
    if (file->mvid)
        print_styled(out, STYLE_FAINT, "  MVID %s", file->mvid);
    if (file->pe_stamp)
        print_styled(out, STYLE_FAINT, "  PE stamp %08" PRIx32, file->pe_stamp);
    if (file->pe_image_size)
        print_styled(out, STYLE_FAINT, "  image size %" PRIu32, file->pe_image_size);
    if (file->size)
        print_styled(out, STYLE_FAINT, "  %" PRIu64 " bytes", file->size);
    if (debug_file)
        print_styled(out, STYLE_EMPHASIS, "  [debug file]");
    cp_print(out, "\n");
    if (file->state == CLRPEEK_FILE_UNREADABLE) {
        cp_print(out, "%13s%s\n", "", file->problem);
    }
}

static void print_files(struct cp_sink *out, const struct listing *listing, bool json)
{
    for (size_t state = 0; state < COUNT_OF(STATES); state++) {
        for (size_t i = 0; i < listing->list->file_count; i++) {
            const struct clrpeek_file *file = listing->list->files[i];
            if (file->state != STATES[state].state)
                continue;
            if (json)
                cp_json_add_item(out,
                                 file_value(file, STATES[state].name, listing->debug_files[i]));
            else
                print_file(out, file, state, listing->debug_files[i]);
        }
    }
}

static void print_json(struct cp_sink *out, const struct listing *listing)
{
    const struct clrpeek_files *list = listing->list;
    answer_begin(out, list->is_complete, list->diagnostics, list->diagnostic_count);
    if (list->target)
        cp_json_add(out, "target", target_value(list->target, &(struct clrpeek_snapshot_info){0}));
    cp_json_begin_list(out, "files");
    print_files(out, listing, true);
    cp_json_end_list(out);
    answer_end(out);
}

static void print_downloads(struct cp_sink *out, const struct listing *listing)
{
    size_t count = 0;
    const char *last = NULL;
    for (size_t i = 0; i < listing->list->file_count; i++) {
        count += listing->debug_files[i] != NULL;
        last = listing->debug_files[i] ? listing->debug_files[i] : last;
    }
    if (!last) {
        cp_print(out, "\nNo debug file came; `debuginfod-find -v debuginfo BUILD_ID` says why.\n");
        return;
    }
    /* The client keeps each as CACHE/BUILD_ID/debuginfo. */
    char *path = format_text("%s", last);
    cp_print(out, "\n");
    cp_print(out, "To use %zu debug file%s, give other commands --symbols %s\n", count,
             cp_plural(count), dirname(dirname(path)));
    free(path);
}

static enum exit_code answer(const struct listing *listing, const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    const struct clrpeek_files *list = listing->list;
    bool downloads = option_given(arguments, "debuginfod");
    for (size_t i = 0; downloads && i < list->file_count; i++) {
        const char *build_id = list->files[i]->build_id;
        if (build_id && !debuginfod_fetch(build_id, &listing->debug_files[i]))
            return EXIT_NO_ANSWER;
    }
    if (option_given(arguments, "json")) {
        print_json(out, listing);
    } else {
        print_files(out, listing, false);
        if (downloads)
            print_downloads(out, listing);
    }
    for (size_t i = 0; i < list->warning_count; i++)
        report_warning("%s", list->warnings[i]);
    return list->is_complete ? EXIT_COMPLETE : EXIT_PARTIAL;
}

static enum exit_code run(const struct arguments *arguments)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (option_given(arguments, "debuginfod") && !(servers && *servers)) {
        report_error("--debuginfod needs the servers' addresses in DEBUGINFOD_URLS");
        return EXIT_USAGE;
    }
    const char *name = arguments->operands[0];
    struct clrpeek_target_options options = {.size = sizeof(options),
                                             .sysroot = option_value(arguments, "sysroot")};
    struct listing listing;
    struct clrpeek_error error;
    int32_t pid;
    if (is_process_id(name) ? !parse_process_id(name, &pid, &error) ||
                                  clrpeek_files_of_process(pid, &options, &listing.list, &error)
                            : clrpeek_files_of_core(name, &options, &listing.list, &error)) {
        report_error("%s", error.message);
        return EXIT_NO_ANSWER;
    }
    listing.debug_files = allocate(listing.list->file_count, sizeof(*listing.debug_files));
    enum exit_code code = answer(&listing, arguments);
    for (size_t i = 0; i < listing.list->file_count; i++)
        free(listing.debug_files[i]);
    free(listing.debug_files);
    clrpeek_files_free(listing.list);
    return code;
}

const struct command files_command = {
    .name = "files",
    .operands = "TARGET",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Lists the libraries and assemblies, and which of them are missing or differ here.",
    .options =
        (const struct option_spec[]){
            {"sysroot", "DIR", "where a core's files are", 0},
            {"debuginfod", NULL, "download native debug files from DEBUGINFOD_URLS", 0},
            COMMAND_LINE_OPTION,
            {0},
        },
    .run = run,
};
