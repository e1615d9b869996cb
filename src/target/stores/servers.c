#include "target/stores/servers.h"

#include <sha2.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/output.h"
#include "format/pdb.h"
#include "target/file_identity.h"
#include "target/stores/http.h"

cp_status cp_servers_open(struct cp_servers *servers, const struct clrpeek_fetch_options *options,
                          struct clrpeek_error *error)
{
    if (!options->server_count || !options->servers)
        return cp_fail(error, CLRPEEK_INVALID, "no symbol server is given");
    servers->options = *options;
    servers->list = cp_arena_new(&servers->arena, struct cp_http_server, options->server_count);
    cp_status status = servers->list ? CLRPEEK_OK : cp_fail_no_memory(error);
    for (; !status && servers->count < options->server_count; servers->count++)
        status = cp_http_open(&servers->list[servers->count], options->servers[servers->count],
                              &servers->options, &servers->arena, error);
    return status;
}

/* The hash is of the PDB with zeros for its id; see "PDB Checksum Debug Directory Entry" in
 * docs/design/specs/PE-COFF.md of dotnet/runtime. */
static bool has_checksum(struct cp_span bytes, const uint8_t *expected)
{
    static const uint8_t NO_ID[CP_PDB_ID_SIZE];
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_metadata pdb;
    if (cp_pdb_init(&pdb, bytes, NULL, &arena, NULL))
        return false;
    size_t before = (size_t)(pdb.pdb_id.data - bytes.data);
    struct cp_span after = cp_span_from(bytes, before + sizeof(NO_ID));
    SHA2_CTX hash;
    SHA256Init(&hash);
    SHA256Update(&hash, bytes.data, before);
    SHA256Update(&hash, NO_ID, sizeof(NO_ID));
    SHA256Update(&hash, after.data, after.size);
    uint8_t actual[SHA256_DIGEST_LENGTH];
    SHA256Final(actual, &hash);
    return memcmp(actual, expected, sizeof(actual)) == 0;
}

static cp_status download(struct cp_http_server *server, const struct cp_wanted_file *wanted,
                          struct cp_file_copy **file, struct clrpeek_error *error)
{
    /* NuGet's server gives a PDB only to those who know its checksum. */
    CP_AUTO_TEXT struct cp_text header = {0};
    if (wanted->pdb_sha256)
        cp_text_printf(&header, "SymbolChecksum: SHA256:%s",
                       cp_build_id_text(wanted->pdb_sha256, SHA256_DIGEST_LENGTH).hex);
    if (header.failed)
        return cp_fail_no_memory(error);
    CP_AUTO_CLOSE int fd = memfd_create("download", MFD_CLOEXEC);
    if (fd < 0)
        return cp_fail_errno(error, "cannot make room for the file");
    cp_status status = cp_http_get(server, &wanted->key, header.data, fd, error);
    if (!status)
        status = cp_file_copy_open(fd, wanted->name, NULL, file, error);
    if (status)
        return status;
    const char *problem = wanted->refuse(wanted->context, *file, false);
    if (!problem && wanted->pdb_sha256 && !has_checksum((*file)->bytes, wanted->pdb_sha256))
        problem = "lacks the checksum that its assembly records";
    return problem ? cp_fail(error, CLRPEEK_CORRUPT, "the file that it sent %s", problem)
                   : CLRPEEK_OK;
}

static cp_status write_to_cache(const char *path, struct cp_span bytes, struct clrpeek_error *error)
{
    CP_CLEANUP(cp_output_close) struct cp_output output;
    cp_status status = cp_output_open(
        &output, path, CLRPEEK_OUTPUT_FIXED_NAME | CLRPEEK_OUTPUT_MAKE_FOLDERS, 0, error);
    if (!status)
        status = cp_output_begin(&output, error);
    if (!status && !cp_file_write_at(output.fd, 0, bytes))
        status = cp_output_fail(&output, error);
    return status ? status : cp_output_publish(&output, error);
}

static void keep_problem(struct cp_servers *servers, struct clrpeek_download *record,
                         const char *problem)
{
    record->outcome = CLRPEEK_DOWNLOAD_FAILED;
    if (!record->problem)
        record->problem = problem ?: "out of memory";
    if (!problem)
        cp_error_set(&servers->failure, CLRPEEK_NO_MEMORY, "out of memory");
}

/* The first file that a server sends and that passes, or NULL. */
static struct cp_file_copy *ask_each(struct cp_servers *servers,
                                     const struct cp_wanted_file *wanted,
                                     struct clrpeek_download *record)
{
    for (size_t i = 0; i < servers->count && !servers->failure.status; i++) {
        struct cp_http_server *server = &servers->list[i];
        if (server->is_given_up) {
            keep_problem(servers, record,
                         cp_arena_printf(&servers->arena, "%s was not asked, since it had failed",
                                         server->name));
            continue;
        }
        CP_AUTO_COPY struct cp_file_copy *file = NULL;
        struct clrpeek_error error;
        cp_status status = download(server, wanted, &file, &error);
        if (!status)
            return cp_file_copy_share(file);
        if (status == CLRPEEK_CANCELLED || status == CLRPEEK_NO_MEMORY)
            servers->failure = error;
        else if (status != CLRPEEK_NOT_FOUND)
            keep_problem(servers, record,
                         cp_arena_printf(&servers->arena, "%s: %s", server->name, error.message));
        if (server->is_given_up)
            cp_note_warning(&servers->notes, CP_FILE_UNUSABLE, "gave up on %s: %s", server->name,
                            error.message);
    }
    return NULL;
}

/* Takes a download out of the cache again, so that it can be asked for anew. */
static struct clrpeek_download *withdraw(struct clrpeek_download *record)
{
    unlink(record->path);
    *record = (struct clrpeek_download){.key = record->key, .outcome = CLRPEEK_DOWNLOAD_ABSENT};
    return record;
}

/* NULL if the servers' answer for the key stands, or memory runs out. */
static struct clrpeek_download *open_record(struct cp_servers *servers,
                                            const struct cp_wanted_file *wanted)
{
    uint64_t hash = cp_hash_bytes(&wanted->key, sizeof(wanted->key));
    struct clrpeek_download *former = cp_map_get(&servers->asked, hash);
    if (former)
        return former->path && wanted->refutes_last ? withdraw(former) : NULL;
    struct clrpeek_download record = {
        .key = cp_arena_printf(&servers->arena, CP_KEY_FORMAT, CP_KEY_PARTS(&wanted->key)),
        .outcome = CLRPEEK_DOWNLOAD_ABSENT};
    struct clrpeek_download *kept = cp_arena_copy(&servers->arena, &record, sizeof(record));
    if (record.key && kept && cp_map_put(&servers->asked, hash, kept) &&
        cp_vector_push(&servers->downloads, kept))
        return kept;
    cp_error_set(&servers->failure, CLRPEEK_NO_MEMORY, "out of memory");
    return NULL;
}

bool cp_servers_fetch(struct cp_servers *servers, const struct cp_wanted_file *wanted,
                      const char *cache)
{
    if (!cache)
        cp_error_set(&servers->failure, CLRPEEK_NOT_FOUND,
                     "there is no symbol cache to fetch into; set HOME or CLRPEEK_SYMBOL_CACHE");
    if (!*wanted->key.id || servers->failure.status)
        return false;
    struct clrpeek_download *record = open_record(servers, wanted);
    CP_AUTO_COPY struct cp_file_copy *file = record ? ask_each(servers, wanted, record) : NULL;
    if (!file)
        return false;
    const char *path = cp_arena_printf(&servers->arena, "%s/%s", cache, record->key);
    if (path ? write_to_cache(path, file->bytes, &servers->failure)
             : cp_fail_no_memory(&servers->failure))
        return false;
    *record = (struct clrpeek_download){
        .key = record->key, .path = path, .outcome = CLRPEEK_DOWNLOAD_FETCHED};
    return true;
}

void cp_servers_close(struct cp_servers *servers)
{
    for (size_t i = 0; i < servers->count; i++)
        cp_http_close(&servers->list[i]);
    cp_vector_deinit(&servers->downloads);
    cp_notes_deinit(&servers->notes);
    cp_map_deinit(&servers->asked);
    cp_arena_deinit(&servers->arena);
}
