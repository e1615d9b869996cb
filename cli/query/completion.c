#include "query/completion.h"

#include <ctype.h>
#include <string.h>

#include "common/progress.h"
#include "common/terminal.h"
#include "query/commands.h"
#include "query/database.h"
#include "query/tokens.h"

static bool starts_with(const char *name, const char *start)
{
    return strncasecmp(name, start, strlen(start)) == 0;
}

/* What is inserted is then run, so a name from the target with a quote or a control is left out. */
static void add(struct completion *completion, const char *name)
{
    char *escaped = escape_text(name);
    if (strcmp(escaped, name) != 0 || strpbrk(name, "'\"\\")) {
        free(escaped);
        return;
    }
    if (!(completion->count & (completion->count - 1)))
        completion->choices =
            reallocate(completion->choices, 2 * completion->count, sizeof(char *));
    completion->choices[completion->count++] = escaped;
}

static void offer(void *context, const char *name)
{
    struct completion *completion = context;
    if (starts_with(name, completion->typed))
        add(completion, name);
}

/* ---- Names of SQL ---- */

static void offer_words(struct completion *completion, const char *words)
{
    for (struct token word = token_first(words); word.kind; word = token_after(word)) {
        char *text = token_text(word);
        offer(completion, text);
        free(text);
    }
}

static void offer_names(struct completion *completion, struct query_session *session,
                        struct token before)
{
    if (!before.kind) {
        for (const struct command *const *each = PROMPT_COMMANDS; *each; each++)
            offer(completion, (*each)->name);
        offer_words(completion, "create explain help quit select with");
        return;
    }
    if (token_is(before, "from") || token_is(before, "join")) {
        query_names_visit(session, QUERY_TABLES, offer, completion);
        return;
    }
    query_names_visit(session, QUERY_COLUMNS, offer, completion);
    if (token_is(before, "."))
        return;
    query_names_visit(session, QUERY_FUNCTIONS, offer, completion);
    offer_words(completion,
                "between distinct from group having join limit order select union where");
    if (!completion->count)
        query_names_visit(session, QUERY_TABLES, offer, completion);
}

/* ---- Names of the target ---- */

static const struct clrpeek_census *census_of(struct query_session *session)
{
    const struct clrpeek_census *census;
    return clrpeek_heap_census(session->snapshot, NULL, &census, NULL) ? NULL : census;
}

/* By the start of the whole name or, failing that, of the name without its namespace. */
static void offer_types(struct completion *completion, struct query_session *session)
{
    const struct clrpeek_census *census = census_of(session);
    for (size_t i = 0; census && i < census->type_count; i++)
        offer(completion, census->types[i]->name);
    bool has_whole = completion->count;
    for (size_t i = 0; census && !has_whole && i < census->type_count; i++) {
        const char *name = census->types[i]->name, *dot = memrchr(name, '.', strcspn(name, "<"));
        if (dot && starts_with(dot + 1, completion->typed))
            add(completion, name);
    }
    clrpeek_answer_free(census);
}

static void offer_fields_of(struct completion *completion, struct query_session *session,
                            const struct clrpeek_type_total *type)
{
    const struct clrpeek_field_names *fields;
    if (clrpeek_fields_list(session->snapshot, type->id, &fields, NULL))
        return;
    for (size_t i = 0; i < fields->name_count; i++)
        offer(completion, fields->names[i]);
    clrpeek_answer_free(fields);
}

static bool mentions(const char *text, const char *type)
{
    for (const char *found = text; (found = strstr(found, type)); found++) {
        char after = found[strlen(type)];
        if (found > text && strchr("'\".", found[-1]) && after && strchr("'\"", after))
            return true;
    }
    return false;
}

/* Those of the types that the statement names or, if none fits, of all that have instances. */
static void offer_fields(struct completion *completion, struct query_session *session,
                         const char *text, bool is_first_step)
{
    const struct clrpeek_census *census = census_of(session);
    for (size_t i = 0; census && is_first_step && i < census->type_count; i++) {
        if (mentions(text, census->types[i]->name))
            offer_fields_of(completion, session, census->types[i]);
    }
    bool has_named = completion->count;
    for (size_t i = 0;
         census && !has_named && i < census->type_count && !progress_was_interrupted(); i++)
        offer_fields_of(completion, session, census->types[i]);
    if (!has_named)
        offer(completion, "Length");
    clrpeek_answer_free(census);
}

/* ---- The place of the cursor ---- */

struct place {
    struct token first, before, last;
    bool is_in_field; /* the innermost open bracket is that of field() */
};

static struct place find_place(const char *head)
{
    struct place place = {.first = token_first(head)};
    uint64_t brackets = 0; /* a bit for each that is open */
    for (struct token token = place.first; token.kind; token = token_after(token)) {
        if (token_is(token, "("))
            brackets = brackets << 1 | token_is(place.last, "field");
        else if (token_is(token, ")"))
            brackets >>= 1;
        place.before = place.last;
        place.last = token;
    }
    place.is_in_field = brackets & 1;
    return place;
}

static void gather(struct completion *completion, struct query_session *session, const char *text,
                   const char *head)
{
    struct place place = find_place(head);
    const char *end = head + strlen(head);
    if (place.last.is_open && strchr("'\"", *place.last.start)) {
        const char *start = place.last.start + 1, *dot = strrchr(start, '.');
        completion->typed = format_text("%s", place.is_in_field && dot ? dot + 1 : start);
        if (place.is_in_field)
            offer_fields(completion, session, text, !dot);
        else
            offer_types(completion, session);
    } else if (prompt_command_named(place.first) && strchr(place.first.start, ' ')) {
        completion->typed = format_text("%s", strrchr(head, ' ') + 1);
        if (prompt_command_named(place.first)->max_operands > 1)
            offer_types(completion, session);
    } else {
        bool is_in_word =
            place.last.kind == TOKEN_WORD && place.last.start + place.last.length == end;
        completion->typed = format_text("%s", is_in_word ? place.last.start : "");
        offer_names(completion, session, is_in_word ? place.before : place.last);
    }
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort_and_merge(struct completion *completion)
{
    qsort(completion->choices, completion->count, sizeof(char *), compare_texts);
    size_t kept = 1;
    for (size_t i = 1; i < completion->count; i++) {
        if (strcmp(completion->choices[i], completion->choices[kept - 1]) == 0)
            free(completion->choices[i]);
        else
            completion->choices[kept++] = completion->choices[i];
    }
    completion->count = kept;
}

struct completion completion_find(struct query_session *session, const char *text, size_t cursor)
{
    struct completion completion = {0};
    char *head = format_text("%.*s", (int)cursor, text);
    gather(&completion, session, text, head);
    free(head);
    if (!completion.count)
        return completion;
    sort_and_merge(&completion);

    const char *first = completion.choices[0], *last = completion.choices[completion.count - 1];
    size_t shared = 0;
    while (first[shared] && first[shared] == last[shared])
        shared++;
    while (shared && (first[shared] & 0xc0) == 0x80) /* not within a character */
        shared--;
    char *common = format_text("%.*s", (int)shared, first);
    if (strcasestr(common, completion.typed) && strcmp(common, completion.typed) != 0)
        completion.replacement = common;
    else
        free(common);
    return completion;
}

void completion_free(struct completion *completion)
{
    for (size_t i = 0; i < completion->count; i++)
        free(completion->choices[i]);
    free(completion->choices);
    free(completion->typed);
    free(completion->replacement);
}
