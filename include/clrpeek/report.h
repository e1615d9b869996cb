/* What is wrong with a target. Part of <clrpeek/clrpeek.h>.
 *
 * A report puts the other questions, and then applies a table of rules to their answers. Each rule
 * gives verdicts, and each verdict points to the records that it rests on. */
#ifndef CLRPEEK_REPORT_H
#define CLRPEEK_REPORT_H

#include <clrpeek/exceptions.h>
#include <clrpeek/graph.h>
#include <clrpeek/heap.h>
#include <clrpeek/tasks.h>
#include <clrpeek/threads.h>
#include <clrpeek/vitals.h>

#ifdef __cplusplus
extern "C" {
#endif

enum clrpeek_evidence_role {
    CLRPEEK_EVIDENCE_CAUSE = 0, /* the verdict follows from it */
    CLRPEEK_EVIDENCE_LEAD = 1, /* it is no fault, but the place to look if the target seems stuck */
};

/* One thing that a verdict speaks of. A pointer that does not apply is NULL, and the others point
 * into the report's parts. */
struct clrpeek_evidence {
    uint32_t role; /* enum clrpeek_evidence_role */
    uint32_t padding;
    uint64_t count; /* of the threads, chains or objects that it stands for */

    const struct clrpeek_thread *thread;
    const struct clrpeek_wait *wait;   /* that thread's */
    const struct clrpeek_frame *frame; /* the place in the thread or chain */
    const struct clrpeek_crash *crash;
    const struct clrpeek_hazard *hazard;
    const struct clrpeek_chain *chain;
    const struct clrpeek_suspect *suspect;
    const struct clrpeek_type_total *type;
    const struct clrpeek_stall *stall;
    const struct clrpeek_pool *pool;
    const struct clrpeek_descriptor *descriptor;
    const struct clrpeek_hoard *hoard;
    const struct clrpeek_tally *tally;
    const struct clrpeek_block_size *blocks;
    const struct clrpeek_growth *growth;
};

struct clrpeek_verdict {
    /* docs/report.md lists the kinds of finding. Without any there is one verdict: "nothing" if
     * every rule could be judged, and otherwise "inconclusive". */
    const char *kind;
    const char *text;           /* one or two sentences */
    const char *const *details; /* the evidence, as lines of text */
    size_t detail_count;
    const struct clrpeek_evidence *const *evidence;
    size_t evidence_count;
    int32_t tid;           /* of the one thread that it is about, or 0 */
    uint32_t is_finding;   /* 0 for those two, and for a note */
    uint32_t is_hang;      /* something is held up for good */
    uint32_t is_uncertain; /* it rests on facts that are partial, and may be wrong */
    const char *advice;    /* what to do next; may be NULL */
};

/* A rule that may have missed a finding, because its facts are missing or partial. */
struct clrpeek_unchecked {
    const char *kind;    /* of the verdicts that it gives */
    const char *subject; /* what it looks for, such as "async deadlocks" */
    uint32_t was_judged; /* on the facts that there are; otherwise not at all */
    uint32_t padding;
};

struct clrpeek_report {
    const struct clrpeek_verdict *const *verdicts; /* the likeliest cause first; never none */
    size_t verdict_count;
    const struct clrpeek_unchecked *const *unchecked;
    size_t unchecked_count;

    /* The facts. A part that was not asked for is NULL. So is one that could not be had, and then
     * a diagnostic of the report says why. They are freed with the report, and not by themselves.
     */
    const struct clrpeek_stacks *stacks; /* with their groups */
    const struct clrpeek_threads *threads;
    const struct clrpeek_chains *chains;
    const struct clrpeek_exception_groups *exceptions;
    const struct clrpeek_census *census;
    const struct clrpeek_duplicates *duplicates;
    const struct clrpeek_retained *retained;
    const struct clrpeek_footprint *footprint;
    const struct clrpeek_requests *requests;
    const struct clrpeek_system *system; /* NULL, with no diagnostic, for another tool's core */
    const struct clrpeek_vitals *vitals;
    const struct clrpeek_native *native;
    const struct clrpeek_death *death; /* only for a crash */

    /* One for each of `threads`, if the target was watched, and for how long that was. */
    const struct clrpeek_trend *const *trends;
    uint64_t watched_ms;

    /* What is large or busy, but not shown to be wrong. */
    const struct clrpeek_verdict *const *notes;
    size_t note_count;

    /* NULL unless the target was watched, and the collector's counts were found. */
    const struct clrpeek_collecting *collecting;
};

enum clrpeek_report_flags {
    /* Find duplicate strings and the texts of requests, and let verdicts quote those and
     * exceptions' messages. All may be secret. The parts' records hold messages either way. */
    CLRPEEK_REPORT_STRINGS = 1 << 0,
    /* Leave out the object graph, for a shorter pause and less memory. */
    CLRPEEK_REPORT_NO_RETAINED = 1 << 1,
    /* As CLRPEEK_RETAINED_TREE. */
    CLRPEEK_REPORT_TREE = 1 << 2,
    /* Judge a live target as a core is judged, with no wait. Stuck and busy then look alike. */
    CLRPEEK_REPORT_ONE_LOOK = 1 << 3,
};

struct clrpeek_report_options {
    size_t size;
    uint64_t flags;        /* enum clrpeek_report_flags */
    uint64_t memory_limit; /* for the object graph, as in clrpeek_graph_options */
    /* From the first look at a live target to the second; by default a second. What seems stuck is
     * watched for five times as long. The later looks stop nothing. */
    uint64_t wait_ms;
};

/* Take the snapshot with CLRPEEK_SNAPSHOT_AWAIT_HEAP. The cheapest questions come first, so that a
 * limit on the pause costs the fewest parts, and the target is resumed as soon as it has been read.
 * It fails if neither the stacks nor the heap can be had. If the snapshot turns out to be worth
 * retaking, the report is cut short, and lacks its retained sizes and its later looks. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_report_make(struct clrpeek_snapshot *snapshot, const struct clrpeek_report_options *options,
                    const struct clrpeek_report **report, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
