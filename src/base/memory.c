#include "base/memory.h"

#include <inttypes.h>

#include "base/holes.h"

static void latch(struct cp_reader *reader, cp_status status, uint64_t address)
{
    if (reader->status == CLRPEEK_OK) {
        reader->status = status;
        reader->bad_address = address;
        if (status == CLRPEEK_NOT_DUMPED || status == CLRPEEK_CHANGED)
            cp_hole_met(address);
    }
}

void cp_read_bytes(struct cp_reader *reader, uint64_t address, void *buffer, size_t size)
{
    if (!reader->status) {
        size_t done;
        cp_status status = reader->memory->read(reader->memory, address, buffer, size, &done);
        if (!status)
            return;
        latch(reader, status, address + done);
    }
    memset(buffer, 0, size);
}

uint64_t cp_read_uint(struct cp_reader *reader, uint64_t address, size_t width)
{
    uint64_t value = 0;
    cp_read_bytes(reader, address, &value, width);
    return value;
}

struct cp_span cp_read_some(struct cp_reader *reader, uint64_t address, void *buffer, size_t size)
{
    if (reader->status)
        return (struct cp_span){0};
    size_t done;
    cp_status status = reader->memory->read(reader->memory, address, buffer, size, &done);
    if (status && done == 0) {
        latch(reader, status, address);
        return (struct cp_span){0};
    }
    return (struct cp_span){buffer, done};
}

void cp_read_string(struct cp_reader *reader, uint64_t address, char *buffer, size_t size)
{
    size_t available = cp_read_some(reader, address, buffer, size - 1).size;
    /* A string that runs into missing memory is not whole: latch the reason. */
    if (available < size - 1 && !memchr(buffer, '\0', available))
        cp_read_u8(reader, address + available);
    buffer[reader->status ? 0 : available] = '\0';
}

void cp_reader_reject(struct cp_reader *reader, uint64_t address)
{
    latch(reader, CLRPEEK_CORRUPT, address);
}

static const char *reason(cp_status status)
{
    switch (status) {
    case CLRPEEK_UNMAPPED:
        return "nothing is mapped there";
    case CLRPEEK_NOT_DUMPED:
        return "the core leaves that memory out";
    case CLRPEEK_TRUNCATED:
        return "the core is cut short";
    case CLRPEEK_CORRUPT:
        return "the data is damaged";
    case CLRPEEK_CHANGED:
        return "the target changed meanwhile";
    case CLRPEEK_GONE:
        return "the target has exited";
    case CLRPEEK_PERMISSION:
        return "permission denied";
    case CLRPEEK_NO_MEMORY:
        return "out of memory";
    case CLRPEEK_LIMIT:
        return "it is too large";
    default:
        return "the read failed";
    }
}

cp_status cp_reader_check(const struct cp_reader *reader, const char *what,
                          struct clrpeek_error *error)
{
    if (reader->status && error) {
        cp_error_set(error, reader->status, "cannot read %s at 0x%" PRIx64 ": %s", what,
                     reader->bad_address, reason(reader->status));
        error->address = reader->bad_address;
    }
    return reader->status;
}
