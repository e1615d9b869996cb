#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    NOTE_SIZE = 1024
};

static const struct {
    const char *name;
    enum cp_domain domain;
    const char *domain_name;
} CODES[] = {
    [CP_CORE_INCOMPLETE] = {"core_incomplete", CP_DOMAIN_TARGET, "target"},
    [CP_FILE_UNUSABLE] = {"file_unusable", CP_DOMAIN_TARGET, "target"},
    [CP_FILE_UNVERIFIED] = {"file_unverified", CP_DOMAIN_TARGET, "target"},
    [CP_FILE_CHANGED] = {"file_changed", CP_DOMAIN_TARGET, "target"},
    [CP_TARGET_EXITED] = {"target_exited", CP_DOMAIN_TARGET, "target"},
    [CP_TARGET_RESUMED] = {"target_resumed", CP_DOMAIN_TARGET, "target"},
    [CP_OUT_OF_MEMORY] = {"out_of_memory", CP_DOMAIN_TARGET, "target"},
    [CP_THREADS_MISSING] = {"threads_missing", CP_DOMAIN_THREADS, "threads"},
    [CP_STACK_PARTIAL] = {"stack_partial", CP_DOMAIN_STACKS, "stacks"},
    [CP_NAMES_MISSING] = {"names_missing", CP_DOMAIN_NAMES, "names"},
    [CP_LINES_MISSING] = {"lines_missing", CP_DOMAIN_LINES, "lines"},
    [CP_PACKAGE_LINES_MISSING] = {"package_lines_missing", CP_DOMAIN_LINES, "lines"},
    [CP_METHODS_MISSING] = {"methods_missing", CP_DOMAIN_METHODS, "methods"},
    [CP_HEAP_DAMAGED] = {"heap_damaged", CP_DOMAIN_HEAP, "heap"},
    [CP_HEAP_UNREADABLE] = {"heap_unreadable", CP_DOMAIN_HEAP, "heap"},
    [CP_HEAP_BUSY] = {"heap_busy", CP_DOMAIN_HEAP, "heap"},
    [CP_HEAP_CHANGED] = {"heap_changed", CP_DOMAIN_HEAP, "heap"},
    [CP_ROOTS_MISSING] = {"roots_missing", CP_DOMAIN_ROOTS, "roots"},
    [CP_VALUES_MISSING] = {"values_missing", CP_DOMAIN_VALUES, "values"},
    [CP_FIELD_MISSING] = {"field_missing", CP_DOMAIN_VALUES, "values"},
    [CP_WAITS_UNKNOWN] = {"waits_unknown", CP_DOMAIN_WAITS, "waits"},
    [CP_SAMPLES_LOST] = {"samples_lost", CP_DOMAIN_SAMPLES, "samples"},
    [CP_PROCESSES_MISSING] = {"processes_missing", CP_DOMAIN_ANSWER, "answer"},
    [CP_PART_MISSING] = {"part_missing", CP_DOMAIN_ANSWER, "answer"},
    [CP_LIMIT_REACHED] = {"limit_reached", CP_DOMAIN_ANSWER, "answer"},
    [CP_UNCERTAIN] = {"uncertain", CP_DOMAIN_ANSWER, "answer"},
    [CP_UNSUPPORTED] = {"unsupported", CP_DOMAIN_ANSWER, "answer"},
    [CP_REMARK] = {"remark", CP_DOMAIN_ANSWER, "answer"},
};

_Static_assert(CP_COUNT_OF(CODES) == CP_CODE_COUNT && CP_NOTES_MAX < UINT8_MAX, "see cp_notes");

static const char OVERFLOW[] = "more warnings were left out";

struct cp_kept_notes {
    unsigned gaps;
    uint64_t hole;
    size_t count;
    struct clrpeek_diagnostic diagnostics[];
};

enum cp_code cp_code_named(const char *name, enum cp_code otherwise)
{
    for (size_t code = 0; name && code < CP_COUNT_OF(CODES); code++) {
        if (strcmp(CODES[code].name, name) == 0)
            return (enum cp_code)code;
    }
    return otherwise;
}

static struct clrpeek_diagnostic diagnostic_of(enum cp_code code, const char *text)
{
    return (struct clrpeek_diagnostic){
        .code = CODES[code].name, .domain = CODES[code].domain_name, .text = text};
}

/* Two scans of one heap may count a few bytes more or less, and that is no news. */
static const char *after_count(const char *text)
{
    return text + strspn(text, "0123456789");
}

static size_t rank_of(const struct clrpeek_diagnostic *note)
{
    size_t code = 0;
    while (CODES[code].name != note->code)
        code++;
    return code;
}

static bool is_overflow(const struct clrpeek_diagnostic *note)
{
    return note->code == CODES[CP_LIMIT_REACHED].name && strcmp(note->text, OVERFLOW) == 0;
}

/* The place of the note that gives way when there are too many, or the count if it is `extra`. That
 * is the last, by its text, of the code that has most. So a flood of one code hides no other, and
 * those that stay are the same in whatever order they came. */
static size_t least_wanted(const struct cp_notes *notes, const struct clrpeek_diagnostic *extra)
{
    size_t most = rank_of(extra);
    for (size_t code = 0; code < CP_CODE_COUNT; code++) {
        unsigned count = notes->counts[code], highest = notes->counts[most];
        if (count > highest || (count == highest && code > most))
            most = code;
    }
    size_t place = notes->diagnostics.count;
    const struct clrpeek_diagnostic *last = most == rank_of(extra) ? extra : NULL;
    for (size_t i = 0; i < notes->diagnostics.count; i++) {
        const struct clrpeek_diagnostic *note = notes->diagnostics.items[i];
        if (note->code == CODES[most].name && !is_overflow(note) &&
            (!last || strcmp(after_count(note->text), after_count(last->text)) > 0)) {
            last = note;
            place = i;
        }
    }
    return place;
}

/* `place` may be just past the end. */
static bool put(struct cp_notes *notes, size_t place, uint64_t key, struct clrpeek_diagnostic note)
{
    note.text = cp_arena_strdup(&notes->arena, note.text);
    struct clrpeek_diagnostic *kept =
        note.text ? cp_arena_copy(&notes->arena, &note, sizeof(note)) : NULL;
    if (!kept || !cp_vector_reserve(&notes->texts, place + 1) ||
        !cp_vector_reserve(&notes->diagnostics, place + 1) ||
        !cp_map_put(&notes->seen, key, kept)) {
        notes->gaps |= CODES[CP_OUT_OF_MEMORY].domain;
        return false;
    }
    notes->diagnostics.items[place] = kept;
    notes->texts.items[place] = note.text;
    notes->texts.count = notes->diagnostics.count = cp_max(notes->diagnostics.count, place + 1);
    return true;
}

static void add(struct cp_notes *notes, struct clrpeek_diagnostic note)
{
    const char *words = after_count(note.text);
    uint64_t key = cp_hash_bytes(words, strlen(words));
    struct clrpeek_diagnostic *kept = cp_map_get(&notes->seen, key);
    if (kept && strcmp(after_count(kept->text), words) == 0) {
        /* The lowest address stands for all, whichever came first. */
        if (note.address && (!kept->address || note.address < kept->address))
            kept->address = note.address;
        kept->is_gap |= note.is_gap;
        return;
    }
    if (is_overflow(&note)) {
        put(notes, notes->diagnostics.count, key, note);
        return;
    }
    notes->counts[rank_of(&note)]++;
    if (notes->kept_count < CP_NOTES_MAX) {
        notes->kept_count++;
        put(notes, notes->diagnostics.count, key, note);
        return;
    }
    size_t place = least_wanted(notes, &note);
    struct clrpeek_diagnostic *dropped =
        place < notes->diagnostics.count
            ? (struct clrpeek_diagnostic *)notes->diagnostics.items[place]
            : &note;
    notes->counts[rank_of(dropped)]--;
    struct clrpeek_diagnostic overflow = diagnostic_of(CP_LIMIT_REACHED, OVERFLOW);
    overflow.is_gap = dropped->is_gap;
    if (dropped != &note && put(notes, place, key, note))
        dropped->text = ""; /* so that no repeat is taken for one that was kept */
    add(notes, overflow);
}

void cp_note_warning(struct cp_notes *notes, enum cp_code code, const char *format, ...)
{
    char text[NOTE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    add(notes, diagnostic_of(code, text));
}

void cp_note_gap_at(struct cp_notes *notes, enum cp_code code, uint64_t address, const char *format,
                    ...)
{
    char text[NOTE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    struct clrpeek_diagnostic note = diagnostic_of(code, text);
    note.address = address;
    note.is_gap = true;
    notes->gaps |= CODES[code].domain;
    add(notes, note);
}

void cp_note_failure(struct cp_notes *notes, enum cp_code code, const struct clrpeek_error *error)
{
    cp_note_gap_at(notes, code, error->address, "%s", error->message);
}

void cp_note_out_of_memory(struct cp_notes *notes)
{
    cp_note_gap(notes, CP_OUT_OF_MEMORY,
                "memory ran out, so any part of the answer may be missing");
}

void cp_notes_merge(struct cp_notes *notes, const struct cp_notes *more)
{
    notes->gaps |= more->gaps;
    CP_FOR_EACH(note, &more->diagnostics)
        add(notes, **note);
}

void cp_notes_merge_gaps(struct cp_notes *notes, const struct cp_notes *more)
{
    notes->gaps |= more->gaps;
    CP_FOR_EACH(note, &more->diagnostics) {
        if ((*note)->is_gap)
            add(notes, **note);
    }
}

void cp_notes_merge_except(struct cp_notes *notes, const struct cp_notes *more, enum cp_code code)
{
    notes->gaps |= more->gaps & ~(unsigned)CODES[code].domain;
    CP_FOR_EACH(note, &more->diagnostics) {
        if ((*note)->code == CODES[code].name)
            continue;
        notes->gaps |= (*note)->is_gap ? CODES[rank_of(*note)].domain : 0;
        add(notes, **note);
    }
}

void cp_notes_merge_as_warnings(struct cp_notes *notes, const struct cp_notes *more)
{
    CP_FOR_EACH(note, &more->diagnostics) {
        struct clrpeek_diagnostic warning = **note;
        warning.is_gap = false;
        add(notes, warning);
    }
}

void cp_notes_escalate(struct cp_notes *notes, enum cp_code code)
{
    notes->gaps |= CODES[code].domain;
    CP_FOR_EACH(note, &notes->diagnostics) {
        if ((*note)->code == CODES[code].name)
            ((struct clrpeek_diagnostic *)*note)->is_gap = true;
    }
}

static int compare_notes(const void *a, const void *b)
{
    const struct clrpeek_diagnostic *const *left = a, *const *right = b;
    size_t left_rank = rank_of(*left), right_rank = rank_of(*right);
    if (left_rank != right_rank)
        return left_rank < right_rank ? -1 : 1;
    return strcmp((*left)->text, (*right)->text);
}

void cp_notes_sort(struct cp_notes *notes)
{
    cp_vector_sort(&notes->diagnostics, compare_notes);
    for (size_t i = 0; i < notes->texts.count; i++)
        notes->texts.items[i] = notes->diagnostics.items[i]->text;
}

void cp_notes_deinit(struct cp_notes *notes)
{
    cp_vector_deinit(&notes->diagnostics);
    cp_vector_deinit(&notes->texts);
    cp_map_deinit(&notes->seen);
    cp_arena_deinit(&notes->arena);
    *notes = (struct cp_notes){0};
}

const struct cp_kept_notes *cp_notes_keep(const struct cp_notes *notes, struct cp_arena *arena)
{
    size_t count = notes->diagnostics.count;
    if (!count && !notes->gaps && !notes->hole)
        return NULL;
    struct cp_kept_notes *kept =
        cp_arena_alloc(arena, 1, sizeof(*kept) + count * sizeof(*kept->diagnostics));
    if (!kept)
        return NULL;
    kept->gaps = notes->gaps;
    kept->hole = notes->hole;
    CP_FOR_EACH(each, &notes->diagnostics) {
        struct clrpeek_diagnostic note = **each;
        note.text = cp_arena_strdup(arena, note.text);
        if (note.text)
            kept->diagnostics[kept->count++] = note;
    }
    return kept;
}

uint64_t cp_notes_replay(struct cp_notes *notes, const struct cp_kept_notes *kept)
{
    if (!kept)
        return 0;
    notes->gaps |= kept->gaps;
    for (size_t i = 0; i < kept->count; i++)
        add(notes, kept->diagnostics[i]);
    return kept->hole;
}
