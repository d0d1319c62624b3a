// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "evidence/evidence.h"
#include "names.h"
#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/fs.h"
#include "session/record.h"
#include "session/runtime.h"
#include "session/state.h"
#include "session/stored.h"

#define ID_DIGITS	16
#define RESERVE_FILE	"reserve"
#define RESERVE_SIZE	(16 << 10)

void record_reserve(const struct record *record)
{
	__autoclose int fd = openat(record->dir, RESERVE_FILE, O_WRONLY | O_CREAT | O_CLOEXEC,
				    0600);

	if (fd >= 0)
		posix_fallocate(fd, 0, RESERVE_SIZE);
}

int record_save(const struct record *record, struct pb_error *err)
{
	json_t *doc = json_pack("{si,ss,ss,si,ss,si,so,sb,sO?,ss?,si}", "format", RECORD_FORMAT,
				"name", record->name, "id", record->id, "tier", record->tier,
				"created", record->created, "pid", record->pid,
				"evidence", stored_string(record->evidence),
				"sealed", record->sealed, "command", record->command,
				"outcome", record->outcome, "status", record->status);

	xjson_set(doc, "labels", record->labels ? json_incref(record->labels) : json_object());
	xjson_set(doc, "reason", stored_string(record->reason));
	xjson_set(doc, "error", stored_string(record->error));
	xjson_set(doc, "commands", json_integer(record->commands));
	unlinkat(record->dir, RESERVE_FILE, 0);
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
	record->live = !ret;
	return ret;
}

void record_check_live(struct record *record, bool wait)
{
	record->live = flock(record->dir, LOCK_SH | (wait ? 0 : LOCK_NB));
}

static int open_by_name(const char *name, struct record *record, struct pb_error *err)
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
	record_check_live(record, false);
	return 0;
}

int record_open(const char *session, struct record *record, struct pb_error *err)
{
	__autofree char *name = record_name_in(session);
	int ret = open_by_name(session, record, err);

	if (!name || (ret != -ENOENT && ret != -EINVAL))
		return ret;
	record_close(record);
	*record = (struct record)RECORD_INIT;
	ret = open_by_name(name, record, err) ?: record_load(record, err);
	if (!ret && strcmp(record->id, session) != 0)
		ret = pb_fail(err, ESTALE, "session %s was removed, and '%s' is now %s; %s",
			      session, name, record->id, "see 'pbox ls'");
	if (ret)
		close_fd(&record->dir);
	return ret;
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

static void unload(struct record *record)
{
	free(record->id);
	free(record->created);
	free(record->evidence);
	free(record->reason);
	free(record->error);
	free(record->outcome);
	json_decref(record->labels);
	json_decref(record->command);
	*record = (struct record) {
		.dir = record->dir,
		.path = record->path,
		.name = record->name,
		.live = record->live,
	};
}

int record_load(struct record *record, struct pb_error *err)
{
	json_t *evidence, *command, *outcome, *labels;
	__autojson json_t *doc = NULL;
	const char *id, *created;
	int sealed;

	unload(record);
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
	/* A record may lack these. */
	labels = json_object_get(doc, "labels");
	record->labels = json_is_object(labels) ? json_incref(labels) : NULL;
	record->reason = stored_text(json_object_get(doc, "reason"));
	record->error = stored_text(json_object_get(doc, "error"));
	record->commands = (int)json_integer_value(json_object_get(doc, "commands"));
	record->has_socket = json_object_get(doc, "commands");
	return 0;
}

const char *record_state(const struct record *record)
{
	if (!record->id)
		return "damaged";
	if (record->sealed)
		return "stopped";
	return record->live ? "running" : "dead";
}

json_t *record_to_json(const struct record *record)
{
	json_t *object = json_pack("{ss,ss}", "name", record->name, "state", record_state(record));

	if (!record->id)
		return must(object);
	xjson_set(object, "id", json_string(record->id));
	xjson_set(object, "tier", json_integer(record->tier));
	xjson_set(object, "created", json_string(record->created));
	xjson_set(object, "sealed", json_boolean(record->sealed));
	xjson_set(object, "labels", record->labels ? json_incref(record->labels) : json_object());
	if (record->live)
		xjson_set(object, "pid", json_integer(record->pid));
	if (record->command)
		xjson_set(object, "command", json_incref(record->command));
	if (record->outcome) {
		xjson_set(object, "outcome", json_string(record->outcome));
		xjson_set(object, "status", json_integer(record->status));
	}
	if (record->reason) {
		xjson_set(object, "reason", evidence_text(record->reason, strlen(record->reason)));
		xjson_set(object, "commands", json_integer(record->commands));
	}
	if (record->error)
		object = evidence_with_string(object, "error", record->error);
	return must(evidence_with_string(object, "evidence", record->evidence));
}

/* The record goes last: if this is cut short, it still describes what is left. */
static int empty_folder(const struct record *record)
{
	__autoclosedir DIR *listing = open_listing(record->dir, ".");
	struct dirent *entry;

	if (!listing)
		return errno == ENOENT ? 0 : -1;
	while ((entry = next_entry(listing))) {
		if (strcmp(entry->d_name, RECORD_FILE) != 0 &&
		    remove_tree(record->dir, entry->d_name))
			return -1;
	}
	return errno && errno != ENOENT ? -1 : remove_tree(record->dir, RECORD_FILE);
}

/* By descriptor, and then rmdir(): the name may by now be a new session's, which is never empty. */
int record_remove(const struct record *record, struct pb_error *err)
{
	struct stat st;
	int ret = 0;

	if (record->id && record->tier)
		ret = cgroup_remove(record->id, err) ?: runtime_forget(record->id, err);
	if (ret)
		return ret;
	if (empty_folder(record) ||
	    (rmdir(record->path) && (fstat(record->dir, &st) || st.st_nlink)))
		return pb_fail_errno(err, "cannot remove %s", record->path);
	return 0;
}

void record_close(struct record *record)
{
	close_fd(&record->dir);
	free(record->path);
	free(record->name);
	unload(record);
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
