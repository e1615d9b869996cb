#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#include "common/inspection.h"
#include "common/privacy.h"
#include "common/progress.h"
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

static const char *const OUTCOMES[] = {
    [CLRPEEK_DOWNLOAD_FETCHED] = "fetched",
    [CLRPEEK_DOWNLOAD_ABSENT] = "absent",
    [CLRPEEK_DOWNLOAD_FAILED] = "failed",
};

struct listing {
    const struct clrpeek_files *list;
    bool fetches;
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
    put(object, "key", text_value(file->key));
    put(object, "found_at", text_value(file->found_at));
    put(object, "debug_file", text_value(debug_file));
    return object;
}

static json_t *download_value(const struct clrpeek_download *download)
{
    json_t *object = json_object();
    put(object, "key", text_value(download->key));
    put(object, "outcome", text_value(OUTCOMES[download->outcome]));
    put(object, "path", text_value(download->path));
    put(object, "problem", text_value(download->problem));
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
    if (file->found_at)
        print_styled(out, STYLE_FAINT, "%13sfound at %s\n", "", file->found_at);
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
    if (listing->fetches) {
        cp_json_begin_list(out, "downloads");
        for (size_t i = 0; i < list->download_count; i++)
            cp_json_add_item(out, download_value(list->downloads[i]));
        cp_json_end_list(out);
    }
    answer_end(out);
}

static void print_downloads(struct cp_sink *out, const struct clrpeek_files *list)
{
    size_t counts[COUNT_OF(OUTCOMES)] = {0};
    cp_print(out, "\n");
    for (size_t i = 0; i < list->download_count; i++) {
        const struct clrpeek_download *download = list->downloads[i];
        counts[download->outcome]++;
        print_styled(out, download->problem ? STYLE_ALERT : STYLE_PLAIN, "%-11s",
                     OUTCOMES[download->outcome]);
        cp_print(out, "  %s\n", download->key);
        if (download->problem)
            cp_print(out, "%13s%s\n", "", download->problem);
    }
    size_t fetched = counts[CLRPEEK_DOWNLOAD_FETCHED];
    cp_print(out, "Fetched %zu file%s; %zu absent from the servers, %zu failed.%s\n", fetched,
             cp_plural(fetched), counts[CLRPEEK_DOWNLOAD_ABSENT], counts[CLRPEEK_DOWNLOAD_FAILED],
             fetched ? " Other commands find them with no option." : "");
}

static void print_debug_files(struct cp_sink *out, const struct listing *listing)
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
        if (listing->fetches)
            print_downloads(out, list);
        if (downloads)
            print_debug_files(out, listing);
    }
    for (size_t i = 0; i < list->warning_count; i++)
        report_warning("%s", list->warnings[i]);
    return list->is_complete ? EXIT_COMPLETE : EXIT_PARTIAL;
}

/* The options' servers, and with --fetch the variable's, whose words `*text` then holds. The caller
 * frees both. */
static const char **list_servers(const struct arguments *arguments, char **text, size_t *count)
{
    const char **servers = option_values(arguments, "symbol-server", count);
    const char *given = option_given(arguments, "fetch") ? getenv("CLRPEEK_SYMBOL_SERVERS") : NULL;
    *text = format_text("%s", given ? given : "");
    char *rest;
    for (char *word = *text; (word = strtok_r(word, " \t\r\n", &rest)); word = NULL) {
        servers = (const char **)reallocate((void *)servers, *count + 1, sizeof(*servers));
        servers[(*count)++] = word;
    }
    return servers;
}

static enum exit_code fetch(const struct arguments *arguments,
                            const struct clrpeek_target_options *options,
                            const struct clrpeek_files **list)
{
    struct clrpeek_fetch_options fetching = {.size = sizeof(fetching), .progress = progress_report};
    if (!option_number(arguments, "timeout", &fetching.stall_seconds))
        return EXIT_USAGE;
    if (is_process_id(arguments->operands[0])) {
        report_error("symbol servers are asked only for the files of a core");
        return EXIT_USAGE;
    }
    char *text;
    const char **servers = list_servers(arguments, &text, &fetching.server_count);
    fetching.servers = servers;
    struct clrpeek_error error;
    progress_begin();
    enum clrpeek_status status =
        clrpeek_files_fetch(arguments->operands[0], options, &fetching, list, &error);
    progress_end();
    free((void *)servers);
    free(text);
    if (!status)
        return EXIT_COMPLETE;
    report_error("%s", fetching.server_count
                           ? error.message
                           : "--fetch needs the servers' URLs in CLRPEEK_SYMBOL_SERVERS");
    return status == CLRPEEK_INVALID ? EXIT_USAGE : EXIT_NO_ANSWER;
}

static enum exit_code look(const char *name, const struct clrpeek_target_options *options,
                           const struct clrpeek_files **list)
{
    struct clrpeek_error error;
    int32_t pid;
    if (is_process_id(name) ? !parse_process_id(name, &pid, &error) ||
                                  clrpeek_files_of_process(pid, options, list, &error)
                            : clrpeek_files_of_core(name, options, list, &error)) {
        report_error("%s", error.message);
        return EXIT_NO_ANSWER;
    }
    return EXIT_COMPLETE;
}

static enum exit_code run(const struct arguments *arguments)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (option_given(arguments, "debuginfod") && !(servers && *servers)) {
        report_error("--debuginfod needs the servers' addresses in DEBUGINFOD_URLS");
        return EXIT_USAGE;
    }
    struct clrpeek_target_options options = {.size = sizeof(options),
                                             .sysroot = option_value(arguments, "sysroot")};
    const char **folders = option_values(arguments, "symbols", &options.symbol_folder_count);
    options.symbol_folders = folders;
    struct listing listing = {.fetches = option_given(arguments, "symbol-server") ||
                                         option_given(arguments, "fetch")};
    enum exit_code code = listing.fetches ? fetch(arguments, &options, &listing.list)
                                          : look(arguments->operands[0], &options, &listing.list);
    free((void *)folders);
    if (code != EXIT_COMPLETE)
        return code;
    listing.debug_files = allocate(listing.list->file_count, sizeof(*listing.debug_files));
    code = answer(&listing, arguments);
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
            {"symbols", "DIR", "also look for PDBs and a core's files here", 0},
            {"symbol-server", "URL", "fetch a core's missing binaries and PDBs; may be repeated",
             0},
            {"fetch", NULL, "the same, from the URLs in CLRPEEK_SYMBOL_SERVERS", 0},
            {"timeout", "SECONDS", "give up a server that is silent for so long (default 30)", 0},
            {"debuginfod", NULL, "download native debug files from DEBUGINFOD_URLS", 0},
            COMMAND_LINE_OPTION,
            {0},
        },
    .run = run,
};
