/* Allocated bytes by stack and type, from watchpoints on the runtime's counters.
 *
 * The hits say how the bytes are shared out, and the counters how many there are. So estimates are
 * held back until there are many, and are then scaled to add up to what was counted meanwhile. */
#include <inttypes.h>

#include "analysis/profile/bursts.h"

enum {
    /* About a minute's worth, so that a batch seldom lacks a sample of some large object. */
    ESTIMATES_MAX = 16384,
    FEW_HITS = 32,
    /* Hits that may be unwound at once, beyond the rate, after a quiet time. */
    CREDIT_MAX = 32,
    /* The profile is partial if over this many bytes in a hundred have no stack or no type. */
    MISSING_PERCENT_MAX = 5,
    /* That is too little to matter, such as a few buffers of a thread that is starting. */
    TRIFLE = 1 << 20,
    /* A margin of error in points, and a share of rough estimates, that are worth a warning. */
    MARGIN_MAX = 3,
    ROUGH_PERCENT = 10,
    HURRY = CP_SECOND,
    /* A counter ends with its thread, so it is read this often even when bursts are rarer. */
    COUNT_INTERVAL = 25 * CP_MILLISECOND,
};

static const char NOT_SAMPLED[] = "[not sampled]";

/* For one kind of counter. */
struct account {
    struct cp_bursts bursts;
    double credit;
    uint64_t credited_ns;
};

struct burst_meter {
    struct cp_weight_meter base;
    struct cp_allocators allocators;
    struct account accounts[CP_COUNTER_KINDS];
    uint64_t period_ns;
    uint64_t unsampled, untyped, rough; /* bytes in the table */
    double variance;                    /* of the bytes that were estimated from bursts */
    struct cp_hits hits;
};

static struct burst_meter *meter_of(struct cp_weight_meter *base)
{
    return CP_CONTAINER_OF(base, struct burst_meter, base);
}

static void count_unsampled(struct burst_meter *meter, int32_t tid, uint64_t bytes)
{
    if (!bytes)
        return;
    /* A lack of memory has raised its flag. */
    cp_stack_id stack = cp_allocators_file_label(&meter->allocators, tid, NOT_SAMPLED, NULL);
    if (stack)
        cp_stack_table_count(meter->allocators.table, stack, 0, bytes);
    meter->unsampled += bytes;
}

static void scale_estimates(struct burst_meter *meter, struct account *account)
{
    struct cp_estimates *estimates = &account->bursts.estimates;
    uint64_t left = cp_estimates_scale(estimates);
    meter->variance += cp_estimates_variance(estimates);
    CP_FOR_EACH(estimate, &estimates->all) {
        cp_stack_table_count(meter->allocators.table, estimate->stack, 1,
                             (uint64_t)estimate->bytes);
        meter->rough += cp_estimate_is_rough(estimates, estimate) ? (uint64_t)estimate->bytes : 0;
        meter->untyped += estimate->has_type ? 0 : (uint64_t)estimate->bytes;
    }
    count_unsampled(meter, meter->allocators.roster.process->source.pid, left);
    cp_estimates_clear(estimates);
}

/* ---- Hits ---- */

static cp_status add_estimate(struct burst_meter *meter, struct account *account,
                              const struct cp_hit *hit, double bytes, struct clrpeek_error *error)
{
    struct cp_stack_table *table = meter->allocators.table;
    struct cp_sampler *sampler = &meter->base.sampler;
    cp_status status =
        cp_resolver_resolve(table->resolver, sampler, &hit->sample, &table->stack, error);
    if (status)
        return status;
    if (table->stack.has_fleeting_code || table->stack.has_callers)
        sampler->hurry_until_ns = cp_now() + HURRY;
    cp_stack_table_trim_start(table);
    cp_stack_table_trim_end(table, meter->allocators.ops->wrappers);
    const struct clrpeek_location *type =
        cp_allocated_types_find(&meter->allocators.types, &hit->sample);
    struct cp_estimate estimate = {0, type, bytes, hit->burst};
    if (cp_stack_table_extend(table, type ? type : cp_allocators_unknown_type(&meter->allocators)))
        estimate.stack = cp_stack_table_file(table, hit->sample.tid, 1);
    return estimate.stack && cp_vector_push(&account->bursts.estimates.all, estimate)
               ? CLRPEEK_OK
               : cp_fail_no_memory(error);
}

/* How many of the hits the rate allows to be unwound. It is at least one. */
static size_t spend_credit(const struct burst_meter *meter, struct account *account)
{
    uint64_t now = cp_now();
    account->credit += (double)(now - account->credited_ns) / (double)meter->period_ns;
    account->credit = account->credit < CREDIT_MAX ? account->credit : CREDIT_MAX;
    account->credited_ns = now;
    size_t allowed = account->credit > 1 ? (size_t)account->credit : 1;
    size_t count = cp_min(allowed, meter->hits.all.count);
    account->credit = account->credit > (double)count ? account->credit - (double)count : 0;
    return count;
}

/* If there are too many, they are laid end to end by their bytes, and those are unwound that lie
 * under evenly spaced points. */
static cp_status unwind_hits(struct burst_meter *meter, struct account *account,
                             struct clrpeek_error *error)
{
    const struct cp_hits *hits = &meter->hits;
    size_t count = spend_credit(meter, account);
    double spacing = 0;
    CP_FOR_EACH(hit, &hits->all)
        spacing += hit->bytes / (double)count;
    double position = spacing * ((double)cp_meter_jitter(CP_SECOND) / CP_SECOND - 0.5);
    cp_status status = cp_allocated_types_catch_up(&meter->allocators.types, error);
    for (size_t i = 0; i < hits->all.count && spacing > 0 && !status; i++) {
        const struct cp_hit *hit = &hits->all.items[i];
        size_t points_before = (size_t)(position / spacing);
        position += hit->bytes;
        size_t points = (size_t)(position / spacing) - points_before;
        double bytes = count == hits->all.count ? hit->bytes : (double)points * spacing;
        if (bytes > 0)
            status = add_estimate(meter, account, hit, bytes, error);
    }
    return status;
}

typedef bool gatherer(struct cp_bursts *bursts, struct cp_hits *hits);

static cp_status gather(struct burst_meter *meter, struct account *account, gatherer *step,
                        struct clrpeek_error *error)
{
    cp_status status = step(&account->bursts, &meter->hits) ? CLRPEEK_OK : cp_fail_no_memory(error);
    if (!status && meter->hits.all.count)
        status = unwind_hits(meter, account, error);
    cp_hits_clear(&meter->hits);
    if (account->bursts.estimates.all.count >= ESTIMATES_MAX)
        scale_estimates(meter, account);
    cp_resolver_watch(meter->allocators.table->resolver,
                      cp_now() < meter->base.sampler.hurry_until_ns);
    return status;
}

/* ---- Threads ---- */

/* What the watched threads have had of the CPUs since the last call. */
static struct cp_schedstat measure_use(struct burst_meter *meter)
{
    struct cp_schedstat use = {0};
    CP_FOR_EACH(listed, &meter->allocators.roster.threads) {
        struct cp_watched_thread *thread = cp_watched_thread_of(*listed);
        struct cp_schedstat *before = &thread->usage, now;
        if (!thread->switches.ring ||
            !cp_roster_read_usage(&meter->allocators.roster, *listed, &now))
            continue;
        now.turns = cp_switch_log_count_turns(&thread->switches);
        use.turns += now.turns - before->turns;
        use.cpu_ns += before->cpu_ns ? now.cpu_ns - cp_min(before->cpu_ns, now.cpu_ns) : 0;
        *before = now;
    }
    return use;
}

static void review_threads(struct burst_meter *meter)
{
    struct cp_schedstat use = measure_use(meter);
    for (unsigned kind = 0; kind < CP_COUNTER_KINDS; kind++) {
        cp_bursts_review(&meter->accounts[kind].bursts, use);
        CP_FOR_EACH(thread, &meter->allocators.roster.threads) {
            struct cp_counter_watch *watch = &cp_watched_thread_of(*thread)->watches[kind];
            count_unsampled(meter, (*thread)->tid, watch->unwatched);
            watch->unwatched = 0;
        }
    }
}

static void forget_thread(struct cp_listed_thread *thread)
{
    for (unsigned kind = 0; kind < CP_COUNTER_KINDS; kind++)
        cp_watchpoint_close(&cp_watched_thread_of(thread)->watches[kind].watchpoint);
    cp_switch_log_close(&cp_watched_thread_of(thread)->switches);
}

/* ---- The meter ---- */

/* A kind for which nothing is watched has nothing to wake up for. */
static struct account *next_due(struct burst_meter *meter)
{
    struct account *small = &meter->accounts[CP_COUNTER_SMALL];
    struct account *large = &meter->accounts[CP_COUNTER_LARGE];
    return large->bursts.open_count && large->bursts.due_ns < small->bursts.due_ns ? large : small;
}

static cp_status flush(struct burst_meter *meter, struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_OK;
    for (unsigned kind = 0; kind < CP_COUNTER_KINDS && !status; kind++)
        status = gather(meter, &meter->accounts[kind], cp_bursts_flush, error);
    return status;
}

static cp_status run(struct cp_weight_meter *base, uint64_t deadline_ns,
                     struct clrpeek_error *error)
{
    struct burst_meter *meter = meter_of(base);
    cp_status status = CLRPEEK_OK;
    for (bool has_looked; !status && cp_now() < deadline_ns;) {
        struct account *account = next_due(meter);
        uint64_t count_ns = cp_min(cp_now() + COUNT_INTERVAL, deadline_ns);
        cp_meter_sleep_until(cp_min(account->bursts.due_ns, count_ns));
        status = cp_now() < account->bursts.due_ns ? flush(meter, error)
                                                   : gather(meter, account, cp_bursts_step, error);
        if (!status && !(status = cp_allocators_update(&meter->allocators, &has_looked, error)) &&
            has_looked)
            review_threads(meter);
    }
    status = status ?: flush(meter, error);
    review_threads(meter);
    return status ? status : cp_process_find_agent(meter->allocators.roster.process, error);
}

static void note_missing(const struct burst_meter *meter, struct cp_notes *notes, uint64_t bytes,
                         const char *label, const char *reason)
{
    uint64_t percent = 100 * bytes / cp_max(meter->allocators.table->weight, 1);
    if (bytes < TRIFLE || !percent)
        return;
    cp_note_warning(notes, CP_SAMPLES_LOST, "%" PRIu64 "%% of the bytes are under %s: %s", percent,
                    label, reason);
    if (percent >= MISSING_PERCENT_MAX)
        cp_notes_escalate(notes, CP_SAMPLES_LOST);
}

/* A share of one half has the largest standard error, which is half the root of the variance. The
 * margin is twice that. */
static void note_margin(const struct burst_meter *meter, struct cp_notes *notes)
{
    double point = (double)meter->allocators.table->weight / 100;
    unsigned margin = 0;
    while (margin < 100 && (margin * point) * (margin * point) < meter->variance)
        margin++;
    if (margin > MARGIN_MAX && meter->allocators.table->weight > TRIFLE)
        cp_note_warning(notes, CP_UNCERTAIN,
                        "the shares rest on few samples, and may be off by %u points; record for "
                        "longer",
                        margin);
}

static void settle(struct cp_weight_meter *base, struct cp_notes *notes)
{
    struct burst_meter *meter = meter_of(base);
    const char *reason = "they were allocated between bursts, or by threads that had just started";
    for (unsigned kind = 0; kind < CP_COUNTER_KINDS; kind++) {
        struct account *account = &meter->accounts[kind];
        scale_estimates(meter, account);
        reason = account->bursts.refusal.status ? account->bursts.refusal.message : reason;
    }
    note_missing(meter, notes, meter->unsampled, NOT_SAMPLED, reason);
    note_missing(meter, notes, meter->untyped, "[unknown type]",
                 "the allocator's registers did not hold it");
    note_margin(meter, notes);
    uint64_t rough = 100 * meter->rough / cp_max(meter->allocators.table->weight, 1);
    if (rough >= ROUGH_PERCENT)
        cp_note_warning(notes, CP_UNCERTAIN,
                        "%" PRIu64 "%% of the bytes were allocated too fast to be timed; the "
                        "split among such loops is rough",
                        rough);
    if (meter->variance > 0 && meter->allocators.ops->find_large_space &&
        !meter->accounts[CP_COUNTER_SMALL].bursts.large.space.used)
        cp_note_gap(notes, CP_UNCERTAIN,
                    "this build's count of large objects was not found, and bursts catch few of "
                    "them; their share is rough");
    cp_allocators_note_brief(&meter->allocators, notes);
    if (meter->hits.undecoded > meter->hits.decoded + FEW_HITS)
        cp_note_gap(notes, CP_UNCERTAIN,
                    "this build of the runtime does not show the size of each allocation, so "
                    "objects of many kilobytes have too small a share");
}

static void clear(struct cp_weight_meter *base)
{
    meter_of(base)->unsampled = meter_of(base)->untyped = 0;
    meter_of(base)->rough = 0;
    meter_of(base)->variance = 0;
    cp_allocators_clear(&meter_of(base)->allocators);
}

static void close_meter(struct cp_weight_meter *base)
{
    struct burst_meter *meter = meter_of(base);
    cp_allocators_close(&meter->allocators);
    for (unsigned kind = 0; kind < CP_COUNTER_KINDS; kind++)
        cp_vector_deinit(&meter->accounts[kind].bursts.estimates.all);
    cp_hits_clear(&meter->hits);
    free(meter);
}

static cp_status begin_watching(struct burst_meter *meter, struct clrpeek_error *error)
{
    for (unsigned kind = 0; kind < CP_COUNTER_KINDS; kind++) {
        struct cp_bursts *bursts = &meter->accounts[kind].bursts;
        *bursts = (struct cp_bursts){kind, .allocators = &meter->allocators};
        cp_status status = cp_watchpoint_measure(
            kind == CP_COUNTER_SMALL && meter->allocators.ops->has_refunds, &bursts->costs, error);
        if (status)
            return status;
    }
    struct cp_bursts *small = &meter->accounts[CP_COUNTER_SMALL].bursts;
    if (meter->allocators.ops->find_large_space)
        small->large.space =
            meter->allocators.ops->find_large_space(meter->allocators.types.side.runtime);
    review_threads(meter);
    if (!small->open_count && small->refusal.status)
        return cp_fail(error, small->refusal.status, "%s", small->refusal.message);
    cp_status status = CLRPEEK_OK;
    for (unsigned kind = 0; kind < CP_COUNTER_KINDS && !status; kind++)
        status = gather(meter, &meter->accounts[kind], cp_bursts_step, error);
    return status;
}

cp_status cp_burst_meter_open(const struct cp_meter_terms *terms, struct cp_weight_meter **opened,
                              struct clrpeek_error *error)
{
    struct burst_meter *meter = calloc(1, sizeof(*meter));
    if (!meter)
        return cp_fail_no_memory(error);
    meter->base = (struct cp_weight_meter){
        .run = run, .settle = settle, .clear = clear, .close = close_meter};
    meter->period_ns = terms->period_ns;
    meter->allocators.roster.record_size = sizeof(struct cp_watched_thread);
    meter->allocators.roster.forget = forget_thread;
    cp_status status = cp_allocators_open(&meter->allocators, terms, error);
    if (!status) {
        meter->hits.source = terms->model->source;
        meter->hits.code =
            cp_snapshot_for_unwinding(meter->allocators.types.side.runtime->snapshot, true);
        status = begin_watching(meter, error);
    }
    if (status)
        close_meter(&meter->base);
    else
        *opened = &meter->base;
    return status;
}
