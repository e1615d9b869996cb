/* The rules for what is held up by something outside the process: a reader that does not read, a
 * peer that does not answer, a file's lock, or a child. */
#include <string.h>

#include "diagnosis/rules.h"

/* ---- A write that does not end ---- */

static bool is_managed(const struct clrpeek_frame *frame)
{
    return frame->kind == CLRPEEK_FRAME_MANAGED && frame->module;
}

/* The library on whose behalf a thread with none of the user's code works, such as a logger. It is
 * the outermost but for the one that starts threads. */
static const char *library_of(const struct clrpeek_activity *writer)
{
    const char *starter = NULL;
    for (size_t i = writer->thread->frame_count; !cp_is_users_frame(writer->frame) && i--;) {
        const struct clrpeek_frame *frame = writer->thread->frames[i];
        if (is_managed(frame) && starter && strcmp(frame->module, starter) != 0)
            return frame->module;
        starter = starter ?: is_managed(frame) ? frame->module : NULL;
    }
    return NULL;
}

static bool waits_within(const struct clrpeek_activity *thread, const char *library)
{
    for (size_t i = 0; library && thread->wait && i < thread->thread->frame_count; i++) {
        const struct clrpeek_frame *frame = thread->thread->frames[i];
        if (frame == thread->frame)
            break;
        if (is_managed(frame) && strcmp(frame->module, library) == 0)
            return true;
    }
    return false;
}

/* Gives their number, and one of them. `explains` accounts for them. */
static size_t find_victims(struct cp_judge *judge, const struct clrpeek_activity *writer,
                           bool explains, const struct clrpeek_activity **victim)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    const char *library = library_of(writer);
    size_t count = 0;
    for (size_t i = 0; i < threads->thread_count; i++) {
        const struct clrpeek_activity *each = threads->threads[i], *last = cp_last_owner(each);
        if (each == writer || (last != writer && !waits_within(last, library)))
            continue;
        *victim = count++ ? *victim : each;
        if (explains)
            cp_judge_explain(judge, each);
    }
    return count;
}

static bool is_own_pid(const struct cp_judge *judge, int32_t pid)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0; i < threads->thread_count; i++) {
        if (threads->threads[i]->flags & CLRPEEK_ACTIVITY_MAIN)
            return threads->threads[i]->thread->tid == pid;
    }
    return false;
}

static void state_write(struct cp_judge *judge, const struct clrpeek_activity *writer)
{
    const struct clrpeek_descriptor *descriptor =
        cp_descriptor_numbered(judge->parts->system, writer->io_subject);
    const struct clrpeek_activity *victim = NULL;
    size_t victims = find_victims(judge, writer, true, &victim);
    const char *what = cp_judge_words(judge, cp_io_words(writer, judge->parts->system));
    const struct clrpeek_frame *place =
        cp_is_users_frame(writer->frame) || !victim ? writer->frame : victim->frame;
    struct cp_draft *draft = cp_verdict(judge, "Blocked: %s%s %s held up by %s.",
                                        cp_judge_count(judge, victims + 1, "thread"),
                                        cp_judge_in(judge, place), victims ? "are" : "is", what);
    draft->verdict.tid = writer->thread->tid;
    draft->verdict.is_hang = cp_was_watched(judge);
    draft->verdict.is_uncertain = !cp_was_watched(judge);
    draft->verdict.advice =
        descriptor && is_own_pid(judge, descriptor->peer_pid)
            ? "This process has the other end itself, and does not read it. Make it read, or send "
              "the output elsewhere."
            : "Whatever is at the other end has stopped reading. Make it read, or send the output "
              "elsewhere; the program then goes on by itself.";
    cp_verdict_detail(judge, draft, "%s makes the write", cp_judge_who(judge, writer));
    cp_verdict_place(judge, draft, "    in", writer->frame);
    struct clrpeek_evidence evidence = cp_evidence_of_thread(writer);
    evidence.descriptor = descriptor;
    cp_verdict_evidence(judge, draft, evidence);
    cp_judge_explain(judge, writer);
    if (!victim)
        return;
    cp_verdict_detail(judge, draft, "%s wait%s behind it", cp_judge_count(judge, victims, "thread"),
                      victims == 1 ? "s" : "");
    cp_verdict_place(judge, draft, "    in", victim->frame);
    evidence = cp_evidence_of_thread(victim);
    evidence.count = victims;
    cp_verdict_evidence(judge, draft, evidence);
}

/* A write sleeps only when there is no room. With others behind it, that is bad enough at once. */
static bool is_stuck_writing(struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    if (thread->io != CLRPEEK_IO_WRITE || thread->state != CLRPEEK_THREAD_NATIVE ||
        cp_thread_is_explained(judge, thread))
        return false;
    const struct clrpeek_activity *victim;
    const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
    const struct clrpeek_descriptor *descriptor =
        cp_descriptor_numbered(judge->parts->system, thread->io_subject);
    if (!trend)
        return descriptor ? descriptor->kind == CLRPEEK_DESCRIPTOR_PIPE
                          : find_victims(judge, thread, false, &victim) != 0;
    return trend->persistence->steady_count && (find_victims(judge, thread, false, &victim) ||
                                                cp_some_lasted(judge, trend->persistence));
}

void cp_judge_writes(struct cp_judge *judge)
{
    enum {
        VERDICTS_MAX = 3
    };
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0, stated = 0; i < threads->thread_count && stated < VERDICTS_MAX; i++) {
        if (is_stuck_writing(judge, threads->threads[i])) {
            state_write(judge, threads->threads[i]);
            stated++;
        }
    }
}

/* ---- Calls that belong to no request ---- */

/* The child that is waited for, or whose output is read. */
static const struct clrpeek_child *child_of(const struct clrpeek_system *system,
                                            const struct clrpeek_blocker *blocker)
{
    for (size_t i = 0; system && i < system->child_count; i++) {
        const struct clrpeek_child *child = system->children[i];
        if (blocker->kind == CLRPEEK_BLOCKER_CHILD
                ? (blocker->child_pid ? child->namespace_pid == blocker->child_pid
                                      : system->child_count == 1)
                : blocker->descriptor && blocker->descriptor->peer_pid == child->pid)
            return child;
    }
    return NULL;
}

bool cp_expects_an_end(const struct clrpeek_blocker *blocker)
{
    enum clrpeek_io io = blocker->thread ? blocker->thread->io : CLRPEEK_IO_NONE;
    switch (blocker->kind) {
    case CLRPEEK_BLOCKER_HTTP:
    case CLRPEEK_BLOCKER_DATABASE:
    case CLRPEEK_BLOCKER_CHILD:
        return true;
    case CLRPEEK_BLOCKER_SOCKET:
        return io == CLRPEEK_IO_CONNECT || (blocker->descriptor && (blocker->descriptor->flags &
                                                                    CLRPEEK_DESCRIPTOR_UNANSWERED));
    case CLRPEEK_BLOCKER_FILE:
        return io == CLRPEEK_IO_LOCK || io == CLRPEEK_IO_SYNC || io == CLRPEEK_IO_OPEN;
    default:
        return false;
    }
}

static void state_filled_pipe(struct cp_judge *judge, const struct clrpeek_stall *stall,
                              const struct clrpeek_child *child)
{
    struct cp_draft *draft = cp_verdict(
        judge,
        "Blocked: %s%s wait%s for the child process %d (%s), which has filled the pipe of "
        "descriptor %d and waits for this process to read it.",
        cp_judge_callers(judge, stall), cp_judge_in(judge, stall->frame),
        stall->count == 1 ? "s" : "", child->pid, child->name ?: "unknown", child->filled_pipe);
    draft->verdict.is_hang = cp_was_watched(judge);
    draft->verdict.is_uncertain = !cp_was_watched(judge);
    draft->verdict.advice = "Read both the child's output and its errors while it runs, and wait "
                            "for its exit after that.";
    cp_verdict_stall(judge, draft, stall);
}

static void state_call(struct cp_judge *judge, const struct clrpeek_stall *stall,
                       const struct clrpeek_child *child)
{
    const struct clrpeek_blocker *blocker = stall->blocker;
    const char *what = child ? cp_judge_text(judge, "the child process %d (%s)", child->pid,
                                             child->name ?: "unknown")
                             : blocker->words;
    struct cp_draft *draft =
        cp_verdict(judge, "Blocked: %s%s ha%s waited %s for %s.", cp_judge_callers(judge, stall),
                   cp_judge_in(judge, stall->frame), stall->count == 1 ? "s" : "ve",
                   cp_judge_age(judge, stall->longest_ms), what);
    draft->verdict.advice =
        blocker->kind == CLRPEEK_BLOCKER_FILE
            ? "Look for what else has the file, as with lslocks or fuser, and at the storage under "
              "it."
            : "The delay is at the other end, so look there. Give the call a timeout.";
    cp_verdict_stall(judge, draft, stall);
}

void cp_judge_outside_calls(struct cp_judge *judge)
{
    enum {
        VERDICTS_MAX = 3
    };
    const struct clrpeek_requests *calls = judge->parts->requests;
    for (size_t i = 0, stated = 0; i < calls->stall_count && stated < VERDICTS_MAX; i++) {
        const struct clrpeek_stall *stall = calls->stalls[i];
        const struct clrpeek_child *child = child_of(judge->parts->system, stall->blocker);
        if (stall->request || cp_stall_is_explained(judge, stall))
            continue;
        if (child && child->filled_pipe >= 0 &&
            (!cp_was_watched(judge) || cp_some_lasted(judge, stall->persistence))) {
            state_filled_pipe(judge, stall, child);
            stated++;
        } else if (cp_expects_an_end(stall->blocker) && cp_some_lasted(judge, stall->persistence)) {
            state_call(judge, stall, stall->blocker->kind == CLRPEEK_BLOCKER_CHILD ? child : NULL);
            stated++;
        }
    }
}
