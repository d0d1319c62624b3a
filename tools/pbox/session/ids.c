// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/ids.h"

/* Byte N is locked while range N is in use, so a Supervisor's death frees its range. */
#define LOCK_FILE	RUN_FOLDER "/ids"

static const char *const maps[] = { "uid_map", "gid_map" };

static int open_locks(void)
{
	if ((mkdir(RUN_FOLDER, 0711) && errno != EEXIST) || chmod(RUN_FOLDER, 0711))
		return -1;
	return open(LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

int ids_claim(struct ids *ids, struct pb_error *err)
{
	unsigned int start;

	/* At random, so that a range is seldom reused while a dead session's tasks end. */
	if (getrandom(&start, sizeof(start), 0) != sizeof(start))
		return pb_fail_errno(err, "cannot choose a range of user ids");
	ids->lock = open_locks();
	if (ids->lock < 0)
		return pb_fail_errno(err, "cannot open %s", LOCK_FILE);

	for (unsigned int i = 0; i < IDS_RANGES; i++) {
		unsigned int range = (start + i) % IDS_RANGES;
		struct flock byte = { .l_type = F_WRLCK, .l_start = range, .l_len = 1 };

		if (!fcntl(ids->lock, F_OFD_SETLK, &byte)) {
			ids->first = IDS_LOWEST + range * IDS_COUNT;
			return ids_make_namespace(ids, err);
		}
		if (errno != EAGAIN)
			return pb_fail_errno(err, "cannot lock %s", LOCK_FILE);
	}
	return pb_fail(err, EUSERS, "%u Tier 2 sessions are running; stop one", IDS_RANGES);
}

static int end_at_once(void *unused)
{
	return 0;
}

static int open_mapped(pid_t pid, uid_t first)
{
	__autofree char *line = xasprintf("0 %u %u", first, IDS_COUNT);
	__autofree char *path = xasprintf("/proc/%d", pid);
	__autoclose int proc = open(path, O_PATH | O_CLOEXEC);

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		if (proc < 0 || write_file(proc, maps[i], line))
			return -1;
	}
	return openat(proc, "ns/user", O_RDONLY | O_CLOEXEC);
}

/* A process keeps its user namespace until it is reaped, so this one need not live. */
int ids_make_namespace(struct ids *ids, struct pb_error *err)
{
	_Alignas(16) char stack[16384];
	pid_t pid = clone(end_at_once, stack + sizeof(stack), CLONE_NEWUSER, NULL);
	int ret = 0;

	if (pid < 0)
		return pb_fail(err, errno, "cannot make a user namespace: %m; %s",
			       "raise user.max_user_namespaces, or give --tier 1");
	ids->userns = open_mapped(pid, ids->first);
	if (ids->userns < 0)
		ret = pb_fail_errno(err, "cannot map the ids from %u in a user namespace",
				    ids->first);
	waitpid(pid, NULL, __WCLONE);
	return ret;
}

void ids_release(struct ids *ids)
{
	ids->first = 0;
	close_fd(&ids->lock);
	close_fd(&ids->userns);
}

bool ids_in_force(const struct ids *ids, pid_t pid)
{
	__autofree char *wanted = xasprintf("%10u %10u %10u\n", 0, ids->first, IDS_COUNT);

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		__autofree char *path = xasprintf("/proc/%d/%s", pid, maps[i]);
		__autofree char *found = read_file(AT_FDCWD, path, 4096);

		if (!found || strcmp(found, wanted) != 0)
			return false;
	}
	return true;
}

/* The kernel takes this for a change of user, and clears two settings that are put back. */
static int act_as(uid_t id)
{
	int bits = prctl(PR_GET_SECUREBITS), dumpable = prctl(PR_GET_DUMPABLE), death;

	if (bits < 0 || prctl(PR_GET_PDEATHSIG, &death) ||
	    prctl(PR_SET_SECUREBITS, bits | SECBIT_NO_SETUID_FIXUP))
		return -1;
	setfsuid(id);
	setfsgid(id);
	prctl(PR_SET_DUMPABLE, dumpable);
	prctl(PR_SET_PDEATHSIG, death);
	if (prctl(PR_SET_SECUREBITS, bits))
		return -1;
	if ((uid_t)setfsuid(-1) == id && (gid_t)setfsgid(-1) == id)
		return 0;
	errno = EPERM;
	return -1;
}

int ids_act_as_root(const struct ids *ids)
{
	return ids->first ? act_as(ids->first) : 0;
}

void ids_act_as_host(const struct ids *ids)
{
	int saved = errno;

	/* The evidence must not come to be the sandbox's. */
	if (ids->first && act_as(0))
		abort();
	errno = saved;
}
