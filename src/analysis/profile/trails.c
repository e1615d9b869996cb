#include "analysis/profile/trails.h"

enum {
    /* A deeper stack is as a rule a recursion, of which the outer part is kept. */
    FRAMES_MAX = 256
};

static bool holds(const struct cp_sample *sample, uint64_t slot, uint64_t value,
                  uint64_t ignored_bits)
{
    uint64_t offset = slot - sample->stack_address, word;
    if (!cp_fits(offset, sizeof(word), sample->stack.size))
        return false;
    memcpy(&word, sample->stack.data + offset, sizeof(word));
    return (word & ~ignored_bits) == value;
}

static bool is_still_called(const struct cp_cpu *cpu, const struct cp_sample *sample,
                            const struct cp_trail_frame *caller)
{
    return holds(sample, caller->pc_slot, caller->pc, cpu->signature_bits) &&
           (!caller->fp_slot || holds(sample, caller->fp_slot, caller->fp, 0));
}

void cp_trails_begin(struct cp_trails *trails, const struct cp_cpu *cpu,
                     const struct cp_sample *sample)
{
    trails->cpu = cpu;
    trails->last = &trails->by_thread[(uint32_t)sample->tid % CP_TRAIL_COUNT];
    trails->has_joined = false;
    trails->fresh.count = 0;
    size_t first = trails->last->count ? trails->last->count - 1 : 0;
    while (first && is_still_called(cpu, sample, &trails->last->items[first]))
        first--;
    trails->next = first;
}

/* One that was reached by a plain return, and is not where a signal or the runtime stopped it. */
static bool is_ordinary(const struct cp_trails *trails, const struct cp_frame *frame)
{
    return (frame->kind == CLRPEEK_FRAME_MANAGED || frame->kind == CLRPEEK_FRAME_NATIVE) &&
           !(frame->flags &
             (CLRPEEK_FRAME_INTERRUPTED | CLRPEEK_FRAME_AFTER_GAP | CLRPEEK_FRAME_FUNCLET)) &&
           frame->registers && cp_register_known(frame->registers, trails->cpu->fp);
}

size_t cp_trails_join(struct cp_trails *trails, const struct cp_frame *frame,
                      const struct cp_trail_frame **rest)
{
    const cp_trail_frames *last = trails->last;
    if (!is_ordinary(trails, frame))
        return 0;
    while (trails->next < last->count && last->items[trails->next].sp < frame->sp)
        trails->next++;
    if (trails->next == last->count)
        return 0;
    const struct cp_trail_frame *known = *rest = &last->items[trails->next];
    if (known->sp != frame->sp || known->pc != frame->pc ||
        known->fp != frame->registers->value[trails->cpu->fp])
        return 0;
    /* Its callee is another one now, which may have saved its registers elsewhere. */
    cp_trails_add(trails, frame, &known->site);
    trails->has_joined = true;
    return last->count - trails->next;
}

void cp_trails_add(struct cp_trails *trails, const struct cp_frame *frame,
                   const struct cp_site *site)
{
    cp_trail_frames *fresh = &trails->fresh;
    if (!site || !is_ordinary(trails, frame)) {
        fresh->count = 0;
        return;
    }
    const struct cp_cpu *cpu = trails->cpu;
    const struct cp_registers *registers = frame->registers;
    struct cp_trail_frame added = {
        .pc = frame->pc,
        .sp = frame->sp,
        .fp = registers->value[cpu->fp],
        .pc_slot = registers->saved_at[cpu->pc],
        .fp_slot = registers->saved_at[cpu->fp],
        .site = *site,
    };
    if (fresh->count) {
        const struct cp_trail_frame *callee = &fresh->items[fresh->count - 1];
        struct cp_range callees_part = {callee->sp, added.sp};
        added.fp_slot = cp_range_contains(callees_part, added.fp_slot) ? added.fp_slot : 0;
        if (!cp_range_contains(callees_part, added.pc_slot) ||
            (!added.fp_slot && added.fp != callee->fp))
            fresh->count = 0;
    }
    if (!cp_vector_push(fresh, added))
        fresh->count = 0;
}

void cp_trails_keep(struct cp_trails *trails)
{
    cp_trail_frames *last = trails->last, *fresh = &trails->fresh;
    size_t outer = trails->has_joined ? last->count - trails->next - 1 : 0;
    size_t inner = cp_min(fresh->count, FRAMES_MAX - outer);
    if (!inner || !cp_vector_reserve(last, inner + outer))
        return;
    memmove(last->items + inner, last->items + last->count - outer, outer * sizeof(*last->items));
    memcpy(last->items, fresh->items + fresh->count - inner, inner * sizeof(*last->items));
    last->count = inner + outer;
}

void cp_trails_forget(struct cp_trails *trails)
{
    for (size_t i = 0; i < CP_TRAIL_COUNT; i++)
        cp_vector_deinit(&trails->by_thread[i]);
    cp_vector_deinit(&trails->fresh);
}
