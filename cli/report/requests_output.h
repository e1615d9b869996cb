/* The answer of `requests`, for people and as JSON. `top` is how long a list may be, or 0. */
#pragma once

#include "records/records.h"

/* The requests and the other calls by what they wait for, and then each request by itself. */
void requests_print_stalls(struct cp_sink *out, const struct clrpeek_requests *requests,
                           size_t top);
void requests_print_each(struct cp_sink *out, const struct clrpeek_requests *requests, size_t top);

void requests_write_json(struct cp_sink *out, const struct clrpeek_requests *requests, size_t top);

/* Each gives NULL for NULL. */
json_t *stall_value(const struct clrpeek_stall *stall);
json_t *connection_pool_value(const struct clrpeek_pool *pool);
