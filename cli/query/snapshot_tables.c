#include "query/snapshot_tables.h"

#include "common/json_output.h"
#include "heap/heap_report.h"
#include "heap/root_output.h"
#include "query/address.h"
#include "query/listing.h"
#include "records/records.h"
#include "report/report.h"
#include "stacks/threads_output.h"

/* ---- roots ---- */

static bool read_roots(struct listing *listing)
{
    const struct clrpeek_roots *roots;
    if (clrpeek_roots_find(listing->session->snapshot, NULL, &roots, &listing->session->error))
        return false;
    listing->answer = roots;
    listing->row_count = roots->root_count;
    return true;
}

static json_t *root_row(const struct listing *listing, size_t row)
{
    const struct clrpeek_roots *roots = listing->answer;
    return root_value(roots->roots[row]);
}

static const struct listing_kind ROOTS = {
    .name = "roots",
    .columns = "kind TEXT, name TEXT, origin TEXT, handle_kind TEXT, object " QUERY_ADDRESS ", "
               "value " QUERY_ADDRESS ", type TEXT, dependent " QUERY_ADDRESS ", "
               "dependent_type TEXT, slot " QUERY_ADDRESS ", register TEXT, "
               "holder " QUERY_ADDRESS ", tid INTEGER, method TEXT, file TEXT, line INTEGER, "
               "line_uncertain FLAG, line_problem TEXT, pc " QUERY_ADDRESS ", "
               "sp " QUERY_ADDRESS ", frame_kinds TEXT, interior FLAG, pinned FLAG, "
               "conservative FLAG, uncertain FLAG, weak FLAG, collectible FLAG",
    .hold_flags = CLRPEEK_SNAPSHOT_HOLD | CLRPEEK_SNAPSHOT_AWAIT_HEAP,
    .read = read_roots,
    .row = root_row,
};

/* ---- threads ---- */

/* As `threads` does, it lets the target go before it looks up names. So it is read last. */
static bool read_threads(struct listing *listing)
{
    const struct clrpeek_threads_options options = {sizeof(options), CLRPEEK_THREADS_RESUME};
    const struct clrpeek_threads *threads;
    if (clrpeek_threads_explain(listing->session->snapshot, &options, &threads,
                                &listing->session->error))
        return false;
    listing->answer = threads;
    listing->row_count = threads->thread_count;
    return true;
}

static json_t *thread_row(const struct listing *listing, size_t row)
{
    const struct clrpeek_threads *threads = listing->answer;
    const struct clrpeek_thread *thread = threads->threads[row]->thread;
    json_t *object = activity_value(threads->threads[row]);
    put(object, "exception", thread->exception ? address_value(thread->exception->object) : NULL);
    put(object, "problem", text_value(thread->problem));
    return object;
}

static const struct listing_kind THREADS = {
    .name = "threads",
    .columns = "tid INTEGER, namespace_tid INTEGER, managed_id INTEGER, name TEXT, state TEXT, "
               "pool_worker FLAG, deadlocked FLAG, possibly_deadlocked FLAG, behind_deadlock FLAG, "
               "waits_for TEXT, io TEXT, foreground FLAG, main_returned FLAG, "
               "in_exit_handler FLAG, in_finalizer FLAG, call TEXT, frame TEXT, "
               "exception " QUERY_ADDRESS ", problem TEXT",
    .hold_flags = CLRPEEK_SNAPSHOT_PREPARE_WAITS,
    .read = read_threads,
    .row = thread_row,
};

/* ---- frames ---- */

struct frame_place {
    const struct clrpeek_thread *thread;
    size_t depth;
};

static bool read_frames(struct listing *listing)
{
    const struct clrpeek_stacks *stacks;
    if (clrpeek_stacks_walk(listing->session->snapshot, NULL, &stacks, &listing->session->error))
        return false;
    for (size_t i = 0; i < stacks->thread_count; i++)
        listing->row_count += stacks->threads[i]->frame_count;
    struct frame_place *place = listing->extra = allocate(listing->row_count, sizeof(*place));
    for (size_t i = 0; i < stacks->thread_count; i++) {
        for (size_t depth = 0; depth < stacks->threads[i]->frame_count; depth++)
            *place++ = (struct frame_place){stacks->threads[i], depth};
    }
    return true;
}

static json_t *frame_row(const struct listing *listing, size_t row)
{
    const struct frame_place *place = (const struct frame_place *)listing->extra + row;
    json_t *object = frame_value(place->thread->frames[place->depth]);
    put(object, "tid", json_integer(place->thread->tid));
    put(object, "depth", number_value(place->depth));
    return object;
}

static const struct listing_kind FRAMES = {
    .name = "frames",
    .columns = "tid INTEGER, depth INTEGER, kind TEXT, pc " QUERY_ADDRESS ", sp " QUERY_ADDRESS ", "
               "method TEXT, domain TEXT, transition TEXT, module TEXT, origin TEXT, "
               "module_offset " QUERY_ADDRESS ", token INTEGER, native_offset INTEGER, "
               "il_offset INTEGER, file TEXT, line INTEGER, line_uncertain FLAG, "
               "line_problem TEXT, interrupted FLAG, inlined FLAG, awaiting FLAG, funclet FLAG, "
               "precompiled FLAG, signal_frame FLAG, after_gap FLAG",
    .read = read_frames,
    .row = frame_row,
};

/* ---- types ---- */

static bool read_types(struct listing *listing)
{
    const struct clrpeek_census *census;
    if (clrpeek_heap_census(listing->session->snapshot, NULL, &census, &listing->session->error))
        return false;
    listing->answer = census;
    listing->row_count = census->type_count;
    return true;
}

struct retained_types {
    size_t count;
    struct clrpeek_retained_type by_id[];
};

static int compare_ids(const void *a, const void *b)
{
    const struct clrpeek_retained_type *first = a, *second = b;
    return compare_numbers(first->id, second->id);
}

static bool read_retained(struct listing *listing)
{
    struct query_session *session = listing->session;
    const struct clrpeek_retained *retained;
    if (!query_read_graph(session) ||
        clrpeek_retained_compute(session->snapshot, NULL, &retained, &session->error))
        return false;
    struct retained_types *types = listing->extra =
        allocate(1, sizeof(*types) + retained->type_count * sizeof(*types->by_id));
    for (; types->count < retained->type_count; types->count++)
        types->by_id[types->count] = *retained->types[types->count];
    qsort(types->by_id, types->count, sizeof(*types->by_id), compare_ids);
    return true;
}

static json_t *type_row(const struct listing *listing, size_t row)
{
    const struct clrpeek_census *census = listing->answer;
    const struct retained_types *types = listing->extra;
    const struct clrpeek_retained_type wanted = {.id = census->types[row]->id};
    const struct clrpeek_retained_type *found =
        types ? bsearch(&wanted, types->by_id, types->count, sizeof(wanted), compare_ids) : NULL;
    json_t *object = type_total_value(census, census->types[row]);
    if (!json_object_get(object, "loads"))
        put(object, "loads", number_value(1));
    if (found) {
        put(object, "retained", number_value(found->retained));
        put(object, "live_count", number_value(found->live_count));
        put(object, "live_bytes", number_value(found->live_bytes));
    }
    return object;
}

static const struct listing_kind TYPES = {
    .name = "types",
    .columns = "name TEXT, count INTEGER, bytes INTEGER, id " QUERY_ADDRESS ", loads INTEGER, "
               "generations TEXT, retained INTEGER, live_count INTEGER, live_bytes INTEGER",
    .read = read_types,
    .row = type_row,
    .read_costly = read_retained,
    .first_costly = 6,
};

/* ---- modules ---- */

static bool read_modules(struct listing *listing)
{
    const struct clrpeek_modules *modules;
    if (clrpeek_modules_list(listing->session->snapshot, NULL, &modules, &listing->session->error))
        return false;
    listing->answer = modules;
    listing->row_count = modules->module_count;
    return true;
}

static json_t *module_row(const struct listing *listing, size_t row)
{
    const struct clrpeek_modules *modules = listing->answer;
    const struct clrpeek_module *module = modules->modules[row];
    json_t *object = json_object();
    put(object, "name", text_value(module->name));
    put(object, "origin", text_value(cp_origin_name(module->origin)));
    put(object, "path", text_value(module->path));
    put(object, "mvid", text_value(module->mvid));
    put(object, "name_in_memory", text_value(module->name_in_memory));
    put(object, "id", address_value(module->id));
    return object;
}

static const struct listing_kind MODULES = {
    .name = "modules",
    .columns = "name TEXT, origin TEXT, path TEXT, mvid TEXT, name_in_memory TEXT, "
               "id " QUERY_ADDRESS,
    .read = read_modules,
    .row = module_row,
};

/* ---- timers ---- */

static bool read_timers(struct listing *listing)
{
    const struct clrpeek_tallies *timers;
    if (clrpeek_timers_find(listing->session->snapshot, NULL, &timers, &listing->session->error))
        return false;
    listing->answer = timers;
    listing->row_count = timers->tally_count;
    return true;
}

static json_t *timer_row(const struct listing *listing, size_t row)
{
    const struct clrpeek_tallies *timers = listing->answer;
    return counted_value(timers->tallies[row]);
}

static const struct listing_kind TIMERS = {
    .name = "timers",
    .columns = "name TEXT, count INTEGER",
    .read = read_timers,
    .row = timer_row,
};

int query_snapshot_tables_register(struct query_session *session)
{
    /* In a stop they are read from the last to the first. */
    const struct listing_kind *const kinds[] = {&THREADS, &ROOTS,   &FRAMES,
                                                &TYPES,   &MODULES, &TIMERS};
    int code = SQLITE_OK;
    for (size_t i = 0; !code && i < COUNT_OF(kinds); i++)
        code = query_listing_register(session, kinds[i]);
    return code;
}
