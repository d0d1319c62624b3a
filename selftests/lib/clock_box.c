// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "clock_box.h"
#include "i386.h"

static int start_box(struct box *box, int64_t resolution, int64_t start, bool pausable)
{
	int err = box_prepare(box);

	box->config.clock_resolution = resolution;
	box->config.has_clock_start = start != HOST_TIME;
	box->config.clock_start = start;
	box->config.owned = pausable;
	box->config.pausable = pausable;
	if (!err)
		pb_client_on_event(box->client, box_ignore_event, NULL);
	return err ?: box_register(box);
}

int clock_box_start(struct box *box, int64_t resolution, int64_t start)
{
	return start_box(box, resolution, start, false);
}

int clock_box_start_pausable(struct box *box, int64_t resolution, int64_t start)
{
	return start_box(box, resolution, start, true);
}

pid_t clock_box_pause_often(struct box *box, int64_t interval, int64_t length)
{
	struct timespec between = to_timespec(interval);
	sigset_t end, old;
	pid_t pid;

	sigemptyset(&end);
	sigaddset(&end, SIGTERM);
	sigprocmask(SIG_BLOCK, &end, &old);
	pid = fork();
	REQUIRE(pid >= 0);
	if (pid) {
		sigprocmask(SIG_SETMASK, &old, NULL);
		return pid;
	}

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	do {
		REQUIRE(!pb_sandbox_pause(box->client, box->name, true, NULL, &box->err));
		usleep(length / USEC);
		REQUIRE(!pb_sandbox_pause(box->client, box->name, false, NULL, &box->err));
	} while (sigtimedwait(&end, NULL, &between) < 0);
	_exit(0);
}

int clock_box_stop_pausing(pid_t pauser)
{
	return kill(pauser, SIGTERM) ?: box_wait(pauser);
}

int64_t clock_box_offset(struct box *box)
{
	struct pb_status status;

	REQUIRE(!pb_sandbox_get(box->client, box->name, &status, &box->err));
	return status.clock_offset;
}

int clock_box_call(const struct box *box, const char *name)
{
	return box_wait(box_call(box, name, "%s", ""));
}

int64_t now_by_syscall(clockid_t id)
{
	struct timespec ts;

	REQUIRE(!syscall(SYS_clock_gettime, id, &ts));
	return to_ns(ts);
}

int clock_box_run(const struct box *box, const char *name, const char *abi, const char *fmt, ...)
{
	__autofree char *self = realpath("/proc/self/exe", NULL);
	__autofree char *path = NULL;
	__autofree char *arguments = NULL;
	__autoclose int fd = -1;
	va_list args;

	va_start(args, fmt);
	REQUIRE(vasprintf(&arguments, fmt, args) >= 0);
	va_end(args);

	/* By descriptor, as the program may be on a mount that the sandbox lacks. */
	REQUIRE(self);
	REQUIRE(asprintf(&path, "%s/%s%s%s", dirname(self), name, abi ? "-" : "", abi ?: "") >= 0);
	fd = open(path, O_PATH);
	REQUIRE(fd >= 0);
	/* run_kselftest.sh preloads stdbuf's library, which only 64-bit glibc can load. */
	unsetenv("LD_PRELOAD");
	return box_sh(box, "exec /proc/self/fd/%d %s", fd, arguments);
}

/* How many steps are looked at.  A busy machine can make a fine source look coarse for long. */
static int steps_to_see;

int clock_sources_check(const struct clock_source *sources, size_t count, const char *side)
{
	bool open = !strcmp(side, "open");
	int wrong = 0;

	steps_to_see = open ? 200 : 5;
	for (const struct clock_source *source = sources; source < sources + count; source++) {
		if (source->is_open(source) != open) {
			fprintf(stderr, "# %s is not %s\n", source->name, side);
			wrong++;
		}
	}
	return wrong;
}

bool has_fine_steps(const struct clock_source *source)
{
	int64_t last = source->read(source->arg), next;

	for (int steps = 0; steps < steps_to_see; last = next) {
		next = source->read(source->arg);
		if ((next - last) % SOURCE_TICK)
			return true;
		steps += next != last;
	}
	return false;
}

bool has_host_date(const struct clock_source *source)
{
	int64_t before = now(CLOCK_REALTIME), time = source->read(source->arg);

	if (time > SOURCE_DATE + HOUR)
		return true;
	/* Some sources have whole seconds only, and lag by two ticks. */
	REQUIRE(time > before - (time % SECOND ? 1 : 3 * SECOND) && time <= now(CLOCK_REALTIME));
	return time % SOURCE_TICK;
}

bool is_not_zero(const struct clock_source *source)
{
	return source->read(source->arg);
}

bool is_allowed(const struct clock_source *source)
{
	int error = source->read(source->arg);

	errno = error;
	if (error && error != EPERM && error != EACCES && error != EROFS && error != EOPNOTSUPP &&
	    error != ENOPROTOOPT) {
		fprintf(stderr, "# %s: %m\n", source->name);
		_exit(1);
	}
	return !error;
}

long call_in(enum call_abi abi, long nr, long nr_i386, long first, long second, long third)
{
	long ret;

	if (abi == ABI_I386)
		return i386_call(nr_i386, (const long[5]) { first, second, third });
	ret = syscall(nr | (abi == ABI_X32 ? __X32_SYSCALL_BIT : 0), first, second, third);
	return ret == -1 ? -errno : ret;
}

void *low_page(void)
{
	static void *page;

	if (!page)
		page = mmap(NULL, 4096, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	REQUIRE(page != MAP_FAILED);
	return memset(page, 0, 4096);
}

int64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	REQUIRE(found);
	return strtoll(found + strlen(label), NULL, 10);
}
