/* A folder of captures that stays within its limits. <clrpeek/watch.h> states the contract.
 *
 * The ledger has a line for each file, the oldest first: its size, the time of its last change, and
 * its name. A file is ours only while all three agree. It is listed before it gets its name, so
 * that a kill leaves nothing uncounted. The ledger is also the lock on the folder. Others may be
 * able to write there, so we believe only a ledger that nobody else can have written. */
#include <clrpeek/watch.h>

#include <clrpeek/output.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include "api/options.h"
#include "base/clock.h"
#include "base/destination.h"
#include "base/file.h"
#include "base/map.h"
#include "base/output.h"
#include "print/print.h"
#include "target/procfs.h"

#define LEDGER_NAME ".watch-ledger"
#define DRAFT_NAME ".watch-draft"

enum {
    DEFAULT_FILES = 20,
    FILES_MAX = 100 * 1000,
    LEDGER_MAX = FILES_MAX * (NAME_MAX + 64),
    BLOCK = 512, /* the unit of st_blocks */
    RESERVE_MAX = 1 << 30,
    RESERVE_SHARE = 10,
};

static const uint64_t DEFAULT_BYTES = UINT64_C(4) << 30;

struct entry {
    char *name;
    uint64_t size, changed_ns;
    uint64_t bytes;  /* on disk */
    bool is_current; /* of this capture */
};

struct clrpeek_archive {
    struct clrpeek_archive_options limits;
    char *draft_path;
    int folder, ledger;
    CP_VECTOR(struct entry) entries;
    CP_VECTOR(char *) removed;
};

static struct entry entry_of(char *name, const struct stat *info)
{
    uint64_t changed_ns =
        (uint64_t)info->st_mtim.tv_sec * CP_SECOND + (uint64_t)info->st_mtim.tv_nsec;
    return (struct entry){name, (uint64_t)info->st_size, changed_ns,
                          .bytes = (uint64_t)info->st_blocks * BLOCK};
}

static bool is_plain_name(const char *name)
{
    return *name && *name != '.' && !strpbrk(name, "/\n") && strlen(name) <= NAME_MAX;
}

/* Brings `bytes` up to date too. */
static bool is_still_ours(const struct clrpeek_archive *archive, struct entry *entry)
{
    struct stat info;
    if (fstatat(archive->folder, entry->name, &info, AT_SYMLINK_NOFOLLOW) || !S_ISREG(info.st_mode))
        return false;
    struct entry now = entry_of(entry->name, &info);
    entry->bytes = now.bytes;
    return now.size == entry->size && now.changed_ns == entry->changed_ns;
}

/* ---- The ledger ---- */

static void drop_strangers(struct clrpeek_archive *archive)
{
    size_t kept = 0;
    CP_FOR_EACH(entry, &archive->entries) {
        if (is_still_ours(archive, entry))
            archive->entries.items[kept++] = *entry;
        else
            free(entry->name);
    }
    archive->entries.count = kept;
}

static bool read_line(struct clrpeek_archive *archive, char *line)
{
    struct entry entry = {.size = strtoull(line, &line, 10)};
    entry.changed_ns = strtoull(line, &line, 10);
    if (*line != ' ' || !is_plain_name(line + 1))
        return true;
    entry.name = strdup(line + 1);
    if (entry.name && cp_vector_push(&archive->entries, entry))
        return true;
    free(entry.name);
    return false;
}

static cp_status open_ledger(struct clrpeek_archive *archive, const char *folder,
                             struct clrpeek_error *error)
{
    archive->ledger = openat(archive->folder, LEDGER_NAME,
                             O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat info;
    if (archive->ledger < 0 || fstat(archive->ledger, &info))
        return cp_fail_errno(error, "cannot write %s/" LEDGER_NAME, folder);
    if (!S_ISREG(info.st_mode) || info.st_uid != geteuid() || info.st_nlink != 1 ||
        info.st_mode & S_IWOTH || info.st_size > LEDGER_MAX)
        return cp_fail(error, CLRPEEK_PERMISSION,
                       "%s/" LEDGER_NAME " is not this user's own; choose another folder", folder);
    if (flock(archive->ledger, LOCK_EX | LOCK_NB))
        return errno == EWOULDBLOCK
                   ? cp_fail(error, CLRPEEK_LIMIT, "another `clrpeek watch` writes to %s", folder)
                   : cp_fail_errno(error, "cannot lock %s/" LEDGER_NAME, folder);

    CP_AUTO_FREE char *text = calloc((size_t)info.st_size + 1, 1);
    if (text && pread(archive->ledger, text, (size_t)info.st_size, 0) < 0)
        return cp_fail_errno(error, "cannot read %s/" LEDGER_NAME, folder);
    bool has_memory = text;
    for (char *rest = text, *line; has_memory && (line = strsep(&rest, "\n"));)
        has_memory = read_line(archive, line);
    return has_memory ? CLRPEEK_OK : cp_fail_no_memory(error);
}

static cp_status write_ledger(const struct clrpeek_archive *archive, struct clrpeek_error *error)
{
    struct cp_sink sink = cp_sink_to_memory(CP_MEDIUM_RAW);
    CP_FOR_EACH(entry, &archive->entries)
        cp_sink_printf(&sink, "%" PRIu64 " %" PRIu64 " %s\n", entry->size, entry->changed_ns,
                       entry->name);
    CP_AUTO_FREE char *text = cp_sink_take(&sink);
    if (!text)
        return cp_fail_no_memory(error);
    struct cp_span bytes = {(const uint8_t *)text, strlen(text)};
    if (!cp_file_write_at(archive->ledger, 0, bytes) ||
        ftruncate(archive->ledger, (off_t)bytes.size))
        return cp_fail_errno(error, "cannot write the folder's " LEDGER_NAME);
    return CLRPEEK_OK;
}

/* ---- Room ---- */

static cp_status remove_oldest(struct clrpeek_archive *archive, struct clrpeek_error *error)
{
    struct entry oldest = archive->entries.items[0];
    if (!cp_vector_reserve(&archive->removed, archive->removed.count + 1))
        return cp_fail_no_memory(error);
    bool is_ours = is_still_ours(archive, &oldest);
    if (is_ours && unlinkat(archive->folder, oldest.name, 0))
        return cp_fail_errno(error, "cannot remove %s", oldest.name);
    if (is_ours)
        archive->removed.items[archive->removed.count++] = oldest.name;
    else
        free(oldest.name);
    memmove(archive->entries.items, archive->entries.items + 1,
            --archive->entries.count * sizeof(oldest));
    return CLRPEEK_OK;
}

/* How much must be freed for the file system to keep its reserve, after `coming` more. */
static uint64_t lack_on_disk(const struct clrpeek_archive *archive, uint64_t coming)
{
    struct statvfs disk;
    if (fstatvfs(archive->ledger, &disk) || !disk.f_blocks)
        return 0;
    uint64_t reserve = cp_min((uint64_t)disk.f_blocks * disk.f_frsize / RESERVE_SHARE, RESERVE_MAX);
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    return reserve + coming - cp_min(free_bytes, reserve + coming);
}

/* The draft takes `written` bytes now, and will take `coming` more. */
static cp_status make_room(struct clrpeek_archive *archive, uint64_t written, uint64_t coming,
                           struct clrpeek_error *error)
{
    uint64_t needed = written + coming, all = needed, removable = 0;
    CP_FOR_EACH(entry, &archive->entries) {
        all += entry->bytes;
        removable += entry->is_current ? 0 : entry->bytes;
    }
    uint64_t over_limit = all - cp_min(all, archive->limits.max_bytes);
    uint64_t lack = cp_max(over_limit, lack_on_disk(archive, coming));
    if (over_limit > removable)
        return cp_fail(
            error, CLRPEEK_LIMIT, "it takes %s or more, and the captures may take only %s",
            cp_size_text(all - removable).text, cp_size_text(archive->limits.max_bytes).text);
    if (lack > removable)
        return cp_fail(error, CLRPEEK_LIMIT, "it would leave too little of the disk free");
    cp_status status = CLRPEEK_OK;
    for (uint64_t freed = 0; !status && freed < lack;) {
        freed += archive->entries.items[0].bytes;
        status = remove_oldest(archive, error);
    }
    return status;
}

/* The mode of a descriptor's link says how it was opened. Standard error may be our own log. */
static uint64_t bytes_written_by(const struct clrpeek_archive *archive, int32_t writer)
{
    CP_AUTO_CLOSE int folder = cp_proc_open(writer, "fd", O_RDONLY | O_DIRECTORY);
    CP_CLEANUP(cp_map_deinit) struct cp_map seen = {0};
    struct stat ledger, link, file;
    cp_ids numbers = {0};
    if (folder < 0 || fstat(archive->ledger, &ledger) || !cp_proc_list(folder, &numbers))
        numbers.count = 0;
    uint64_t bytes = 0;
    CP_FOR_EACH(number, &numbers) {
        char name[sizeof("-2147483648")];
        snprintf(name, sizeof(name), "%d", *number);
        if (*number == STDERR_FILENO || fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) ||
            !(link.st_mode & S_IWUSR) || fstatat(folder, name, &file, 0) ||
            !S_ISREG(file.st_mode) || file.st_dev != ledger.st_dev ||
            file.st_ino == ledger.st_ino || cp_map_get(&seen, file.st_ino))
            continue;
        bytes += (uint64_t)file.st_blocks * BLOCK;
        if (!cp_map_put(&seen, file.st_ino, &seen))
            break;
    }
    cp_vector_deinit(&numbers);
    return bytes;
}

/* ---- The calls ---- */

static cp_status open_folder(struct clrpeek_archive *archive, const char *folder,
                             struct clrpeek_error *error)
{
    if (!*folder)
        return cp_fail(error, CLRPEEK_INVALID, "the folder's name is empty");
    if (asprintf(&archive->draft_path, "%s/" DRAFT_NAME, folder) < 0) {
        archive->draft_path = NULL;
        return cp_fail_no_memory(error);
    }
    struct cp_destination place;
    cp_status status = cp_destination_find(archive->draft_path,
                                           CLRPEEK_OUTPUT_MAKE_FOLDERS | CLRPEEK_OUTPUT_FIXED_NAME,
                                           0, &place, error);
    if (status)
        return status;
    cp_close_variable(&place.entry);
    archive->folder = place.folder;
    return open_ledger(archive, folder, error);
}

enum clrpeek_status clrpeek_archive_open(const char *folder,
                                         const struct clrpeek_archive_options *options,
                                         struct clrpeek_archive **archive,
                                         struct clrpeek_error *error)
{
    struct clrpeek_archive_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    ours.max_files = cp_min(ours.max_files ?: DEFAULT_FILES, FILES_MAX);
    ours.max_bytes = ours.max_bytes ?: DEFAULT_BYTES;
    struct clrpeek_archive *made = malloc(sizeof(*made));
    if (!made)
        return cp_fail_no_memory(error);
    *made = (struct clrpeek_archive){ours, .folder = -1, .ledger = -1};
    if ((status = open_folder(made, folder, error))) {
        clrpeek_archive_close(made);
        return status;
    }
    clrpeek_archive_discard(made);
    *archive = made;
    return CLRPEEK_OK;
}

void clrpeek_archive_begin_capture(struct clrpeek_archive *archive)
{
    CP_FOR_EACH(entry, &archive->entries)
        entry->is_current = false;
    CP_FOR_EACH(name, &archive->removed)
        free(*name);
    archive->removed.count = 0;
}

enum clrpeek_status clrpeek_archive_draft(struct clrpeek_archive *archive, uint64_t expected_bytes,
                                          const char **path, struct clrpeek_error *error)
{
    clrpeek_archive_discard(archive);
    drop_strangers(archive);
    size_t current = 0;
    CP_FOR_EACH(entry, &archive->entries)
        current += entry->is_current;
    if (current >= archive->limits.max_files)
        return cp_fail(error, CLRPEEK_LIMIT, "the captures may be only %zu file%s", current,
                       cp_plural(current));
    *path = archive->draft_path;
    return make_room(archive, 0, cp_min(expected_bytes, INT64_MAX), error);
}

enum clrpeek_status clrpeek_archive_follow(struct clrpeek_archive *archive, int32_t writer,
                                           struct clrpeek_error *error)
{
    return make_room(archive, bytes_written_by(archive, writer), 0, error);
}

/* Some file systems cannot rename without replacing, and there it is enough to have looked. */
static bool name_draft(const struct clrpeek_archive *archive, const char *name)
{
    int folder = archive->folder;
    return renameat2(folder, DRAFT_NAME, folder, name, RENAME_NOREPLACE) == 0 ||
           (errno == EINVAL && renameat(folder, DRAFT_NAME, folder, name) == 0);
}

enum clrpeek_status clrpeek_archive_keep(struct clrpeek_archive *archive, const char *name,
                                         uint64_t *bytes, struct clrpeek_error *error)
{
    struct stat info;
    if (!is_plain_name(name) || fstatat(archive->folder, name, &info, AT_SYMLINK_NOFOLLOW) == 0)
        return cp_fail(error, CLRPEEK_INVALID, "the name %s is taken, or is not allowed", name);
    if (fstatat(archive->folder, DRAFT_NAME, &info, AT_SYMLINK_NOFOLLOW))
        return cp_fail_errno(error, "cannot find %s", archive->draft_path);
    struct entry entry = entry_of(NULL, &info);
    cp_status status = make_room(archive, entry.bytes, 0, error);
    while (!status && archive->entries.count >= archive->limits.max_files &&
           !archive->entries.items[0].is_current)
        status = remove_oldest(archive, error);
    if (status)
        return status;

    entry.is_current = true;
    entry.name = strdup(name);
    if (!entry.name || !cp_vector_push(&archive->entries, entry)) {
        free(entry.name);
        return cp_fail_no_memory(error);
    }
    *bytes = entry.bytes;
    status = write_ledger(archive, error);
    return status || name_draft(archive, name) ? status
                                               : cp_fail_errno(error, "cannot make %s", name);
}

/* Where files cannot be unnamed, as on NFS, a writer that was ended leaves a draft of its own. */
void clrpeek_archive_discard(struct clrpeek_archive *archive)
{
    unlinkat(archive->folder, DRAFT_NAME, 0);
    cp_output_remove_abandoned(archive->folder);
}

const char *clrpeek_archive_removed(const struct clrpeek_archive *archive, size_t index)
{
    return index < archive->removed.count ? archive->removed.items[index] : NULL;
}

void clrpeek_archive_close(struct clrpeek_archive *archive)
{
    if (!archive)
        return;
    clrpeek_archive_begin_capture(archive);
    CP_FOR_EACH(entry, &archive->entries)
        free(entry->name);
    cp_vector_deinit(&archive->entries);
    cp_vector_deinit(&archive->removed);
    cp_close_variable(&archive->folder);
    cp_close_variable(&archive->ledger);
    free(archive->draft_path);
    free(archive);
}
