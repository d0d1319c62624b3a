// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence/format.h"
#include "replay/field.h"
#include "report/sends.h"
#include "report/value.h"
#include "session/alloc.h"

#define KEY_SIZE	48

/**
 * struct send - a row
 * @what: its first cells
 * @verdicts: each, with who gave it
 * @result: what came of a request
 * @cut: a later event had no room
 */
struct send {
	struct html what, verdicts, result;
	bool cut;
};

static const struct {
	const char *type, *field, *word, *label;
} tallies[SENDS_TALLIES] = {
	{ "verdict", "outcome", "approved", "approved" },
	{ "verdict", "outcome", "rejected", "rejected" },
	{ "verdict", "outcome", "expired", "expired" },
	{ "verdict", "outcome", "cancelled", "cancelled" },
	{ "flow", "action", "allow", "allowed unasked" },
	{ "flow", "action", "deny", "denied unasked" },
	{ "refusal", "type", "refusal", "refused by the proxy" },
};

static bool key_by(const json_t *event, const char *name, char key[KEY_SIZE])
{
	double number = amount_of(json_object_get(event, name));

	snprintf(key, KEY_SIZE, "%s %.0f", name, number);
	return number >= 0;
}

/* A request's events name it, and a hold's its id.  Other rows are never added to. */
static bool key_of(const json_t *event, char key[KEY_SIZE])
{
	return key_by(event, "request", key) || key_by(event, "id", key);
}

static void put_destination(struct html *html, const json_t *event)
{
	const char *host = *field_text(event, "host") ? "host" : "addr";

	if (json_object_get(event, "url")) {
		put_field(html, event, "method", VALUE_NAME_MAX);
		html_put(html, " ");
		put_field(html, event, "url", VALUE_TEXT_MAX);
		return;
	}
	html_put(html, "<bdi>%s %s</bdi> ", field_text(event, "proto"), field_text(event, "kind"));
	put_field(html, event, host, VALUE_NAME_MAX);
	html_put(html, " <span class=\"dim\">port</span> ");
	put_field(html, event, "port", VALUE_NAME_MAX);
}

static void put_what(struct html *html, const json_t *event, uint64_t start)
{
	put_moment(html, event, start);
	html_put(html, "<td class=\"wide\">");
	put_destination(html, event);
	if (*field_text(event, "exe")) {
		html_put(html, " <span class=\"dim\">from</span> ");
		put_field(html, event, "exe", VALUE_NAME_MAX);
	}
	if (*field_text(event, "role")) {
		html_put(html, " <span class=\"dim\">as</span> ");
		put_field(html, event, "role", VALUE_NAME_MAX);
	}
	if (json_array_size(json_object_get(event, "secrets"))) {
		html_put(html, " <span class=\"dim\">with secrets</span> ");
		put_field(html, event, "secrets", VALUE_NAME_MAX);
	}
	put_content(html, event, "payload", "payload_blob");
	put_content(html, event, "data", "blob");
	html_put(html, "</td>");
}

/* As many bytes again are kept for the verdicts of the rows that there are. */
static struct send *add_row(struct sends *sends, const json_t *event, uint64_t start)
{
	char key[KEY_SIZE];
	struct send *send;

	if (sends->count >= sends->room || sends->bytes >= sends->room * TABLE_BYTES_PER_ROW)
		return NULL;
	if (key_of(event, key))
		xjson_set(sends->index, key, json_integer((json_int_t)sends->count));
	sends->rows = xgrow(sends->rows, sends->count, sizeof(*sends->rows));
	send = &sends->rows[sends->count++];
	put_what(&send->what, event, start);
	sends->bytes += send->what.len;
	return send;
}

static struct send *row_of(struct sends *sends, const json_t *event, const char *type,
			   uint64_t start)
{
	char key[KEY_SIZE];
	bool has_key = key_of(event, key);
	bool is_first = !has_key || !strcmp(type, "request") ||
			(!strcmp(type, "hold") && !json_object_get(event, "request"));
	const json_t *number = json_object_get(sends->index, key);
	struct send *send;

	if (!is_first && number)
		return &sends->rows[json_integer_value(number)];
	/* An event whose first was lost gets a row too. */
	send = add_row(sends, event, start);
	if (!send && is_first) {
		json_object_del(sends->index, key);
		sends->left_out++;
	}
	return send;
}

/* The verdict on a request whose client has left names only the hold. */
static void track_hold(struct sends *sends, const struct send *send, const json_t *event,
		       const char *type)
{
	char key[KEY_SIZE];

	if (!key_by(event, "id", key))
		return;
	if (!strcmp(type, "verdict"))
		json_object_del(sends->index, key);
	else if (json_object_size(sends->index) < 2 * sends->room)
		xjson_set(sends->index, key, json_integer(send - sends->rows));
}

static void put_giver(struct html *html, const json_t *event)
{
	const json_t *by = json_object_get(event, "by");

	if (json_object_get(event, "rule")) {
		html_put(html, " by rule ");
		put_field(html, event, "rule", VALUE_NAME_MAX);
	} else if (field_is(event, "type", "flow") && !json_object_get(event, "error")) {
		html_put(html, " by an earlier verdict");
	}
	if (by) {
		html_put(html, " by ");
		put_field(html, by, "comm", VALUE_NAME_MAX);
		html_put(html, " (");
		put_members(html, by, "comm");
		html_put(html, ")");
	}
}

static void put_verdict(struct html *html, const json_t *event, const char *type)
{
	html_put(html, "<div>");
	if (!strcmp(type, "refusal")) {
		html_put(html, "<b class=\"bad\">refused</b> by the proxy: ");
		put_field(html, event, "reason", VALUE_NAME_MAX);
		html_put(html, " ");
		put_field(html, event, "detail", VALUE_NAME_MAX);
	} else {
		put_outcome(html, event, strcmp(type, "flow") ? "outcome" : "action");
		put_giver(html, event);
	}
	if (json_object_get(event, "scope"))
		html_put(html, ", <span class=\"dim\">scope</span> <bdi>%s</bdi>",
			 field_text(event, "scope"));
	html_put(html, " ");
	put_field(html, event, "error", VALUE_NAME_MAX);
	html_put(html, "</div>");
}

static void put_result(struct html *html, const json_t *event, const char *type)
{
	html_put(html, "<div>");
	if (!strcmp(type, "response")) {
		put_field(html, event, "status", VALUE_NAME_MAX);
		if (json_is_true(json_object_get(event, "local")))
			html_put(html, " from the proxy");
	} else {
		put_outcome(html, event, "outcome");
		html_put(html, " <span class=\"dim\">sent</span> ");
		put_figure_briefly(html, json_object_get(event, "sent"), UNIT_BYTES);
		html_put(html, ", <span class=\"dim\">received</span> ");
		put_figure_briefly(html, json_object_get(event, "received"), UNIT_BYTES);
		html_put(html, " ");
		put_field(html, event, "error", VALUE_NAME_MAX);
	}
	html_put(html, "</div>");
}

bool sends_add(struct sends *sends, const json_t *event, uint64_t start)
{
	const char *type = field_text(event, "type");
	struct send *send;
	size_t before;

	if (!word_in(type, "hold verdict flow refusal request response request_end"))
		return !strcmp(type, "traffic");
	for (size_t i = 0; i < ARRAY_SIZE(tallies); i++)
		sends->tally[i] += !strcmp(type, tallies[i].type) &&
				   field_is(event, tallies[i].field, tallies[i].word);
	sends->index = sends->index ?: must(json_object());
	send = row_of(sends, event, type, start);
	if (!send)
		return true;
	track_hold(sends, send, event, type);
	if (word_in(type, "hold request"))
		return true;
	if (sends->bytes >= 2 * sends->room * TABLE_BYTES_PER_ROW) {
		send->cut = true;
		return true;
	}
	before = send->verdicts.len + send->result.len;
	if (word_in(type, "response request_end"))
		put_result(&send->result, event, type);
	else
		put_verdict(&send->verdicts, event, type);
	sends->bytes += send->verdicts.len + send->result.len - before;
	return true;
}

void sends_put(struct html *html, const struct sends *sends)
{
	__autotable struct table table = { .count = sends->count, .left_out = sends->left_out };
	struct html *rows = &table.rows;

	html_put(html, "<p>%zu recorded", sends->count + sends->left_out);
	for (size_t i = 0; i < ARRAY_SIZE(tallies); i++)
		if (sends->tally[i])
			html_put(html, "; %zu %s", sends->tally[i], tallies[i].label);
	html_put(html, ".</p>\n");
	for (size_t i = 0; i < sends->count; i++) {
		const struct send *send = &sends->rows[i];

		html_put(rows, "<tr>");
		html_append(rows, &send->what);
		html_put(rows, "<td class=\"name\">");
		html_append(rows, &send->verdicts);
		if (send->cut)
			html_put(rows, "<i class=\"cut\">later events left out</i>");
		else if (!send->verdicts.len)
			html_put(rows, "<span class=\"none\">none recorded</span>");
		html_put(rows, "</td><td class=\"name\">");
		html_append(rows, &send->result);
		html_put(rows, "</td></tr>\n");
	}
	table_put(html, &table, MOMENT_HEADS "|What|Verdict|Answer", EVIDENCE_EVENTS);
}

void sends_release(struct sends *sends)
{
	for (size_t i = 0; i < sends->count; i++) {
		html_release(&sends->rows[i].what);
		html_release(&sends->rows[i].verdicts);
		html_release(&sends->rows[i].result);
	}
	free(sends->rows);
	json_decref(sends->index);
}
