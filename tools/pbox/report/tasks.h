/* SPDX-License-Identifier: GPL-2.0 */
/* The table of a session's tasks, or of a bundle's. */
#ifndef PBOX_REPORT_TASKS_H
#define PBOX_REPORT_TASKS_H

#include <jansson.h>

#include "report/html.h"

/* As a bundle counts it: any outcome but success, or none. */
bool task_has_failed(const json_t *task);
void task_put_outcome(struct html *html, const json_t *task);

/* Gives each of resource.json's @tasks its "energy_uj" from @physical. */
void tasks_add_energy(json_t *tasks, const json_t *physical);
/* @file is where they all are. */
void tasks_put(struct html *html, const json_t *tasks, size_t room, const char *file);

#endif /* PBOX_REPORT_TASKS_H */
