/* One side of a diff: a heap's totals by type, copied from a census or read from saved JSON. */
#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "diagnosis/diagnosis.h"

/* No heap is larger, and so no sum or difference can overflow. */
static const json_int_t AMOUNT_MAX = INT64_C(1) << 60;

enum {
    SCHEMA = 1
};

struct summary {
    struct clrpeek_summary record;
    const struct clrpeek_summary_type **types;
    struct clrpeek_footprint footprint;
    struct cp_arena arena;
    struct cp_notes notes;
    bool failed; /* memory ran out */
};

void cp_summary_free(const struct clrpeek_summary *summary)
{
    if (!summary)
        return;
    struct summary *whole = CP_CONTAINER_OF(summary, struct summary, record);
    cp_arena_deinit(&whole->arena);
    cp_notes_deinit(&whole->notes);
    free(whole);
}

/* NULL if memory runs out. */
static struct summary *begin(uint64_t count, uint64_t bytes, size_t type_count)
{
    struct summary *summary = calloc(1, sizeof(*summary));
    if (!summary)
        return NULL;
    summary->types = cp_arena_alloc(&summary->arena, type_count + 1, sizeof(*summary->types));
    summary->failed = !summary->types;
    summary->record = (struct clrpeek_summary){
        .count = count, .bytes = bytes, .types = summary->types, .lists_every_type = true};
    return summary;
}

static void add_type(struct summary *summary, const char *name, uint64_t count, uint64_t bytes)
{
    struct clrpeek_summary_type type = {cp_arena_strdup(&summary->arena, name), count, bytes};
    const struct clrpeek_summary_type *kept = cp_arena_copy(&summary->arena, &type, sizeof(type));
    summary->failed |= !type.name || !kept;
    if (!summary->failed)
        summary->types[summary->record.type_count++] = kept;
}

static cp_status finish(struct summary *summary, const struct clrpeek_summary **result,
                        struct clrpeek_error *error)
{
    summary->record.complete = !summary->notes.gaps;
    summary->record.diagnostics = summary->notes.diagnostics.items;
    summary->record.diagnostic_count = summary->notes.diagnostics.count;
    /* A gap without its note is one that could not be stored. */
    if (summary->failed || (summary->notes.gaps && !summary->notes.diagnostics.count)) {
        cp_summary_free(&summary->record);
        return cp_fail_no_memory(error);
    }
    *result = &summary->record;
    return CLRPEEK_OK;
}

cp_status cp_summary_make(const struct clrpeek_census *census,
                          const struct clrpeek_footprint *footprint, const struct cp_notes *notes,
                          const struct clrpeek_summary **summary, struct clrpeek_error *error)
{
    struct summary *made = begin(census->count, census->bytes, census->type_count);
    if (!made)
        return cp_fail_no_memory(error);
    for (size_t i = 0; i < census->type_count; i++)
        add_type(made, census->types[i]->name, census->types[i]->count, census->types[i]->bytes);
    if (footprint) {
        made->footprint = *footprint;
        made->record.footprint = &made->footprint;
    }
    cp_notes_merge(&made->notes, notes);
    return finish(made, summary, error);
}

/* ---- A saved answer ---- */

/* False unless the member is a number that a heap could have. */
static bool read_amount(const json_t *object, const char *name, uint64_t *amount)
{
    const json_t *member = json_object_get(object, name);
    json_int_t value = json_integer_value(member);
    *amount = (uint64_t)value;
    return json_is_integer(member) && value >= 0 && value <= AMOUNT_MAX;
}

static bool read_types(struct summary *summary, const json_t *types)
{
    uint64_t all_count = 0, all_bytes = 0;
    for (size_t i = 0; i < json_array_size(types); i++) {
        const json_t *type = json_array_get(types, i);
        const char *name = json_string_value(json_object_get(type, "name"));
        uint64_t count, bytes;
        if (!name || !read_amount(type, "count", &count) || !read_amount(type, "bytes", &bytes))
            return false;
        all_count += count;
        all_bytes += bytes;
        if (cp_max(all_count, all_bytes) > (uint64_t)AMOUNT_MAX)
            return false;
        add_type(summary, name, count, bytes);
    }
    summary->record.lists_every_type = all_bytes >= summary->record.bytes;
    return true;
}

static bool read_footprint(const json_t *memory, struct clrpeek_footprint *footprint)
{
    const char *measure = json_string_value(json_object_get(memory, "measure"));
    footprint->is_resident = measure && strcmp(measure, "resident") == 0;
    return measure && (footprint->is_resident || strcmp(measure, "mapped") == 0) &&
           read_amount(memory, "total", &footprint->total) &&
           read_amount(memory, "gc_heap", &footprint->gc_heap) &&
           read_amount(memory, "code", &footprint->code) &&
           read_amount(memory, "stacks", &footprint->stacks) &&
           read_amount(memory, "files", &footprint->files) &&
           read_amount(memory, "native", &footprint->native);
}

static void read_warnings(struct summary *summary, const json_t *answer)
{
    struct cp_notes *notes = &summary->notes;
    const json_t *warnings = json_object_get(answer, "warnings");
    bool is_complete = json_is_true(json_object_get(answer, "complete"));
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *text = json_string_value(json_array_get(warnings, i));
        /* A saved answer need not have codes. */
        const json_t *diagnostic = json_array_get(json_object_get(answer, "diagnostics"), i);
        const char *code = json_string_value(json_object_get(diagnostic, "code"));
        if (text && is_complete)
            cp_note_warning(notes, cp_code_named(code, CP_REMARK), "%s", text);
        else if (text)
            cp_note_gap(notes, cp_code_named(code, CP_PART_MISSING), "%s", text);
    }
    if (!summary->record.lists_every_type)
        cp_note_gap(notes, CP_PART_MISSING,
                    "it was saved with --top, so its smaller types count as 0");
    if (!is_complete && !notes->gaps)
        cp_note_gap(notes, CP_PART_MISSING, "it is a partial answer");
}

static void keep_target(struct summary *summary, const json_t *target)
{
    if (!json_is_object(target))
        return;
    CP_AUTO_FREE char *text = json_dumps(target, JSON_COMPACT);
    summary->record.saved_target = text ? cp_arena_strdup(&summary->arena, text) : NULL;
    summary->failed |= !summary->record.saved_target;
}

static cp_status refuse(const char *name, struct clrpeek_error *error)
{
    return cp_fail(error, CLRPEEK_UNSUPPORTED,
                   "%s is JSON, but not what this version's `heap --json` prints", name);
}

static cp_status read_answer(const json_t *answer, const char *name,
                             const struct clrpeek_summary **summary, struct clrpeek_error *error)
{
    const json_t *types = json_object_get(answer, "types");
    uint64_t count, bytes;
    if (json_integer_value(json_object_get(answer, "schema")) != SCHEMA || !json_is_array(types) ||
        !json_is_array(json_object_get(answer, "warnings")) ||
        !read_amount(answer, "objects", &count) || !read_amount(answer, "bytes", &bytes))
        return refuse(name, error);

    struct summary *made = begin(count, bytes, json_array_size(types));
    if (!made)
        return cp_fail_no_memory(error);
    if (!read_types(made, types)) {
        cp_summary_free(&made->record);
        return refuse(name, error);
    }
    if (read_footprint(json_object_get(answer, "memory"), &made->footprint))
        made->record.footprint = &made->footprint;
    read_warnings(made, answer);
    keep_target(made, json_object_get(answer, "target"));
    return finish(made, summary, error);
}

struct input {
    int fd;
    int failure; /* an errno */
    bool has_begun, is_utf16;
};

/* Fills the buffer as far as the file goes, so that the first call sees a whole byte order mark. */
static size_t read_input(void *buffer, size_t size, void *context)
{
    static const char UTF8_MARK[] = {'\xef', '\xbb', '\xbf'};
    struct input *input = context;
    uint8_t *bytes = buffer;
    size_t done = 0;
    for (ssize_t count = 1; done < size && count && !input->failure;) {
        count = read(input->fd, bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            input->failure = errno;
        done += count > 0 ? (size_t)count : 0;
    }
    if (!input->has_begun && done) {
        input->is_utf16 = bytes[0] == 0xfe || bytes[0] == 0xff;
        if (done >= sizeof(UTF8_MARK) && memcmp(bytes, UTF8_MARK, sizeof(UTF8_MARK)) == 0)
            memset(bytes, ' ', sizeof(UTF8_MARK));
    }
    input->has_begun = true;
    return done;
}

cp_status cp_summary_load(int fd, const char *name, const struct clrpeek_summary **summary,
                          struct clrpeek_error *error)
{
    struct input input = {.fd = fd};
    json_error_t why;
    json_auto_t *answer = json_load_callback(read_input, &input, 0, &why);
    if (input.failure) {
        errno = input.failure;
        return cp_fail_errno(error, "cannot read %s", name);
    }
    if (input.is_utf16)
        return cp_fail(error, CLRPEEK_CORRUPT,
                       "%s is UTF-16; convert it with `iconv -f utf-16 -t utf-8`", name);
    if (!answer)
        return cp_fail(error, CLRPEEK_CORRUPT,
                       "%s is neither a core nor the JSON that `heap --json` prints: line %d: %s",
                       name, why.line, why.text);
    return read_answer(answer, name, summary, error);
}
