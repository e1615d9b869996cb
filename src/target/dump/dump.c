#include "target/dump/dump.h"

#include "base/clock.h"
#include "print/system_json.h"
#include "target/dump/copy.h"
#include "target/process.h"
#include "target/ranges.h"
#include "target/system/system.h"

enum {
    FRESH_REGIONS = 5 * CP_MILLISECOND
};

struct cp_dump {
    struct cp_source *source;
    char *path;
    bool has_stash_file;
    struct cp_output output, stash_file;
    struct cp_dump_files files;
    struct cp_pages pages;
    struct cp_dump_plan plan;
    struct cp_stash stash;
    struct cp_cpu_sample first_sample; /* taken only if there is work before the stop */

    /* Of the call at hand. There is a snapshot only once the process is stopped. */
    const struct cp_watch *watch;
    struct cp_snapshot *snapshot;
};

static cp_status poll_search(void *context, struct clrpeek_error *error)
{
    const struct cp_dump *dump = context;
    if (dump->snapshot)
        return cp_snapshot_poll(dump->snapshot, "finding the pages in use", 0, 0, error);
    return cp_watch_report(dump->watch, "finding the pages in use", 0, 0, error);
}

cp_status cp_dump_open(struct cp_source *source, const char *path, bool whole_modules,
                       struct cp_dump **dump, struct clrpeek_error *error)
{
    size_t path_size = strlen(path) + 1;
    struct cp_dump *made = *dump = malloc(sizeof(*made) + path_size);
    if (!made)
        return cp_fail_no_memory(error);
    *made = (struct cp_dump){
        .source = source,
        .path = memcpy(made + 1, path, path_size),
        .pages = {.source = source, .fd = -1, .poll = poll_search, .context = made},
        .plan.memory_fd = -1,
        .stash.file = &made->stash_file,
    };
    cp_dump_files_init(&made->files, source, !whole_modules);
    return cp_output_open_core(&made->output, made->path, source->pid, error);
}

const char *cp_dump_path(const struct cp_dump *dump)
{
    return dump->path;
}

void cp_dump_close(struct cp_dump *dump)
{
    if (!dump)
        return;
    if (dump->has_stash_file)
        cp_output_close(&dump->stash_file);
    cp_output_close(&dump->output);
    cp_cpu_sample_deinit(&dump->first_sample);
    cp_stash_deinit(&dump->stash);
    cp_dump_plan_deinit(&dump->plan);
    cp_pages_deinit(&dump->pages);
    cp_dump_files_deinit(&dump->files);
    free(dump);
}

/* ---- While the process runs ---- */

/* The plan may be seconds old, and to read a page that has since been given back would make it
 * anew. What is passed over here is left for the pause. */
static cp_status stash_chunk(struct cp_dump *dump, struct cp_range range, uint64_t offset,
                             uint8_t *buffer, uint64_t *changed, struct clrpeek_error *error)
{
    uint64_t entries[CP_DUMP_CHUNK / CP_DUMP_PAGE], page_size = (uint64_t)getpagesize();
    size_t count = cp_range_size(range) / page_size;
    struct cp_memory *memory = &dump->source->memory;
    cp_status status = cp_pages_read(&dump->pages, range.start, count, entries, error);
    size_t sizes[CP_COUNT_OF(entries)] = {0}; /* of what was read from each page on */
    for (size_t first = 0, end; first < count && !status; first = end + 1) {
        for (end = first; end < count && (entries[end] & CP_PAGE_PRESENT);)
            end++;
        if (memory->read(memory, range.start + first * page_size, buffer + first * page_size,
                         (end - first) * page_size, &sizes[first]) == CLRPEEK_GONE)
            return cp_process_fail_gone(cp_process_of(dump->source), error);
    }
    /* Only now, since a write may take long. */
    for (size_t i = 0; i < count && !status; i++)
        status = cp_stash_store(&dump->stash, offset + i * page_size, buffer + i * page_size,
                                cp_align_down(sizes[i], page_size), changed, error);
    return status;
}

/* On one thread, so as to leave the other CPUs to the process. */
static cp_status stash_memory(struct cp_dump *dump, uint64_t *changed, struct clrpeek_error *error)
{
    CP_AUTO_FREE uint8_t *buffer = cp_dump_buffer_new();
    cp_status status = buffer ? cp_stash_extend(&dump->stash, &dump->plan.pieces, error)
                              : cp_fail_no_memory(error);
    uint64_t done = 0, offset;
    CP_FOR_EACH(piece, &dump->plan.pieces) {
        uint64_t end = piece->origin == CP_PIECE_MEMORY ? piece->range.end : 0;
        for (uint64_t at = piece->range.start; at < end && !status;) {
            struct cp_range chunk = {at, cp_min(at + CP_DUMP_CHUNK, end)};
            if (cp_stash_locate(&dump->stash, &chunk, &offset))
                status = stash_chunk(dump, chunk, offset, buffer, changed, error);
            done += cp_range_size(chunk);
            at = chunk.end;
            if (!status)
                status = cp_watch_report(dump->watch, "copying ahead of the pause", done,
                                         cp_stash_size(&dump->stash), error);
        }
    }
    return status;
}

cp_status cp_dump_run_ahead(struct cp_dump *dump, struct cp_dump_content *content,
                            const struct cp_watch *watch, bool copies, uint64_t *changed,
                            struct clrpeek_error *error)
{
    if (!dump->first_sample.taken_ns && !cp_cpu_sample_take(dump->source, &dump->first_sample))
        dump->first_sample.threads.count = 0;
    dump->watch = watch;
    *changed = content->mappings.count = 0;
    cp_status status = cp_source_refresh(dump->source, error);
    if (!status)
        status = cp_usage_read_mappings(dump->source, &content->mappings, error);
    if (!status)
        status = cp_dump_plan(&dump->pages, &dump->files, content, &dump->plan, error);
    if (!status && copies && !dump->has_stash_file) {
        dump->has_stash_file = true;
        status = cp_output_open_core(&dump->stash_file, dump->path, dump->source->pid, error);
    }
    return status || !copies ? status : stash_memory(dump, changed, error);
}

/* ---- In the pause, and after it ---- */

static bool list_stashed(const struct cp_stash *stash, const struct cp_region *region,
                         struct cp_range range, cp_pieces *pieces)
{
    for (struct cp_range part = range; part.start < part.end;) {
        uint64_t offset;
        if (cp_stash_locate(stash, &part, &offset) &&
            !cp_vector_push(pieces, ((struct cp_piece){part, CP_PIECE_MEMORY, .region = region})))
            return false;
        part = (struct cp_range){part.end, range.end};
    }
    return true;
}

/* Anonymous pages that are in memory can be read harmlessly, whatever the plan will say. */
static cp_status list_comparable(struct cp_dump *dump, cp_pieces *pieces,
                                 struct clrpeek_error *error)
{
    cp_page_runs runs = {0};
    cp_status status = CLRPEEK_OK;
    CP_FOR_EACH(region, &dump->source->regions) {
        const struct cp_stash_slot *slot = cp_ranges_from(&dump->stash.slots, region->range.start);
        if (status || region->inode || !(region->flags & CP_REGION_READ) || !slot ||
            slot->range.start >= region->range.end)
            continue;
        status = cp_pages_scan(&dump->pages, region->range, &runs, error);
        CP_FOR_EACH(run, &runs) {
            if (!status && run->is_present &&
                !list_stashed(&dump->stash, region, run->range, pieces))
                status = cp_fail_no_memory(error);
        }
    }
    cp_vector_deinit(&runs);
    return status;
}

struct design {
    struct cp_dump *dump;
    struct cp_dump_content *content;
    cp_dump_chooser *choose;
    void *context;
    struct cp_core_layout *layout;
};

static cp_status design_core(void *context, struct clrpeek_error *error)
{
    const struct design *design = context;
    struct cp_dump *dump = design->dump;
    cp_status status = design->choose(design->context, design->content, error);
    if (!status)
        status = cp_dump_plan(&dump->pages, &dump->files, design->content, &dump->plan, error);
    if (!status)
        status = cp_pages_confirm(&dump->pages, error);
    if (!status && dump->pages.distrusts_counts)
        status = cp_dump_plan(&dump->pages, &dump->files, design->content, &dump->plan, error);
    if (status)
        return status;
    if (!cp_core_lay_out(dump->snapshot, &dump->plan.pieces, design->layout))
        return cp_fail_no_memory(error);
    return cp_output_reserve(&dump->output, design->layout->file_size,
                             cp_stash_shortfall(&dump->stash, design->layout->stored_size), error);
}

/* Even those of a stopped process age, since their files may be renamed or deleted. */
static bool has_fresh_regions(const struct cp_snapshot *snapshot)
{
    uint64_t read_ns = snapshot->source->regions_read_ns;
    return read_ns > snapshot->stopped_ns && cp_now() - read_ns < FRESH_REGIONS;
}

/* It is read after the stop, so that no socket seems older than what the core has on it. A core in
 * a container has the ids of that container. A process that has ended meanwhile gets no note. */
static cp_status note_system(struct cp_dump *dump, struct cp_dump_copy *job,
                             struct clrpeek_error *error)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    CP_CLEANUP(cp_cpu_sample_deinit) struct cp_cpu_sample sample = {0};
    CP_CLEANUP(cp_notes_deinit) struct cp_notes remarks = {0};
    struct clrpeek_system system = {0};
    struct clrpeek_error why;
    if (!cp_cpu_sample_take(dump->source, &sample) ||
        cp_system_read_process(dump->source, job->snapshot->stopped_ns, &arena, &remarks, &system,
                               &why))
        return CLRPEEK_OK;
    if (!cp_system_set_threads(&system, &dump->first_sample, &sample, &arena))
        return cp_fail_no_memory(error);
    for (size_t i = 0; i < system.thread_count; i++) {
        struct clrpeek_thread_use *use = (struct clrpeek_thread_use *)system.threads[i];
        const struct cp_os_thread *thread = cp_snapshot_find_thread(job->snapshot, use->tid);
        use->tid = thread ? thread->namespace_tid : use->tid;
    }
    json_auto_t *value = cp_system_value(&system);
    CP_AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    return text ? cp_core_append_note(job->layout, job->output, text, error)
                : cp_fail_no_memory(error);
}

static cp_status fill(struct cp_dump_copy *job, struct design *design, struct clrpeek_error *error)
{
    struct cp_snapshot *snapshot = job->snapshot;
    cp_status status =
        has_fresh_regions(snapshot) ? CLRPEEK_OK : cp_source_refresh(snapshot->source, error);
    if (!status)
        status = list_comparable(design->dump, &job->compared, error);
    if (!status)
        status = cp_dump_compare(job, design_core, design, error);
    if (!status)
        status = cp_dump_copy_memory(job, error);
    if (status)
        return status;
    cp_snapshot_resume(snapshot);
    if (cp_snapshot_overran(snapshot))
        return cp_watch_fail_overrun(&snapshot->watch, error);

    /* Modules first, before anything can replace them. */
    status = cp_dump_copy_modules(job, error) ?: note_system(design->dump, job, error);
    if (!status)
        status = cp_stash_drain(job->stash, &job->plan->pieces, job->output, &snapshot->watch,
                                &job->written, error);
    return status ? status
                  : cp_core_write_head(job->layout, snapshot->source->cpu, job->output, error);
}

cp_status cp_dump_write(struct cp_dump *dump, struct cp_snapshot *snapshot,
                        struct cp_dump_content *content, cp_dump_chooser *choose, void *context,
                        struct clrpeek_dump *result, struct clrpeek_error *error)
{
    CP_CLEANUP(cp_core_layout_deinit) struct cp_core_layout layout = {0};
    struct cp_dump_copy job = {
        .snapshot = dump->snapshot = snapshot,
        .plan = &dump->plan,
        .output = &dump->output,
        .stash = &dump->stash,
        .layout = &layout,
        .notes = content->notes,
    };
    cp_status status = fill(&job, &(struct design){dump, content, choose, context, &layout}, error);
    cp_snapshot_resume(snapshot);
    cp_vector_deinit(&job.compared);
    if (status)
        return status;

    CP_FOR_EACH(thread, &snapshot->threads) {
        if (thread->problem)
            cp_note_gap(content->notes, CP_CORE_INCOMPLETE,
                        "thread %d may be incomplete in the core: %s", thread->tid,
                        thread->problem);
    }
    if (layout.segments.count > CP_CORE_SEGMENTS_MAX)
        cp_note_warning(content->notes, CP_REMARK,
                        "dotnet-dump cannot open this core: it needs over %d segments. clrpeek "
                        "and gdb can",
                        CP_CORE_SEGMENTS_MAX);
    *result = (struct clrpeek_dump){layout.file_size, job.written + layout.notes.count,
                                    dump->plan.dont_dump_size};
    return cp_output_publish(&dump->output, error);
}
