// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence/jcs.h"
#include "session/alloc.h"
#include "session/session.h"
#include "telemetry/physical.h"
#include "telemetry/resource.h"
#include "telemetry/span.h"
#include "telemetry/tasks.h"

struct open_task {
	LIST_ENTRY(open_task) link;
	unsigned int number;
	json_t *entry;
	struct span span;
};

/**
 * struct tasks - session->tasks
 * @all: the entry of each for resource.json, in the order in which they began
 * @latest: the last entry of each name
 * @open: those that have not ended
 * @nr_open: how many
 * @score_items: in the scores of @all
 * @stopped: the sandbox is being stopped
 * @reported: the Harness's counts, for the session
 * @by_role: and for each role
 */
struct tasks {
	json_t *all;
	json_t *latest;
	LIST_HEAD(, open_task) open;
	unsigned int nr_open;
	size_t score_items;
	bool stopped;
	json_t *reported;
	json_t *by_role;
};

static struct tasks *tasks_of(struct session *session)
{
	if (!session->tasks) {
		session->tasks = xnew(struct tasks);
		session->tasks->all = must(json_array());
		session->tasks->latest = must(json_object());
		session->tasks->reported = must(json_object());
		session->tasks->by_role = must(json_object());
	}
	return session->tasks;
}

static json_t *object_in(json_t *parent, const char *name)
{
	if (!json_object_get(parent, name))
		xjson_set(parent, name, json_object());
	return json_object_get(parent, name);
}

static struct open_task *find_open(const struct tasks *tasks, const json_t *entry)
{
	struct open_task *task = LIST_FIRST(&tasks->open);

	while (task && task->entry != entry)
		task = LIST_NEXT(task, link);
	return task;
}

static int begin(struct session *session, const char *name, struct pb_error *err)
{
	struct tasks *tasks = session->tasks;
	struct open_task *task;

	if (find_open(tasks, json_object_get(tasks->latest, name)))
		return pb_fail(err, EEXIST, "task '%s' has begun already; end it first", name);
	if (tasks->stopped)
		return pb_fail(err, ESHUTDOWN, "the session is stopping");
	if (json_array_size(tasks->all) == TASKS_MAX || tasks->nr_open == TASKS_OPEN_MAX)
		return pb_fail(err, ENOSPC, "a session has up to %d tasks, and %d at once",
			       TASKS_MAX, TASKS_OPEN_MAX);

	/* With more than one open, they have been marked before. */
	if (tasks->nr_open == 1)
		xjson_set(LIST_FIRST(&tasks->open)->entry, "overlapped", json_true());
	task = xnew(struct open_task);
	task->number = json_array_size(tasks->all);
	task->entry = json_pack("{ss,so,sb}", "task", name, "begin", evidence_time(now_real()),
				"overlapped", tasks->nr_open > 0);
	xjson_append(tasks->all, task->entry);
	xjson_set(tasks->latest, name, json_incref(task->entry));
	LIST_INSERT_HEAD(&tasks->open, task, link);
	tasks->nr_open++;
	span_begin(&task->span, session);
	physical_task_begin(session, task->number, name);
	return 0;
}

static void end(struct session *session, struct open_task *task, bool ended)
{
	physical_task_end(session, task->number);
	span_end(&task->span, session, task->entry);
	xjson_set(task->entry, "end", evidence_time(now_real()));
	xjson_set(task->entry, "ended", json_boolean(ended));
	LIST_REMOVE(task, link);
	session->tasks->nr_open--;
	free(task);
}

static void keep_score(struct tasks *tasks, json_t *entry, const struct note *note)
{
	__cleanup(jcs_text_release) struct jcs_text text = {};
	json_t *score = json_object_get(note->data, "score");
	struct pb_error ignored;

	if (!entry || !score)
		return;
	tasks->score_items -= jcs_items(json_object_get(entry, "score"));
	if (note->exact_score && !jcs_encode(score, &text, &ignored) && text.len <= TASK_SCORE_MAX &&
	    (!jcs_items(score) || tasks->score_items + jcs_items(score) <= TASKS_SCORE_ITEMS_MAX))
		xjson_set(entry, "score", json_incref(score));
	else
		xjson_set(entry, "score", evidence_unavailable("only its note can hold it"));
	tasks->score_items += jcs_items(json_object_get(entry, "score"));
}

static int take_end(struct session *session, json_t *entry, const struct note *note,
		    struct pb_error *err)
{
	struct open_task *task = find_open(session->tasks, entry);
	json_t *outcome = json_object_get(note->data, "outcome");

	if (!task && !note->task)
		return pb_fail(err, EINVAL, "%u tasks are open; give \"task\"",
			       session->tasks->nr_open);
	if (!task)
		return pb_fail(err, ENOENT, "task '%s' is not open", note->task);
	if (outcome)
		xjson_set(entry, "outcome", json_incref(outcome));
	keep_score(session->tasks, entry, note);
	end(session, task, true);
	return 0;
}

static void add_counts(json_t *figures, const struct note *note)
{
	if (!figures)
		return;
	if (note->kind == NOTE_FORWARD_PASSES) {
		count_add(figures, "forward_passes", jcs_count(json_object_get(note->data, "count")));
		return;
	}
	for (const char *const *kind = note_token_kinds; *kind; kind++) {
		int64_t count = jcs_count(json_object_get(note->data, *kind));

		if (count >= 0)
			count_add(object_in(figures, "harness_tokens"), *kind, count);
	}
}

int tasks_take(struct session *session, struct note *note, struct pb_error *err)
{
	const char *role = jcs_string(json_object_get(note->data, "role")) ?: "sut";
	struct tasks *tasks = tasks_of(session);
	json_t *entry = NULL;

	if (note->kind == NOTE_TASK_BEGIN)
		return begin(session, note->task, err);
	if (note->task) {
		entry = json_object_get(tasks->latest, note->task);
	} else if (tasks->nr_open == 1) {
		entry = LIST_FIRST(&tasks->open)->entry;
		note->task = xstrdup(json_string_value(json_object_get(entry, "task")));
	}

	if (note->kind == NOTE_TASK_END)
		return take_end(session, entry, note, err);
	if (note->kind == NOTE_SCORE)
		keep_score(tasks, entry, note);
	if (note->kind == NOTE_TOKENS || note->kind == NOTE_FORWARD_PASSES) {
		add_counts(tasks->reported, note);
		add_counts(object_in(tasks->by_role, role), note);
		add_counts(entry, note);
	}
	return 0;
}

void tasks_count_proxied(struct session *session, json_t *counts)
{
	struct open_task *task = session->tasks ? LIST_FIRST(&session->tasks->open) : NULL;

	for (; task && json_object_size(counts); task = LIST_NEXT(task, link))
		tokens_add(object_in(task->entry, "tokens"), counts);
}

void tasks_stop(struct session *session)
{
	struct tasks *tasks = tasks_of(session);

	tasks->stopped = true;
	for (struct open_task *next = LIST_FIRST(&tasks->open), *task; (task = next);) {
		next = LIST_NEXT(task, link);
		end(session, task, false);
	}
}

/* What the proxy saw comes first, unless it cannot be told whose that was. */
static void settle_counts(json_t *figures)
{
	json_t *reported = json_object_get(figures, "harness_tokens");
	bool mixed = json_is_true(json_object_get(figures, "overlapped"));

	if (json_object_get(figures, "tokens") && !(mixed && reported)) {
		xjson_set(figures, "tokens_source", json_string("proxy"));
	} else if (reported) {
		xjson_set(figures, "tokens", json_incref(reported));
		xjson_set(figures, "tokens_source", json_string("harness"));
		json_object_del(figures, "harness_tokens");
	} else {
		xjson_set(figures, "tokens", evidence_unavailable("no Harness reported them"));
	}
	if (!json_object_get(figures, "forward_passes"))
		xjson_set(figures, "forward_passes",
			  evidence_unavailable("no Harness reported them"));
}

void tasks_describe(struct session *session)
{
	json_t *resource = session->resource, *roles = object_in(resource, "roles");
	struct tasks *tasks = tasks_of(session);

	for (size_t i = 0; i < json_array_size(tasks->all); i++)
		settle_counts(json_array_get(tasks->all, i));
	xjson_set(resource, "tasks", json_incref(tasks->all));
	must(json_object_update(resource, tasks->reported) ? NULL : resource);
	settle_counts(resource);
	must(json_object_update_recursive(roles, tasks->by_role) ? NULL : roles);
	for (void *at = json_object_iter(roles); at; at = json_object_iter_next(roles, at))
		settle_counts(json_object_iter_value(at));
}

void tasks_close(struct session *session)
{
	struct tasks *tasks = session->tasks;

	if (!tasks)
		return;
	for (struct open_task *next = LIST_FIRST(&tasks->open), *task; (task = next);) {
		next = LIST_NEXT(task, link);
		span_drop(&task->span);
		free(task);
	}
	json_decref(tasks->all);
	json_decref(tasks->latest);
	json_decref(tasks->reported);
	json_decref(tasks->by_role);
	free(tasks);
	session->tasks = NULL;
}
