// SPDX-License-Identifier: GPL-2.0
/*
 * A Supervisor locks its session before it makes anything else, and an id is
 * never used twice.  So what was seen first, and whose session is then found
 * unlocked, can have no owner.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#include "client.h"
#include "image/store.h"
#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/fs.h"
#include "session/kept.h"
#include "session/leftovers.h"
#include "session/record.h"
#include "session/roster.h"
#include "session/runtime.h"
#include "session/scratch.h"
#include "session/state.h"
#include "vm/vfio.h"
#include "vm/kit.h"

#define MODULE_FOLDER	"/sys/module/pbox"
/* The module cuts a cgroup's path at this length. */
#define CGROUP_PATH_CUT	1023
#define DYING_LIMIT	(60 * NSEC_PER_SEC)
#define DYING_POLL_US	10000

/**
 * struct kind - leftovers that are the entries of one folder, each a prefix and a session's id
 * @name: for the report
 * @part: the folder, in the state folder; or NULL for CGROUP_ROOT
 * @prefix: of an entry
 * @is_left: whether it has no owner; @folder is locked for the rest of the walk if this locks it
 * @remove: removes it
 */
struct kind {
	const char *name;
	const char *part;
	const char *prefix;
	bool (*is_left)(int folder, const char *id);
	int (*remove)(const char *id, struct pb_error *err);
};

enum owner { OWNER_UNKNOWN, OWNER_ENDED, OWNER_MAY_LIVE };

static enum owner find_owner(const char *id)
{
	__cleanup(record_close) struct record record = RECORD_INIT;
	__autofree char *name = record_name_in(id);
	struct pb_error err;
	int ret = record_open(name, &record, &err);

	if (ret)
		return ret == -ENOENT ? OWNER_UNKNOWN : OWNER_MAY_LIVE;
	ret = record_load(&record, &err);
	if (!ret && strcmp(record.id, id) != 0)
		return OWNER_UNKNOWN;
	/* Only a newer pbox can judge a record that it wrote. */
	if (record.live || (ret && ret != -EBADMSG && ret != -ENOENT))
		return OWNER_MAY_LIVE;
	return ret ? OWNER_UNKNOWN : OWNER_ENDED;
}

/* One that this state folder does not know may be another's. */
static bool cgroup_is_left(int folder, const char *id)
{
	enum owner owner = find_owner(id);

	return owner == OWNER_ENDED || (owner == OWNER_UNKNOWN && cgroup_abandoned(id));
}

static bool runtime_is_left(int folder, const char *id)
{
	return find_owner(id) != OWNER_MAY_LIVE;
}

/* With this lock, no session is being claimed.  One that was may have got its name by now. */
static bool draft_is_left(int folder, const char *id)
{
	__autofree char *name = xasprintf(RECORD_DRAFT_PREFIX "%s", id);

	return !flock(folder, LOCK_EX | LOCK_NB) && !faccessat(folder, name, F_OK, 0);
}

static int draft_remove(const char *id, struct pb_error *err)
{
	__autofree char *part = xasprintf(STATE_SESSIONS "/" RECORD_DRAFT_PREFIX "%s", id);
	__autofree char *path = NULL;
	int ret = state_path(part, &path, err);

	if (!ret && remove_tree(AT_FDCWD, path))
		return pb_fail_errno(err, "cannot remove %s", path);
	return ret;
}

static char *evidence_path(const char *id, struct pb_error *err)
{
	__autofree char *folder = NULL;

	return state_make(STATE_EVIDENCE, &folder, err) ? NULL : path_join(folder, id);
}

/* One that cannot be read is taken up too, so that the refusal to remove it is reported. */
static bool evidence_is_left(int folder, const char *id)
{
	__cleanup(kept_release) struct kept kept = {};
	struct pb_error err;
	__autofree char *path = evidence_path(id, &err);

	if (!path || find_owner(id) != OWNER_UNKNOWN)
		return false;
	if (kept_read(path, &kept, &err))
		return err.code != ENOENT;
	return !kept_is_retained(&kept) && time(NULL) > kept.valid_through;
}

static int evidence_remove(const char *id, struct pb_error *err)
{
	__autofree char *path = evidence_path(id, err);

	return path ? kept_remove(path, id, err) : -err->code;
}

static const struct kind spent_evidence = {
	"evidence", STATE_EVIDENCE, "", evidence_is_left, evidence_remove
};
static const struct kind cgroups = { "cgroup", NULL, CGROUP_PREFIX, cgroup_is_left, cgroup_remove };
static const struct kind runtimes = {
	"runtime", STATE_RUNTIME, "", runtime_is_left, runtime_forget
};
static const struct kind drafts = {
	"draft", STATE_SESSIONS, RECORD_DRAFT_PREFIX, draft_is_left, draft_remove
};

static int clear_entries(const struct kind *kind, leftover_fn report, void *arg,
			 struct pb_error *err)
{
	__autofree char *folder = kind->part ? NULL : xstrdup(CGROUP_ROOT);
	size_t skip = strlen(kind->prefix);
	__autoclosedir DIR *listing = NULL;
	struct dirent *entry;

	if (!folder && state_path(kind->part, &folder, err))
		return -err->code;
	listing = opendir(folder);
	if (!listing)
		return errno == ENOENT ? 0 : pb_fail_errno(err, "cannot list %s", folder);
	while ((entry = next_entry(listing))) {
		__autofree char *name = NULL, *path = path_join(folder, entry->d_name);
		const char *id = entry->d_name + skip;

		if (!strncmp(entry->d_name, kind->prefix, skip))
			name = record_name_in(id);
		if (name && kind->is_left(dirfd(listing), id))
			report(kind->name, path, kind->remove(id, err) ? err : NULL, arg);
	}
	return errno ? pb_fail_errno(err, "cannot list %s", folder) : 0;
}

static void clear_kind(const struct kind *kind, leftover_fn report, void *arg)
{
	struct pb_error err;

	if (clear_entries(kind, report, arg, &err))
		report(kind->name, "", &err, arg);
}

/* The module's paths start at the true root, which alone has controllers and no type. */
static bool cgroup_is_gone(const char *cgroup)
{
	__autofree char *path = xasprintf(CGROUP_ROOT "%s", cgroup);

	return strlen(cgroup) < CGROUP_PATH_CUT &&
	       !access(CGROUP_ROOT "/cgroup.controllers", F_OK) &&
	       access(CGROUP_ROOT "/cgroup.type", F_OK) && access(path, F_OK) && errno == ENOENT;
}

struct sandboxes {
	struct pb_status *list;
	size_t count;
};

/* An attached sandbox that is merely empty may yet be joined, and must then hold. */
static int note_if_left(const struct pb_status *status, void *arg)
{
	struct sandboxes *left = arg;

	if (status->dying || (!status->owned && cgroup_is_gone(status->cgroup))) {
		left->list = xgrow(left->list, left->count, sizeof(*left->list));
		left->list[left->count++] = *status;
	}
	return 0;
}

/* The module drops a dying one by itself, once its tasks have ended. */
static int end_sandbox(struct pb_client *client, const struct pb_status *left, struct pb_error *err)
{
	uint64_t deadline = now_monotonic() + DYING_LIMIT;
	struct pb_status status;
	int ret;

	while (!(ret = pb_sandbox_get(client, left->name, &status, err)) && status.id == left->id) {
		if (!status.dying) {
			ret = pb_sandbox_del(client, left->name, NULL, err);
			break;
		}
		if (!time_left(deadline))
			return pb_fail(err, EBUSY, "the processes of sandbox '%s' do not end",
				       left->name);
		usleep(DYING_POLL_US);
	}
	return !ret || ret == -ENOENT ? 0 : pb_context(err, "cannot detach '%s'", left->name);
}

static void clear_sandboxes(leftover_fn report, void *arg)
{
	struct pb_client *client = NULL;
	struct sandboxes left = {};
	struct pb_error err;

	if (access(MODULE_FOLDER, F_OK))
		return;
	if (pb_client_open(&client, &err) || pb_sandbox_each(client, note_if_left, &left, &err))
		report("sandbox", "", &err, arg);
	for (size_t i = 0; i < left.count; i++)
		report("sandbox", left.list[i].name,
		       end_sandbox(client, &left.list[i], &err) ? &err : NULL, arg);
	free(left.list);
	pb_client_close(client);
}

static void clear_restored(leftover_fn report, void *arg)
{
	__autofree char *state = NULL;
	struct pb_error err;

	if (state_path(NULL, &state, &err) ||
	    scratch_sweep(state, SCRATCH_RESTORED, "harness", report, arg, &err))
		report("harness", "", &err, arg);
}

void leftovers_clear(leftover_fn report, void *arg)
{
	if (!geteuid()) {
		clear_kind(&cgroups, report, arg);
		clear_sandboxes(report, arg);
		loans_sweep(report, arg);
	}
	clear_kind(&runtimes, report, arg);
	clear_kind(&drafts, report, arg);
	clear_restored(report, arg);
	roster_sweep(report, arg);
	store_sweep(report, arg);
	kit_cache_sweep(report, arg);
}

void leftovers_clear_evidence(leftover_fn report, void *arg)
{
	clear_kind(&spent_evidence, report, arg);
}
