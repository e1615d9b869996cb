#include "coreclr/values/locations.h"

enum {
    /* These make room for the hidden variables, whose numbers are negative. */
    VARIABLE_BIAS = 4,
    ASYNC_VARIABLE_BIAS = 6,
    /* Has the IL offset of its call in place of a length. */
    CALL_RESULT = -5,
};

/* For each form of location that can be stored: what it is, and how many integers follow. */
static const struct {
    uint8_t kind, operands;
} forms[] = {
    {CLR_LOCATION_REGISTER, 1},       {CLR_LOCATION_OTHER, 1}, /* its address is in a register */
    {CLR_LOCATION_FLOAT_REGISTER, 1}, {CLR_LOCATION_STACK, 2},
    {CLR_LOCATION_BY_REFERENCE, 2},   {CLR_LOCATION_OTHER, 2}, /* two registers */
    {CLR_LOCATION_OTHER, 3},                                   /* a register, then the stack */
    {CLR_LOCATION_OTHER, 3},                                   /* the stack, then a register */
    {CLR_LOCATION_OTHER, 2},                                   /* two stack slots */
    {CLR_LOCATION_OTHER, 1},                                   /* the x87 stack */
    {CLR_LOCATION_OTHER, 1}, /* a fixed argument of a vararg method */
};

struct cp_clr_locations cp_clr_locations_over(struct cp_span bytes, enum cp_clr_debug_format format)
{
    if (bytes.size == 0)
        return (struct cp_clr_locations){0};
    struct cp_clr_locations locations = {.bits = cp_bits_over(bytes), .format = format};
    locations.remaining = cp_clr_nibbles_read(&locations.bits);
    return locations;
}

static bool read_location(struct cp_clr_locations *locations, struct cp_clr_location *location)
{
    struct cp_bits *bits = &locations->bits;
    if (locations->remaining == 0 || bits->failed)
        return false;
    locations->remaining--;

    bool number_is_first = locations->format >= CLR_DEBUG_ASYNC;
    uint32_t variable = number_is_first ? cp_clr_nibbles_read(bits) - ASYNC_VARIABLE_BIAS : 0;
    uint32_t start = cp_clr_nibbles_read(bits);
    uint32_t length = cp_clr_nibbles_read(bits);
    if (!number_is_first)
        variable = cp_clr_nibbles_read(bits) - VARIABLE_BIAS;
    uint32_t form = cp_clr_nibbles_read(bits);
    if (form >= CP_COUNT_OF(forms)) {
        bits->failed = true;
        return false;
    }
    uint32_t operands[3] = {0};
    for (unsigned i = 0; i < forms[form].operands; i++)
        operands[i] = cp_clr_nibbles_read(bits);

    /* The sign is the lowest bit. */
    int32_t magnitude = (int32_t)(operands[1] >> 1);
    *location = (struct cp_clr_location){
        .start = start,
        .end = (uint32_t)cp_min((uint64_t)start + length, UINT32_MAX),
        .variable = (int32_t)variable,
        .kind = forms[form].kind,
        .register_number = operands[0],
        .offset = operands[1] & 1 ? -magnitude : magnitude,
    };
    return !bits->failed;
}

bool cp_clr_locations_next(struct cp_clr_locations *locations, struct cp_clr_location *location)
{
    while (read_location(locations, location)) {
        if (location->variable != CALL_RESULT)
            return true;
    }
    return false;
}
