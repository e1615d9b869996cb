#include "ilverify/verify.h"

#include <stdatomic.h>

#include "base/parallel.h"
#include "ilverify/checker.h"
#include "ilverify/metadata_checks.h"
#include "symbols/pattern.h"

enum {
    WORKERS_MAX = 16,
    METHODS_PER_WORKER = 2000,
    TYPES_PER_TURN = 16,
    /* Real assemblies take under a tenth of this. */
    STEPS_AT_LEAST = 50 * 1000 * 1000,
    STEPS_PER_BYTE = 200,
};

struct share {
    struct cp_il_worker worker;
    struct cp_il_checker checker;
    uint64_t method_count;
};

struct verification {
    struct clrpeek_il_report report;
    struct cp_il_job job;
    const struct clrpeek_verify_il_options *options;
    atomic_uint next_turn;
    atomic_bool abandoned;
    struct share shares[WORKERS_MAX];
    CP_VECTOR(struct clrpeek_il_finding *) findings;
    CP_VECTOR(const char *) missing;
    struct cp_arena arena;
};

static bool pattern_admits(const struct clrpeek_pattern *pattern,
                           const struct cp_metadata *metadata, uint32_t token)
{
    if (!cp_pattern_matches_name(pattern, cp_metadata_method_name(metadata, token)))
        return false;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_method_def method;
    return cp_method_def_read(metadata, token, &arena, &method) != CLRPEEK_OK ||
           cp_pattern_matches_arguments(pattern, &method);
}

static void check_type(struct verification *run, struct share *share, uint32_t token)
{
    struct cp_il_worker *worker = &share->worker;
    const struct clrpeek_pattern *pattern = run->options->pattern;
    if (pattern && !cp_pattern_matches_class(pattern, worker->metadata, token))
        return;
    struct cp_il_type *type =
        cp_il_own_type(worker, (struct cp_definition){worker->metadata, token});
    struct cp_rows methods = cp_metadata_type_methods(worker->metadata, token);
    cp_il_spend(worker, methods.count + cp_metadata_type_fields(worker->metadata, token).count);
    if (!(run->options->flags & CLRPEEK_VERIFY_IL_SKIP_METADATA))
        cp_il_check_definition(worker, type, token);
    for (uint32_t i = 0; i < methods.count && !(run->options->flags & CLRPEEK_VERIFY_IL_SKIP_CODE);
         i++) {
        uint32_t method = cp_rows_token(&methods, i);
        if (cp_token_table(method) == CP_TABLE_METHOD &&
            (!pattern || pattern_admits(pattern, worker->metadata, method)))
            share->method_count += cp_il_check_body(&share->checker, type, method);
    }
}

/* The first turn is for the tables as a whole, and each later one for a run of types. */
static void take_turns(struct verification *run, struct share *share)
{
    struct cp_il_worker *worker = &share->worker;
    uint32_t type_count = cp_metadata_row_count(worker->metadata, CP_TABLE_TYPE_DEF);
    cp_il_types_init(worker);
    while (!run->abandoned) {
        uint32_t turn = atomic_fetch_add(&run->next_turn, 1);
        if (!turn) {
            if (!(run->options->flags & CLRPEEK_VERIFY_IL_SKIP_METADATA)) {
                cp_il_check_tables(worker);
                cp_il_check_references(worker);
            }
            continue;
        }
        uint32_t first = (turn - 1) * TYPES_PER_TURN + 1;
        if (first > type_count)
            return;
        for (uint32_t row = first; row < first + TYPES_PER_TURN && row <= type_count; row++)
            check_type(run, share, cp_token(CP_TABLE_TYPE_DEF, row));
    }
}

static void work(void *context, size_t index)
{
    struct verification *run = context;
    struct share *share = &run->shares[index];
    share->worker.job = &run->job;
    share->worker.metadata = run->job.metadata;
    share->worker.steps_left = STEPS_AT_LEAST + STEPS_PER_BYTE * run->job.image->bytes.size;
    share->checker.worker = &share->worker;
    if (setjmp(share->worker.escape))
        run->abandoned = true;
    else
        take_turns(run, share);
    cp_il_checker_deinit(&share->checker);
    cp_il_worker_retire(&share->worker);
}

static int compare_texts(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

static int compare_findings(const void *left, const void *right)
{
    const struct clrpeek_il_finding *a = *(void *const *)left, *b = *(void *const *)right;
    uint64_t first = (uint64_t)a->token << 32 | (a->instruction ? a->il_offset + 1 : 0);
    uint64_t second = (uint64_t)b->token << 32 | (b->instruction ? b->il_offset + 1 : 0);
    if (first != second)
        return first < second ? -1 : 1;
    if (a->severity != b->severity)
        return a->severity > b->severity ? -1 : 1;
    int order = strcmp(a->rule, b->rule);
    order = order ? order : compare_texts(a->expected, b->expected);
    return order ? order : compare_texts(a->found, b->found);
}

static int compare_sentences(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool gather(struct verification *run)
{
    for (struct share *share = run->shares; share < run->shares + WORKERS_MAX; share++) {
        run->report.method_count += share->method_count;
        CP_FOR_EACH(finding, &share->worker.findings) {
            if (!cp_vector_push(&run->findings, finding))
                return false;
        }
        CP_FOR_EACH(sentence, &share->worker.missing) {
            if (!cp_vector_push(&run->missing, *sentence))
                return false;
        }
    }
    cp_vector_sort(&run->findings, compare_findings);
    cp_vector_sort(&run->missing, compare_sentences);

    /* Workers can meet the same missing reference, and metadata and code the same fault. */
    size_t kept = 0;
    CP_FOR_EACH(sentence, &run->missing) {
        if (!kept || compare_sentences(&run->missing.items[kept - 1], sentence))
            run->missing.items[kept++] = *sentence;
    }
    run->missing.count = kept;
    kept = 0;
    CP_FOR_EACH(finding, &run->findings) {
        const struct clrpeek_il_finding *last = kept ? run->findings.items[kept - 1] : NULL;
        bool follows = last && last->token == (*finding)->token && last->instruction &&
                       last->il_offset == (*finding)->il_offset;
        if (!last || (!follows && compare_findings(&last, finding)))
            run->findings.items[kept++] = *finding;
    }
    run->findings.count = kept;
    return true;
}

static const char *method_name(struct verification *run, uint32_t token)
{
    const struct cp_metadata *metadata = run->job.metadata;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena trees = {0};
    CP_AUTO_TEXT struct cp_text text = {0};
    struct cp_method_def method;
    if (cp_method_def_read(metadata, token, &trees, &method) == CLRPEEK_OK)
        cp_spell_full_name(&text, CLRPEEK_SPELLING_MONO, &method);
    const char *name = text.length ? cp_text_keep(&text, &run->arena) : NULL;
    return name ? name
                : cp_arena_printf(
                      &run->arena, "%.1024s:%.1024s (?)",
                      cp_metadata_type_name(metadata, cp_metadata_declaring_type(metadata, token)),
                      cp_metadata_method_name(metadata, token));
}

static bool add_names_and_lines(struct verification *run, struct cp_assembly *assembly)
{
    const struct clrpeek_il_finding *last = NULL;
    const char *file = NULL, *kept_file = NULL;
    CP_FOR_EACH(each, &run->findings) {
        struct clrpeek_il_finding *finding = *each;
        if (cp_token_table(finding->token) != CP_TABLE_METHOD)
            continue;
        finding->method =
            last && last->token == finding->token ? last->method : method_name(run, finding->token);
        last = finding;
        struct cp_source_line line;
        if (finding->instruction
                ? cp_assembly_find_line(assembly, finding->token, finding->il_offset, &line)
                : cp_assembly_first_line(assembly, finding->token, &line)) {
            kept_file = line.file == file ? kept_file : cp_arena_strdup(&run->arena, line.file);
            file = line.file;
            finding->file = kept_file;
            finding->line = line.line;
        }
        if (!finding->method)
            return false;
    }
    return true;
}

static unsigned count_workers(const struct cp_metadata *metadata)
{
    uint64_t worthwhile = 1 + cp_metadata_row_count(metadata, CP_TABLE_METHOD) / METHODS_PER_WORKER;
    return (unsigned)cp_min(cp_min(cp_usable_cpus(), WORKERS_MAX), worthwhile);
}

static enum clrpeek_il_verdict verdict_of(const struct clrpeek_il_report *report)
{
    bool was_all_checked = !report->missing_reference_count;
    for (size_t i = 0; i < report->finding_count; i++) {
        if (report->findings[i]->severity == CLRPEEK_IL_INVALID)
            return CLRPEEK_IL_VERDICT_INVALID;
        was_all_checked &= report->findings[i]->severity != CLRPEEK_IL_NOT_CHECKED;
    }
    if (!was_all_checked)
        return CLRPEEK_IL_VERDICT_UNKNOWN;
    return report->finding_count ? CLRPEEK_IL_VERDICT_NOT_VERIFIABLE : CLRPEEK_IL_VERDICT_CLEAN;
}

cp_status cp_il_verify(struct cp_assembly *assembly, struct cp_references *references,
                       const struct clrpeek_verify_il_options *options,
                       const struct clrpeek_il_report **report, struct clrpeek_error *error)
{
    struct verification *run = calloc(1, sizeof(*run));
    if (!run)
        return cp_fail_no_memory(error);
    run->job = (struct cp_il_job){cp_assembly_metadata(assembly), cp_assembly_image(assembly),
                                  PTHREAD_MUTEX_INITIALIZER, references};
    run->options = options;
    unsigned workers = count_workers(run->job.metadata);
    cp_parallel_for(workers, workers, work, run);

    cp_status status = CLRPEEK_OK;
    for (unsigned i = 0; i < workers && !status; i++) {
        const struct clrpeek_error *failure = &run->shares[i].worker.error;
        if (failure->status)
            status = cp_fail(error, failure->status, "%s", failure->message);
    }
    if (!status && !(gather(run) && add_names_and_lines(run, assembly)))
        status = cp_fail_no_memory(error);
    if (status) {
        cp_il_report_free(&run->report);
        return status;
    }
    run->report.findings = (const struct clrpeek_il_finding *const *)run->findings.items;
    run->report.finding_count = run->findings.count;
    run->report.missing_references = run->missing.items;
    run->report.missing_reference_count = run->missing.count;
    run->report.verdict = verdict_of(&run->report);
    *report = &run->report;
    return CLRPEEK_OK;
}

void cp_il_report_free(const struct clrpeek_il_report *report)
{
    if (!report)
        return;
    struct verification *run = CP_CONTAINER_OF(report, struct verification, report);
    for (struct share *share = run->shares; share < run->shares + WORKERS_MAX; share++) {
        cp_arena_deinit(&share->worker.texts);
        cp_vector_deinit(&share->worker.findings);
        cp_vector_deinit(&share->worker.missing);
    }
    cp_vector_deinit(&run->findings);
    cp_vector_deinit(&run->missing);
    cp_arena_deinit(&run->arena);
    free(run);
}
