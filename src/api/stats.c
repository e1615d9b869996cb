#include "analysis/stats/meter.h"
#include "api/handles.h"
#include "api/options.h"

enum clrpeek_status clrpeek_meter_open(struct clrpeek_target *target,
                                       const struct clrpeek_meter_options *options,
                                       struct clrpeek_meter **meter, struct clrpeek_error *error)
{
    struct clrpeek_meter_options ours;
    return cp_options_copy(options, &ours, sizeof(ours), 0, error)
               ?: cp_meter_open(target->runtime, meter, error);
}

enum clrpeek_status clrpeek_meter_read(struct clrpeek_meter *meter,
                                       const struct clrpeek_stats **stats,
                                       struct clrpeek_error *error)
{
    return cp_meter_read(meter, stats, error);
}

void clrpeek_meter_free(struct clrpeek_meter *meter)
{
    cp_meter_close(meter);
}
