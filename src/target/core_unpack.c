/* Compressed cores. Neither format can be read at random, so the core is unpacked once, into a
 * sparse file that has no name. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <zlib.h>
#include <zstd.h>

#include "base/file.h"
#include "format/core_notes.h"
#include "target/core.h"

enum {
    PAGE = 4096,
    MEGABYTE = 1 << 20,
    CHUNK = MEGABYTE,
    INPUT_CHUNK = 128 * 1024,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
    /* Writers may put section headers after the last segment. */
    TRAILER_MAX = 16 * MEGABYTE,
    /* Others need the disk too. This much of it stays free, or a twentieth if that is less. */
    DISK_RESERVE = 1024 * MEGABYTE,
    DISK_RESERVE_SHARE = 20,
};

static const uint64_t UNPACKED_MAX = UINT64_C(1) << 40;

struct unpacker {
    const char *path, *folder;
    struct cp_core_reader *packed;
    uint64_t packed_offset;
    int unpacked;
    ZSTD_DCtx *zstd; /* NULL for gzip */
    z_stream gzip;
    uint64_t size;      /* unpacked so far */
    uint64_t expected;  /* where the last segment ends */
    bool between_parts; /* a frame or member has ended, and its checksum was right */
    bool ended;
    const char *damage; /* the decoder's complaint */
    ZSTD_inBuffer input;
    ZSTD_outBuffer output;
    uint8_t input_bytes[INPUT_CHUNK], output_bytes[CHUNK];
};

static void decode_zstd(struct unpacker *unpacker)
{
    size_t result = ZSTD_decompressStream(unpacker->zstd, &unpacker->output, &unpacker->input);
    unpacker->between_parts = result == 0;
    if (ZSTD_isError(result))
        unpacker->damage = ZSTD_getErrorName(result);
}

static void decode_gzip(struct unpacker *unpacker)
{
    z_stream *stream = &unpacker->gzip;
    stream->next_in = unpacker->input_bytes + unpacker->input.pos;
    stream->avail_in = (uInt)(unpacker->input.size - unpacker->input.pos);
    stream->next_out = unpacker->output_bytes + unpacker->output.pos;
    stream->avail_out = (uInt)(CHUNK - unpacker->output.pos);
    int result = inflate(stream, Z_NO_FLUSH);
    unpacker->input.pos = unpacker->input.size - stream->avail_in;
    unpacker->output.pos = CHUNK - stream->avail_out;
    unpacker->between_parts = result == Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(stream);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        unpacker->damage = stream->msg ? stream->msg : zError(result);
}

/* Fills the output, unless the file ends first. */
static cp_status decode_chunk(struct unpacker *unpacker, struct clrpeek_error *error)
{
    ZSTD_inBuffer *input = &unpacker->input;
    unpacker->output = (ZSTD_outBuffer){unpacker->output_bytes, CHUNK, 0};
    while (!unpacker->ended && unpacker->output.pos < CHUNK) {
        if (input->pos == input->size) {
            size_t count;
            cp_core_reader_read(unpacker->packed, unpacker->packed_offset, unpacker->input_bytes,
                                INPUT_CHUNK, &count);
            cp_status status = cp_core_reader_check(unpacker->packed, error);
            if (status)
                return status;
            unpacker->packed_offset += count;
            *input = (ZSTD_inBuffer){unpacker->input_bytes, count, 0};
        }
        size_t before = unpacker->output.pos;
        /* With no input left, a decoder may still hold output. */
        if (input->size || !unpacker->between_parts)
            (unpacker->zstd ? decode_zstd : decode_gzip)(unpacker);
        unpacker->ended = unpacker->damage || (!input->size && unpacker->output.pos == before) ||
                          (unpacker->between_parts &&
                           unpacker->size + unpacker->output.pos >= unpacker->expected);
    }
    return CLRPEEK_OK;
}

/* Refuses what is no core, or too large a one, before anything is written. */
static cp_status examine_start(struct unpacker *unpacker, struct clrpeek_error *error)
{
    struct cp_span start = {unpacker->output_bytes, unpacker->output.pos};
    if (start.size < sizeof(Elf64_Ehdr) && !unpacker->between_parts)
        return cp_fail(error, unpacker->damage ? CLRPEEK_CORRUPT : CLRPEEK_TRUNCATED,
                       "nothing of %s can be unpacked: %s", unpacker->path,
                       unpacker->damage ? unpacker->damage : "it is cut short");
    char name[sizeof(error->message)];
    snprintf(name, sizeof(name), "the content of %s", unpacker->path);
    Elf64_Ehdr header;
    uint64_t count;
    cp_status status = cp_core_read_header(start, name, &header, error);
    if (status || cp_core_count_segments(&header, cp_span_from(start, header.e_shoff),
                                         cp_span_from(start, header.e_phoff), name, &count, NULL))
        return status;
    struct cp_span table = cp_span_slice(start, header.e_phoff, count * sizeof(Elf64_Phdr));
    if (!table.data)
        return CLRPEEK_OK;

    unpacker->expected = 0;
    for (size_t at = 0; at < table.size; at += sizeof(Elf64_Phdr)) {
        Elf64_Phdr segment;
        memcpy(&segment, table.data + at, sizeof(segment));
        if (!segment.p_filesz)
            continue;
        if (!cp_fits(segment.p_offset, segment.p_filesz, UNPACKED_MAX))
            return cp_fail(error, CLRPEEK_LIMIT,
                           "%s would unpack to more than 1 TiB; if that is right, unpack it first",
                           unpacker->path);
        unpacker->expected = cp_max(unpacker->expected, segment.p_offset + segment.p_filesz);
    }
    return CLRPEEK_OK;
}

static cp_status fail_to_write(const struct unpacker *unpacker, struct clrpeek_error *error)
{
    return cp_fail_errno(error,
                         "cannot unpack %s in %s (stopped after %" PRIu64
                         " MB; set TMPDIR to choose another folder)",
                         unpacker->path, unpacker->folder, unpacker->size / MEGABYTE);
}

static bool write_at(int fd, struct cp_span bytes, uint64_t offset)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) == 0 && disk.f_blocks &&
        disk.f_bavail * disk.f_frsize <
            bytes.size + cp_min(DISK_RESERVE, disk.f_blocks * disk.f_frsize / DISK_RESERVE_SHARE)) {
        errno = ENOSPC;
        return false;
    }
    return cp_file_write_at(fd, offset, bytes);
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Pages of zeros become holes. */
static cp_status store_chunk(struct unpacker *unpacker, struct clrpeek_error *error)
{
    const uint8_t *bytes = unpacker->output_bytes;
    size_t size = unpacker->output.pos;
    for (size_t start = 0, end; start < size; start = end + PAGE) {
        for (end = start; end < size && !is_zero(bytes + end, cp_min(PAGE, size - end));)
            end = cp_min(end + PAGE, size);
        if (end > start &&
            !write_at(unpacker->unpacked, (struct cp_span){bytes + start, end - start},
                      unpacker->size + start))
            return fail_to_write(unpacker, error);
    }
    unpacker->size += size;
    return CLRPEEK_OK;
}

/* Not O_TMPFILE, which the overlay file systems of many containers lack. */
static int create_nameless(const char *folder)
{
    CP_AUTO_FREE char *path = NULL;
    if (asprintf(&path, "%s/clrpeek-XXXXXX", folder) < 0)
        return -1;
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static cp_status unpack(struct unpacker *unpacker, struct clrpeek_error *error)
{
    cp_status status = decode_chunk(unpacker, error);
    if (status || (status = examine_start(unpacker, error)))
        return status;
    unpacker->unpacked = create_nameless(unpacker->folder);
    if (unpacker->unpacked < 0)
        return fail_to_write(unpacker, error);
    while (!(status = store_chunk(unpacker, error)) && !unpacker->ended &&
           unpacker->size < unpacker->expected + TRAILER_MAX) {
        if ((status = decode_chunk(unpacker, error)))
            return status;
    }
    if (!status && ftruncate(unpacker->unpacked, (off_t)unpacker->size) != 0)
        return fail_to_write(unpacker, error);
    return status;
}

static void note_losses(const struct unpacker *unpacker, struct cp_notes *notes)
{
    /* A checksum comes last, so the damage may lie anywhere before the place where it showed. */
    if (unpacker->damage)
        cp_note_gap(notes, CP_CORE_INCOMPLETE,
                    "the compressed file is damaged (%s) within the first %" PRIu64
                    " bytes of the core, so any part of this answer may be wrong",
                    unpacker->damage, unpacker->size);
    else if (!unpacker->ended)
        cp_note_warning(notes, CP_REMARK,
                        "the compressed file goes on past the core; the rest was not read");
    else if (!unpacker->between_parts && unpacker->size >= unpacker->expected)
        cp_note_warning(notes, CP_FILE_UNVERIFIED,
                        "the compressed file ends early, so its checksum was not checked");
}

static cp_status replace_reader(struct cp_core *core, struct unpacker *unpacker,
                                struct clrpeek_error *error)
{
    cp_status status = unpack(unpacker, error);
    if (status) {
        cp_close_variable(&unpacker->unpacked);
        return status;
    }
    note_losses(unpacker, &core->source.notes);
    cp_core_reader_close(core->reader);
    core->reader = NULL;
    return cp_core_reader_open(unpacker->unpacked, unpacker->path, &core->source.watch,
                               &core->reader, error);
}

cp_status cp_core_unpack(struct cp_core *core, const char *path, struct clrpeek_error *error)
{
    uint8_t magic[sizeof(uint32_t)];
    size_t size;
    cp_core_reader_read(core->reader, 0, magic, sizeof(magic), &size);
    enum cp_core_packing packing = cp_core_packing_of((struct cp_span){magic, size});
    if (packing == CP_CORE_PLAIN)
        return CLRPEEK_OK;
    struct unpacker *unpacker = calloc(1, sizeof(*unpacker));
    if (!unpacker)
        return cp_fail_no_memory(error);
    /* Not /tmp, which is often kept in memory. */
    const char *folder = secure_getenv("TMPDIR");
    unpacker->folder = folder && *folder ? folder : "/var/tmp";
    unpacker->path = path;
    unpacker->packed = core->reader;
    unpacker->unpacked = -1;
    unpacker->expected = UNPACKED_MAX;
    bool has_decoder = packing == CP_CORE_ZSTD
                           ? (unpacker->zstd = ZSTD_createDCtx()) != NULL
                           : inflateInit2(&unpacker->gzip, GZIP_WINDOW_BITS) == Z_OK;
    cp_status status =
        has_decoder ? replace_reader(core, unpacker, error) : cp_fail_no_memory(error);
    ZSTD_freeDCtx(unpacker->zstd);
    inflateEnd(&unpacker->gzip);
    free(unpacker);
    return status;
}
