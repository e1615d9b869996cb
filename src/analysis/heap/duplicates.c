/* Strings with equal contents, told by a 64-bit hash. A string's text is copied only once a second
 * one like it turns up, so memory grows with the number of distinct strings, not with their size.
 */
#include <inttypes.h>

#include "analysis/heap/questions.h"
#include "base/text.h"

enum {
    SEEN_ONCE = 1, /* marks an address in place of a record */
    SHARD_BITS = 8,
    CHUNK_SIZE = 16 << 10,
    PREVIEW_UNITS = 200,
    /* The tables outgrow the caches, so this many look-ups are started before any is finished. */
    GROUP_SIZE = 64,
};

/* The strings whose hashes start alike. Each maps to its record, or if met once to its address. */
struct shard {
    pthread_mutex_t lock;
    struct cp_map strings;
    uint64_t string_count;
    CP_VECTOR(struct clrpeek_duplicate *) duplicates;
    struct cp_arena arena;
};

struct search {
    struct cp_memory *memory;
    _Atomic uint64_t unreadable_count;
    struct shard shards[1 << SHARD_BITS];
};

struct string {
    const struct cp_heap_object *object;
    uint64_t characters; /* their address */
    uint32_t length;
    uint64_t hash;
};

/* From the batch's window where it has them. The result's `data` is NULL if they cannot be read. */
static struct cp_span bytes_at(const struct search *search, const struct cp_heap_batch *batch,
                               uint64_t address, void *buffer, size_t size)
{
    struct cp_span bytes = cp_span_slice(batch->window, address - batch->window_address, size);
    size_t done;
    if (!bytes.data &&
        search->memory->read(search->memory, address, buffer, size, &done) == CLRPEEK_OK)
        return (struct cp_span){buffer, size};
    return bytes;
}

/* False unless it is a string, and can be read. */
static bool read_string(struct search *search, const struct cp_heap_batch *batch,
                        const struct cp_heap_object *object, struct string *string)
{
    const struct cp_heap_type *type = batch->types[object->type];
    if (!(type->flags & CP_HEAP_TYPE_STRING))
        return false;
    uint8_t buffer[CHUNK_SIZE];
    struct cp_cursor length = cp_cursor_at(
        bytes_at(search, batch, object->address + type->length_offset, buffer, sizeof(uint32_t)),
        0);
    *string = (struct string){object, object->address + type->elements_offset,
                              .length = cp_cursor_u32(&length)};

    uint64_t size = (uint64_t)string->length * sizeof(uint16_t);
    for (uint64_t offset = 0; offset < size; offset += CHUNK_SIZE) {
        struct cp_span chunk = bytes_at(search, batch, string->characters + offset, buffer,
                                        cp_min(size - offset, CHUNK_SIZE));
        if (!chunk.data) {
            search->unreadable_count++;
            return false;
        }
        uint64_t pair[] = {string->hash, cp_hash_bytes(chunk.data, chunk.size)};
        string->hash = offset ? cp_hash_bytes(pair, sizeof(pair)) : pair[1];
    }
    return !length.failed;
}

static struct clrpeek_duplicate *add_duplicate(const struct search *search, struct shard *shard,
                                               const struct cp_heap_batch *batch,
                                               const struct string *string)
{
    uint16_t buffer[PREVIEW_UNITS];
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_text_append(&text, "");
    cp_text_append_utf16(&text, bytes_at(search, batch, string->characters, buffer,
                                         cp_min(string->length, PREVIEW_UNITS) * sizeof(*buffer)));
    struct clrpeek_duplicate record = {
        .text = cp_text_keep(&text, &shard->arena),
        .length = string->length,
        .is_cut = string->length > PREVIEW_UNITS,
        .count = 1,
    };
    struct clrpeek_duplicate *kept = cp_arena_copy(&shard->arena, &record, sizeof(record));
    return kept && record.text && cp_vector_push(&shard->duplicates, kept) ? kept : NULL;
}

/* The shard is locked. False when memory runs out. */
static bool count_string(const struct search *search, struct shard *shard,
                         const struct cp_heap_batch *batch, const struct string *string)
{
    uint64_t hash = string->hash;
    shard->string_count++;
    void *known = cp_map_get(&shard->strings, hash);
    if (!known)
        return cp_map_put(&shard->strings, hash, (void *)(string->object->address | SEEN_ONCE));
    struct clrpeek_duplicate *duplicate = known;
    if ((uintptr_t)known & SEEN_ONCE) {
        duplicate = add_duplicate(search, shard, batch, string);
        if (!duplicate || !cp_map_put(&shard->strings, hash, duplicate))
            return false;
        duplicate->object = (uintptr_t)known - SEEN_ONCE;
    }
    /* The example is the lowest, so that it does not depend on which worker came first. */
    duplicate->object = cp_min(duplicate->object, string->object->address);
    duplicate->count++;
    duplicate->wasted_bytes += string->object->size;
    return true;
}

static struct shard *lock_shard(struct search *search, const struct string *string)
{
    struct shard *shard = &search->shards[string->hash >> (64 - SHARD_BITS)];
    pthread_mutex_lock(&shard->lock);
    return shard;
}

static cp_status visit(void *context, const struct cp_heap_batch *batch,
                       struct clrpeek_error *error CP_UNUSED)
{
    struct search *search = context;
    bool counted = true;
    for (size_t next = 0; next < batch->object_count && counted;) {
        struct string group[GROUP_SIZE], *end = group;
        while (next < batch->object_count && end < group + GROUP_SIZE)
            end += read_string(search, batch, &batch->objects[next++], end);
        for (const struct string *string = group; string < end; string++) {
            struct shard *shard = lock_shard(search, string);
            cp_map_prefetch(&shard->strings, string->hash);
            pthread_mutex_unlock(&shard->lock);
        }
        for (const struct string *string = group; string < end && counted; string++) {
            struct shard *shard = lock_shard(search, string);
            counted = count_string(search, shard, batch, string);
            pthread_mutex_unlock(&shard->lock);
        }
    }
    return counted ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

static void release(void *data)
{
    struct search *search = data;
    for (size_t i = 0; i < CP_COUNT_OF(search->shards); i++) {
        struct shard *shard = &search->shards[i];
        pthread_mutex_destroy(&shard->lock);
        cp_map_deinit(&shard->strings);
        cp_vector_deinit(&shard->duplicates);
        cp_arena_deinit(&shard->arena);
    }
}

static int compare_duplicates(const void *a, const void *b)
{
    const struct clrpeek_duplicate *left = *(void *const *)a, *right = *(void *const *)b;
    if (left->wasted_bytes != right->wasted_bytes)
        return left->wasted_bytes > right->wasted_bytes ? -1 : 1;
    return strcmp(left->text, right->text);
}

static const struct clrpeek_duplicates *summarise(struct search *search, struct cp_arena *arena)
{
    struct clrpeek_duplicates summary = {0};
    size_t count = 0;
    for (size_t i = 0; i < CP_COUNT_OF(search->shards); i++)
        count += search->shards[i].duplicates.count;
    const struct clrpeek_duplicate **list =
        cp_arena_new(arena, const struct clrpeek_duplicate *, count + 1);
    if (!list)
        return NULL;
    for (size_t i = 0; i < CP_COUNT_OF(search->shards); i++) {
        struct shard *shard = &search->shards[i];
        summary.string_count += shard->string_count;
        summary.distinct_count += shard->strings.count;
        cp_map_deinit(&shard->strings);
        CP_FOR_EACH(duplicate, &shard->duplicates) {
            summary.wasted_bytes += (*duplicate)->wasted_bytes;
            list[summary.duplicate_count++] = *duplicate;
        }
    }
    qsort(list, count, sizeof(const void *), compare_duplicates);
    summary.duplicates = list;
    return cp_arena_copy(arena, &summary, sizeof(summary));
}

cp_status cp_heap_duplicates(struct cp_heap *heap, bool resumes,
                             const struct clrpeek_duplicates **duplicates,
                             struct clrpeek_error *error)
{
    struct cp_runtime *runtime = heap->runtime;
    struct search *search = cp_arena_new(runtime->arena, struct search, 1);
    if (!search || !cp_arena_defer(runtime->arena, release, search))
        return cp_fail_no_memory(error);
    search->memory = cp_heap_lasting_memory(heap);
    for (size_t i = 0; i < CP_COUNT_OF(search->shards); i++)
        pthread_mutex_init(&search->shards[i].lock, NULL);

    const struct cp_scan scan = {
        .mode = CP_SCAN_OBJECTS,
        .activity = "comparing strings",
        .visit = visit,
        .context = search,
        .takes_census = true,
    };
    cp_status status = cp_heap_divide(heap, error) ?: cp_heap_scan(heap, &scan, error);
    if (resumes)
        cp_snapshot_resume(runtime->snapshot);
    if (status)
        return status;
    if (search->unreadable_count)
        cp_note_gap(runtime->notes, CP_HEAP_UNREADABLE,
                    "the text of %" PRIu64 " strings cannot be read, so they were not compared",
                    (uint64_t)search->unreadable_count);
    const struct clrpeek_duplicates *summary = summarise(search, runtime->arena);
    if (!summary)
        return cp_fail_no_memory(error);
    *duplicates = summary;
    return CLRPEEK_OK;
}
