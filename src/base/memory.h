/* A target's address space. There is no way to write to it, and missing bytes are never zeros. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum {
    CP_POINTER_SIZE = 8
};

/* Embedded in whatever provides the bytes. */
struct cp_memory {
    /* Copies `size` bytes, or those before the first bad address and the reason for it. `*done`
     * is always set. */
    cp_status (*read)(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                      size_t *done);
};

/* Reads a run of values with one check at the end. Failure latches as in cursor.h. */
struct cp_reader {
    struct cp_memory *memory;
    cp_status status;
    uint64_t bad_address;
};

static inline struct cp_reader cp_reader_over(struct cp_memory *memory)
{
    return (struct cp_reader){.memory = memory};
}

/* On failure the buffer is zeroed. */
void cp_read_bytes(struct cp_reader *reader, uint64_t address, void *buffer, size_t size);

/* `width` is 1 to 8 bytes. */
uint64_t cp_read_uint(struct cp_reader *reader, uint64_t address, size_t width);

static inline uint8_t cp_read_u8(struct cp_reader *reader, uint64_t address)
{
    return (uint8_t)cp_read_uint(reader, address, sizeof(uint8_t));
}

static inline uint16_t cp_read_u16(struct cp_reader *reader, uint64_t address)
{
    return (uint16_t)cp_read_uint(reader, address, sizeof(uint16_t));
}

static inline uint32_t cp_read_u32(struct cp_reader *reader, uint64_t address)
{
    return (uint32_t)cp_read_uint(reader, address, sizeof(uint32_t));
}

static inline uint64_t cp_read_pointer(struct cp_reader *reader, uint64_t address)
{
    return cp_read_uint(reader, address, CP_POINTER_SIZE);
}

/* For data of unknown length: as much of `size` bytes as can be read. Only reading nothing at all
 * is a failure. */
struct cp_span cp_read_some(struct cp_reader *reader, uint64_t address, void *buffer, size_t size);

/* A string that ends with a NUL, cut to fit `size`. On failure it is "". */
void cp_read_string(struct cp_reader *reader, uint64_t address, char *buffer, size_t size);

/* Latches CLRPEEK_CORRUPT for the structure at `address`, unless an earlier failure explains it. */
void cp_reader_reject(struct cp_reader *reader, uint64_t address);

/* The reader's status. A failure is described as "cannot read `what` at ADDRESS: reason". */
CP_CHECKED cp_status cp_reader_check(const struct cp_reader *reader, const char *what,
                                     struct clrpeek_error *error);
