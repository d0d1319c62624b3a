// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "report/table.h"
#include "session/alloc.h"

#define ROWS_IN_SIGHT	18

void table_release(struct table *table)
{
	html_release(&table->rows);
}

static bool take(struct table *table, size_t room)
{
	if (table->count >= room || table->rows.len >= room * TABLE_BYTES_PER_ROW) {
		table->left_out++;
		return false;
	}
	table->count++;
	return true;
}

bool table_take(struct table *table)
{
	return take(table, table->room);
}

bool table_take_minor(struct table *table)
{
	return take(table, table->room / 2);
}

void put_left_out(struct html *html, size_t count, const char *what, const char *file)
{
	if (count)
		html_put(html, "<p class=\"cut\">Left out for size: %zu %s. "
			 "See <code>%s</code>.</p>\n", count, what, file);
}

void table_put(struct html *html, const struct table *table, const char *heads, const char *file)
{
	__autofree char *copy = xstrdup(heads);
	char *rest = copy;

	if (table->count) {
		html_put(html, "<div class=\"rows%s\" tabindex=\"0\"><table><thead><tr>",
			 table->count > ROWS_IN_SIGHT ? " long" : "");
		for (const char *head; (head = strsep(&rest, "|"));) {
			if (*head == '#')
				html_put(html, "<th class=\"n\">%s</th>", head + 1);
			else
				html_put(html, "<th>%s</th>", head);
		}
		html_put(html, "</tr></thead><tbody>\n");
		html_append(html, &table->rows);
		html_put(html, "</tbody></table></div>\n");
	}
	/* Many browsers hide a scroll bar. */
	if (table->count > ROWS_IN_SIGHT)
		html_put(html, "<p class=\"dim n screen\">%zu rows; the table scrolls</p>\n",
			 table->count);
	put_left_out(html, table->left_out, table->left_out == 1 ? "row" : "rows", file);
}
