#include "query/address.h"

#include <string.h>

#include "common/support.h"

void query_result_address(sqlite3_context *result, uint64_t address)
{
    if (!address) {
        sqlite3_result_null(result);
        return;
    }
    char text[sizeof("0xffffffffffffffff")], *end = text + sizeof(text) - 1, *start = end;
    *end = '\0';
    for (; address; address >>= 4)
        *--start = "0123456789abcdef"[address & 0xf];
    *--start = 'x';
    *--start = '0';
    /* With its terminator, so that reading it back allocates nothing. */
    sqlite3_result_text(result, start, -1, SQLITE_TRANSIENT);
}

/* The text need not end with a NUL. Decimal is what SQLite makes of an integer that it compares
 * with a column of text. */
static bool parse(const unsigned char *text, int length, uint64_t *address)
{
    bool is_hex = length > 2 && text[0] == '0' && (text[1] | ' ') == 'x';
    unsigned base = is_hex ? 16 : 10;
    uint64_t number = 0;
    for (int i = is_hex ? 2 : 0; i < length; i++) {
        unsigned digit = text[i] - (unsigned)'0', letter = (text[i] | ' ') - (unsigned)'a';
        if (digit > 9)
            digit = letter < 6 ? letter + 10 : base;
        if (digit >= base || __builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, digit, &number))
            return false;
    }
    *address = number;
    return length > 0;
}

bool query_value_address(sqlite3_value *value, uint64_t *address)
{
    int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER) {
        *address = (uint64_t)sqlite3_value_int64(value);
        return true;
    }
    const unsigned char *text = type == SQLITE_TEXT ? sqlite3_value_text(value) : NULL;
    return text && parse(text, sqlite3_value_bytes(value), address);
}

static bool is_negative(const char *text, int length)
{
    return length && *text == '-';
}

/* A negative number comes before the addresses, and whatever else is none comes after them. */
static int collate(void *unused, int a_length, const void *a, int b_length, const void *b)
{
    (void)unused;
    uint64_t first, second;
    bool has_first = parse(a, a_length, &first), has_second = parse(b, b_length, &second);
    if (has_first && has_second)
        return compare_numbers(first, second);
    if (is_negative(a, a_length) != is_negative(b, b_length))
        return is_negative(a, a_length) ? -1 : 1;
    if (has_first || has_second)
        return has_first ? -1 : 1;
    int shared = a_length < b_length ? a_length : b_length;
    int order = shared ? memcmp(a, b, (size_t)shared) : 0;
    return order ? order : a_length - b_length;
}

static void to_number(sqlite3_context *result, int count, sqlite3_value **values)
{
    (void)count;
    uint64_t address;
    if (query_value_address(values[0], &address))
        sqlite3_result_int64(result, (sqlite3_int64)address);
}

static void to_address(sqlite3_context *result, int count, sqlite3_value **values)
{
    (void)count;
    uint64_t address;
    if (query_value_address(values[0], &address))
        query_result_address(result, address);
}

int query_addresses_register(sqlite3 *database)
{
    int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    int code = sqlite3_create_collation(database, "address", SQLITE_UTF8, NULL, collate);
    if (!code)
        code = sqlite3_create_function(database, "number", 1, flags, NULL, to_number, NULL, NULL);
    if (!code)
        code = sqlite3_create_function(database, "address", 1, flags, NULL, to_address, NULL, NULL);
    return code;
}
