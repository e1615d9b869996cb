/* The object that does not fit in a thread's buffer pays for the whole of the next one. The chance
 * of that grows with its size, so each stack gets its share of the bytes. But a buffer may be given
 * up half used, as for an object of several kilobytes. The next hit then takes back the rest, and
 * that is taken off the hit that had paid for it. */
#include "analysis/profile/hits.h"

struct reading {
    struct cp_hits *hits;
    uint64_t address, usual_bytes;
    bool awaits_refund;   /* the newest of `hits` may yet get one */
    double latest_refund; /* since the last hit that raised the counter */
    double likely_refund; /* of the newest, if its own comes after this burst */
    bool is_out_of_memory;
};

static struct cp_hit *newest(const struct reading *reading)
{
    return &reading->hits->all.items[reading->hits->all.count - 1];
}

static void refund(struct reading *reading, double bytes)
{
    if (reading->awaits_refund)
        newest(reading)->bytes -= bytes < newest(reading)->bytes ? bytes : newest(reading)->bytes;
    reading->awaits_refund = false;
}

/* A hit that has a stack is in the log too, just before or after it. */
static bool is_echo(const struct reading *reading, const struct cp_sample *hit)
{
    return reading->awaits_refund &&
           memcmp(newest(reading)->sample.registers.value, hit->registers.value,
                  sizeof(hit->registers.value)) == 0;
}

static void keep(struct reading *reading, const struct cp_sample *sample, double bytes)
{
    struct cp_hits *hits = reading->hits;
    struct cp_hit hit = {*sample, .bytes = bytes};
    hit.sample.stack.data = cp_arena_copy(&hits->stacks, sample->stack.data, sample->stack.size);
    reading->awaits_refund = hit.sample.stack.data && cp_vector_push(&hits->all, hit);
    reading->is_out_of_memory |= !reading->awaits_refund;
    reading->likely_refund = reading->latest_refund;
}

static void read_hit(void *context, const struct cp_sample *hit)
{
    struct reading *reading = context;
    struct cp_hits *hits = reading->hits;
    if (!hit->stack.size && is_echo(reading, hit))
        return;
    int64_t amount = (int64_t)reading->usual_bytes;
    bool is_decoded =
        hits->source->cpu->find_addition(hits->code, &hit->registers, reading->address, &amount);
    hits->decoded += is_decoded;
    hits->undecoded += !is_decoded;
    if (amount <= 0) {
        reading->latest_refund = -(double)amount;
        refund(reading, reading->latest_refund);
        return;
    }
    reading->awaits_refund = false;
    if (hit->stack.size)
        keep(reading, hit, (double)amount);
    reading->latest_refund = 0;
}

bool cp_hits_collect(struct cp_hits *hits, struct cp_watchpoint *watchpoint, uint64_t usual_bytes)
{
    struct reading reading = {hits, watchpoint->terms.address, .usual_bytes = usual_bytes};
    cp_watchpoint_drain(watchpoint, hits->spare, read_hit, &reading);
    refund(&reading, reading.likely_refund);
    return !reading.is_out_of_memory;
}

void cp_hits_clear(struct cp_hits *hits)
{
    cp_vector_deinit(&hits->all);
    cp_arena_deinit(&hits->stacks);
}
