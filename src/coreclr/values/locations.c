#include "coreclr/values/locations.h"

#include "coreclr/bounds.h"

enum {
    VARIABLE_BIAS = 4 /* makes room for the hidden arguments, whose numbers are negative */
};

/* For each form of location that can be stored: what it is, and how many integers follow. */
static const struct {
    uint8_t kind, operands;
} forms[] = {
    {CLR_LOCATION_REGISTER, 1},       {CLR_LOCATION_OTHER, 1}, /* its address is in a register */
    {CLR_LOCATION_FLOAT_REGISTER, 1}, {CLR_LOCATION_STACK, 2},
    {CLR_LOCATION_OTHER, 2}, /* its address is on the stack */
    {CLR_LOCATION_OTHER, 2}, /* two registers */
    {CLR_LOCATION_OTHER, 3}, /* a register, then the stack */
    {CLR_LOCATION_OTHER, 3}, /* the stack, then a register */
    {CLR_LOCATION_OTHER, 2}, /* two stack slots */
    {CLR_LOCATION_OTHER, 1}, /* the x87 stack */
    {CLR_LOCATION_OTHER, 1}, /* a fixed argument of a vararg method */
};

struct cp_clr_locations cp_clr_locations_over(struct cp_span bytes)
{
    if (bytes.size == 0)
        return (struct cp_clr_locations){0};
    struct cp_clr_locations locations = {.bits = cp_bits_over(bytes)};
    locations.remaining = cp_clr_nibbles_read(&locations.bits);
    return locations;
}

bool cp_clr_locations_next(struct cp_clr_locations *locations, struct cp_clr_location *location)
{
    struct cp_bits *bits = &locations->bits;
    if (locations->remaining == 0 || bits->failed)
        return false;
    locations->remaining--;

    uint32_t start = cp_clr_nibbles_read(bits);
    uint32_t length = cp_clr_nibbles_read(bits);
    uint32_t variable = cp_clr_nibbles_read(bits) - VARIABLE_BIAS;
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
