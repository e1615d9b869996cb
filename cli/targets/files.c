#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#include "common/inspection.h"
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

static void print_file(const struct clrpeek_file *file, size_t state, const char *debug_file)
{
    print_styled(STATES[state].style, "%-11s", STATES[state].name);
    print_styled(STYLE_PLAIN, "  %s", file->path);
    if (file->build_id)
        print_styled(STYLE_FAINT, "  build id %s", file->build_id);
    if (file->mvid)
        print_styled(STYLE_FAINT, "  MVID %s", file->mvid);
    if (file->pe_stamp)
        print_styled(STYLE_FAINT, "  PE stamp %08" PRIx32, file->pe_stamp);
    if (file->pe_image_size)
        print_styled(STYLE_FAINT, "  image size %" PRIu32, file->pe_image_size);
    if (file->size)
        print_styled(STYLE_FAINT, "  %" PRIu64 " bytes", file->size);
    if (debug_file)
        print_styled(STYLE_EMPHASIS, "  [debug file]");
    putchar('\n');
    if (file->state == CLRPEEK_FILE_UNREADABLE) {
        print_styled(STYLE_PLAIN, "%13s%s", "", file->problem);
        putchar('\n');
    }
}

static void print_files(const struct listing *listing, bool json)
{
    for (size_t state = 0; state < COUNT_OF(STATES); state++) {
        for (size_t i = 0; i < listing->list->file_count; i++) {
            const struct clrpeek_file *file = listing->list->files[i];
            if (file->state != STATES[state].state)
                continue;
            if (json)
                answer_add_item(file_value(file, STATES[state].name, listing->debug_files[i]));
            else
                print_file(file, state, listing->debug_files[i]);
        }
    }
}

static void print_json(const struct listing *listing)
{
    const struct clrpeek_files *list = listing->list;
    answer_begin(list->is_complete, list->warnings, list->warning_count);
    if (list->target)
        answer_add("target", target_value(list->target, &(struct clrpeek_snapshot_info){0}));
    answer_begin_list("files");
    print_files(listing, true);
    answer_end_list();
    answer_end();
}

static void print_downloads(const struct listing *listing)
{
    size_t count = 0;
    const char *last = NULL;
    for (size_t i = 0; i < listing->list->file_count; i++) {
        count += listing->debug_files[i] != NULL;
        last = listing->debug_files[i] ? listing->debug_files[i] : last;
    }
    if (!last) {
        puts("\nNo debug file came; `debuginfod-find -v debuginfo BUILD_ID` says why.");
        return;
    }
    /* The client keeps each as CACHE/BUILD_ID/debuginfo. */
    char *path = format_text("%s", last);
    putchar('\n');
    print_styled(STYLE_PLAIN, "To use %zu debug file%s, give other commands --symbols %s", count,
                 plural(count), dirname(dirname(path)));
    putchar('\n');
    free(path);
}

static enum exit_code answer(const struct listing *listing, const struct arguments *arguments)
{
    const struct clrpeek_files *list = listing->list;
    bool downloads = option_given(arguments, "debuginfod");
    for (size_t i = 0; downloads && i < list->file_count; i++) {
        const char *build_id = list->files[i]->build_id;
        if (build_id && !debuginfod_fetch(build_id, &listing->debug_files[i]))
            return EXIT_NO_ANSWER;
    }
    if (option_given(arguments, "json")) {
        print_json(listing);
    } else {
        print_files(listing, false);
        if (downloads)
            print_downloads(listing);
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
            {0},
        },
    .run = run,
};
