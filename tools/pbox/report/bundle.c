// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "evidence/retention.h"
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

/* A session, and its @entry in the bundle.  Without a @document it is unsealed. */
struct member {
	const json_t *entry;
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

	if (field_is(member->entry, "status", "unsealed"))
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
		html_put(html, "</td><td><code>%s</code></td><td>%s", session->sut_id,
			 field_text(member->entry, "key_kind"));
	} else {
		html_put(html, "</td><td colspan=\"4\" class=\"none\">it attests nothing");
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
		.retained_until = retention_end(member->attested.session.tier,
						member->attested.session.measured_unix),
		.room = listing->room,
		.nested = true,
	};
	int ret;

	html_put(view.html, "<details><summary>%zu. <code>%s</code> ", number,
		 member->sealed.prefix);
	put_state(view.html, member);
	html_put(view.html, "</summary><div id=\"session-%zu\">\n<p class=\"dim\">Signed by "
		 "<code>%s</code></p>\n", number, field_text(member->entry, "public_key_hex"));
	ret = view_put_session(&view, err);
	html_put(view.html, "</div></details>\n");
	return ret;
}

static int list_session(struct listing *listing, const struct sealed *sealed, const json_t *entry,
			size_t number, struct pb_error *err)
{
	__cleanup(member_release) struct member member = { .entry = entry, .sealed = *sealed };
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
	table_put(view->html, &listing.table,
		  "#|Folder|State|#Tier|Measured|System under test|Key", EVIDENCE_BUNDLE);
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
		const char *name, *label, *tone;
		bool always;
	} tiles[] = {
		{ "planned", "planned", "", true },
		{ "run", "run", "", true },
		{ "missing", "missing", "bad", true },
		{ "unplanned", "unplanned", "bad", false },
		{ "retries", "retries", "warn", true },
		{ "succeeded", "succeeded", "", true },
		{ "failed", "failed", "", true },
		{ "unknown", "no outcome", "warn", false },
		{ "unsealed", "unsealed", "bad", false },
		{ "disqualified", "disqualified", "bad", false },
	};
	const json_t *counts = json_object_get(bundle, "counts");

	html_put(html, "<ul class=\"tiles\">");
	for (size_t i = 0; i < ARRAY_SIZE(tiles); i++) {
		const json_t *count = json_object_get(counts, tiles[i].name);

		if (tiles[i].always || amount_of(count) > 0)
			put_tile(html, tiles[i].label, count, UNIT_COUNT, tiles[i].tone);
	}
	put_tile(html, "of energy", json_object_get(json_object_get(bundle, "energy"), "total_uj"),
		 UNIT_ENERGY, "");
	html_put(html, "</ul>\n<p>Successes and failures count attempts, of which there were %zu. "
		 "Tasks solved: %zu, and %zu at the first attempt.</p>\n",
		 (size_t)field_count(counts, "attempts"), (size_t)field_count(counts, "solved"),
		 (size_t)field_count(counts, "solved_first"));
	if (json_array_size(json_object_get(bundle, "mixed"))) {
		html_put(html, "<p class=\"warn\">The sessions differ in their ");
		put_field(html, bundle, "mixed", VALUE_NAME_MAX);
		html_put(html, ".</p>\n");
	}
	html_put(html, "<nav><a href=\"#energy\">Energy</a>"
		 "<a href=\"#gaps\">Missing and repeated</a><a href=\"#tasks\">Tasks</a>"
		 "<a href=\"#identity\">Identity</a><a href=\"#guarantees\">Guarantees</a>"
		 "<a href=\"#sessions\">Sessions</a><a href=\"#detail\">Each session</a></nav>\n");
}

static void put_energy(const struct view *view, const json_t *bundle)
{
	const json_t *energy = json_object_get(bundle, "energy");
	const json_t *tasks = json_object_get(bundle, "tasks");

	view_heading(view, "energy", "Energy and power");
	view_put_sharing(view, energy);
	chart_energy(view->html, tasks, energy);
	if (field_count(energy, "count"))
		chart_mean_power(view->html, tasks);
	html_put(view->html, "<p>Over the attempts: ");
	put_members(view->html, energy, "shared");
	html_put(view->html, "</p>\n");
}

static void put_names(struct html *html, const json_t *names, const char *head)
{
	__autotable struct table table = { .room = NAMES_ROOM };
	const json_t *name;
	size_t i;

	json_array_foreach(names, i, name) {
		if (!table_take(&table))
			continue;
		html_put(&table.rows, "<tr><td>");
		put_data(&table.rows, name);
		html_put(&table.rows, "</td></tr>\n");
	}
	table_put(html, &table, head, EVIDENCE_BUNDLE);
}

static void put_repeated(struct html *html, const json_t *tasks)
{
	__autotable struct table table = { .room = NAMES_ROOM };
	struct html *rows = &table.rows;
	const json_t *task;
	size_t i;

	json_array_foreach(tasks, i, task) {
		size_t attempt = field_count(task, "attempt");

		if (attempt < 2 || !table_take(&table))
			continue;
		html_put(rows, "<tr><td class=\"n dim\">%zu</td><td class=\"name\">", i + 1);
		put_field(rows, task, "task", VALUE_NAME_MAX);
		html_put(rows, "</td><td class=\"n\">%zu</td><td>", attempt);
		task_put_outcome(rows, task);
		html_put(rows, "</td></tr>\n");
	}
	if (!table.count)
		html_put(html, "<p>No task was run twice.</p>\n");
	table_put(html, &table, "#|Run again|#Attempt|Outcome", EVIDENCE_BUNDLE);
}

static void put_gaps(struct html *html, const json_t *bundle)
{
	const char *plan = field_text(bundle, "plan_sha256_hex");

	if (*plan)
		html_put(html, "<p>The plan has SHA-256 <code>%s</code>. Missing from the run: "
			 "%zu.</p>\n", plan, json_array_size(json_object_get(bundle, "missing")));
	else
		html_put(html, "<p class=\"warn\">The bundle has no plan, so a dropped task would "
			 "not show.</p>\n");
	put_names(html, json_object_get(bundle, "missing"), "Planned, but not run");
	put_names(html, json_object_get(bundle, "unplanned"), "Run, but not planned");
	put_repeated(html, json_object_get(bundle, "tasks"));
}

static void put_attachments(struct html *html, json_t *attachments)
{
	__autotable struct table table = { .room = NAMES_ROOM };
	const char *path;
	json_t *hash;

	json_object_foreach(attachments, path, hash) {
		if (table_take(&table))
			html_put(&table.rows, "<tr><td class=\"name\"><code>%s</code></td>"
				 "<td class=\"name\"><code>%s</code></td></tr>\n", path,
				 json_string_value(hash) ?: "");
	}
	table_put(html, &table, "Signed with it|SHA-256", EVIDENCE_BUNDLE);
}

int view_put_bundle(const struct view *view, const json_t *bundle, struct pb_error *err)
{
	struct html *html = view->html;
	int ret;

	put_counts(html, bundle);
	put_energy(view, bundle);
	view_heading(view, "gaps", "Missing and repeated tasks");
	put_gaps(html, bundle);
	view_heading(view, "tasks", "Tasks");
	tasks_put(html, json_object_get(bundle, "tasks"), TASKS_ROOM, EVIDENCE_BUNDLE);
	ret = view_put_identity(view, err);
	put_attachments(html, json_object_get(bundle, "attachments"));
	view_put_guarantees(view);
	return ret ?: put_sessions(view, json_object_get(bundle, "sessions"), err);
}
