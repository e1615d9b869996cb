/* Symbolicating logged stack traces. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_TRACES_H
#define CLRPEEK_TRACES_H

#include <clrpeek/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Filling in files and lines ---- */

/* A filter that copies a log, and gives the Mono and .NET frames in it their files and lines. */
struct clrpeek_symbolicator;

struct clrpeek_symbolicator_options {
    size_t size;
    uint64_t flags; /* none yet */
    /* Receives the output, in pieces. Required. */
    void (*write)(void *context, const char *bytes, size_t size);
    /* Receives each warning once, between lines of the output. May be NULL. */
    void (*warn)(void *context, const char *message);
    void *context;
};

struct clrpeek_symbolicator_info {
    uint64_t frame_count;     /* those that lacked a line */
    uint64_t resolved_count;  /* those of them that were given one or more */
    uint64_t uncertain_count; /* those of these that list alternatives */
    uint32_t complete; /* 0 if a file was damaged or a line too long; the warnings say which */
    uint32_t padding;
    const struct clrpeek_diagnostic *const *diagnostics; /* the warnings so far, with their codes */
    size_t diagnostic_count;
};

/* `folder` is a symbol store, or a folder of assemblies and their symbols. It is read on demand,
 * and again when it changes; it need not exist yet. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_symbolicator_open(const char *folder, const struct clrpeek_symbolicator_options *options,
                          struct clrpeek_symbolicator **symbolicator, struct clrpeek_error *error);

/* Takes the next bytes of the log, which may be cut anywhere, and writes each line that they
 * complete. A log that starts with UTF-16's byte-order mark is written as UTF-8. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_symbolicator_feed(struct clrpeek_symbolicator *symbolicator, const void *bytes, size_t size,
                          struct clrpeek_error *error);

/* Ends the log, and writes a last line that has no newline. Another log may then be fed. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_symbolicator_finish(struct clrpeek_symbolicator *symbolicator, struct clrpeek_error *error);

/* For all that was fed so far. The record lasts until the next call on the symbolicator. */
CLRPEEK_API const struct clrpeek_symbolicator_info *
clrpeek_symbolicator_describe(struct clrpeek_symbolicator *symbolicator);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_symbolicator_close(struct clrpeek_symbolicator *symbolicator);

/* ---- Storing symbols ---- */

enum clrpeek_store_outcome {
    CLRPEEK_STORE_STORED = 0,
    CLRPEEK_STORE_NO_SYMBOLS = 1, /* it has none, or it is not a managed assembly */
    CLRPEEK_STORE_DAMAGED = 2,    /* it or its symbols are damaged, or they are of two builds */
};

struct clrpeek_stored_assembly {
    const char *path;    /* where it was found */
    const char *mvid;    /* the name of its folder in the store */
    const char *problem; /* why it was not stored */
    uint32_t outcome;    /* enum clrpeek_store_outcome */
    uint32_t padding;
};

struct clrpeek_stored_assemblies {
    const struct clrpeek_stored_assembly *const *assemblies; /* by name */
    size_t assembly_count;
};

struct clrpeek_store_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* Copies assemblies and their symbols into `store`, which is created if need be. `source` is an
 * assembly, or a folder whose subfolders are not searched. What is stored is replaced only by a
 * whole copy, even if this fails or is killed. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_store_add(const char *store, const char *source,
                  const struct clrpeek_store_options *options,
                  const struct clrpeek_stored_assemblies **assemblies, struct clrpeek_error *error);

/* Frees the list and all that it points to. Accepts NULL. */
CLRPEEK_API void clrpeek_stored_assemblies_free(const struct clrpeek_stored_assemblies *assemblies);

#ifdef __cplusplus
}
#endif

#endif
