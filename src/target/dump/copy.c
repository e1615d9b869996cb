#include "target/dump/copy.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "base/thread.h"
#include "target/process.h"
#include "target/ranges.h"

enum {
    /* Writes to one file take turns, so a few threads are enough to keep it busy. */
    WRITER_MAX = 4,
    /* Comparing is bound only by the speed of memory. */
    WORKER_MAX = 16,
    BYTES_PER_WORKER = 16 << 20,

    /* What one page table maps. Threads that read within the same one fight for its lock. */
    SPAN_SIZE = 2 << 20,
};

enum pass {
    COMPARING,
    MEMORY,
    MODULES,
};

static const char *const ACTIVITIES[] = {"looking for changes", "copying the memory",
                                         "copying the libraries"};

/* One pass over the pieces, shared by the workers. */
struct copy {
    struct cp_dump_copy *job;
    enum pass pass;
    const cp_pieces *pieces;
    uint64_t total;

    pthread_mutex_t lock; /* for the rest, and for what changes in the job */
    size_t next_piece;
    uint64_t taken; /* of that piece */
    uint64_t done;
    bool fell_short;
    cp_status status;
    struct clrpeek_error error;
};

struct chunk {
    const struct cp_piece *piece;
    uint64_t address;
    size_t size;
};

/* What a worker takes at a time. */
struct span {
    const struct cp_piece *piece;
    struct cp_range range;
    uint64_t progress;
};

struct worker {
    struct copy *copy;
    uint8_t *buffer;
    struct cp_open_file file;
    uint64_t written;
    struct clrpeek_error error;
};

static bool is_wanted(const struct copy *copy, const struct cp_piece *piece)
{
    return copy->pass == MODULES ? piece->origin == CP_PIECE_MODULE_FILE
                                 : cp_piece_needs_pause(piece);
}

static bool take_span(struct copy *copy, struct span *span)
{
    pthread_mutex_lock(&copy->lock);
    uint64_t size = 0;
    while (!copy->status && !size && copy->next_piece < copy->pieces->count) {
        const struct cp_piece *piece = &copy->pieces->items[copy->next_piece];
        uint64_t start = piece->range.start + copy->taken;
        uint64_t end = cp_min(cp_align_up(start + 1, SPAN_SIZE), piece->range.end);
        *span = (struct span){piece, {start, end}, copy->done};
        size = is_wanted(copy, piece) ? end - start : 0;
        copy->done += size;
        copy->taken = size ? copy->taken + size : 0;
        copy->next_piece += !size;
    }
    pthread_mutex_unlock(&copy->lock);
    return size;
}

/* Modules are copied after the pause. Part of another build would be worse than a gap. */
static bool is_same_build(struct cp_source *source, const struct cp_piece *piece)
{
    struct stat now;
    if (fstat(piece->file->fd, &now) != 0)
        return false;
    enum cp_file_change change = cp_file_change_between(&piece->file->version, &now);
    if (change <= CP_FILE_TOUCHED)
        return true;
    struct clrpeek_error failure;
    cp_fail_changed(&failure, piece->region->path, change);
    cp_file_watch_add(&source->watch, &failure);
    return false;
}

/* Past the end of its file, a mapping has only the zeros that fill the last page. */
static size_t read_file(struct worker *worker, const struct chunk *chunk)
{
    const struct cp_region *region = chunk->piece->region;
    if (!chunk->piece->file)
        cp_open_file_switch(&worker->file, worker->copy->job->snapshot->source, region);
    int fd = chunk->piece->file ? chunk->piece->file->fd : worker->file.fd;
    ssize_t count =
        pread(fd, worker->buffer, chunk->size, (off_t)cp_region_offset_of(region, chunk->address));
    if (count < 0 || (chunk->piece->origin == CP_PIECE_MODULE_FILE &&
                      !is_same_build(worker->copy->job->snapshot->source, chunk->piece)))
        return 0;
    memset(worker->buffer + count, 0, chunk->size - (size_t)count);
    return chunk->size;
}

static size_t read_without_waiting(struct worker *worker, const struct chunk *chunk)
{
    ssize_t count = pread(worker->copy->job->plan->memory_fd, worker->buffer, chunk->size,
                          (off_t)chunk->address);
    return count < 0 ? 0 : (size_t)count;
}

static void drop_rest(struct copy *copy, const struct chunk *chunk, size_t done)
{
    const struct cp_region *region = chunk->piece->region;
    pthread_mutex_lock(&copy->lock);
    copy->fell_short = true;
    if (copy->pass != COMPARING) {
        cp_core_layout_drop(copy->job->layout, chunk->piece, chunk->address + done);
        cp_note_gap(copy->job->notes, CP_CORE_INCOMPLETE,
                    "the core lacks part of %s at 0x%" PRIx64 ": it cannot be read",
                    region->path ? region->path : "the memory", region->range.start);
    }
    pthread_mutex_unlock(&copy->lock);
}

/* Fills the buffer, with zeros for what cannot be read. */
static cp_status read_chunk(struct worker *worker, const struct chunk *chunk)
{
    struct cp_source *source = worker->copy->job->snapshot->source;
    size_t done;
    if (chunk->piece->origin == CP_PIECE_USERFAULT_MEMORY)
        done = read_without_waiting(worker, chunk);
    else if (chunk->piece->origin != CP_PIECE_MEMORY)
        done = read_file(worker, chunk);
    else if (source->memory.read(&source->memory, chunk->address, worker->buffer, chunk->size,
                                 &done) == CLRPEEK_GONE)
        return cp_process_fail_gone(cp_process_of(source), &worker->error);

    done = cp_align_down(done, CP_DUMP_PAGE);
    if (done < chunk->size)
        drop_rest(worker->copy, chunk, done);
    memset(worker->buffer + done, 0, chunk->size - done);
    return CLRPEEK_OK;
}

static cp_status copy_chunk(struct worker *worker, const struct cp_piece *piece,
                            struct cp_range *range)
{
    const struct cp_dump_copy *job = worker->copy->job;
    uint64_t offset, changed = 0;
    bool is_stashed = worker->copy->pass != MODULES && cp_stash_locate(job->stash, range, &offset);
    struct chunk chunk = {piece, range->start, cp_range_size(*range)};
    cp_status status = read_chunk(worker, &chunk);
    if (status)
        return status;
    if (is_stashed)
        return cp_stash_store(job->stash, offset, worker->buffer, chunk.size, &changed,
                              &worker->error);
    return cp_output_write_sparsely(job->output,
                                    piece->offset + (chunk.address - piece->range.start),
                                    worker->buffer, chunk.size, &worker->written, &worker->error);
}

static cp_status copy_span(struct worker *worker, struct span span)
{
    const struct copy *copy = worker->copy;
    cp_status status = CLRPEEK_OK;
    for (uint64_t at = span.range.start; at < span.range.end && !status;) {
        const struct cp_piece *compared =
            copy->pass == MEMORY ? cp_ranges_from(&copy->job->compared, at) : NULL;
        if (compared && compared->range.start <= at) {
            at = compared->range.end;
            continue;
        }
        uint64_t end = compared ? cp_min(compared->range.start, span.range.end) : span.range.end;
        struct cp_range chunk = {at, cp_min(at + CP_DUMP_CHUNK, end)};
        status = copy_chunk(worker, span.piece, &chunk);
        at = chunk.end;
    }
    return status;
}

static void finish(struct copy *copy, cp_status status, const struct clrpeek_error *error,
                   uint64_t written)
{
    pthread_mutex_lock(&copy->lock);
    copy->job->written += written;
    if (status && !copy->status) {
        copy->status = status;
        copy->error = *error;
    }
    pthread_mutex_unlock(&copy->lock);
}

/* Only the caller's thread may report progress. */
static void work(struct copy *copy, bool reports)
{
    struct worker worker = {.copy = copy, .buffer = cp_dump_buffer_new(), .file = {.fd = -1}};
    cp_status status = worker.buffer ? CLRPEEK_OK : cp_fail_no_memory(&worker.error);
    for (struct span span; !status && take_span(copy, &span);) {
        status = copy_span(&worker, span);
        if (!status && reports)
            status = cp_snapshot_poll(copy->job->snapshot, ACTIVITIES[copy->pass], span.progress,
                                      copy->total, &worker.error);
    }
    free(worker.buffer);
    cp_close_variable(&worker.file.fd);
    finish(copy, status, &worker.error, worker.written);
}

static void *help(void *copy)
{
    work(copy, false);
    return NULL;
}

static size_t count_workers(const struct copy *copy)
{
    if (copy->pass == MODULES || !copy->total)
        return 1;
    uint64_t comparers = cp_min(cp_stash_size(copy->job->stash) / BYTES_PER_WORKER, WORKER_MAX);
    return cp_min(cp_usable_cpus(), cp_max(comparers, WRITER_MAX));
}

/* `meanwhile` may be NULL. */
static cp_status run_pass(struct cp_dump_copy *job, enum pass pass, cp_dump_task *meanwhile,
                          void *context, struct clrpeek_error *error)
{
    struct copy copy = {.job = job,
                        .pass = pass,
                        .pieces = pass == COMPARING ? &job->compared : &job->plan->pieces,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    CP_FOR_EACH(piece, copy.pieces)
        copy.total += is_wanted(&copy, piece) ? cp_range_size(piece->range) : 0;
    pthread_t helpers[WORKER_MAX];
    size_t started = 0, wanted = count_workers(&copy) - 1;
    while (started < wanted && cp_thread_start_beside(&helpers[started], help, &copy) == 0)
        started++;

    struct clrpeek_error failure;
    if (meanwhile)
        finish(&copy, meanwhile(context, &failure), &failure, 0);
    work(&copy, true);
    while (started)
        pthread_join(helpers[--started], NULL);
    pthread_mutex_destroy(&copy.lock);
    if (pass == COMPARING && copy.fell_short)
        job->compared.count = 0;
    if (copy.status && error)
        *error = copy.error;
    return copy.status;
}

cp_status cp_dump_compare(struct cp_dump_copy *job, cp_dump_task *meanwhile, void *context,
                          struct clrpeek_error *error)
{
    return run_pass(job, COMPARING, meanwhile, context, error);
}

cp_status cp_dump_copy_memory(struct cp_dump_copy *job, struct clrpeek_error *error)
{
    return run_pass(job, MEMORY, NULL, NULL, error);
}

cp_status cp_dump_copy_modules(struct cp_dump_copy *job, struct clrpeek_error *error)
{
    return run_pass(job, MODULES, NULL, NULL, error);
}
