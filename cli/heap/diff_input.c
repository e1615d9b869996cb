#include "heap/diff_input.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/progress.h"
#include "common/terminal.h"
#include "heap/heap_report.h"

/* No heap is larger, and so no sum or difference can overflow. */
static const int64_t AMOUNT_MAX = INT64_C(1) << 60;

static json_t *answer_of(struct inspection *inspection, const struct clrpeek_census *census)
{
    const struct clrpeek_footprint *footprint;
    json_t *answer = json_object(), *types = json_array(), *warnings = json_array();
    if (clrpeek_footprint_measure(inspection->snapshot, NULL, &footprint, NULL) == CLRPEEK_OK)
        put(answer, "memory", footprint_value(footprint));
    for (size_t i = 0; i < census->type_count; i++) {
        const struct clrpeek_type_total *type = census->types[i];
        json_array_append_new(types, tally_value(type->name, type->count, type->bytes));
    }
    const struct clrpeek_snapshot_info *info = clrpeek_snapshot_describe(inspection->snapshot);
    for (size_t i = 0; i < info->warning_count; i++)
        json_array_append_new(warnings, text_value(info->warnings[i]));
    put(answer, "complete", json_boolean(info->complete));
    put(answer, "warnings", warnings);
    put(answer, "target", target_value(inspection->info, info));
    put(answer, "objects", number_value(census->count));
    put(answer, "bytes", number_value(census->bytes));
    put(answer, "types", types);
    return answer;
}

static json_t *read_target(const struct arguments *arguments, const char *name,
                           enum exit_code *failure)
{
    struct inspection inspection;
    const struct clrpeek_heap_options options = {sizeof(options), CLRPEEK_HEAP_RESUME};
    const struct clrpeek_census *census;
    if (!inspection_open(&inspection, arguments, name) ||
        !inspection_hold(&inspection, arguments) ||
        clrpeek_heap_census(inspection.snapshot, &options, &census, &inspection.error)) {
        *failure = inspection_fail(&inspection);
        return NULL;
    }
    json_t *answer = answer_of(&inspection, census);
    clrpeek_target_close(inspection.target);
    progress_end();
    return answer;
}

static bool is_amount(const json_t *object, const char *name)
{
    return json_is_integer(json_object_get(object, name)) && member_number(object, name) >= 0 &&
           member_number(object, name) <= AMOUNT_MAX;
}

/* The bytes in its types, or -1 if it is no answer of `heap`. */
static int64_t sum_types(const json_t *answer)
{
    const json_t *types = json_object_get(answer, "types"), *type;
    if (!json_is_array(types) || !is_amount(answer, "objects") || !is_amount(answer, "bytes") ||
        !json_is_array(json_object_get(answer, "warnings")))
        return -1;
    int64_t count = 0, bytes = 0;
    size_t i;
    json_array_foreach(types, i, type) {
        if (!json_is_string(json_object_get(type, "name")) || !is_amount(type, "count") ||
            !is_amount(type, "bytes") || (count += member_number(type, "count")) > AMOUNT_MAX ||
            (bytes += member_number(type, "bytes")) > AMOUNT_MAX)
            return -1;
    }
    return bytes;
}

static json_t *parse_saved(FILE *file, const char *name)
{
    int first = getc(file);
    if (first == 0xfe || first == 0xff) {
        report_error("%s is UTF-16; convert it with `iconv -f utf-16 -t utf-8`", name);
        return NULL;
    }
    if (first != 0xef || getc(file) != 0xbb || getc(file) != 0xbf) /* a byte order mark */
        ungetc(first, file);
    json_error_t error;
    json_t *answer = json_loadf(file, 0, &error);
    if (!answer)
        report_error("%s is neither a core nor the JSON that `heap --json` prints: line %d: %s",
                     name, error.line, error.text);
    return answer;
}

static json_t *read_saved(FILE *file, const char *name)
{
    json_t *answer = parse_saved(file, name);
    if (!answer)
        return NULL;
    int64_t listed = sum_types(answer);
    if (listed < 0 || member_number(answer, "schema") != 1) {
        report_error("%s is JSON, but not what this version's `heap --json` prints", name);
        json_decref(answer);
        return NULL;
    }
    if (listed < member_number(answer, "bytes")) {
        put(answer, "complete", json_false());
        json_array_append_new(
            json_object_get(answer, "warnings"),
            json_string("it was saved with --top, so its smaller types count as 0"));
    }
    put(answer, "saved", json_true());
    return answer;
}

/* Cores, compressed or not, have a NUL among their first bytes; text has one only as UTF-16. */
static bool may_be_core(FILE *file)
{
    struct stat info;
    if (fstat(fileno(file), &info) != 0 || !S_ISREG(info.st_mode))
        return S_ISDIR(info.st_mode);
    uint8_t start[256];
    size_t size = fread(start, 1, sizeof(start), file);
    rewind(file);
    return memchr(start, 0, size) && start[0] != 0xfe && start[0] != 0xff;
}

json_t *diff_input_read(const struct arguments *arguments, const char *name,
                        enum exit_code *failure)
{
    *failure = EXIT_NO_ANSWER;
    if (is_process_id(name))
        return read_target(arguments, name, failure);
    FILE *file = fopen(name, "re");
    if (!file) {
        report_error("cannot open %s: %s", name, strerror(errno));
        return NULL;
    }
    json_t *answer =
        may_be_core(file) ? read_target(arguments, name, failure) : read_saved(file, name);
    fclose(file);
    return answer;
}
