// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "names.h"
#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/fs.h"
#include "session/layers.h"
#include "session/record.h"
#include "session/runtime.h"
#include "session/state.h"
#include "session/stored.h"

#define ID_DIGITS	16

int record_save(const struct record *record, struct pb_error *err)
{
	json_t *doc = json_pack("{si,ss,ss,si,ss,si,so,sb,sO?,ss?,si}", "format", RECORD_FORMAT,
				"name", record->name, "id", record->id, "tier", record->tier,
				"created", record->created, "pid", record->pid,
				"evidence", stored_string(record->evidence),
				"sealed", record->sealed, "command", record->command,
				"outcome", record->outcome, "status", record->status);

	return stored_write(record->dir, RECORD_FILE, doc, err);
}

/*
 * The folder gets its name last, so nobody sees it unlocked or without a record.
 * Until then, a shared lock on its parent says that it is no leftover.
 */
int record_claim(struct record *record, struct pb_error *err)
{
	__autofree char *sessions = NULL, *fresh = NULL;
	int ret = state_make(STATE_SESSIONS, &sessions, err);
	__autoclose int parent = -1;

	if (ret)
		return ret;
	parent = open(sessions, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (parent < 0 || flock(parent, LOCK_SH))
		return pb_fail_errno(err, "cannot lock %s", sessions);
	record->path = path_join(sessions, record->name);
	fresh = xasprintf("%s/" RECORD_DRAFT_PREFIX "%s", sessions, record->id);
	if (mkdir(fresh, 0700))
		return pb_fail_errno(err, "cannot make a folder in %s", sessions);

	record->dir = open(fresh, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (record->dir < 0 || flock(record->dir, LOCK_EX))
		ret = pb_fail_errno(err, "cannot lock %s", fresh);
	ret = ret ?: record_save(record, err);
	if (!ret && rename(fresh, record->path)) {
		if (errno == EEXIST || errno == ENOTEMPTY)
			ret = pb_fail(err, EEXIST,
				      "session '%s' exists; give another --name, or 'pbox rm %s'",
				      record->name, record->name);
		else
			ret = pb_fail_errno(err, "cannot make %s", record->path);
	}
	if (ret) {
		close_fd(&record->dir);
		remove_tree(AT_FDCWD, fresh);
	}
	return ret;
}

int record_open(const char *name, struct record *record, struct pb_error *err)
{
	__autofree char *sessions = NULL;
	int ret = pb_check_name(name, err) ?: state_path(STATE_SESSIONS, &sessions, err);

	if (ret)
		return ret;
	record->name = xstrdup(name);
	record->path = path_join(sessions, name);
	record->dir = open(record->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (record->dir < 0 && errno == ENOENT)
		return pb_fail(err, ENOENT, "no session '%s' in %s; see 'pbox ls'", name, sessions);
	if (record->dir < 0)
		return pb_fail_errno(err, "cannot open %s", record->path);
	record->live = flock(record->dir, LOCK_SH | LOCK_NB);
	return 0;
}

char *record_name_in(const char *id)
{
	const char *dash = strrchr(id, '-');
	struct pb_error ignored;
	char *name;

	if (!dash || strspn(dash + 1, "0123456789abcdef") != ID_DIGITS || dash[1 + ID_DIGITS])
		return NULL;
	name = must(strndup(id, dash - id));
	if (!pb_check_name(name, &ignored))
		return name;
	free(name);
	return NULL;
}

/* The id becomes part of paths that are removed. */
static bool id_valid(const struct record *record, const char *id)
{
	size_t len = strlen(record->name);

	return !strncmp(id, record->name, len) && id[len] == '-' && !strchr(id, '/');
}

int record_load(struct record *record, struct pb_error *err)
{
	__autojson json_t *doc = NULL;
	json_t *evidence, *command, *outcome;
	const char *id, *created;
	int sealed;

	if (stored_read(record->dir, RECORD_FILE, RECORD_FORMAT, &doc, err))
		return pb_context(err, "session '%s'", record->name);
	if (json_unpack(doc, "{ss,si,ss,si,so,sb,so,so,si}", "id", &id, "tier", &record->tier,
			"created", &created, "pid", &record->pid, "evidence", &evidence,
			"sealed", &sealed, "command", &command, "outcome", &outcome,
			"status", &record->status) ||
	    !json_is_string(evidence) || !id_valid(record, id))
		return pb_fail(err, EBADMSG, "session '%s': %s is damaged", record->name,
			       RECORD_FILE);
	record->id = xstrdup(id);
	record->created = xstrdup(created);
	record->evidence = stored_text(evidence);
	record->sealed = sealed;
	record->command = json_is_array(command) ? json_incref(command) : NULL;
	record->outcome = stored_text(outcome);
	return 0;
}

int record_remove(const struct record *record, struct pb_error *err)
{
	int ret = 0;

	if (record->id && record->tier)
		ret = cgroup_remove(record->id, err) ?: runtime_forget(record->id, err);
	if (ret)
		return ret;
	/* The long part first: if it is cut short, the record still describes what is left. */
	if (remove_tree(record->dir, LAYERS_FOLDER) || remove_tree(AT_FDCWD, record->path))
		return pb_fail_errno(err, "cannot remove %s", record->path);
	return 0;
}

void record_close(struct record *record)
{
	close_fd(&record->dir);
	free(record->path);
	free(record->name);
	free(record->id);
	free(record->created);
	free(record->evidence);
	free(record->outcome);
	json_decref(record->command);
}

int record_names(char ***names, struct pb_error *err)
{
	__autoclosedir DIR *listing = NULL;
	__autofree char *sessions = NULL;
	int ret = state_path(STATE_SESSIONS, &sessions, err);
	struct dirent *entry;
	struct pb_error ignored;
	size_t count = 0;

	*names = xnew(char *);
	if (ret)
		return ret;
	listing = opendir(sessions);
	if (!listing)
		return errno == ENOENT ? 0 : pb_fail_errno(err, "cannot list %s", sessions);
	while ((entry = next_entry(listing))) {
		if (pb_check_name(entry->d_name, &ignored))
			continue;
		*names = xgrow(*names, count + 1, sizeof(**names));
		(*names)[count++] = xstrdup(entry->d_name);
	}
	return errno ? pb_fail_errno(err, "cannot list %s", sessions) : 0;
}
