/* Every field that we ask for fills whole words, and a word never wraps around. */
#include "target/sampling/perf_ring.h"

enum {
    WORD = sizeof(uint64_t),
    /* With sample_id_all, a record that is no sample ends with a thread, a time and an event. */
    TIME_FROM_END = 2 * WORD,
};

static bool has_overrun(const struct cp_perf_ring *ring)
{
    return ring->position > ring->end;
}

static uint64_t take_word(struct cp_perf_ring *ring)
{
    uint64_t word;
    memcpy(&word, ring->data.data + ring->position % ring->data.size, WORD);
    ring->position += WORD;
    return word;
}

bool cp_perf_ring_next(struct cp_perf_ring *ring, struct cp_perf_record *record)
{
    if (ring->position >= ring->end)
        return false;
    record->fields = *ring;
    uint64_t word = take_word(&record->fields);
    memcpy(&record->header, &word, sizeof(record->header));
    uint64_t size = record->header.size;
    bool is_sound =
        size && size % WORD == 0 && size <= cp_min(ring->end - ring->position, ring->data.size);
    record->fields.end = ring->position = is_sound ? ring->position + size : ring->end;
    return is_sound;
}

/* The kernel leaves room for the largest copy, and says after it how much it filled. */
static bool take_stack(struct cp_perf_ring *fields, uint8_t *spare, struct cp_span *stack)
{
    uint64_t room = take_word(fields);
    if (has_overrun(fields) || room % WORD || room > fields->end - fields->position)
        return false;
    *stack = cp_span_from(fields->data, fields->position % fields->data.size);
    fields->position += room;
    size_t size = room ? take_word(fields) : 0;
    if (size > room || !stack->data)
        return false;
    if (size > stack->size) {
        memcpy(spare, stack->data, stack->size);
        memcpy(spare + stack->size, fields->data.data, size - stack->size);
        stack->data = spare;
    }
    stack->size = size;
    return !has_overrun(fields);
}

bool cp_perf_read_sample(const struct cp_cpu *cpu, struct cp_perf_record record,
                         uint8_t spare[CP_PERF_RECORD_MAX], struct cp_perf_sample *found)
{
    if (record.header.type != PERF_RECORD_SAMPLE)
        return false;
    struct cp_perf_ring *fields = &record.fields;
    uint64_t ids = take_word(fields);
    *found = (struct cp_perf_sample){.pid = (int32_t)ids};
    struct cp_sample *sample = &found->sample;
    sample->tid = (int32_t)(ids >> 32);
    sample->weight = 1;
    sample->in_kernel =
        (record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    sample->time_ns = take_word(fields);
    found->event = take_word(fields);
    if (take_word(fields) == PERF_SAMPLE_REGS_ABI_NONE)
        return !has_overrun(fields);
    for (size_t i = 0; i < cpu->perf_register_count; i++)
        cp_register_set(&sample->registers, cpu->perf_registers[i], take_word(fields), 0);
    sample->stack_address = sample->registers.value[cpu->sp];
    /* A worker of io_uring has the registers of the thread that started it, but for these two. */
    if (!sample->stack_address && !sample->registers.value[cpu->pc])
        sample->registers.known = 0;
    return take_stack(fields, spare, &sample->stack);
}

bool cp_perf_read_mapping(struct cp_perf_record record, struct cp_perf_mapping *found)
{
    if (record.header.type != PERF_RECORD_MMAP2)
        return false;
    struct cp_perf_ring *fields = &record.fields;
    found->pid = (int32_t)take_word(fields);
    found->range.start = take_word(fields);
    found->range.end = found->range.start + take_word(fields);
    if (fields->position + TIME_FROM_END > fields->end)
        return false;
    fields->position = fields->end - TIME_FROM_END;
    found->time_ns = take_word(fields);
    return true;
}

bool cp_perf_read_loss(struct cp_perf_record record, uint64_t *count)
{
    take_word(&record.fields); /* the event */
    *count = take_word(&record.fields);
    return record.header.type == PERF_RECORD_LOST && !has_overrun(&record.fields);
}

bool cp_perf_read_throttle(struct cp_perf_record record, struct cp_perf_throttle *found)
{
    found->begins = record.header.type == PERF_RECORD_THROTTLE;
    found->time_ns = take_word(&record.fields);
    return (found->begins || record.header.type == PERF_RECORD_UNTHROTTLE) &&
           !has_overrun(&record.fields);
}
