#include "target/dump/dump.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "target/dump/layout.h"
#include "target/process.h"
#include "target/ranges.h"

enum {
    CHUNK_SIZE = 512 * 1024, /* stays in the CPU's cache between the read and the write */
    HOLE_SIZE = 4096,
    /* Writes to one file take turns, so a few threads are enough to keep it busy. */
    WORKER_MAX = 4,
};

/* One pass over the pieces, shared by the workers. */
struct copy {
    struct cp_snapshot *snapshot;
    const cp_pieces *pieces;
    const struct cp_output *output;
    bool paused; /* which of the pieces it is for */

    pthread_mutex_t lock; /* for the rest, and the snapshot's notes */
    struct cp_core_layout *layout;
    size_t next_piece;
    uint64_t taken; /* of that piece */
    uint64_t done, written;
    cp_status status;
    struct clrpeek_error error;
};

struct chunk {
    const struct cp_piece *piece;
    uint64_t address;
    size_t size;
    uint64_t progress;
};

struct worker {
    struct copy *copy;
    uint8_t *buffer;
    struct cp_open_file file;
    uint64_t written;
    struct clrpeek_error error;
};

static bool take_chunk(struct copy *copy, struct chunk *chunk)
{
    pthread_mutex_lock(&copy->lock);
    chunk->size = 0;
    while (!copy->status && !chunk->size && copy->next_piece < copy->pieces->count) {
        const struct cp_piece *piece = &copy->pieces->items[copy->next_piece];
        bool wanted =
            cp_piece_is_copied(piece) && (piece->origin != CP_PIECE_MODULE_FILE) == copy->paused;
        size_t size = wanted ? cp_min(cp_range_size(piece->range) - copy->taken, CHUNK_SIZE) : 0;
        *chunk = (struct chunk){piece, piece->range.start + copy->taken, size, copy->done};
        copy->done += size;
        copy->taken = size ? copy->taken + size : 0;
        copy->next_piece += !size;
    }
    pthread_mutex_unlock(&copy->lock);
    return chunk->size;
}

/* Past the end of its file, a mapping has only the zeros that fill the last page. */
static size_t read_file(struct worker *worker, const struct chunk *chunk)
{
    const struct cp_region *region = chunk->piece->region;
    int fd = chunk->piece->module_fd;
    if (chunk->piece->origin != CP_PIECE_MODULE_FILE) {
        cp_open_file_switch(&worker->file, worker->copy->snapshot->source, region);
        fd = worker->file.fd;
    }
    ssize_t count =
        pread(fd, worker->buffer, chunk->size, (off_t)cp_region_offset_of(region, chunk->address));
    if (count < 0)
        return 0;
    memset(worker->buffer + count, 0, chunk->size - (size_t)count);
    return chunk->size;
}

static void drop_rest(struct copy *copy, const struct chunk *chunk, size_t done)
{
    const struct cp_region *region = chunk->piece->region;
    pthread_mutex_lock(&copy->lock);
    cp_core_layout_drop(copy->layout, chunk->piece, chunk->address + done);
    cp_note_gap(&copy->snapshot->notes,
                "the core lacks part of %s at 0x%" PRIx64 ": it cannot be read",
                region->path ? region->path : "the memory", region->range.start);
    pthread_mutex_unlock(&copy->lock);
}

static bool is_zeros(const uint8_t *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static cp_status write_sparsely(struct worker *worker, uint64_t offset, size_t size)
{
    cp_status status = CLRPEEK_OK;
    for (size_t start = 0, end; start < size && !status; start = end + HOLE_SIZE) {
        for (end = start; end < size && !is_zeros(worker->buffer + end, HOLE_SIZE);)
            end += HOLE_SIZE;
        status = cp_output_write(worker->copy->output, offset + start, worker->buffer + start,
                                 end - start, &worker->error);
        worker->written += end - start;
    }
    return status;
}

static cp_status copy_chunk(struct worker *worker, const struct chunk *chunk)
{
    struct cp_source *source = worker->copy->snapshot->source;
    size_t done;
    if (chunk->piece->origin != CP_PIECE_MEMORY)
        done = read_file(worker, chunk);
    else if (source->memory.read(&source->memory, chunk->address, worker->buffer, chunk->size,
                                 &done) == CLRPEEK_GONE)
        return cp_process_fail_gone(cp_process_of(source), &worker->error);

    done = cp_align_down(done, HOLE_SIZE);
    if (done < chunk->size)
        drop_rest(worker->copy, chunk, done);
    return write_sparsely(
        worker, chunk->piece->offset + (chunk->address - chunk->piece->range.start), done);
}

/* Only the caller's thread may report progress. */
static void work(struct copy *copy, bool reports)
{
    /* Some CPUs copy several times slower into a buffer that starts just past a page's start. */
    uint8_t *buffer = aligned_alloc(HOLE_SIZE, CHUNK_SIZE);
    struct worker worker = {.copy = copy, .buffer = buffer, .file = {.fd = -1}};
    cp_status status = worker.buffer ? CLRPEEK_OK : cp_fail_no_memory(&worker.error);
    for (struct chunk chunk; !status && take_chunk(copy, &chunk);) {
        status = copy_chunk(&worker, &chunk);
        if (!status && reports)
            status = cp_snapshot_poll(copy->snapshot, "writing the core", chunk.progress,
                                      copy->layout->stored_size, &worker.error);
    }
    free(worker.buffer);
    cp_close_variable(&worker.file.fd);

    pthread_mutex_lock(&copy->lock);
    copy->written += worker.written;
    if (status && !copy->status) {
        copy->status = status;
        copy->error = worker.error;
    }
    pthread_mutex_unlock(&copy->lock);
}

static void *help(void *copy)
{
    work(copy, false);
    return NULL;
}

static cp_status run_pass(struct copy *copy, bool paused, struct clrpeek_error *error)
{
    copy->paused = paused;
    copy->next_piece = 0;
    cpu_set_t cpus;
    size_t wanted = paused && sched_getaffinity(0, sizeof(cpus), &cpus) == 0
                        ? cp_min((uint64_t)CPU_COUNT(&cpus), WORKER_MAX) - 1
                        : 0;

    /* Helpers inherit a full mask, and so run none of the embedding program's handlers. */
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_t helpers[WORKER_MAX];
    size_t started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, help, copy) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &old, NULL);

    work(copy, true);
    while (started)
        pthread_join(helpers[--started], NULL);
    if (copy->status && error)
        *error = copy->error;
    return copy->status;
}

static cp_status fill(struct copy *copy, struct clrpeek_error *error)
{
    struct cp_snapshot *snapshot = copy->snapshot;
    cp_status status =
        cp_output_reserve(copy->output, copy->layout->file_size, copy->layout->stored_size, error);
    if (!status)
        status = run_pass(copy, true, error);
    if (status)
        return status;
    cp_snapshot_resume(snapshot);
    if (cp_snapshot_overran(snapshot))
        return cp_snapshot_fail_overrun(snapshot, error);

    status = run_pass(copy, false, error);
    return status ? status
                  : cp_core_write_head(copy->layout, snapshot->source->cpu, copy->output, error);
}

cp_status cp_dump_write(struct cp_snapshot *snapshot, const struct cp_dump_content *content,
                        const char *path, struct clrpeek_dump *dump, struct clrpeek_error *error)
{
    CP_CLEANUP(cp_output_close) struct cp_output output;
    CP_CLEANUP(cp_core_layout_deinit) struct cp_core_layout layout = {0};
    cp_pieces pieces = {0};
    struct copy copy = {
        .snapshot = snapshot,
        .pieces = &pieces,
        .output = &output,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .layout = &layout,
    };

    /* The mappings were last read while the process still ran. */
    cp_status status = cp_output_open(&output, path, error);
    if (!status)
        status = cp_source_refresh(snapshot->source, error);
    if (!status)
        status = cp_dump_plan(snapshot, content, &pieces, error);
    if (!status)
        status = cp_core_lay_out(snapshot, &pieces, &layout) ? fill(&copy, error)
                                                             : cp_fail_no_memory(error);
    cp_snapshot_resume(snapshot);
    cp_pieces_deinit(&pieces);
    pthread_mutex_destroy(&copy.lock);
    if (status)
        return status;

    CP_FOR_EACH(thread, &snapshot->threads) {
        if (thread->problem)
            cp_note_gap(&snapshot->notes, "thread %d may be incomplete in the core: %s",
                        thread->tid, thread->problem);
    }
    *dump = (struct clrpeek_dump){layout.file_size, copy.written + layout.notes.count};
    return cp_output_publish(&output, error);
}
