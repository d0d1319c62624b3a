// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "changes/journal.h"
#include "evidence/io.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/stored.h"

#define JOURNAL_DRAFT	JOURNAL_FILE ".new"

static const char *const phases[] = { "idle", "staging", "applying", "cleaning" };

void step_free(struct step *step)
{
	free(step->path);
	free(step->stamp);
	free(step->staged_in);
}

void journal_drop_steps(struct journal *journal)
{
	while (journal->count)
		step_free(&journal->steps[--journal->count]);
	free(journal->steps);
	free(journal->staging);
	journal->steps = NULL;
	journal->staging = NULL;
	journal->phase = PHASE_IDLE;
}

void journal_free(struct journal *journal)
{
	journal_drop_steps(journal);
	json_decref(journal->committed);
	json_decref(journal->moved);
	json_decref(journal->known);
}

static json_t *step_to_json(const struct step *step)
{
	char kind = (char)step->kind;

	return json_pack("[s#,I,o,s,o,I,i,I,I,i]", &kind, 1, (json_int_t)step->layer,
			 stored_string(step->path), step->stamp, stored_string(step->staged_in),
			 step->link == NO_LINK ? -1 : (json_int_t)step->link, step->mode,
			 (json_int_t)step->uid, (json_int_t)step->gid, step->flags);
}

int journal_save(const struct journal *journal, int dir, struct pb_error *err)
{
	json_t *steps = json_array();
	__autojson json_t *doc = NULL;
	__autofree char *text = NULL;
	__autoclose int fd = -1;

	for (size_t i = 0; i < journal->count; i++)
		xjson_append(steps, step_to_json(&journal->steps[i]));
	doc = must(json_pack("{si,ss,ss?,so,sO,sO,sO}", "format", JOURNAL_FORMAT,
			     "phase", phases[journal->phase], "staging", journal->staging,
			     "steps", steps, "committed", journal->committed,
			     "moved", journal->moved, "known", journal->known));
	text = must(json_dumps(doc, JSON_COMPACT));
	/* Later phases add each step's path again, and must not be the first to fail. */
	if (journal->phase == PHASE_STAGING && strlen(text) > STORED_SIZE_MAX / 2)
		return pb_fail(err, E2BIG, "the journal would pass %d MiB; commit a PATH at a time",
			       STORED_SIZE_MAX >> 21);
	fd = openat(dir, JOURNAL_DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 || io_write(fd, text, strlen(text)) || fsync(fd) ||
	    renameat(dir, JOURNAL_DRAFT, dir, JOURNAL_FILE) || fsync(dir))
		return pb_fail_errno(err, "cannot write %s in the state folder", JOURNAL_FILE);
	return 0;
}

static bool is_within_layer(const char *path)
{
	__autofree char *clean = path ? path_clean(path) : NULL;

	return clean && !strcmp(clean + 1, path);
}

static bool load_step(struct step *step, json_t *value, size_t count, const struct layout *layout)
{
	json_int_t layer, link, uid, gid;
	const char *kind, *stamp;
	json_t *path, *staged_in;

	if (json_unpack(value, "[s,I,o,s,o,I,i,I,I,i!]", &kind, &layer, &path, &stamp, &staged_in,
			&link, &step->mode, &uid, &gid, &step->flags))
		return false;
	step->kind = (unsigned char)*kind;
	step->layer = layer;
	step->path = stored_text(path);
	step->stamp = xstrdup(stamp);
	step->staged_in = stored_text(staged_in);
	step->link = link < 0 ? NO_LINK : (size_t)link;
	step->uid = uid;
	step->gid = gid;
	return strlen(kind) == 1 && strchr("AMD=", *kind) && step->layer < layout->count &&
	       layout->layers[step->layer].kind == LAYER_OVERLAY &&
	       layout->layers[step->layer].source && is_within_layer(step->path) &&
	       is_within_layer(step->staged_in) && (step->link == NO_LINK || step->link < count);
}

static bool load_phase(struct journal *journal, const json_t *doc)
{
	const char *phase = json_string_value(json_object_get(doc, "phase"));

	for (size_t i = 0; phase && i < ARRAY_SIZE(phases); i++) {
		journal->phase = i;
		if (!strcmp(phase, phases[i]))
			return true;
	}
	return false;
}

static bool load(struct journal *journal, json_t *doc, const struct layout *layout)
{
	const json_t *steps = json_object_get(doc, "steps");
	size_t count = json_array_size(steps);

	journal->committed = json_incref(json_object_get(doc, "committed"));
	journal->moved = json_incref(json_object_get(doc, "moved"));
	journal->known = json_incref(json_object_get(doc, "known"));
	journal->staging = stored_text(json_object_get(doc, "staging"));
	journal->steps = must(calloc(count + 1, sizeof(*journal->steps)));
	for (size_t i = 0; i < count; i++) {
		if (!load_step(&journal->steps[journal->count++], json_array_get(steps, i), count,
			       layout))
			return false;
	}
	if (!load_phase(journal, doc) || !json_is_object(journal->committed) ||
	    !json_is_object(journal->moved) || !json_is_object(journal->known))
		return false;
	if (journal->phase == PHASE_IDLE)
		return !count;
	/* Folders of this name are removed. */
	return journal->staging && !strchr(journal->staging, '/') &&
	       !strncmp(journal->staging, STAGING_PREFIX, strlen(STAGING_PREFIX));
}

int journal_load(struct journal *journal, int dir, const struct layout *layout,
		 struct pb_error *err)
{
	__autojson json_t *doc = NULL;
	int ret = stored_read(dir, JOURNAL_FILE, JOURNAL_FORMAT, &doc, err);

	if (ret == -ENOENT) {
		journal->committed = must(json_object());
		journal->moved = must(json_object());
		journal->known = must(json_object());
		return 0;
	}
	if (ret || load(journal, doc, layout))
		return ret;
	return pb_fail(err, EBADMSG, "%s is damaged", JOURNAL_FILE);
}

/* The journal is replaced as a commit goes on, and the layout never is. */
int journal_lock(const struct record *record, struct pb_error *err)
{
	int fd = openat(record->dir, LAYOUT_FILE, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return pb_fail_errno(err, "session '%s': cannot read %s", record->name,
				     LAYOUT_FILE);
	if (!flock(fd, LOCK_EX | LOCK_NB))
		return fd;
	close(fd);
	return pb_fail(err, EBUSY, "session '%s' is being committed or removed; wait for that",
		       record->name);
}

int journal_refuse(const struct record *record, struct pb_error *err)
{
	return pb_fail(err, EBUSY, "a commit of '%s' is unfinished; run 'pbox commit %s' with %s",
		       record->name, record->name, "--continue or --abort");
}

int journal_check_idle(const struct record *record, bool force, int *lock, struct pb_error *err)
{
	__autojson json_t *doc = NULL;
	struct journal journal = {};
	struct pb_error ignored;

	*lock = journal_lock(record, err);
	if (*lock == -EBUSY)
		return *lock;
	/* Nothing could finish one whose journal cannot be read. */
	if (force || stored_read(record->dir, JOURNAL_FILE, JOURNAL_FORMAT, &doc, &ignored) ||
	    !load_phase(&journal, doc) || journal.phase == PHASE_IDLE)
		return 0;
	return journal_refuse(record, err);
}
