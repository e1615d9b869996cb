#include "analysis/graph/digraph.h"

#include "target/snapshot.h"

cp_status cp_meter_poll(const struct cp_meter *meter, uint64_t done, uint64_t total)
{
    if (!meter->snapshot)
        return CLRPEEK_OK;
    return cp_snapshot_poll(meter->snapshot, meter->activity, done, total, meter->error);
}
