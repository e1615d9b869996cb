#include "shared/sources.h"

#include <fcntl.h>
#include <pthread.h>

#include "base/file.h"
#include "base/map.h"
#include "format/metadata.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cp_map opened; /* by a hash of the MVID and path */
static char no_file;         /* stands for NULL there */

void cp_sources_lock(void)
{
    pthread_mutex_lock(&lock);
}

void cp_sources_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static cp_status open_path(CP_UNUSED void *context, const char *path, int *fd,
                           struct clrpeek_error *error)
{
    return cp_file_open(AT_FDCWD, path, fd, error);
}

/* With no watch, files are read whole, and the program is left with no descriptor of ours. */
static struct cp_assembly *open_build(const char *path, const uint8_t *mvid)
{
    static const struct cp_symbol_search beside = {.open_target_path = open_path};
    CP_AUTO_CLOSE int fd = -1;
    CP_AUTO_COPY struct cp_file_copy *file = NULL;
    struct cp_assembly *assembly;
    if (!open_path(NULL, path, &fd, NULL) && !cp_file_copy_open(fd, path, NULL, &file, NULL) &&
        !cp_assembly_open_file(file, 0, path, &beside, &assembly, NULL)) {
        struct cp_span found = cp_metadata_mvid(cp_assembly_metadata(assembly));
        if (found.data && memcmp(found.data, mvid, CP_GUID_SIZE) == 0)
            return assembly;
        cp_assembly_close(assembly);
    }
    return NULL;
}

struct cp_assembly *cp_sources_of(MonoImage *image)
{
    const char *path = mono_image_get_filename(image);
    if (!path || mono_image_is_dynamic(image))
        return NULL;
    const uint8_t *mvid = (const uint8_t *)mono_metadata_guid_heap(image, 1);
    uint64_t key = cp_hash_bytes(mvid, CP_GUID_SIZE) ^ cp_hash_bytes(path, strlen(path));

    cp_sources_lock();
    void *known = cp_map_get(&opened, key);
    if (!known) {
        known = open_build(path, mvid);
        if (!cp_map_put(&opened, key, known ? known : &no_file))
            known = NULL;
    }
    cp_sources_unlock();
    return known == &no_file ? NULL : known;
}

bool cp_sources_find_line(struct cp_assembly *assembly, uint32_t token, uint32_t il_offset,
                          struct cp_source_line *found)
{
    cp_sources_lock();
    bool is_found = assembly && cp_assembly_find_line(assembly, token, il_offset, found);
    cp_sources_unlock();
    return is_found;
}
