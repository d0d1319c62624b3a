// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include "fault.h"
#include "knob.h"

#define DEBUGFS		"/sys/kernel/debug/"
#define MIN_ORDER	DEBUGFS "fail_page_alloc/min-order"
#define NO_ORDER	"99"
#define BOX_HOME	"/mnt"
#define POINTS_MAX	2000

/* Not kmemleak's cache, which would double every walk. */
#define CACHES	"{kmalloc-*,skbuff_*,names_cache,nsproxy,fs_cache,cred,filp,radix_tree_node," \
		"sock_inode_cache,pool_workqueue,vm_area_struct,maple_node}"

static struct knob knobs[] = {
	{ DEBUGFS "failslab/verbose", "0" },
	{ DEBUGFS "failslab/ignore-gfp-wait", "N" },
	{ DEBUGFS "failslab/cache-filter", "Y" },
	{ DEBUGFS "fail_page_alloc/verbose", "0" },
	{ DEBUGFS "fail_page_alloc/ignore-gfp-wait", "N" },
	{ MIN_ORDER, NO_ORDER },
	{ DEBUGFS "fail_usercopy/verbose", "0" },
};

static pid_t starter;
static int nth_fd = -1;
static bool armed;
static unsigned int events[__PBOX_CMD_COUNT];

static void mark_caches(const char *pattern, const char *value)
{
	char paths[256];
	glob_t found;
	size_t i;

	snprintf(paths, sizeof(paths), "/sys/kernel/slab/%s/failslab", pattern);
	REQUIRE(!glob(paths, GLOB_BRACE, NULL, &found));
	for (i = 0; i < found.gl_pathc; i++)
		REQUIRE(!knob_write(found.gl_pathv[i], value));
	globfree(&found);
}

void fault_narrow(const char *pattern)
{
	mark_caches(CACHES, "0");
	mark_caches(pattern, "1");
}

void fault_widen(void)
{
	mark_caches(CACHES, "1");
}

void fault_pages(bool on)
{
	REQUIRE(!knob_write(MIN_ORDER, on ? "0" : NO_ORDER));
}

static void fault_stop(void)
{
	if (getpid() != starter)
		return;
	mark_caches(CACHES, "0");
	knobs_restore(knobs, ARRAY_SIZE(knobs));
}

void fault_start(void)
{
	starter = getpid();
	REQUIRE(!knobs_set(knobs, ARRAY_SIZE(knobs)) && !atexit(fault_stop));
	fault_widen();
	REQUIRE(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	REQUIRE(!mount("boxes", BOX_HOME, "tmpfs", 0, NULL) && !setenv("PBOX_TEST_DIR", BOX_HOME, 1));
}

void fault_arm(unsigned int nth)
{
	char text[16];

	if (nth_fd < 0)
		nth_fd = open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC);
	armed = nth;
	REQUIRE(write(nth_fd, text, snprintf(text, sizeof(text), "%u", nth)) > 0);
}

/* Either call may itself meet a fault that was not spent, which disarms it as well. */
bool fault_disarm(void)
{
	int saved = errno;
	char first = 0;
	bool spent = pread(nth_fd, &first, 1, 0) == 1 && first == '0';

	REQUIRE(write(nth_fd, "0", 1) == 1 || errno == EFAULT);
	errno = saved;
	return armed && spent;
}

bool walk_next(struct walk *walk, const char *name)
{
	static unsigned int serial;
	bool failed = walk->failed;

	if (failed && !walk->fired) {
		fprintf(stderr, "# %s: failed with no fault, after point %u\n", name, walk->point);
		return false;
	}
	if (walk->nth && !walk->fired) {
		fprintf(stderr, "# %s: %u faults, of which %u failed it\n", name, walk->nth - 1,
			walk->failures);
		return false;
	}
	REQUIRE(walk->point < POINTS_MAX);
	walk->failures += failed;
	walk->nth = failed ? 0 : ++walk->point;
	walk->serial = ++serial;
	walk->fired = false;
	walk->failed = false;
	return true;
}

struct order {
	unsigned int action;
	struct walk walk;
	int result;
};

int subject_serve(const char *arg, int (*try)(unsigned int action, struct walk *walk))
{
	int fd = atoi(arg);
	struct order order;
	char host[8];

	REQUIRE(!gethostname(host, sizeof(host)) && !strcmp(host, "box"));
	while (read(fd, &order, sizeof(order)) == sizeof(order)) {
		order.result = try(order.action, &order.walk);
		REQUIRE(write(fd, &order, sizeof(order)) == sizeof(order));
	}
	return 0;
}

void subject_start(struct subject *subject, const struct box *box, const char *name)
{
	int pair[2];

	REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair));
	REQUIRE(!fcntl(pair[1], F_SETFD, 0));
	subject->pid = box_call(box, name, "%d", pair[1]);
	subject->fd = pair[0];
	close(pair[1]);
}

void subject_begin(struct subject *subject, unsigned int action, const struct walk *walk)
{
	const struct order order = { action, *walk };

	send(subject->fd, &order, sizeof(order), MSG_NOSIGNAL);
}

int subject_finish(struct subject *subject, struct walk *walk)
{
	struct order order = { .result = -ECHILD };

	if (read(subject->fd, &order, sizeof(order)) != sizeof(order))
		fprintf(stderr, "# the subject has ended\n");
	walk->fired = order.walk.fired;
	return order.result;
}

int subject_stop(struct subject *subject)
{
	close(subject->fd);
	return box_wait(subject->pid);
}

static int count_event(const struct pb_event *event, void *arg)
{
	events[event->type]++;
	return 0;
}

void fault_watch(struct box *box)
{
	box->config.owned = true;
	pb_client_on_event(box->client, count_event, NULL);
}

void fault_look(struct box *box, struct news *news)
{
	const uint64_t *now = news->status.counters;
	unsigned int i;

	memcpy(news->rises, now, sizeof(news->rises));
	/* The events are ahead of the reply in the socket. */
	REQUIRE(!pb_sandbox_get(box->client, box->name, &news->status, &box->err));
	for (i = 0; i < ARRAY_SIZE(news->rises); i++)
		news->rises[i] = now[i] - news->rises[i];
	memcpy(news->events, events, sizeof(events));
	memset(events, 0, sizeof(events));

	REQUIRE(now[PBOX_COUNTER_HOLDS] ==
		now[PBOX_COUNTER_HOLDS_WAITING] + now[PBOX_COUNTER_APPROVED] +
		now[PBOX_COUNTER_REJECTED] + now[PBOX_COUNTER_EXPIRED] + now[PBOX_COUNTER_CANCELLED]);
}
