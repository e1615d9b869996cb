#include "coreclr/values/places.h"

#include "arch/cpu_choice.h"
#include "coreclr/debug_info.h"
#include "coreclr/stack_roots/thread.h"
#include "coreclr/threads.h"
#include "coreclr/values/cache.h"

enum {
    STRUCT_WORDS_MAX = 4096 /* searched for a live reference */
};

/* ---- Sites ---- */

static int by_variable(const void *left, const void *right)
{
    const struct cp_clr_location *a = left, *b = right;
    return (a->variable > b->variable) - (a->variable < b->variable);
}

/* The debug information does not say whether the code is optimised. But only unoptimised code puts
 * all its variables on the stack at once, and keeps them there through the last statement. */
static bool looks_optimised(const struct cp_clr_debug_info *info, uint32_t last_statement)
{
    struct cp_clr_locations all = cp_clr_locations_over(info->variables, info->format);
    struct cp_clr_location each, previous = {0};
    while (cp_clr_locations_next(&all, &each)) {
        if (each.start == 0)
            continue; /* where an argument arrives */
        bool on_stack = each.kind == CLR_LOCATION_STACK || each.kind == CLR_LOCATION_BY_REFERENCE;
        if (!on_stack || each.end < last_statement ||
            (previous.start && (each.start != previous.start || each.end != previous.end)))
            return true;
        previous = each;
    }
    return !previous.start;
}

static cp_status keep_locations(struct cp_clr *clr, const struct cp_clr_debug_info *info,
                                uint32_t offset, bool in_prologue, struct cp_clr_site *site)
{
    CP_VECTOR(struct cp_clr_location) found = {0};
    struct cp_clr_locations all = cp_clr_locations_over(info->variables, info->format);
    bool has_room = true;
    for (struct cp_clr_location each; has_room && cp_clr_locations_next(&all, &each);) {
        /* Where an argument arrives is listed for the whole prologue, which may overwrite it. */
        bool is_outdated =
            each.start == 0 && in_prologue && (offset > 0 || each.kind != CLR_LOCATION_REGISTER);
        if (!is_outdated && each.start <= offset && offset < each.end)
            has_room = cp_vector_push(&found, each);
    }
    cp_vector_sort(&found, by_variable);
    site->location_count = found.count;
    site->locations =
        cp_arena_copy(clr->runtime.arena, found.items, found.count * sizeof(*found.items));
    cp_vector_deinit(&found);
    if (!has_room || !site->locations)
        return CLRPEEK_NO_MEMORY;
    return all.bits.failed ? CLRPEEK_CORRUPT : CLRPEEK_OK;
}

static cp_status read_site(struct cp_clr *clr, const struct cp_clr_frame *frame, uint32_t offset,
                           struct cp_clr_site *site, struct clrpeek_error *error)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
    const struct cp_clr_code *code = frame->code;
    struct cp_clr_debug_info info;
    cp_status status = cp_clr_debug_info_read(clr, code, &scratch, &info, error);
    if (status || info.bounds.size == 0)
        return status;

    struct cp_clr_whereabouts where = cp_clr_bounds_locate(info.bounds, info.format, offset);
    /* The map does not always say where these end, but no call is part of one. */
    site->is_unsettled =
        frame->interrupted && (where.in_epilogue || (where.in_prologue && code->is_funclet));
    site->is_optimised = looks_optimised(&info, where.last_statement);
    status = cp_clr_bounds_find(info.bounds, info.format, offset, &site->il_offset);
    if (!status && !site->is_unsettled)
        status = keep_locations(clr, &info, offset, where.in_prologue, site);
    if (status == CLRPEEK_NO_MEMORY)
        return cp_fail_no_memory(error);
    return status ? cp_fail(error, CLRPEEK_CORRUPT,
                            "the debug information of the code at 0x%" PRIx64 " is damaged",
                            code->start)
                  : CLRPEEK_OK;
}

cp_status cp_clr_site_of(struct cp_clr *clr, const struct cp_clr_frame *frame,
                         const struct cp_clr_site **site, struct clrpeek_error *error)
{
    struct cp_clr_values *values = cp_clr_values_of(clr);
    if (!values)
        return cp_fail_no_memory(error);
    /* A caller is in its call, not at the instruction after it. */
    uint64_t address = frame->registers->value[clr->runtime.source->cpu->pc] - !frame->interrupted;
    *site = cp_cache_get(&clr->runtime, &values->sites, address);
    if (*site)
        return CLRPEEK_OK;

    CP_CACHE_SCOPE(scope, &clr->runtime);
    struct cp_clr_site found = {.il_offset = CLRPEEK_NO_OFFSET};
    uint32_t offset = (uint32_t)(address - frame->code->start);
    cp_status status =
        frame->code->is_cold ? CLRPEEK_OK : read_site(clr, frame, offset, &found, error);
    if (status)
        return cp_cache_abandon(&scope, status);
    *site = cp_cache_put(&scope, &values->sites, address, &found, sizeof(found));
    return *site ? CLRPEEK_OK : cp_fail_no_memory(error);
}

/* ---- Live references ----
 *
 * A reference is believed only if the collector would be told of it. Any other may be left over
 * from before its object moved: in a frame that an exception has passed through, for instance. */

/* A root that is still in a register is filed under its value. */
static cp_status add_root(void *context, const struct cp_root *root)
{
    struct cp_map *live = context;
    return cp_map_put(live, root->slot ? root->slot : root->value, live) ? CLRPEEK_OK
                                                                         : CLRPEEK_NO_MEMORY;
}

static void find_live_slots(struct cp_clr *clr, struct cp_clr_values *values,
                            const struct cp_os_thread *thread)
{
    CP_NOTES_SCOPE(scope, &clr->runtime);
    cp_map_deinit(&values->live_slots);
    values->live_thread = thread;
    struct clrpeek_error error = {.message = "out of memory"};
    if (cp_clr_thread_roots(&clr->runtime, thread, add_root, &values->live_slots, &error) !=
        CLRPEEK_OK)
        cp_note_gap(clr->runtime.notes, CP_VALUES_MISSING,
                    "some references of thread %d are not shown: %s", thread->tid, error.message);
    cp_scope_copy_notes(&scope, &values->live_notes);
}

bool cp_clr_slot_is_live(struct cp_clr *clr, const struct cp_clr_frame *frame, uint64_t address)
{
    struct cp_clr_values *values = cp_clr_values_of(clr);
    if (!values)
        return false;
    if (values->live_thread != frame->thread)
        find_live_slots(clr, values, frame->thread);
    else
        cp_cache_replay_copy(&clr->runtime, &values->live_notes);
    return cp_map_get(&values->live_slots, address);
}

/* ---- Places ---- */

uint64_t cp_clr_place_read(struct cp_clr *clr, struct cp_place place)
{
    struct cp_layout_reader reader = clr_reader(clr);
    return place.kind == CP_PLACE_MEMORY ? layout_pointer(&reader, place.address) : place.bits;
}

/* A caller's scratch registers have been overwritten, whatever is known of them. */
static bool find_register(const struct cp_clr *clr, const struct cp_clr_frame *frame,
                          const struct cp_clr_location *location, unsigned *number)
{
    const struct cp_cpu *cpu = clr->runtime.source->cpu;
    uint32_t encoding = location->register_number;
    /* An argument may arrive in a float register that has the same number. */
    if (location->kind != CLR_LOCATION_REGISTER &&
        encoding == clr->layout.value[CLR_DebugInfoAmbientSp])
        *number = cpu->sp;
    else if (encoding < cpu->encoding_count)
        *number = cpu->from_encoding[encoding];
    else
        return false;
    /* A funclet shares its parent's frame register, but has a stack pointer of its own. */
    if (*number == cpu->sp)
        return !frame->code->is_funclet;
    return cp_register_known(frame->registers, *number) &&
           (frame->interrupted || (cpu->callee_saved & CP_REGISTER_BIT(*number)));
}

static struct cp_place place_in_register(struct cp_clr *clr, const struct cp_clr_frame *frame,
                                         unsigned number, const struct cp_slot *slot)
{
    uint64_t bits = frame->registers->value[number], saved_at = frame->registers->saved_at[number];
    if (slot->size > sizeof(bits) || slot->kind == CP_SLOT_FLOAT)
        return (struct cp_place){0};
    return (struct cp_place){
        .kind = CP_PLACE_REGISTER,
        .bits = bits,
        .register_name = clr->runtime.source->cpu->register_names[number],
        .references_are_stale = !cp_clr_slot_is_live(clr, frame, saved_at ? saved_at : bits),
    };
}

/* Unwinding does not follow float registers, so this only tells whether the value may still exist.
 */
static struct cp_place place_in_float_register(const struct cp_clr *clr,
                                               const struct cp_clr_frame *frame)
{
    bool exists = frame->interrupted || cp_cpu_calls(clr->runtime.source->cpu)->preserves_floats;
    return (struct cp_place){.kind = exists ? CP_PLACE_UNREADABLE : CP_PLACE_NONE};
}

static struct cp_place place_on_stack(struct cp_clr *clr, const struct cp_clr_frame *frame,
                                      uint64_t address, const struct cp_slot *slot)
{
    bool is_live = false;
    uint64_t words = cp_min(slot->size / CP_POINTER_SIZE, STRUCT_WORDS_MAX);
    for (uint64_t i = 0; i < words && !is_live; i++)
        is_live = cp_clr_slot_is_live(clr, frame, address + i * CP_POINTER_SIZE);
    return (struct cp_place){CP_PLACE_MEMORY, .address = address, .references_are_stale = !is_live};
}

static struct cp_place on_thread(struct cp_clr *clr, const struct cp_clr_frame *frame,
                                 struct cp_place place)
{
    const struct cp_clr_thread *thread = clr_thread_of(clr, frame->thread);
    place.stack = thread ? thread->stack : (struct cp_range){0};
    return place;
}

struct cp_place cp_clr_place_of(struct cp_clr *clr, const struct cp_clr_frame *frame,
                                const struct cp_clr_site *site, int32_t variable,
                                const struct cp_slot *slot)
{
    struct cp_clr_location wanted = {.variable = variable};
    const struct cp_clr_location *location =
        site->location_count
            ? bsearch(&wanted, site->locations, site->location_count, sizeof(wanted), by_variable)
            : NULL;
    if (!location || location->kind == CLR_LOCATION_OTHER)
        return (struct cp_place){0};
    if (location->kind == CLR_LOCATION_FLOAT_REGISTER)
        return place_in_float_register(clr, frame);

    unsigned number;
    if (!find_register(clr, frame, location, &number))
        return (struct cp_place){0};
    if (location->kind == CLR_LOCATION_REGISTER)
        return on_thread(clr, frame, place_in_register(clr, frame, number, slot));
    /* The optimiser may keep a struct's fields elsewhere, and leave its home out of date. */
    if (slot->kind == CP_SLOT_STRUCT && site->is_optimised)
        return (struct cp_place){0};
    uint64_t address = frame->registers->value[number] + (uint64_t)(int64_t)location->offset;
    if (location->kind == CLR_LOCATION_BY_REFERENCE) {
        address = cp_clr_place_read(clr, (struct cp_place){CP_PLACE_MEMORY, .address = address});
        if (!address)
            return (struct cp_place){.kind = CP_PLACE_UNREADABLE};
    }
    return on_thread(clr, frame, place_on_stack(clr, frame, address, slot));
}
