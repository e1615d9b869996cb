#include "query/result.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "query/address.h"

static void give_text(sqlite3_context *result, const char *text)
{
    sqlite3_result_text(result, text, -1, SQLITE_TRANSIENT);
}

/* SQLite's integers are signed, so the largest of a ulong can only be near. */
static void give_integer(sqlite3_context *result, const struct clrpeek_value *value)
{
    if (value->text)
        give_text(result, value->text);
    else if (value->kind == CLRPEEK_VALUE_UNSIGNED && value->bits > INT64_MAX)
        sqlite3_result_double(result, (double)value->bits);
    else
        sqlite3_result_int64(result, (sqlite3_int64)value->bits);
}

/* As text, a decimal would be greater than any number. */
static bool give_struct(sqlite3_context *result, const struct clrpeek_value *value)
{
    bool is_decimal = value->type &&
                      (strcmp(value->type, "decimal") == 0 || strcmp(value->type, "decimal?") == 0);
    if (value->text && is_decimal)
        sqlite3_result_double(result, strtod(value->text, NULL));
    else if (value->text)
        give_text(result, value->text);
    else
        query_result_address(result, value->object);
    return value->text || value->object;
}

bool query_result_value(sqlite3_context *result, const struct clrpeek_value *value)
{
    switch (value->kind) {
    case CLRPEEK_VALUE_UNREADABLE:
    case CLRPEEK_VALUE_OPTIMISED_AWAY:
    case CLRPEEK_VALUE_NULL:
        break;
    case CLRPEEK_VALUE_BOOLEAN:
        sqlite3_result_int(result, value->bits != 0);
        break;
    case CLRPEEK_VALUE_SIGNED:
    case CLRPEEK_VALUE_UNSIGNED:
        give_integer(result, value);
        break;
    case CLRPEEK_VALUE_POINTER:
        sqlite3_result_int64(result, (sqlite3_int64)value->bits);
        break;
    case CLRPEEK_VALUE_FLOAT:
        /* By its digits, 0.1f equals 0.1. SQLite would turn a NaN into NULL. */
        if (isnan(value->real))
            give_text(result, value->text);
        else
            sqlite3_result_double(result, value->text ? strtod(value->text, NULL) : value->real);
        break;
    case CLRPEEK_VALUE_CHARACTER:
    case CLRPEEK_VALUE_STRING:
        give_text(result, value->text);
        break;
    case CLRPEEK_VALUE_STRUCT:
        return give_struct(result, value);
    default:
        query_result_address(result, value->object);
        return value->object;
    }
    return true;
}
