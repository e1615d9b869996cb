#include "ilverify/worker.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    const char *name, *message;
    enum clrpeek_il_severity severity;
} RULES[] = {
#define RULE(id, name, severity, message) {name, message, CLRPEEK_IL_##severity},
#include "ilverify/rules.def"
#undef RULE
};

void cp_il_pass_limit(struct cp_il_worker *worker, const char *what)
{
    cp_error_set(&worker->error, CLRPEEK_LIMIT, "%s", what);
    longjmp(worker->escape, 1);
}

void cp_il_run_out_of_memory(struct cp_il_worker *worker)
{
    (void)cp_fail_no_memory(&worker->error);
    longjmp(worker->escape, 1);
}

void *cp_il_allocate(struct cp_il_worker *worker, size_t count, size_t size)
{
    cp_il_spend(worker, count * size);
    void *memory = cp_arena_alloc(&worker->arena, count, size);
    cp_il_need(worker, memory);
    return memory;
}

const char *cp_il_format(struct cp_il_worker *worker, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    cp_il_spend(worker, strlen(text));
    const char *kept = cp_arena_strdup(&worker->texts, text);
    cp_il_need(worker, kept);
    return kept;
}

enum clrpeek_il_severity cp_il_severity(enum cp_il_rule rule)
{
    return RULES[rule].severity;
}

struct clrpeek_il_finding *cp_il_report(struct cp_il_worker *worker, enum cp_il_rule rule,
                                        uint32_t token)
{
    if (worker->findings.count == CP_IL_FINDINGS_MAX)
        cp_il_pass_limit(worker, "there are more than two million findings");
    struct clrpeek_il_finding finding = {.severity = RULES[rule].severity,
                                         .token = token,
                                         .il_offset = CLRPEEK_NO_OFFSET,
                                         .rule = RULES[rule].name,
                                         .message = RULES[rule].message};
    cp_il_need(worker, cp_vector_push(&worker->findings, finding));
    return &worker->findings.items[worker->findings.count - 1];
}

void cp_il_note_missing(struct cp_il_worker *worker, const char *sentence)
{
    uint64_t hash = cp_hash_bytes(sentence, strlen(sentence));
    const char *seen = cp_map_get(&worker->missing_seen, hash);
    if (seen && strcmp(seen, sentence) == 0)
        return;
    char *kept = cp_arena_strdup(&worker->texts, sentence);
    cp_il_need(worker, kept && cp_map_put(&worker->missing_seen, hash, kept) &&
                           cp_vector_push(&worker->missing, kept));
}

void cp_il_worker_retire(struct cp_il_worker *worker)
{
    cp_map_deinit(&worker->types);
    cp_map_deinit(&worker->modules);
    cp_map_deinit(&worker->members_by_name);
    cp_map_deinit(&worker->friends);
    cp_map_deinit(&worker->declared);
    cp_map_deinit(&worker->missing_seen);
    cp_vector_deinit(&worker->pending);
    cp_arena_deinit(&worker->trees);
    cp_arena_deinit(&worker->arena);
}
