/* One side of a diff: a heap's totals by type and by holder, copied from a snapshot's answers or
 * read from saved JSON. */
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
    struct clrpeek_summary_type **types;
    struct clrpeek_holders holders;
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
        .count = count,
        .bytes = bytes,
        .types = (const struct clrpeek_summary_type *const *)summary->types,
        .lists_every_type = true};
    return summary;
}

/* Each of these gives NULL if memory runs out, which the summary remembers. */
static void *keep(struct summary *summary, const void *record, size_t size)
{
    void *kept = cp_arena_copy(&summary->arena, record, size);
    summary->failed |= !kept;
    return kept;
}

static const char *keep_text(struct summary *summary, const char *text)
{
    return text ? keep(summary, text, strlen(text) + 1) : NULL;
}

static void *new_list(struct summary *summary, size_t count)
{
    void *list = cp_arena_alloc(&summary->arena, count + 1, sizeof(void *));
    summary->failed |= !list;
    return list;
}

static void add_type(struct summary *summary, struct clrpeek_summary_type type)
{
    type.name = keep_text(summary, type.name);
    struct clrpeek_summary_type *kept = keep(summary, &type, sizeof(type));
    if (!summary->failed)
        summary->types[summary->record.type_count++] = kept;
}

static const struct clrpeek_held *keep_held(struct summary *summary, struct clrpeek_held held)
{
    held.type = keep_text(summary, held.type);
    summary->holders.live_count += held.count;
    summary->holders.live_bytes += held.bytes;
    return keep(summary, &held, sizeof(held));
}

/* Its list of types is the summary's already. */
static const struct clrpeek_holder *keep_holder(struct summary *summary,
                                                struct clrpeek_holder holder)
{
    holder.path = keep_text(summary, holder.path);
    holder.owner = keep_text(summary, holder.owner);
    holder.within = keep_text(summary, holder.within);
    return keep(summary, &holder, sizeof(holder));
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

/* ---- A snapshot's answers ---- */

static void copy_holders(struct summary *summary, const struct clrpeek_holders *holders)
{
    const struct clrpeek_holder **list = new_list(summary, holders->holder_count);
    for (size_t i = 0; !summary->failed && i < holders->holder_count; i++) {
        struct clrpeek_holder holder = *holders->holders[i];
        const struct clrpeek_held **types = new_list(summary, holder.type_count);
        for (size_t j = 0; types && j < holder.type_count; j++)
            types[j] = keep_held(summary, *holder.types[j]);
        holder.types = types;
        list[i] = keep_holder(summary, holder);
    }
    summary->holders = *holders;
    summary->holders.holders = list;
    summary->record.holders = &summary->holders;
}

static int compare_names(const void *a, const void *b)
{
    const struct clrpeek_summary_type *left = *(void *const *)a, *right = *(void *const *)b;
    return strcmp(left->name, right->name);
}

/* Each live object has one holder, and the census has each name once. */
static void add_up_live(struct summary *summary)
{
    size_t count = summary->record.type_count;
    struct clrpeek_summary_type **by_name =
        keep(summary, summary->types, (count + 1) * sizeof(*by_name));
    if (summary->failed)
        return;
    qsort(by_name, count, sizeof(*by_name), compare_names);
    for (size_t i = 0; i < summary->holders.holder_count; i++) {
        const struct clrpeek_holder *holder = summary->holders.holders[i];
        for (size_t j = 0; j < holder->type_count; j++) {
            const struct clrpeek_held *held = holder->types[j];
            const struct clrpeek_summary_type *wanted =
                &(struct clrpeek_summary_type){.name = held->type};
            struct clrpeek_summary_type **found =
                bsearch(&wanted, by_name, count, sizeof(*by_name), compare_names);
            if (found) {
                (*found)->live_count += held->count;
                (*found)->live_bytes += held->bytes;
            }
        }
    }
    summary->record.knows_live = true;
    summary->record.live_count = summary->holders.live_count;
    summary->record.live_bytes = summary->holders.live_bytes;
}

cp_status cp_summary_make(const struct clrpeek_census *census,
                          const struct clrpeek_holders *holders,
                          const struct clrpeek_footprint *footprint, const struct cp_notes *notes,
                          const struct clrpeek_summary **summary, struct clrpeek_error *error)
{
    struct summary *made = begin(census->count, census->bytes, census->type_count);
    if (!made)
        return cp_fail_no_memory(error);
    for (size_t i = 0; i < census->type_count; i++) {
        const struct clrpeek_type_total *type = census->types[i];
        add_type(made,
                 (struct clrpeek_summary_type){type->name, type->count, .bytes = type->bytes});
    }
    if (holders && !made->failed) {
        copy_holders(made, holders);
        add_up_live(made);
    }
    if (footprint) {
        made->footprint = *footprint;
        made->record.footprint = &made->footprint;
    }
    /* Both codes come here only of the lines of frames that hold roots, and no holder has one. */
    CP_CLEANUP(cp_notes_deinit) struct cp_notes certain = {0};
    cp_notes_merge_except(&certain, notes, CP_UNCERTAIN);
    cp_notes_merge_except(&made->notes, &certain, CP_LINES_MISSING);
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

/* A part of `whole` that may be absent, and is then 0. */
static bool read_part(const json_t *object, const char *name, uint64_t whole, uint64_t *amount)
{
    bool is_sound = read_amount(object, name, amount) || !json_object_get(object, name);
    return is_sound && *amount <= whole;
}

static const char *read_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static bool read_types(struct summary *summary, const json_t *types)
{
    uint64_t all_count = 0, all_bytes = 0, all_live_bytes = 0;
    for (size_t i = 0; i < json_array_size(types); i++) {
        const json_t *saved = json_array_get(types, i);
        struct clrpeek_summary_type type = {.name = read_text(saved, "name")};
        if (!type.name || !read_amount(saved, "count", &type.count) ||
            !read_amount(saved, "bytes", &type.bytes) ||
            !read_part(saved, "live_count", AMOUNT_MAX, &type.live_count) ||
            !read_part(saved, "live_bytes", AMOUNT_MAX, &type.live_bytes))
            return false;
        all_count += cp_max(type.count, type.live_count);
        all_bytes += type.bytes;
        all_live_bytes += type.live_bytes;
        if (cp_max(all_count, cp_max(all_bytes, all_live_bytes)) > (uint64_t)AMOUNT_MAX)
            return false;
        add_type(summary, type);
    }
    summary->record.lists_every_type = all_bytes >= summary->record.bytes;
    return true;
}

/* Only `heap --retained` saves them. */
static bool read_live(struct summary *summary, const json_t *live)
{
    struct clrpeek_summary *record = &summary->record;
    record->knows_live = live != NULL;
    return !live || (read_amount(live, "count", &record->live_count) &&
                     read_amount(live, "bytes", &record->live_bytes));
}

static bool read_held(struct summary *summary, const json_t *saved,
                      const struct clrpeek_held **kept)
{
    struct clrpeek_held held = {.type = read_text(saved, "name"),
                                .is_users = json_is_true(json_object_get(saved, "user"))};
    if (!held.type || !read_amount(saved, "count", &held.count) ||
        !read_amount(saved, "bytes", &held.bytes) ||
        !read_part(saved, "shared_count", held.count, &held.shared_count) ||
        !read_part(saved, "shared_bytes", held.bytes, &held.shared_bytes))
        return false;
    *kept = keep_held(summary, held);
    return cp_max(summary->holders.live_count, summary->holders.live_bytes) <= (uint64_t)AMOUNT_MAX;
}

static bool read_holder(struct summary *summary, const json_t *saved,
                        const struct clrpeek_holder **kept)
{
    const json_t *saved_types = json_object_get(saved, "types");
    const struct clrpeek_held **types = new_list(summary, json_array_size(saved_types));
    struct clrpeek_holder holder = {read_text(saved, "path"), read_text(saved, "owner"),
                                    read_text(saved, "within"), types,
                                    json_array_size(saved_types)};
    bool is_sound = holder.path && json_is_array(saved_types);
    for (size_t i = 0; is_sound && types && i < holder.type_count; i++)
        is_sound = read_held(summary, json_array_get(saved_types, i), &types[i]);
    *kept = keep_holder(summary, holder);
    return is_sound;
}

static bool read_holders(struct summary *summary, const json_t *answer)
{
    const json_t *saved = json_object_get(answer, "holders");
    if (!saved)
        return true;
    const struct clrpeek_holder **list = new_list(summary, json_array_size(saved));
    bool is_sound = json_is_array(saved) && summary->record.knows_live;
    for (size_t i = 0; is_sound && list && i < json_array_size(saved); i++)
        is_sound = read_holder(summary, json_array_get(saved, i), &list[i]);
    summary->holders.holders = list;
    summary->holders.holder_count = json_array_size(saved);
    summary->holders.may_lack_objects = json_is_true(json_object_get(answer, "holders_uncertain"));
    summary->record.holders = &summary->holders;
    return is_sound;
}

static bool read_footprint(const json_t *memory, struct clrpeek_footprint *footprint)
{
    const char *measure = read_text(memory, "measure");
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
        const char *code = read_text(diagnostic, "code");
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
    if (!read_types(made, types) || !read_live(made, json_object_get(answer, "live")) ||
        !read_holders(made, answer)) {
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
