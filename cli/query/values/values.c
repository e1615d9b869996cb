#include "query/values/values.h"

int query_values_register(struct query_session *session)
{
    return query_statics_register(session) ?: query_items_register(session) ?: query_value_functions_register(session);
}
