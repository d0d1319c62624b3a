// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "bundle/bundle.h"
#include "replay/field.h"
#include "report/table.h"
#include "report/tasks.h"
#include "report/value.h"
#include "session/alloc.h"

static const struct column {
	const char *name, *head;
	enum unit unit;
} columns[] = {
	{ "attempt", "Attempt", UNIT_COUNT },
	{ "energy_uj", "Energy", UNIT_ENERGY },
	{ "wall_usec", "Time", UNIT_TIME },
	{ "cpu_usec", "CPU", UNIT_TIME },
	{ "memory_peak_bytes", "Memory", UNIT_BYTES },
	{ "io_read_bytes", "Read", UNIT_BYTES },
	{ "io_written_bytes", "Written", UNIT_BYTES },
	{ "network_received_bytes", "Received", UNIT_BYTES },
	{ "network_sent_bytes", "Sent", UNIT_BYTES },
	{ "tokens", "Tokens", UNIT_COUNT },
	{ "forward_passes", "Passes", UNIT_COUNT },
};

/* What the tasks have in a column: how many @figures, and the first that is @lacking. */
struct survey {
	size_t figures;
	const json_t *lacking;
};

bool task_has_failed(const json_t *task)
{
	return json_object_get(task, "outcome") &&
	       !word_in(field_text(task, "outcome"), OUTCOME_SUCCESS " " OUTCOME_UNKNOWN);
}

void task_put_outcome(struct html *html, const json_t *task)
{
	if (task_has_failed(task))
		html_put(html, "<b class=\"bad\"><bdi>%s</bdi></b>", field_text(task, "outcome"));
	else if (field_is(task, "outcome", OUTCOME_SUCCESS))
		html_put(html, "<b class=\"good\">" OUTCOME_SUCCESS "</b>");
	else
		html_put(html, "<span class=\"none\">not given</span>");
}

void tasks_add_energy(json_t *tasks, const json_t *physical)
{
	const json_t *metered = member_of(physical, "tasks");
	json_t *task;
	size_t i;

	json_array_foreach(tasks, i, task) {
		const json_t *twin = json_array_get(metered, i), *energy = NULL;

		if (json_equal(json_object_get(twin, "task"), json_object_get(task, "task")))
			energy = json_object_get(twin, "energy_uj");
		else if (unavailable_reason(metered))
			energy = metered;
		else if (unavailable_reason(json_object_get(physical, "energy_uj")))
			energy = json_object_get(physical, "energy_uj");
		if (json_is_object(task))
			xjson_set(task, "energy_uj", json_incref((json_t *)energy) ?:
				  evidence_unavailable("physical.json does not list this task"));
	}
}

/* Tokens may be counted by kind. */
static bool has_figure(const json_t *value)
{
	return amount_of(value) >= 0 || (json_object_size(value) && !unavailable_reason(value));
}

static void put_task(struct html *html, const json_t *task, size_t number,
		     const struct survey *surveys, bool has_sessions)
{
	double session = amount_of(json_object_get(task, "session"));

	html_put(html, "<tr><td class=\"n dim\">%zu</td><td class=\"name\">", number);
	put_field(html, task, "task", VALUE_NAME_MAX);
	if (json_is_true(json_object_get(task, "overlapped")))
		html_put(html, " <b class=\"warn\">overlapped</b>");
	html_put(html, "</td><td>");
	task_put_outcome(html, task);
	if (json_is_false(json_object_get(task, "ended")))
		html_put(html, " <b class=\"warn\">cut short</b>");
	html_put(html, "</td><td>");
	put_field(html, task, "score", VALUE_NAME_MAX);
	html_put(html, "</td>");
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		const json_t *value = json_object_get(task, columns[i].name);

		if (!surveys[i].figures)
			continue;
		html_put(html, "<td class=\"n\">");
		if (json_is_object(value) && has_figure(value))
			put_members(html, value, "");
		else
			put_figure_briefly(html, value, columns[i].unit);
		html_put(html, "</td>");
	}
	if (has_sessions && session >= 0)
		html_put(html, "<td class=\"n\"><a href=\"#session-%.0f\">%.0f</a></td>",
			 session + 1, session + 1);
	html_put(html, "</tr>\n");
}

static bool lack_alike(const struct survey *a, const struct survey *b)
{
	return !a->figures && !b->figures && json_equal(a->lacking, b->lacking);
}

/* Neighbours with one reason share a line. */
static void put_lacks(struct html *html, const struct survey *surveys)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		if (!surveys[i].lacking)
			continue;
		html_put(html, "<p class=\"dim\">%s", columns[i].head);
		while (i + 1 < ARRAY_SIZE(columns) && lack_alike(&surveys[i], &surveys[i + 1]))
			html_put(html, ", %s", columns[++i].head);
		html_put(html, "%s: ", surveys[i].figures ? ", at the first n/a" : "");
		put_figure(html, surveys[i].lacking, columns[i].unit);
		html_put(html, "</p>\n");
	}
}

void tasks_put(struct html *html, const json_t *tasks, size_t room, const char *file)
{
	bool has_sessions = json_object_get(json_array_get(tasks, 0), "session");
	__autotable struct table table = { .room = room };
	struct survey surveys[ARRAY_SIZE(columns)] = {};
	char heads[256] = "#|Task|Outcome|Score";
	const json_t *task;
	size_t i;

	for (size_t c = 0; c < ARRAY_SIZE(columns); c++) {
		json_array_foreach(tasks, i, task) {
			const json_t *value = json_object_get(task, columns[c].name);

			if (has_figure(value))
				surveys[c].figures++;
			else if (!surveys[c].lacking)
				surveys[c].lacking = value;
		}
		if (surveys[c].figures)
			strcat(strcat(heads, "|#"), columns[c].head);
	}
	if (has_sessions)
		strcat(heads, "|#Session");
	json_array_foreach(tasks, i, task) {
		if (table_take(&table))
			put_task(&table.rows, task, i + 1, surveys, has_sessions);
	}
	table_put(html, &table, heads, file);
	put_lacks(html, surveys);
}
