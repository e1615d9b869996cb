/* `top` on a terminal. */
#pragma once

#include "profile/sampling.h"
#include "profile/top_table.h"

/* Samples and draws until the user quits or the sampling ends. False, having done nothing, if the
 * terminal cannot be drawn on. */
bool top_screen_run(struct sampling *sampling, unsigned view, struct top_style style);
