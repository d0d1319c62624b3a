// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "evidence/format.h"
#include "evidence/jcs.h"
#include "replay/field.h"
#include "report/events.h"
#include "report/value.h"
#include "session/alloc.h"
#include "session/config.h"

#define ENVELOPE	"seq prev type time at"

/* Pieces of something that has a row of its own. */
#define PIECES		"copy_entry copy_hole copy_data resize"
/* These frame a session, so the rest must not crowd them out. */
#define LANDMARKS \
	"start stop command exit signal lost tampering replay copy rule harness role"

static void put_argv(struct html *html, const json_t *event)
{
	char **argv = field_strings(event, "argv");
	__autofree char *line = NULL;
	size_t len = 0;
	FILE *out;

	if (!argv) {
		put_data(html, json_object_get(event, "argv"));
		return;
	}
	/* Quoted as for a shell, so that it shows where each word ends. */
	out = must(open_memstream(&line, &len));
	for (char **word = argv; *word; word++) {
		const char *quote = !**word || strpbrk(*word, " \t\n'\"") ? "'" : "";

		fprintf(out, "%s%s", word == argv ? "" : " ", quote);
		for (const char *c = *word; *c; c++) {
			if (*c == '\'')
				fputs("'\"'\"'", out);
			else
				fputc(*c, out);
		}
		fputs(quote, out);
	}
	must(fclose(out) ? NULL : line);
	strings_free(argv);
	html_block(html, line, len, VALUE_TEXT_MAX);
}

static void describe_note(struct html *html, const json_t *event)
{
	const json_t *data = json_object_get(event, "data");

	put_field(html, event, "kind", VALUE_NAME_MAX);
	html_put(html, " <span class=\"dim\">from</span> ");
	put_field(html, event, "from", VALUE_NAME_MAX);
	if (json_object_get(event, "task")) {
		html_put(html, ", <span class=\"dim\">task</span> ");
		put_field(html, event, "task", VALUE_NAME_MAX);
	}
	if (json_object_get(event, "blob")) {
		put_content(html, event, "data", "blob");
	} else if (json_object_get(event, "raw")) {
		put_content(html, event, "raw", "blob");
	} else if (data && (!json_is_object(data) || json_object_size(data))) {
		html_put(html, "<br>");
		put_data(html, data);
	}
}

static void describe(struct html *html, const json_t *event, const char *type)
{
	if (word_in(type, "command exec")) {
		put_members(html, event, ENVELOPE " argv argv_base64 env env_base64");
		put_argv(html, event);
	} else if (word_in(type, "input output")) {
		put_members(html, event, ENVELOPE " data blob offset length");
		put_content(html, event, "data", "blob");
	} else if (!strcmp(type, "note")) {
		describe_note(html, event);
	} else {
		put_members(html, event, ENVELOPE " format certificate");
	}
}

static void put_gap(struct events *events)
{
	if (events->gap)
		html_put(&events->timeline.rows,
			 "<tr><td colspan=\"4\"><i class=\"cut\">%zu left out here</i></td></tr>\n",
			 events->gap);
	events->gap = 0;
}

static void add_to_timeline(struct events *events, const json_t *event, const char *type)
{
	bool is_task = !strcmp(type, "note") &&
		       word_in(field_text(event, "kind"), "task_begin task_end");
	struct table *table = &events->timeline;
	struct html *html = &table->rows;

	/* Only this tells whether the session failed, and it comes when the table is fullest. */
	if (!events->stopped && !strcmp(type, "stop")) {
		events->stopped = true;
		table->count++;
	} else if (!(is_task || word_in(type, LANDMARKS) ? table_take(table) :
							   table_take_minor(table))) {
		events->gap++;
		return;
	}
	put_gap(events);
	html_put(html, "<tr class=\"%s\">", is_task ? "task" : "");
	put_moment(html, event, events->start);
	if (word_in(type, "tampering lost probing"))
		html_put(html, "<td><b class=\"%s\">%s</b>",
			 strcmp(type, "probing") ? "bad" : "warn", type);
	else
		html_put(html, "<td><bdi>%s</bdi>", type);
	html_put(html, "</td><td class=\"wide\">");
	describe(html, event, type);
	html_put(html, "</td></tr>\n");
}

static void add_change(struct events *events, const json_t *event)
{
	struct html *html = &events->changes.rows;
	int64_t mode = jcs_count(json_object_get(event, "mode"));
	char octal[AMOUNT_SIZE] = "";

	events->added += field_is(event, "change", "A");
	events->modified += field_is(event, "change", "M");
	events->deleted += field_is(event, "change", "D");
	if (!table_take(&events->changes))
		return;
	if (mode >= 0)
		snprintf(octal, sizeof(octal), "%04llo", (long long)mode);
	html_put(html, "<tr><td>%s</td><td class=\"wide\">", field_text(event, "change"));
	put_field(html, event, "path", VALUE_TEXT_MAX);
	if (json_object_get(event, "target")) {
		html_put(html, " &rarr; ");
		put_field(html, event, "target", VALUE_NAME_MAX);
	}
	html_put(html, "</td><td>%s</td><td class=\"n\">%s</td><td class=\"n\">",
		 field_text(event, "kind"), octal);
	if (json_object_get(event, "size"))
		put_figure(html, json_object_get(event, "size"), UNIT_BYTES);
	html_put(html, "</td><td class=\"name\">");
	put_field(html, event, "sha256", SHA256_HEX_SIZE);
	if (json_object_get(event, "omitted"))
		html_put(html, " <span class=\"none\">not kept: <bdi>%s</bdi></span>",
			 field_text(event, "omitted"));
	html_put(html, "</td></tr>\n");
}

/* These went straight to the host, so the final changes do not have them. */
static void add_write(struct events *events, const json_t *event)
{
	struct html *html = &events->writes.rows;

	if (!table_take(&events->writes))
		return;
	html_put(html, "<tr>");
	put_moment(html, event, events->start);
	html_put(html, "<td>%s</td><td class=\"wide\">", field_text(event, "op"));
	put_field(html, event, "path", VALUE_TEXT_MAX);
	html_put(html, "</td></tr>\n");
}

static void add_finding(struct events *events, const json_t *event, bool tampering)
{
	struct table *table = &events->findings;
	struct html *html = &table->rows;

	if (!(tampering ? table_take(table) : table_take_minor(table)))
		return;
	html_put(html, "<tr>");
	put_moment(html, event, events->start);
	html_put(html, "<td><b class=\"%s\">%s</b></td><td class=\"name\">",
		 tampering ? "bad" : "warn", tampering ? "tampering" : "probing");
	put_field(html, event, "kind", VALUE_NAME_MAX);
	html_put(html, "</td><td class=\"wide\">");
	put_members(html, event, ENVELOPE " kind");
	html_put(html, "</td></tr>\n");
}

static void hear(const json_t *event, void *arg)
{
	const char *type = field_text(event, "type");
	struct events *events = arg;

	events->start = events->start ?: field_time(event, "time");
	if (word_in(type, PIECES) || sends_add(&events->sends, event, events->start))
		return;
	if (!strcmp(type, "change")) {
		add_change(events, event);
	} else if (!strcmp(type, "changes")) {
		events->changes_listed = true;
		events->changes_complete = json_is_true(json_object_get(event, "complete"));
	} else if (!strcmp(type, "file") && field_is(event, "class", "passthrough")) {
		add_write(events, event);
	} else if (!strcmp(type, "findings")) {
		html_release(&events->totals);
		put_data(&events->totals, json_object_get(event, "totals"));
	} else {
		add_to_timeline(events, event, type);
	}
	if (word_in(type, "probing tampering"))
		add_finding(events, event, !strcmp(type, "tampering"));
	if (!strcmp(type, "lost"))
		events->lost += MAX(amount_of(json_object_get(event, "count")), 1);
}

int events_read(struct events *events, const struct sealed *sealed, size_t room,
		struct pb_error *err)
{
	int ret;

	events->timeline.room = room;
	events->changes.room = room;
	events->writes.room = room;
	events->findings.room = room;
	events->sends.room = room;
	ret = sealed_events(sealed, hear, events, err);
	put_gap(events);
	return ret;
}

void events_release(struct events *events)
{
	table_release(&events->timeline);
	table_release(&events->changes);
	table_release(&events->writes);
	table_release(&events->findings);
	sends_release(&events->sends);
	html_release(&events->totals);
}

void events_put_timeline(struct html *html, const struct events *events)
{
	if (events->lost)
		html_put(html, "<p class=\"bad\">Events were lost, at least %.0f, so every list "
			 "here may be incomplete.</p>\n", events->lost);
	if (events->start) {
		html_put(html, "<p class=\"dim\">Seconds count from the first event, at ");
		put_date(html, (int64_t)(events->start / NSEC_PER_SEC));
		html_put(html, ". A note is the Harness's own word.</p>\n");
	}
	table_put(html, &events->timeline, MOMENT_HEADS "|Type|Detail", EVIDENCE_EVENTS);
}

void events_put_changes(struct html *html, const struct events *events)
{
	if (events->changes_listed || events->changes.count)
		html_put(html, "<p>At the end: %zu added, %zu modified, %zu deleted.</p>\n",
			 events->added, events->modified, events->deleted);
	if (!events->changes_listed)
		html_put(html, "<p class=\"none\">unavailable: the session recorded no final list "
			 "of its changes</p>\n");
	else if (!events->changes_complete)
		html_put(html, "<p class=\"warn\">The session could not list every change.</p>\n");
	table_put(html, &events->changes, "Change|Path|Kind|#Mode|#Size|SHA-256", EVIDENCE_EVENTS);
	if (events->writes.count)
		html_put(html, "<p>Written straight to shared folders of the host:</p>\n");
	table_put(html, &events->writes, MOMENT_HEADS "|First change|Path", EVIDENCE_EVENTS);
}

void events_put_findings(struct html *html, const struct events *events)
{
	if (events->totals.len) {
		html_put(html, "<p>The guard's totals, of which only some are events: ");
		html_append(html, &events->totals);
		html_put(html, "</p>\n");
	}
	table_put(html, &events->findings, MOMENT_HEADS "|Finding|Kind|Detail", EVIDENCE_EVENTS);
}
