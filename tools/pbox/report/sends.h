/* SPDX-License-Identifier: GPL-2.0 */
/* Sends and requests, each in one row with its verdicts and its end. */
#ifndef PBOX_REPORT_SENDS_H
#define PBOX_REPORT_SENDS_H

#include <jansson.h>
#include <stdint.h>

#include "report/table.h"

#define SENDS_TALLIES	7

/**
 * struct sends - rows that later events still add to
 * @room: as a table's
 * @rows: those so far
 * @count: how many
 * @bytes: of their markup
 * @left_out: rows that had no room
 * @index: the row of each hold and each request
 * @tally: the verdicts of every row, shown or not, by kind
 */
struct sends {
	size_t room;
	struct send *rows;
	size_t count, bytes, left_out;
	json_t *index;
	size_t tally[SENDS_TALLIES];
};

/* Returns whether @event is one of those that this section tells of. */
bool sends_add(struct sends *sends, const json_t *event, uint64_t start);
void sends_put(struct html *html, const struct sends *sends);
void sends_release(struct sends *sends);

#endif /* PBOX_REPORT_SENDS_H */
