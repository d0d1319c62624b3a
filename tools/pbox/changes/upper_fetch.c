// SPDX-License-Identifier: GPL-2.0
/* A guest's stream is parsed by a child that can reach nothing but its draft. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "changes/upper.h"
#include "image/jail.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/scratch.h"

/* A name costs more here than on the guest's disk. */
#define ROOM_FOR(disk_size)	(2 * (disk_size) + (64ULL << 20))
/* Of the host's free space, so much or else half is left, so that evidence can be sealed. */
#define HOST_RESERVE		(1ULL << 30)

static int find_room(int draft, uint64_t disk_size, struct upper_room *room)
{
	struct statvfs host;
	uint64_t space;

	if (fstatvfs(draft, &host))
		return -1;
	space = (uint64_t)host.f_bavail * host.f_frsize;
	room->bytes = MIN(ROOM_FOR(disk_size), space - MIN(space / 2, HOST_RESERVE));
	room->entries = MIN(UPPER_ENTRIES_MAX, host.f_files ? host.f_favail / 2 : UINT64_MAX);
	return 0;
}

static int receive(const struct upper_fetch *fetch, const struct layout *layout, int socket,
		   struct upper_room room, pid_t parent)
{
	FILE *in = must(fdopen(socket, "r"));
	sigset_t none;

	sigemptyset(&none);
	signal(SIGALRM, SIG_DFL);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent ||
	    sigprocmask(SIG_SETMASK, &none, NULL))
		return -1;
	alarm(UPPER_TIME_LIMIT);
	/* Jansson would look for randomness at its first table. */
	json_object_seed(0);
	return jail_enter(fetch->path, &socket, 1, fetch->failure) ?:
	       upper_receive(layout, in, room, fetch->failure);
}

int upper_fetch_start(struct upper_fetch *fetch, const struct layout *layout,
		      const char *session_folder, int socket, uint64_t disk_size,
		      struct pb_error *err)
{
	const struct timeval stall = { .tv_sec = UPPER_STALL_LIMIT };
	pid_t parent = getpid();
	struct upper_room room;
	void *shared;

	scratch_sweep(session_folder, UPPER_DRAFT_PREFIX, "", NULL, NULL, err);
	fetch->lock = scratch_make(session_folder, UPPER_DRAFT_PREFIX, &fetch->path, err);
	if (fetch->lock < 0)
		return fetch->lock;
	shared = mmap(NULL, sizeof(*fetch->failure), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	fetch->failure = must(shared == MAP_FAILED ? NULL : shared);
	if (find_room(fetch->lock, disk_size, &room) ||
	    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &stall, sizeof(stall)))
		return pb_fail_errno(err, "cannot make room for them");
	fetch->pid = fork();
	if (!fetch->pid)
		_exit(receive(fetch, layout, socket, room, parent) ? EXIT_FAILURE : EXIT_SUCCESS);
	return fetch->pid < 0 ? pb_fail_errno(err, "cannot start a process to take them") : 0;
}

int upper_fetch_result(const struct upper_fetch *fetch, int status, struct pb_error *err)
{
	const struct pb_error *failure = fetch->failure;

	if (!status)
		return 0;
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		return pb_fail(err, ETIMEDOUT, "they took more than %d seconds", UPPER_TIME_LIMIT);
	if (WIFSIGNALED(status) || failure->code <= 0 || failure->code > EHWPOISON)
		return pb_fail(err, EIO, "the process that took them died");
	return pb_fail(err, failure->code, "%.*s", (int)sizeof(failure->text) - 1, failure->text);
}

void upper_fetch_free(struct upper_fetch *fetch)
{
	if (fetch->lock >= 0)
		remove_tree(AT_FDCWD, fetch->path);
	close_fd(&fetch->lock);
	if (fetch->failure)
		munmap(fetch->failure, sizeof(*fetch->failure));
	free(fetch->path);
	*fetch = (struct upper_fetch)UPPER_FETCH_INIT;
}
