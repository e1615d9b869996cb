#include "api/parts.h"

#include <clrpeek/answers.h>
#include <stdio.h>

#include "analysis/heap/questions.h"
#include "analysis/report/calls.h"
#include "api/question.h"
#include "diagnosis/diagnosis.h"

void cp_parts_deinit(struct cp_parts *parts)
{
    cp_usage_reading_deinit(&parts->usage);
    cp_vigil_deinit(&parts->vigil);
    cp_wishes_deinit(&parts->wishes);
    cp_search_deinit(&parts->search);
}

/* ---- Parts that fail ---- */

static void lose(struct cp_parts *parts, const char *name)
{
    struct cp_loss *loss = &parts->losses[parts->loss_count];
    if (parts->loss_count && strcmp(loss[-1].why.message, parts->error.message) == 0) {
        loss--;
    } else {
        loss->why = parts->error;
        parts->loss_count++;
    }
    size_t length = strlen(loss->parts);
    snprintf(loss->parts + length, sizeof(loss->parts) - length, "%s%s", length ? ", " : "", name);
}

void cp_parts_settle(struct cp_parts *parts, const char *name, unsigned fact, cp_status status,
                     const void *answer)
{
    cp_answer_hand_over(answer, parts->snapshot->runtime->arena);
    if (status)
        lose(parts, name);
    if (status || !clrpeek_answer_describe(answer)->complete)
        parts->partial |= fact;
}

static enum cp_code code_of(const struct clrpeek_error *why)
{
    switch (why->status) {
    case CLRPEEK_NO_MEMORY:
        return CP_OUT_OF_MEMORY;
    case CLRPEEK_LIMIT:
    case CLRPEEK_CANCELLED:
        return CP_LIMIT_REACHED;
    case CLRPEEK_UNSUPPORTED:
        return CP_UNSUPPORTED;
    case CLRPEEK_CHANGED:
        return CP_HEAP_CHANGED;
    case CLRPEEK_NOT_DUMPED:
    case CLRPEEK_TRUNCATED:
        return CP_CORE_INCOMPLETE;
    default:
        return CP_PART_MISSING;
    }
}

/* They go before the parts' own diagnostics, as they matter more. */
void cp_parts_note_losses(struct cp_parts *parts, const char *whole)
{
    struct cp_notes *notes = parts->snapshot->runtime->notes;
    struct cp_notes all = {.inherited = notes->inherited};
    for (size_t i = 0; i < parts->loss_count; i++) {
        const struct cp_loss *loss = &parts->losses[i];
        cp_note_gap_at(&all, code_of(&loss->why), loss->why.address, "%s lacks %s: %s", whole,
                       loss->parts, loss->why.message);
    }
    cp_notes_merge(&all, notes);
    cp_notes_deinit(notes);
    *notes = all;
    memset(parts->losses, 0, sizeof(parts->losses));
    parts->loss_count = 0;
}

/* Waits that were read while the target ran need not have lasted at one time, so a cycle of them
 * proves nothing. */
static cp_status unless_overran(struct cp_parts *parts, cp_status status)
{
    if (!status && cp_snapshot_overran(parts->snapshot->threads))
        return cp_fail(&parts->error, CLRPEEK_LIMIT, "the pause reached its limit");
    return status;
}

/* A question whose records are watched, or are given holders later. */
struct venture {
    struct cp_question question;
    size_t probe_count, wish_count;
};

static void venture_begin(struct venture *venture, struct cp_parts *parts)
{
    venture->probe_count = parts->vigil.probes.count;
    venture->wish_count = parts->wishes.count;
    cp_question_begin(&venture->question, parts->snapshot);
}

/* Gives the answer, or NULL. The records of one that failed are gone, and nothing may point there.
 */
static const void *venture_end(struct venture *venture, struct cp_parts *parts, const char *name,
                               unsigned fact, cp_status status, const void *record, size_t size)
{
    const void *answer = NULL;
    status = cp_question_conclude(&venture->question, status, record, size, &answer, &parts->error);
    cp_parts_settle(parts, name, fact, status, answer);
    if (status) {
        parts->vigil.probes.count = venture->probe_count;
        for (size_t i = venture->wish_count; i < parts->wishes.count; i++)
            cp_vector_deinit(&parts->wishes.items[i].objects);
        parts->wishes.count = venture->wish_count;
    }
    return answer;
}

/* ---- The questions ---- */

void cp_parts_ask_of_threads(struct cp_parts *parts)
{
    const struct clrpeek_threads *threads = NULL;
    /* Where the heap is read after the stop, nothing else needs the target held. */
    bool is_brief = parts->snapshot->threads->instant;
    const struct clrpeek_threads_options options = {sizeof(options),
                                                    is_brief ? CLRPEEK_THREADS_RESUME : 0};
    cp_status status = clrpeek_threads_explain(parts->snapshot, &options, &threads, &parts->error);
    status = unless_overran(parts, status);
    cp_parts_settle(parts, "locks", CP_FACT_THREADS, status, threads);
    parts->report.threads = status ? NULL : threads;
    if (is_brief)
        clrpeek_snapshot_resume(parts->snapshot);
}

void cp_parts_ask_of_system(struct cp_parts *parts)
{
    struct cp_runtime *runtime = parts->snapshot->runtime;
    if (!runtime->source->live && !runtime->source->system_note.size)
        return;
    const struct clrpeek_system *system = NULL;
    cp_status status = cp_ask_for_system(parts->snapshot, &system, &parts->error);
    cp_parts_settle(parts, "descriptors and limits", CP_FACT_SYSTEM, status, system);
    parts->report.system = parts->system =
        system ? cp_arena_copy(runtime->arena, system, sizeof(*system)) : NULL;
}

void cp_parts_ask_of_calls(struct cp_parts *parts)
{
    struct cp_runtime *runtime = parts->snapshot->runtime;
    struct clrpeek_report *report = &parts->report;
    CP_CLEANUP(cp_async_graph_deinit)
    struct cp_async_graph graph = {.reader.runtime = runtime, .keeps_addresses = true};
    const struct clrpeek_chains *chains = NULL;
    cp_status status = unless_overran(
        parts, cp_ask_for_chains(parts->snapshot, &graph, false, &chains, &parts->error));
    cp_parts_settle(parts, "async chains", CP_FACT_CHAINS, status, chains);
    if (status) {
        cp_parts_settle(parts, "requests", CP_FACT_CALLS, status, NULL);
        return;
    }
    report->chains = chains;

    struct venture venture;
    venture_begin(&venture, parts);
    struct cp_calls calls = {runtime,
                             &graph,
                             report->threads,
                             report->system,
                             &parts->vigil,
                             &parts->wishes,
                             .reads_strings = parts->reads_strings};
    struct clrpeek_requests found = {0};
    status = unless_overran(parts, cp_requests_find(&calls, &found, &parts->error));
    report->requests =
        venture_end(&venture, parts, "requests", CP_FACT_CALLS, status, &found, sizeof(found));
}

static struct cp_vitals_work work_on(struct cp_parts *parts, struct clrpeek_vitals *vitals)
{
    return (struct cp_vitals_work){parts->snapshot->runtime, &parts->report, vitals, &parts->vigil,
                                   &parts->wishes};
}

void cp_parts_ask_of_vitals(struct cp_parts *parts)
{
    struct clrpeek_vitals found = {0};
    struct cp_vitals_work work = work_on(parts, &found);
    struct venture venture;
    venture_begin(&venture, parts);
    cp_status status = cp_snapshot_require_heap(parts->snapshot->threads, &parts->error)
                           ?: cp_vitals_read(&work, &parts->error);
    if (venture_end(&venture, parts, "timers and handles", CP_FACT_VITALS, status, &found,
                    sizeof(found)))
        parts->report.vitals = parts->vitals =
            cp_arena_copy(work.runtime->arena, &found, sizeof(found));
}

static void ask_of_hoards(struct cp_parts *parts)
{
    struct clrpeek_vitals found = *parts->vitals;
    struct cp_vitals_work work = work_on(parts, &found);
    struct venture venture;
    venture_begin(&venture, parts);
    cp_status status = cp_hoards_find(&work, parts->snapshot->graph, &parts->search, &parts->error);
    if (venture_end(&venture, parts, "known leaks", CP_FACT_RETAINED, status, &found,
                    sizeof(found)))
        *parts->vitals = found;
}

/* A holder only adds a name to a verdict, so this is asked within the question of the whole. */
static void meet_wishes(struct cp_parts *parts)
{
    if (cp_wishes_meet(&parts->wishes, parts->snapshot->graph, &parts->search, &parts->error))
        lose(parts, "the names of holders");
}

void cp_parts_ask_of_graph(struct cp_parts *parts, uint64_t memory_limit, uint64_t retained_flags)
{
    const struct clrpeek_graph_options graph = {sizeof(graph), .flags = CLRPEEK_GRAPH_RESUME,
                                                .memory_limit = memory_limit};
    const struct clrpeek_retained_options sizes = {sizeof(sizes), .flags = retained_flags};
    const struct clrpeek_retained **retained = &parts->report.retained;
    cp_status status = clrpeek_graph_read(parts->snapshot, &graph, &parts->error);
    if (!status)
        status = clrpeek_retained_compute(parts->snapshot, &sizes, retained, &parts->error);
    cp_parts_settle(parts, "retained sizes", CP_FACT_RETAINED, status, *retained);
    if (!status && parts->vitals)
        ask_of_hoards(parts);
    if (!status && parts->wishes.count)
        meet_wishes(parts);
}

/* The kernel takes long to list the mappings, and can do so while the heap is read. */
void cp_parts_prepare_memory(struct cp_parts *parts)
{
    parts->usage.source = parts->snapshot->runtime->source;
    if (parts->usage.source->live)
        cp_usage_begin(&parts->usage);
}

void cp_parts_ask_of_memory(struct cp_parts *parts)
{
    struct clrpeek_report *report = &parts->report;
    const struct cp_heap *heap = parts->snapshot->runtime->heap;
    const struct clrpeek_footprint *footprint = NULL;
    struct venture venture;
    venture_begin(&venture, parts);
    cp_status status = cp_footprint_measure(heap, &parts->usage, &footprint, &parts->error);
    report->footprint = venture_end(&venture, parts, "memory use", CP_FACT_NATIVE, status,
                                    footprint, sizeof(*footprint));
    if (report->footprint) {
        struct clrpeek_native native = {0};
        venture_begin(&venture, parts);
        status = cp_native_memory_measure(heap, report->footprint, &parts->usage.mappings, &native,
                                          &parts->error);
        report->native = venture_end(&venture, parts, "native memory", CP_FACT_NATIVE, status,
                                     &native, sizeof(native));
    }
}

void cp_parts_ask_of_crash(struct cp_parts *parts, const struct clrpeek_crash *crash)
{
    const struct clrpeek_threads *threads = parts->report.threads;
    for (size_t i = 0; threads && i < threads->thread_count; i++) {
        if (threads->threads[i]->thread->tid == crash->tid)
            parts->report.death =
                cp_death_explain(parts->snapshot->runtime, threads->threads[i], crash);
    }
}

static void give_up_growth(struct cp_parts *parts, cp_status status)
{
    cp_parts_settle(parts, "growth", CP_FACT_VITALS, status, NULL);
    parts->vigil.gauges.list.count = 0;
    parts->vigil.gauges.graph = NULL;
}

void cp_parts_prepare_growth(struct cp_parts *parts)
{
    struct cp_gauges *gauges = &parts->vigil.gauges;
    if (!parts->vitals || !parts->report.retained)
        return;
    *gauges = (struct cp_gauges){parts->snapshot->graph, .search = &parts->search};
    cp_status status = cp_growth_prepare(gauges, parts->report.retained, &parts->error);
    if (status)
        give_up_growth(parts, status);
}

void cp_parts_ask_of_growth(struct cp_parts *parts)
{
    struct cp_vitals_work work = work_on(parts, parts->vitals);
    cp_status status =
        parts->vigil.gauges.graph ? cp_growth_conclude(&work, &parts->error) : CLRPEEK_OK;
    if (status)
        give_up_growth(parts, status);
}
