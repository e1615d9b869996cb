/* Whether an assembly on disk is the build that a core's process ran, where the core holds none of
 * its bytes. A rebuild that only moves lines changes no size, and .NET keeps no copy of an MVID.
 * But the core may hold the build's MVID or PDB id somewhere, as it does once the runtime has
 * looked up a line for a stack trace.
 *
 * The times of files prove nothing. A core does not tell when its process began, a copy of it has
 * a new time, and an older build may have been renamed into place with its folder. */
#include "format/pe.h"
#include "target/core_files.h"

enum {
    ID_SIZE = 16,
    WINDOW = 32 * 1024,
    WINDOW_OVERLAP = ID_SIZE,
};

/* For all assemblies together. */
static const uint64_t SEARCHED_MAX = UINT64_C(4) << 30;

static const char NO_EVIDENCE[] =
    "the core cannot tell its assembly from a rebuild of the same size";
static const char SEARCH_CUT[] =
    "the first 4 GiB searched of the core cannot tell its assembly from "
    "a rebuild of the same size";

struct id_search {
    const uint8_t *ids[2];
    size_t count;
};

static void add_id(struct id_search *search, const uint8_t *id)
{
    static const uint8_t ZEROS[ID_SIZE / 2];
    if (id && !memmem(id, ID_SIZE, ZEROS, sizeof(ZEROS)))
        search->ids[search->count++] = id;
}

static bool search_range(const struct cp_core *core, struct cp_range range,
                         const struct id_search *search, uint64_t *budget)
{
    uint8_t window[WINDOW + WINDOW_OVERLAP];
    for (uint64_t at = 0, size = cp_range_size(range); at < size && *budget; at += WINDOW) {
        size_t done;
        if (cp_core_read_dumped(core, range.start + at, window, cp_min(size - at, sizeof(window)),
                                &done))
            return false;
        *budget -= cp_min(*budget, done);
        for (size_t i = 0; i < search->count; i++) {
            if (memmem(window, done, search->ids[i], ID_SIZE))
                return true;
        }
    }
    return false;
}

/* Searches the dumped memory that has no file, from low addresses up, until `*budget` bytes are
 * spent. */
static bool search_memory(const struct cp_core *core, const struct id_search *search,
                          uint64_t *budget)
{
    CP_FOR_EACH(piece, &core->dumped) {
        const struct cp_region *region = cp_source_find_region(&core->source, piece->range.start);
        bool has_file = region && cp_region_has_file(region);
        if (!has_file && search_range(core, piece->range, search, budget))
            return true;
    }
    return false;
}

const char *cp_core_search_for_build(struct cp_core *core, struct cp_file_copy *copy,
                                     uint64_t offset)
{
    struct cp_span image = cp_span_from(copy->bytes, offset);
    struct cp_pe pe;
    if (cp_pe_init(&pe, image, copy, false, NULL))
        return NO_EVIDENCE;
    struct cp_pe_symbols symbols = cp_pe_symbols(&pe);
    struct id_search search = {0};
    add_id(&search, symbols.id);
    add_id(&search, cp_file_traits_of(image, copy).mvid.data);

    uint64_t budget = SEARCHED_MAX - core->bytes_searched;
    bool is_found = search.count && search_memory(core, &search, &budget);
    core->bytes_searched = SEARCHED_MAX - budget;
    if (is_found)
        return NULL;
    return budget ? NO_EVIDENCE : SEARCH_CUT;
}
