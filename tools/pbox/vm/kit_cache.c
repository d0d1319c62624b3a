// SPDX-License-Identifier: GPL-2.0
/*
 * The cache in the state folder.  An entry is a folder with one item and its facts.  Its name is a
 * hash of the inode, size and times of each input and of this program, so a hit reads none of them.
 * Nobody can set a ctime, and an entry is made only from files whose ctime cannot come again.
 * It gets its name once it is whole and on disk.  Sessions hold hard links, so any entry may go.
 */
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/state.h"
#include "vm/kit.h"

#define DRAFT		"draft"
#define FACTS		"facts.json"
#define FACTS_FORMAT	1
/* The steps of file times: a tick of the kernel's, or what the coarsest file system keeps. */
#define FINE_STEP	(20 * MSEC)
#define COARSE_STEP	(2 * NSEC_PER_SEC)
#define LOCK_LIMIT	(600 * NSEC_PER_SEC)
#define LOCK_POLL_US	2000
#define SECONDS_PER_DAY	(24L * 60 * 60)

struct key {
	char hex[SHA256_HEX_SIZE];
	/* How long until a change to any input is sure to change @hex. */
	uint64_t unsure;
};

static uint64_t ns_of(const struct timespec *time)
{
	return time->tv_sec * NSEC_PER_SEC + time->tv_nsec;
}

static int stamp(FILE *text, const char *path, struct key *key, struct pb_error *err)
{
	uint64_t now = now_real(), changed, step;
	struct stat st;

	if (stat(path, &st))
		return pb_fail_errno(err, "cannot find %s", path);
	changed = ns_of(&st.st_ctim);
	step = st.st_ctim.tv_nsec ? FINE_STEP : COARSE_STEP;
	if (changed + step > now && changed < now + step)
		key->unsure = MAX(key->unsure, changed + step - now);
	fprintf(text, "%lx %lx %lx %lx %lx\n", st.st_dev, st.st_ino, st.st_size, ns_of(&st.st_mtim),
		changed);
	return 0;
}

static int make_key(const struct kit_plan *inputs, struct key *key, struct pb_error *err)
{
	__autofree char *data = NULL;
	size_t len;
	FILE *text = must(open_memstream(&data, &len));
	int ret;

	key->unsure = 0;
	fprintf(text, "%s%c", inputs->release, '\0');
	ret = stamp(text, "/proc/self/exe", key, err);
	for (size_t i = 0; !ret && i < inputs->count; i++) {
		fprintf(text, "%s%c%d ", inputs->files[i].name, '\0', inputs->files[i].form);
		ret = stamp(text, inputs->files[i].source, key, err);
	}
	fclose(text);
	return ret ?: digest_of(must(data), len, key->hex, err);
}

/* NULL unless the entry is there, with an item that has not been touched. */
static json_t *read_facts(int cache, const char *entry, const char *name)
{
	__autofree char *path = path_join(entry, FACTS), *item = path_join(entry, name);
	__autofree char *text = read_file(cache, path, KIT_FILE_MAX);
	__autojson json_t *stored = text ? json_loads(text, 0, NULL) : NULL;
	json_int_t format, size, written;
	struct stat st;
	json_t *facts;

	if (json_unpack(stored, "{sI,sI,sI,so}", "format", &format, "size", &size, "mtime",
			&written, "facts", &facts) ||
	    format != FACTS_FORMAT || !json_is_object(facts) ||
	    fstatat(cache, item, &st, AT_SYMLINK_NOFOLLOW) || st.st_size != size ||
	    ns_of(&st.st_mtim) != (uint64_t)written)
		return NULL;
	return json_incref(facts);
}

static int write_draft(int cache, const struct kit_item *item, struct pb_error *err)
{
	const int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
	__autojson json_t *facts = must(json_object()), *stored = NULL;
	__autoclose int dir = -1, out = -1, note = -1;
	struct stat st;

	dir = mkdirat(cache, DRAFT, 0700) ?: openat(cache, DRAFT, FOLDER_FLAGS);
	out = dir < 0 ? -1 : openat(dir, item->name, flags, 0400);
	note = out < 0 ? -1 : openat(dir, FACTS, flags, 0400);
	if (note < 0)
		return pb_fail_errno(err, "cannot make the guest's %s", item->name);
	if (item->write(item->arg, out, facts, err))
		return -err->code;
	/* The VMM is not root.  With a time that is long past, any later write shows. */
	if (fchmod(out, 0444) || futimens(out, (struct timespec[2]) {}) || fsync(out) ||
	    fstat(out, &st))
		return pb_fail_errno(err, "cannot write the guest's %s", item->name);
	stored = must(json_pack("{si,sI,sI,sO}", "format", FACTS_FORMAT, "size",
				(json_int_t)st.st_size, "mtime", (json_int_t)ns_of(&st.st_mtim),
				"facts", facts));
	if (json_dumpfd(stored, note, JSON_COMPACT) || fsync(note))
		return pb_fail_errno(err, "cannot write the guest's %s", item->name);
	return 0;
}

/* Counts the entries, and names the one that has been idle longest. */
static unsigned int find_idlest(int cache, char name[NAME_MAX + 1])
{
	__autoclosedir DIR *listing = open_listing(cache, ".");
	uint64_t oldest = UINT64_MAX;
	unsigned int count = 0;
	struct stat st;

	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		if (fstatat(cache, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) ||
		    (count++ && ns_of(&st.st_mtim) >= oldest))
			continue;
		oldest = ns_of(&st.st_mtim);
		snprintf(name, NAME_MAX + 1, "%s", entry->d_name);
	}
	return count;
}

static int make_room(int cache, struct pb_error *err)
{
	char name[NAME_MAX + 1] = DRAFT;

	do {
		if (remove_tree(cache, name))
			return pb_fail_errno(err, "cannot remove %s/%s", STATE_KITS, name);
	} while (find_idlest(cache, name) >= KIT_CACHED_MAX);
	return 0;
}

static int make_entry(int cache, const struct kit_item *item, const struct key *key,
		      struct pb_error *err)
{
	struct timespec pause = { key->unsure / NSEC_PER_SEC, key->unsure % NSEC_PER_SEC };
	struct key after;
	int ret;

	TEMP_FAILURE_RETRY(nanosleep(&pause, &pause));
	ret = write_draft(cache, item, err) ?: make_key(item->inputs, &after, err);
	if (!ret && strcmp(key->hex, after.hex) != 0)
		ret = pb_fail(err, EAGAIN, "a file changed while it went into the guest's %s; %s",
			      item->name, "try again");
	if (!ret && (remove_tree(cache, key->hex) || renameat(cache, DRAFT, cache, key->hex)))
		ret = pb_fail_errno(err, "cannot keep the guest's %s", item->name);
	if (ret)
		remove_tree(cache, DRAFT);
	return ret;
}

static int copy_out(int cache, const char *path, int dir, const char *name)
{
	__autoclose int from = openat(cache, path, O_RDONLY | O_CLOEXEC);
	__autoclose int to = from < 0 ? -1 :
			     openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
	ssize_t sent = to < 0 ? -1 : 1;

	while (sent > 0)
		sent = sendfile(to, from, NULL, KIT_FILE_MAX);
	return sent ? -1 : fchmod(to, 0444);
}

/* The sessions' folder may lead to another disk. */
static int hand_out(int cache, const char *entry, const char *name, int dir, struct pb_error *err)
{
	__autofree char *path = path_join(entry, name);

	if (linkat(cache, path, dir, name, 0) &&
	    ((errno != EXDEV && errno != EMLINK) || copy_out(cache, path, dir, name)))
		return pb_fail_errno(err, "cannot give the guest its %s", name);
	return 0;
}

static int lock_cache(const char *path, struct pb_error *err)
{
	uint64_t deadline = now_monotonic() + LOCK_LIMIT;
	int cache = open(path, FOLDER_FLAGS);

	while (cache >= 0 && flock(cache, LOCK_EX | LOCK_NB)) {
		if (errno == EWOULDBLOCK && time_left(deadline))
			usleep(LOCK_POLL_US);
		else
			close_fd(&cache);
	}
	if (cache < 0 && errno == EWOULDBLOCK)
		return pb_fail(err, EBUSY, "another pbox does not let go of %s", path);
	return cache < 0 ? pb_fail_errno(err, "cannot lock %s", path) : cache;
}

int kit_cache_get(const struct kit_item *item, int dir, json_t **facts, struct pb_error *err)
{
	__autofree char *path = NULL;
	__autoclose int cache = state_make(STATE_KITS, &path, err) ?: lock_cache(path, err);
	struct key key;

	if (cache < 0 || make_key(item->inputs, &key, err))
		return -err->code;
	*facts = read_facts(cache, key.hex, item->name);
	if (!*facts) {
		if (make_room(cache, err) || make_entry(cache, item, &key, err))
			return -err->code;
		*facts = read_facts(cache, key.hex, item->name);
	}
	if (!*facts)
		return pb_fail(err, EIO, "cannot read back %s/%s", path, key.hex);
	utimensat(cache, key.hex, NULL, 0);
	return dir < 0 ? 0 : hand_out(cache, key.hex, item->name, dir, err);
}

static int sweep(leftover_fn report, void *arg, struct pb_error *err)
{
	__autofree char *path = NULL;
	__autoclose int cache = state_path(STATE_KITS, &path, err) ?: lock_cache(path, err);
	__autoclosedir DIR *listing = cache < 0 ? NULL : open_listing(cache, ".");
	time_t since = time(NULL) - KIT_IDLE_DAYS * SECONDS_PER_DAY;
	struct stat st;

	if (cache < 0)
		return cache == -ENOENT ? 0 : cache;
	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		const char *name = entry->d_name;
		__autofree char *whole = path_join(path, name);

		if (strcmp(name, DRAFT) != 0 && !fstatat(cache, name, &st, AT_SYMLINK_NOFOLLOW) &&
		    st.st_mtime >= since)
			continue;
		if (remove_tree(cache, name))
			return pb_fail_errno(err, "cannot remove %s", whole);
		report("kit", whole, NULL, arg);
	}
	return errno ? pb_fail_errno(err, "cannot list %s", path) : 0;
}

void kit_cache_sweep(leftover_fn report, void *arg)
{
	struct pb_error err;

	if (sweep(report, arg, &err))
		report("kit", "", &err, arg);
}
