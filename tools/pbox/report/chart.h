/* SPDX-License-Identifier: GPL-2.0 */
/* Charts in SVG.  Each tells its parts apart by shape as well as by colour. */
#ifndef PBOX_REPORT_CHART_H
#define PBOX_REPORT_CHART_H

#include <jansson.h>

#include "report/html.h"

#define CHART_LINES_MAX		6
#define CHART_POINTS_MAX	500
#define CHART_BARS_MAX		250

/* Once in a page, for all of its charts. */
void chart_put_patterns(struct html *html);
/* @power as in physical.json, with the spans of @tasks below it. */
void chart_power(struct html *html, const json_t *power, const json_t *tasks);
/* The "energy_uj" of each of @tasks.  @spread has their "mean_uj" and "deviation_uj". */
void chart_energy(struct html *html, const json_t *tasks, const json_t *spread);
/* The same, over each task's "wall_usec". */
void chart_mean_power(struct html *html, const json_t *tasks);

#endif /* PBOX_REPORT_CHART_H */
