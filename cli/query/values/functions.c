/* The functions is_a() and text(). Neither keeps anything for a row. */
#include <string.h>

#include "query/address.h"
#include "query/suggestion.h"
#include "query/values/cells.h"
#include "query/values/values.h"

/* ---- is_a ---- */

/* For one name, for as long as the statement lasts. */
struct test {
    struct test *next;
    char *name;
    const struct clrpeek_type_filter *filter;
    bool is_vouched_for; /* it has matched, or the heap has been searched for it */
};

struct tests {
    struct query_session *session;
    struct test *recent; /* the latest first */
};

static void free_tests_from(struct test *test)
{
    for (struct test *next; test; test = next) {
        next = test->next;
        clrpeek_answer_free(test->filter);
        free(test->name);
        free(test);
    }
}

static void release_tests(void *context)
{
    struct tests *tests = context;
    free_tests_from(tests->recent);
    free(tests);
}

/* NULL after a failure. */
static struct test *test_for(struct tests *tests, const char *name)
{
    enum {
        KEPT_MAX = 64
    };
    size_t count = 0;
    for (struct test *each = tests->recent; each; each = each->next) {
        if (strcmp(each->name, name) == 0)
            return each;
        if (++count == KEPT_MAX) {
            free_tests_from(each->next);
            each->next = NULL;
        }
    }
    const struct clrpeek_type_filter *filter;
    if (clrpeek_type_filter_make(tests->session->snapshot, name, &filter, &tests->session->error))
        return NULL;
    struct test *test = allocate(1, sizeof(*test));
    /* Names that come from a column are not the user's spelling. */
    *test = (struct test){tests->recent, format_text("%s", name), filter, count >= KEPT_MAX};
    return tests->recent = test;
}

/* A misspelt name would otherwise pass for a type without instances. False after a failure. */
static bool warn_if_absent(struct query_session *session, const char *name)
{
    const struct clrpeek_show_options options = {sizeof(options), .flags = CLRPEEK_SHOW_SUBTYPES |
                                                                           CLRPEEK_SHOW_COUNT};
    const struct clrpeek_objects *found = NULL;
    enum clrpeek_status status =
        clrpeek_instances_show(session->snapshot, name, &options, &found, &session->error);
    clrpeek_answer_free(found);
    if (status != CLRPEEK_NOT_FOUND)
        return status != CLRPEEK_CANCELLED;

    struct suggestion suggestion = {.wanted = name};
    const struct clrpeek_census *census = NULL;
    if (clrpeek_heap_census(session->snapshot, NULL, &census, NULL) == CLRPEEK_OK) {
        for (size_t i = 0; i < census->type_count; i++)
            suggestion_consider(&suggestion, census->types[i]->name);
    }
    query_warn(session, "remark",
               suggestion.best ? format_text("the heap holds no instance of %s; did you mean %s?",
                                             name, suggestion.best)
                               : format_text("%s", session->error.message));
    free(suggestion.best);
    clrpeek_answer_free(census);
    return true;
}

static void is_a(sqlite3_context *result, int count CP_UNUSED, sqlite3_value **values)
{
    struct tests *tests = sqlite3_user_data(result);
    struct query_session *session = tests->session;
    const char *name = (const char *)sqlite3_value_text(values[1]);
    uint64_t address;
    if (!name || !query_value_address(values[0], &address))
        return;
    struct test *test = test_for(tests, name);
    if (!test) {
        query_result_error(result, session);
        return;
    }
    enum clrpeek_kinship kinship = CLRPEEK_KINSHIP_UNKNOWN;
    enum clrpeek_status status =
        clrpeek_object_is_a(test->filter, address, &kinship, &session->error);
    bool is_in_doubt = kinship == CLRPEEK_KINSHIP_NO && !test->is_vouched_for;
    if ((status && status != CLRPEEK_NOT_FOUND) ||
        (is_in_doubt && !warn_if_absent(session, name))) {
        query_result_error(result, session);
    } else if (kinship != CLRPEEK_KINSHIP_UNKNOWN) {
        test->is_vouched_for = true;
        sqlite3_result_int(result, kinship == CLRPEEK_KINSHIP_YES);
    }
}

/* ---- text ---- */

/* What is no object's address stands for itself, so text(value) suits any column of values. */
static void text(sqlite3_context *result, int count CP_UNUSED, sqlite3_value **values)
{
    static const struct clrpeek_show_options options = {
        sizeof(options), .flags = CLRPEEK_SHOW_AT_START, .depth = 1, .max_items = 10,
        .max_characters = CLRPEEK_SHOW_CHARACTERS_MAX};
    struct query_session *session = sqlite3_user_data(result);
    const struct clrpeek_objects *found = NULL;
    uint64_t address;
    enum clrpeek_status status = CLRPEEK_NOT_FOUND;
    if (query_value_address(values[0], &address))
        status = clrpeek_object_show(session->snapshot, address, &options, &found, &session->error);
    if (status == CLRPEEK_NOT_FOUND)
        query_result_copy(result, (const char *)sqlite3_value_text(values[0]));
    else if (status)
        query_result_error(result, session);
    else if (found->object_count)
        query_result_spelling(session, result, found->objects[0]);
    clrpeek_answer_free(found);
}

int query_value_functions_register(struct query_session *session)
{
    const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    struct tests *tests = allocate(1, sizeof(*tests));
    tests->session = session;
    return sqlite3_create_function_v2(session->database, "is_a", 2, flags, tests, is_a, NULL, NULL,
                                      release_tests)
               ?: sqlite3_create_function(session->database, "text", 1, flags, session, text, NULL,
                                          NULL);
}
