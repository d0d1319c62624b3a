// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "replay/field.h"
#include "report/bundle.h"
#include "report/chart.h"
#include "report/table.h"
#include "report/tasks.h"
#include "report/value.h"
#include "session/alloc.h"

#define DETAIL_BYTES	(16 << 20)	/* of all the sessions; half is kept for those of note */
#define DETAIL_ROWS	20000		/* of each kind of table, shared among them */
#define DETAIL_ROOM_MIN	40
#define DETAIL_ROOM_MAX	1000
#define NAMES_ROOM	1000

/* A session of the bundle.  Without a @document it is unsealed, and nothing in it is signed. */
struct member {
	struct sealed sealed;
	json_t *document;
	struct attested attested;
	struct guarantees guarantees;
};

struct listing {
	struct table table;
	struct html details;
	size_t room, without_detail;
};

static void member_release(struct member *member)
{
	json_decref(member->document);
}

static void listing_release(struct listing *listing)
{
	table_release(&listing->table);
	html_release(&listing->details);
}

static int member_load(struct member *member, struct pb_error *err)
{
	__autojson json_t *guarantees = NULL;
	enum key_kind kind;

	if (!*member->sealed.prefix || !sealed_has(&member->sealed, EVIDENCE_ATTESTATION))
		return 0;
	member->attested.session.guarantees = &member->guarantees;
	if (sealed_document(&member->sealed, EVIDENCE_SESSION, &member->document, err) ||
	    sealed_document(&member->sealed, EVIDENCE_GUARANTEES, &guarantees, err))
		return -err->code;
	if (attested_decode(member->document, &member->attested, err) ||
	    guarantees_from_json(guarantees, &member->guarantees, &kind, err))
		return pb_context(err, "%s", member->sealed.prefix);
	return 0;
}

static bool is_of_note(const struct evidence_session *session)
{
	return session->tampering_detected || session->probing_detected || !session->logical;
}

static void put_state(struct html *html, const struct member *member)
{
	const struct evidence_session *session = &member->attested.session;

	if (!member->document) {
		html_put(html, "<b class=\"bad\">unsealed</b>");
		return;
	}
	if (session->tampering_detected)
		html_put(html, "<b class=\"bad\">tampering</b> ");
	if (session->probing_detected)
		html_put(html, "<b class=\"warn\">probing</b> ");
	if (!session->logical)
		html_put(html, "<b class=\"warn\">incomplete record</b> ");
	if (!is_of_note(session))
		html_put(html, "<span class=\"dim\">sealed</span>");
}

static void put_row(struct html *html, const struct member *member, size_t number, bool detailed)
{
	const struct evidence_session *session = &member->attested.session;

	/* A task's link leads to the most that the page has of its session. */
	if (detailed)
		html_put(html, "<tr><td class=\"n\"><a href=\"#session-%zu\">%zu</a>", number,
			 number);
	else
		html_put(html, "<tr id=\"session-%zu\"><td class=\"n\">%zu", number, number);
	html_put(html, "</td><td class=\"name\"><code>%s</code></td><td>", member->sealed.prefix);
	put_state(html, member);
	if (member->document) {
		html_put(html, "</td><td class=\"n\">%u</td><td>", session->tier);
		put_date(html, session->measured_unix);
		html_put(html, "</td><td class=\"name\"><code>%s</code>", session->sut_id);
	} else {
		html_put(html, "</td><td colspan=\"3\" class=\"none\">nothing of it is shown");
	}
	html_put(html, "</td></tr>\n");
}

static int put_detail(struct listing *listing, const struct member *member, size_t number,
		      struct pb_error *err)
{
	const struct view view = {
		.html = &listing->details,
		.sealed = &member->sealed,
		.attested = &member->attested,
		.room = listing->room,
		.nested = true,
	};
	int ret;

	html_put(view.html, "<details><summary>%zu. <code>%s</code> ", number,
		 member->sealed.prefix);
	put_state(view.html, member);
	html_put(view.html, "</summary><div id=\"session-%zu\">\n", number);
	ret = view_put_session(&view, err);
	html_put(view.html, "</div></details>\n");
	return ret;
}

static int list_session(struct listing *listing, const struct sealed *sealed, const json_t *entry,
			size_t number, struct pb_error *err)
{
	__cleanup(member_release) struct member member = { .sealed = *sealed };
	bool of_note, detailed;
	int ret;

	member.sealed.prefix = field_text(entry, "path");
	ret = member_load(&member, err);
	if (ret)
		return ret;
	of_note = !member.document || is_of_note(&member.attested.session);
	detailed = member.document && listing->details.len < DETAIL_BYTES / (of_note ? 1 : 2);
	listing->without_detail += member.document && !detailed;
	if (of_note ? table_take(&listing->table) : table_take_minor(&listing->table))
		put_row(&listing->table.rows, &member, number, detailed);
	return detailed ? put_detail(listing, &member, number, err) : 0;
}

static int put_sessions(const struct view *view, const json_t *sessions, struct pb_error *err)
{
	__cleanup(listing_release) struct listing listing = { .table.room = SESSION_ROOM };
	size_t i, share = DETAIL_ROWS / MAX(json_array_size(sessions), 1);
	const json_t *entry;

	listing.room = MIN(MAX(share, DETAIL_ROOM_MIN), DETAIL_ROOM_MAX);
	json_array_foreach(sessions, i, entry) {
		if (list_session(&listing, view->sealed, entry, i + 1, err))
			return -err->code;
	}
	view_heading(view, "sessions", "Sessions");
	table_put(view->html, &listing.table, "#|Folder|State|#Tier|Measured|System under test",
		  EVIDENCE_BUNDLE);
	view_heading(view, "detail", "Each session");
	html_put(view->html, "<p class=\"dim\">A table here has at most %zu rows. For more, run "
		 "<code>pbox report</code> on the session's own folder.</p>\n", listing.room);
	html_append(view->html, &listing.details);
	put_left_out(view->html, listing.without_detail, "sessions", "sessions/");
	return 0;
}

static void put_counts(struct html *html, const json_t *bundle)
{
	static const struct {
		const char *name, *tone;
	} tiles[] = {
		{ "planned", "" }, { "run", "" }, { "succeeded", "" }, { "failed", "" },
		{ "retries", "warn" }, { "missing", "bad" }, { "unplanned", "warn" },
	};
	const json_t *counts = member_of(bundle, "counts");

	html_put(html, "<ul class=\"tiles\">");
	for (size_t i = 0; i < ARRAY_SIZE(tiles); i++)
		put_tile(html, tiles[i].name, member_of(counts, tiles[i].name), UNIT_COUNT,
			 tiles[i].tone);
	put_tile(html, "of energy", member_of(member_of(bundle, "energy"), "total_uj"),
		 UNIT_ENERGY, "");
	html_put(html, "</ul>\n<nav><a href=\"#energy\">Energy</a>"
		 "<a href=\"#gaps\">Missing and repeated</a><a href=\"#tasks\">Tasks</a>"
		 "<a href=\"#identity\">Identity</a><a href=\"#guarantees\">Guarantees</a>"
		 "<a href=\"#sessions\">Sessions</a><a href=\"#detail\">Each session</a></nav>\n");
}

static void put_gaps(struct html *html, const json_t *bundle)
{
	const json_t *planned = member_of(member_of(bundle, "counts"), "planned"), *item;
	__autotable struct table missing = { .room = NAMES_ROOM };
	__autotable struct table repeated = { .room = NAMES_ROOM };
	size_t i;

	json_array_foreach(json_object_get(bundle, "missing"), i, item) {
		if (!table_take(&missing))
			continue;
		html_put(&missing.rows, "<tr><td>");
		put_data(&missing.rows, item);
		html_put(&missing.rows, "</td></tr>\n");
	}
	json_array_foreach(json_object_get(bundle, "tasks"), i, item) {
		double attempt = amount_of(json_object_get(item, "attempt"));

		if (attempt < 2 || !table_take(&repeated))
			continue;
		html_put(&repeated.rows, "<tr><td class=\"n dim\">%zu</td><td class=\"name\">",
			 i + 1);
		put_field(&repeated.rows, item, "task", VALUE_NAME_MAX);
		html_put(&repeated.rows, "</td><td class=\"n\">%.0f</td><td>", attempt);
		put_outcome(&repeated.rows, item, "outcome");
		html_put(&repeated.rows, "</td></tr>\n");
	}
	if (amount_of(planned) < 0) {
		html_put(html, "<p class=\"warn\">A dropped task would not show, since the plan is ");
		put_figure(html, planned, UNIT_COUNT);
		html_put(html, "</p>\n");
	} else if (!missing.count) {
		html_put(html, "<p>No planned task is missing.</p>\n");
	}
	table_put(html, &missing, "Planned, but not run", EVIDENCE_BUNDLE);
	if (!repeated.count)
		html_put(html, "<p>No task was run twice.</p>\n");
	table_put(html, &repeated, "#|Run again|#Attempt|Outcome", EVIDENCE_BUNDLE);
}

int view_put_bundle(const struct view *view, struct pb_error *err)
{
	__autojson json_t *bundle = NULL;
	struct html *html = view->html;
	const json_t *tasks;
	int ret = sealed_document(view->sealed, EVIDENCE_BUNDLE, &bundle, err);

	if (ret)
		return ret;
	tasks = json_object_get(bundle, "tasks");
	put_counts(html, bundle);
	view_heading(view, "energy", "Energy and power");
	chart_energy(html, tasks, json_object_get(bundle, "energy"));
	if (amount_of(json_object_get(json_object_get(bundle, "energy"), "count")) > 0)
		chart_mean_power(html, tasks);
	put_terms(html, member_of(bundle, "energy"), "", TERMS_BYTES);
	if (json_is_array(tasks)) {
		view_heading(view, "gaps", "Missing and repeated tasks");
		put_gaps(html, bundle);
		view_heading(view, "tasks", "Tasks");
		tasks_put(html, tasks, TASKS_ROOM, EVIDENCE_BUNDLE);
	}
	ret = view_put_identity(view, err);
	view_put_guarantees(view);
	return ret ?: put_sessions(view, json_object_get(bundle, "sessions"), err);
}
