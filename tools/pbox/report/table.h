/* SPDX-License-Identifier: GPL-2.0 */
/* A table of bounded size, which says how many rows it left out. */
#ifndef PBOX_REPORT_TABLE_H
#define PBOX_REPORT_TABLE_H

#include "report/html.h"

/* The last row may pass the limit on bytes. */
#define TABLE_BYTES_PER_ROW	512

/**
 * struct table - rows that are being gathered
 * @room: how many it may have, with TABLE_BYTES_PER_ROW on average
 * @rows: their markup
 * @count: how many it has
 * @left_out: how many were refused
 */
struct table {
	size_t room;
	struct html rows;
	size_t count, left_out;
};

#define __autotable	__cleanup(table_release)

void table_release(struct table *table);

/* Whether a row may be written. */
bool table_take(struct table *table);
/* The same within half of the room, so that a flood of these hides none of the others. */
bool table_take_minor(struct table *table);

/* @heads has '|' between the columns, and '#' before one of numbers.  @file has every row. */
void table_put(struct html *html, const struct table *table, const char *heads, const char *file);
void put_left_out(struct html *html, size_t count, const char *what, const char *file);

#endif /* PBOX_REPORT_TABLE_H */
