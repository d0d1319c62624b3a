// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence/gates.h"
#include "report/chart.h"
#include "report/events.h"
#include "report/session.h"
#include "report/tasks.h"
#include "report/value.h"
#include "session/alloc.h"
#include "session/fs.h"

#define CLAIM_READ_MAX	(1 << 20)
#define CLAIM_SHOWN	8192

struct contents {
	json_t *resource, *physical;
	struct events events;
};

static void contents_release(struct contents *contents)
{
	json_decref(contents->resource);
	json_decref(contents->physical);
	events_release(&contents->events);
}

void view_heading(const struct view *view, const char *id, const char *title)
{
	if (view->nested)
		html_put(view->html, "<h3>%s</h3>\n", title);
	else
		html_put(view->html, "<h2 id=\"%s\">%s</h2>\n", id, title);
}

static void put_term(struct html *html, const char *term, const char *text)
{
	html_put(html, "<dt>%s</dt><dd>", term);
	if (text && *text)
		html_code(html, text, strlen(text), VALUE_TEXT_MAX);
	else
		html_put(html, "<span class=\"none\">none was declared</span>");
	html_put(html, "</dd>\n");
}

static void put_party(struct html *html, const char *term, const char *id, const json_t *details)
{
	put_term(html, term, id);
	if (json_object_size(details) > !!json_object_get(details, "id")) {
		html_put(html, "<dt></dt><dd>");
		put_members(html, details, "id");
		html_put(html, "</dd>\n");
	}
}

static void put_flag(struct html *html, bool good, const char *name)
{
	html_put(html, "<b class=\"%s\">%s%s</b> &nbsp;", good ? "good" : "bad", good ? "" : "not ",
		 name);
}

static int put_claim(const struct view *view, struct pb_error *err)
{
	const char *hash = view->attested->session.claim_sha256;
	__autofree char *name = NULL, *text = NULL;
	size_t len = 0;
	int ret;

	put_term(view->html, "Claim, by its SHA-256", hash);
	if (!hash || view->nested)
		return 0;
	name = path_join(EVIDENCE_BLOBS, hash);
	ret = sealed_read(view->sealed, name, CLAIM_READ_MAX, &text, &len, err);
	html_put(view->html, "<dt></dt><dd>");
	if (text)
		html_block(view->html, text, len, CLAIM_SHOWN);
	else if (sealed_has(view->sealed, name))
		html_put(view->html, "<i class=\"cut\">too long to show: see</i> <code>%s</code>",
			 name);
	else
		html_put(view->html, "<span class=\"none\">its text is not in the folder</span>");
	html_put(view->html, "</dd>\n");
	return ret;
}

int view_put_identity(const struct view *view, struct pb_error *err)
{
	const struct evidence_session *session = &view->attested->session;
	__autojson json_t *identity = NULL;
	struct html *html = view->html;
	int ret = sealed_document(view->sealed, "identity.json", &identity, err);

	if (ret)
		return ret;
	view_heading(view, "identity", "Identity");
	html_put(html, "<dl>");
	put_term(html, "Record", session->id);
	put_party(html, "System under test", session->sut_id, json_object_get(identity, "sut"));
	put_party(html, "Harness", session->harness_id, json_object_get(identity, "harness"));
	put_party(html, "Supervisor", view->attested->supervisor_id,
		  json_object_get(identity, "supervisor"));
	ret = put_claim(view, err);
	html_put(html, "<dt>Isolation</dt><dd>Tier %u</dd>\n<dt>Measured</dt><dd>", session->tier);
	put_date(html, session->measured_unix);
	html_put(html, ", good until ");
	put_date(html, session->valid_through_unix);
	if (view->retained_until) {
		html_put(html, ", to be kept until ");
		put_date(html, view->retained_until);
	}
	html_put(html, "</dd>\n<dt>The record is</dt><dd>");
	put_flag(html, session->replayable, "replayable");
	html_put(html, "</dd>\n<dt>Telemetry</dt><dd>");
	put_flag(html, session->logical, "logical");
	put_flag(html, session->resource, "resource");
	put_flag(html, session->physical, "physical");
	html_put(html, "</dd></dl>\n");
	return ret;
}

void view_put_guarantees(const struct view *view)
{
	const struct evidence_session *session = &view->attested->session;
	__autotable struct table table = { .count = GUARANTEE_COUNT };

	for (int i = 0; i < GUARANTEE_COUNT; i++) {
		bool held = session->guarantees->of[i].held, needed = gates_need(i, session->tier);

		html_put(&table.rows, "<tr><td>%s</td><td><b class=\"%s\">%s</b></td><td>%s</td>"
			 "<td class=\"wide\"><bdi>%s</bdi></td></tr>\n", guarantee_name(i),
			 held ? "good" : needed ? "bad" : "word dim", held ? "held" : "not held",
			 needed ? "yes" : "no", session->guarantees->of[i].reason);
	}
	view_heading(view, "guarantees", "Guarantees");
	table_put(view->html, &table, "Guarantee|State|Tier needs it|Reason", EVIDENCE_GUARANTEES);
}

static void put_summary(const struct view *view, const struct contents *contents)
{
	const struct events *events = &contents->events;
	size_t tasks = json_array_size(json_object_get(contents->resource, "tasks"));
	__autojson json_t *unlisted = evidence_unavailable("the session listed no changes");
	struct html *html = view->html;

	html_put(html, "<ul class=\"tiles\">");
	if (tasks)
		put_count_tile(html, "tasks", tasks, "");
	put_tile(html, "in all", member_of(contents->resource, "wall_usec"), UNIT_TIME, "");
	put_tile(html, "of CPU", member_of(contents->resource, "cpu_usec"), UNIT_TIME, "");
	put_tile(html, "of energy", member_of(contents->physical, "energy_uj"), UNIT_ENERGY, "");
	if (events->changes_listed)
		put_count_tile(html, "file changes",
			       events->changes.count + events->changes.left_out, "");
	else
		put_tile(html, "file changes", unlisted, UNIT_COUNT, "");
	html_put(html, "</ul>\n<nav><a href=\"#identity\">Identity</a>"
		 "<a href=\"#guarantees\">Guarantees</a><a href=\"#timeline\">Timeline</a>"
		 "<a href=\"#changes\">File changes</a><a href=\"#sends\">Sends</a>"
		 "<a href=\"#probes\">Probes</a><a href=\"#resources\">Resources</a>"
		 "<a href=\"#energy\">Energy</a><a href=\"#hardware\">Hardware</a>"
		 "<a href=\"#configuration\">Configuration</a></nav>\n");
}

/* An empty list means little if nothing was watching. */
static void put_caveat(const struct view *view, enum guarantee which)
{
	const struct guarantees *all = view->attested->session.guarantees;

	if (!all->of[which].held)
		html_put(view->html, "<p class=\"warn\">This may be incomplete, since the guarantee"
			 " &ldquo;%s&rdquo; did not hold: <bdi>%s</bdi></p>\n",
			 guarantee_name(which), all->of[which].reason);
}

static void put_events(const struct view *view, const struct events *events)
{
	const struct evidence_session *session = &view->attested->session;
	struct html *html = view->html;

	view_heading(view, "timeline", "Timeline");
	events_put_timeline(html, events);

	view_heading(view, "changes", "File changes");
	put_caveat(view, GUARANTEE_FILES);
	events_put_changes(html, events);

	view_heading(view, "sends", "Sends and requests");
	put_caveat(view, GUARANTEE_SENDS);
	sends_put(html, &events->sends);

	view_heading(view, "probes", "Probes and tampering");
	put_caveat(view, GUARANTEE_GUARD);
	html_put(html, "<p>Probing was %sdetected. Tampering was %sdetected.</p>\n",
		 session->probing_detected ? "" : "not ",
		 session->tampering_detected ? "" : "not ");
	events_put_findings(html, events);
}

static void put_resources(const struct view *view, const json_t *resource)
{
	const json_t *tasks = json_object_get(resource, "tasks");
	const json_t *roles = json_object_get(resource, "roles");

	view_heading(view, "resources", "Resources");
	put_terms(view->html, resource, "format tasks roles", TERMS_BYTES);
	if (roles) {
		html_put(view->html, "<h4>By role</h4>\n");
		put_terms(view->html, roles, "", TERMS_BYTES);
	}
	if (json_array_size(tasks)) {
		html_put(view->html, "<h4>By task</h4>\n");
		tasks_put(view->html, tasks, view->nested ? view->room : TASKS_ROOM,
			  "resource.json");
	}
}

void view_put_sharing(const struct view *view, const json_t *energy)
{
	if (json_is_true(json_object_get(energy, "shared")))
		html_put(view->html, "<p class=\"warn\">The hardware was shared, so these figures "
			 "include what else ran on it.</p>\n");
}

static void put_devices(const struct view *view, const json_t *devices)
{
	__autotable struct table table = { .room = view->room };
	struct html *rows = &table.rows;
	const json_t *device;
	size_t i;

	json_array_foreach(devices, i, device) {
		if (!table_take(&table))
			continue;
		html_put(rows, "<tr><td class=\"name\">");
		put_field(rows, device, "name", VALUE_NAME_MAX);
		html_put(rows, "</td><td>");
		put_figure(rows, json_object_get(device, "energy_uj"), UNIT_ENERGY);
		html_put(rows, "</td><td>");
		put_field(rows, device, "in_total", VALUE_NAME_MAX);
		html_put(rows, "</td><td>");
		put_field(rows, device, "shared", VALUE_NAME_MAX);
		html_put(rows, "</td><td class=\"wide\">");
		put_members(rows, device, "name energy_uj in_total shared");
		html_put(rows, "</td></tr>\n");
	}
	table_put(view->html, &table, "Device|Energy|In the total|Shared|Detail", "physical.json");
}

static void put_energy(const struct view *view, const struct contents *contents)
{
	const json_t *tasks = json_object_get(contents->resource, "tasks");
	const json_t *physical = contents->physical, *power = json_object_get(physical, "power");

	view_heading(view, "energy", "Energy and power");
	if (json_array_size(json_object_get(physical, "devices")))
		view_put_sharing(view, physical);
	if (power)
		chart_power(view->html, power, tasks);
	if (json_array_size(tasks) > view->nested)
		chart_energy(view->html, tasks, json_object_get(physical, "per_task"));
	put_devices(view, json_object_get(physical, "devices"));
	put_terms(view->html, physical, "format tasks power devices", TERMS_BYTES);
}

static int put_document(const struct view *view, const char *name, struct pb_error *err)
{
	__autojson json_t *doc = NULL;
	int ret = sealed_document(view->sealed, name, &doc, err);

	if (ret)
		return ret;
	put_terms(view->html, doc, "format settings", TERMS_BYTES);
	if (json_object_get(doc, "settings")) {
		html_put(view->html, "<details><summary>Every setting</summary>\n");
		put_terms(view->html, json_object_get(doc, "settings"), "", TERMS_BYTES);
		html_put(view->html, "</details>\n");
	}
	return 0;
}

int view_put_session(const struct view *view, struct pb_error *err)
{
	__cleanup(contents_release) struct contents contents = {};
	int ret = sealed_document(view->sealed, "resource.json", &contents.resource, err) ?:
		  sealed_document(view->sealed, "physical.json", &contents.physical, err) ?:
		  events_read(&contents.events, view->sealed, view->room, err);

	if (ret)
		return ret;
	tasks_add_energy(json_object_get(contents.resource, "tasks"), contents.physical);
	if (!view->nested)
		put_summary(view, &contents);
	ret = view_put_identity(view, err);
	if (ret)
		return ret;
	view_put_guarantees(view);
	put_events(view, &contents.events);
	put_resources(view, contents.resource);
	put_energy(view, &contents);
	view_heading(view, "hardware", "Hardware");
	ret = put_document(view, "hardware.json", err);
	view_heading(view, "configuration", "Configuration");
	return ret ?: put_document(view, EVIDENCE_CONFIG, err);
}
