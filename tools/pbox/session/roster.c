// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/roster.h"
#include "session/state.h"
#include "session/stored.h"
#include "units.h"

#define LOCK_LIMIT	(120 * NSEC_PER_SEC)
#define LOCK_STEP	(10 * MSEC)

static bool is_held(int dir, const char *name)
{
	__autoclose int file = open_beneath(dir, name, O_RDONLY | O_NONBLOCK);

	return file < 0 ? errno != ENOENT : flock(file, LOCK_SH | LOCK_NB);
}

static int read_members(struct roster *roster, struct pb_error *err)
{
	__autoclosedir DIR *listing = open_listing(roster->dir, ".");
	struct dirent *entry;

	while (listing && (entry = next_entry(listing))) {
		unsigned long number = strtoul(entry->d_name, NULL, 10);

		if (!is_held(roster->dir, entry->d_name))
			unlinkat(roster->dir, entry->d_name, 0);
		else if (number < LINKS_FIRST || number > LINKS_LAST || roster->members[number])
			return pb_fail(err, EBADMSG, "%s/%s is not pbox's; remove it", roster->path,
				       entry->d_name);
		else if (stored_read(roster->dir, entry->d_name, ROSTER_FORMAT,
				     &roster->members[number], err))
			return pb_context(err, "%s", roster->path);
	}
	return errno ? pb_fail_errno(err, "cannot list %s", roster->path) : 0;
}

/* -EAGAIN if another has the lock, or has just removed the folder. */
static int try_lock(struct roster *roster)
{
	int dir = open(roster->path, FOLDER_FLAGS | O_NOFOLLOW), ret = 0;
	struct stat locked, named;

	if (dir < 0 || flock(dir, LOCK_EX | LOCK_NB) || fstat(dir, &locked) ||
	    stat(roster->path, &named))
		ret = errno == ENOENT ? -EAGAIN : -errno;
	else if (locked.st_ino != named.st_ino)
		ret = -EAGAIN;
	if (ret) {
		close_fd(&dir);
		return ret;
	}
	close_fd(&roster->dir);
	roster->dir = dir;
	return 0;
}

int roster_lock(struct roster *roster, const char *network, struct loop *loop,
		struct pb_error *err)
{
	uint64_t limit = now_monotonic() + LOCK_LIMIT;
	__autofree char *all = NULL;
	int ret;

	if (state_make(STATE_NETWORKS, &all, err))
		return -err->code;
	if (!roster->path)
		roster->path = path_join(all, network);
	for (;;) {
		ret = mkdir(roster->path, 0700) && errno != EEXIST ? -errno : try_lock(roster);
		if (ret != -EAGAIN || !time_left(limit))
			break;
		loop_wait(loop, LOCK_STEP);
	}
	if (ret)
		return pb_fail(err, -ret, "cannot lock %s: %s", roster->path, strerror(-ret));
	roster->locked = true;
	return read_members(roster, err);
}

bool roster_unlock(struct roster *roster)
{
	bool removed;

	if (!roster->locked)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(roster->members); i++) {
		json_decref(roster->members[i]);
		roster->members[i] = NULL;
	}
	removed = !rmdir(roster->path);
	flock(roster->dir, LOCK_UN);
	roster->locked = false;
	return removed;
}

void roster_close(struct roster *roster)
{
	roster_unlock(roster);
	close_fd(&roster->dir);
	free(roster->path);
	roster->path = NULL;
}

unsigned int roster_free_number(const struct roster *roster)
{
	unsigned int number = LINKS_LAST;

	while (number >= LINKS_FIRST && !roster->members[number])
		number--;
	if (number < LINKS_LAST)
		return number + 1;
	while (number >= LINKS_FIRST && roster->members[number])
		number--;
	return number < LINKS_FIRST ? 0 : number;
}

int roster_add(struct roster *roster, unsigned int number, json_t *record, struct pb_error *err)
{
	__autofree char *name = xasprintf("%u", number);
	int file;

	xjson_set(record, "format", json_integer(ROSTER_FORMAT));
	roster->members[number] = record;
	if (stored_write(roster->dir, name, json_incref(record), err))
		return -err->code;
	file = open_beneath(roster->dir, name, O_RDONLY);
	/* This waits for no more than another's is_held(). */
	if (file >= 0 && flock(file, LOCK_EX))
		close_fd(&file);
	return file < 0 ? pb_fail_errno(err, "cannot lock %s/%s", roster->path, name) : file;
}

void roster_remove(struct roster *roster, unsigned int number)
{
	__autofree char *name = xasprintf("%u", number);

	unlinkat(roster->dir, name, 0);
	json_decref(roster->members[number]);
	roster->members[number] = NULL;
}

json_t *roster_read(const struct roster *roster, unsigned int number)
{
	__autofree char *name = xasprintf("%u", number);
	struct pb_error ignored;
	json_t *record = NULL;

	if (is_held(roster->dir, name))
		stored_read(roster->dir, name, ROSTER_FORMAT, &record, &ignored);
	return record;
}

static void sweep(const char *all, const char *network, leftover_fn report, void *arg)
{
	__cleanup(roster_close) struct roster roster = ROSTER_INIT;
	struct pb_error err;

	roster.path = path_join(all, network);
	if (try_lock(&roster))
		return;
	roster.locked = true;
	if (read_members(&roster, &err))
		report("network", network, &err, arg);
	else if (roster_unlock(&roster))
		report("network", network, NULL, arg);
}

void roster_sweep(leftover_fn report, void *arg)
{
	__autoclosedir DIR *listing = NULL;
	__autofree char *all = NULL;
	struct dirent *entry;
	struct pb_error err;

	if (!state_path(STATE_NETWORKS, &all, &err))
		listing = opendir(all);
	while (listing && (entry = next_entry(listing)))
		sweep(all, entry->d_name, report, arg);
}
