// SPDX-License-Identifier: GPL-2.0
/*
 * A broken partition is whole again only after a hotplug or a write to its own files.  Each of
 * those counts as a break, so none is missed between two looks.
 */
#include <linux/filter.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "vm/cores.h"

#define KERNEL_UEVENTS	1
#define CPU_DEVICE	"@/devices/system/cpu/cpu"
#define WORD(a, b, c, d)	((a) << 24 | (b) << 16 | (c) << 8 | (d))

static void lose(struct cores_watch *watch, const struct pb_error *why)
{
	if (watch->lost.code)
		return;
	watch->lost = *why;
	if (watch->on_loss)
		watch->on_loss(watch);
}

/* Any CPU may be a sibling, and any hotplug halts them all.  A uevent starts ACTION@PATH. */
static void on_hotplug(evutil_socket_t fd, short what, void *arg)
{
	struct pb_error why;
	char text[128];
	ssize_t len;

	while ((len = recv(fd, text, sizeof(text) - 1, 0)) >= 0) {
		const char *device;

		text[len] = '\0';
		device = strstr(text, CPU_DEVICE);
		if (!device)
			continue;
		pb_fail(&why, EBUSY, "CPU %s went %.*s", device + strlen(CPU_DEVICE),
			(int)(device - text), text);
		lose(arg, &why);
	}
	if (errno != EAGAIN) {
		pb_fail_errno(&why, "a CPU may have come or gone unseen");
		lose(arg, &why);
	}
}

static int check_partition(const struct cores_watch *watch, struct pb_error *err)
{
	__autofree char *state = read_file(watch->cgroup, CPUSET_PARTITION, 4096), *list = NULL;
	struct cpus now;

	if (!state || cpus_read(&now, watch->cgroup, "cpuset.cpus.effective"))
		return pb_fail_errno(err, "the partition cannot be read");
	*strchrnul(state, '\n') = '\0';
	if (strcmp(state, "root") != 0)
		return pb_fail(err, EBUSY, "the partition's state became '%s'", state);
	if (!memcmp(&now, &watch->cpus, sizeof(now)))
		return 0;
	list = cpus_format(&now);
	return pb_fail(err, EBUSY, "the partition's CPUs became '%s'", list);
}

/* The kernel may announce late that the partition was made, so IN_MODIFY alone is no break. */
static void on_changes(evutil_socket_t fd, short what, void *arg)
{
	struct inotify_event event;
	bool written = false;
	struct pb_error why;

	while (read(fd, &event, sizeof(event)) == sizeof(event))
		written |= event.mask != IN_MODIFY;
	if (check_partition(arg, &why) ||
	    (written && pb_fail(&why, EBUSY, "another program wrote to the partition's files")))
		lose(arg, &why);
}

static struct event *listen_to(struct loop *loop, int fd, event_callback_fn fn, void *arg)
{
	struct event *event = must(event_new(loop->base, fd, EV_READ | EV_PERSIST, fn, arg));

	event_add(event, NULL);
	return event;
}

int cores_watch_hotplug(struct cores_watch *watch, struct loop *loop, struct pb_error *err)
{
	/* The devices that other sessions make would overflow the socket. */
	static struct sock_filter online_or_offline[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('o', 'n', 'l', 'i'), 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('o', 'f', 'f', 'l'), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog filter = { ARRAY_SIZE(online_or_offline), online_or_offline };
	struct sockaddr_nl group = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
			NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) ||
	    bind(fd, (struct sockaddr *)&group, sizeof(group))) {
		close_fd(&fd);
		return pb_fail_errno(err, "cannot watch for CPUs that come and go");
	}
	watch->hotplug = listen_to(loop, fd, on_hotplug, watch);
	return 0;
}

static int add_file(int fd, int cgroup, const char *name)
{
	char folder[FD_PATH_SIZE];
	__autofree char *path = path_join(fd_path(cgroup, folder), name);

	return inotify_add_watch(fd, path, IN_MODIFY | IN_CLOSE_WRITE) < 0 ? -1 : 0;
}

int cores_watch_partition(struct cores_watch *watch, struct loop *loop, struct pb_error *err)
{
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	/* Linux 6.1 lacks the last. */
	if (fd < 0 || add_file(fd, watch->cgroup, CPUSET_PARTITION) ||
	    add_file(fd, watch->cgroup, "cpuset.cpus") ||
	    (add_file(fd, watch->cgroup, "cpuset.cpus.exclusive") && errno != ENOENT)) {
		close_fd(&fd);
		return pb_fail_errno(err, "cannot watch the partition");
	}
	watch->changes = listen_to(loop, fd, on_changes, watch);
	if (cores_watch_look(watch))
		return 0;
	*err = watch->lost;
	return -err->code;
}

bool cores_watch_look(struct cores_watch *watch)
{
	on_hotplug(event_get_fd(watch->hotplug), EV_READ, watch);
	on_changes(event_get_fd(watch->changes), EV_READ, watch);
	return !watch->lost.code;
}

static void drop(struct event **event)
{
	__autoclose int fd = *event ? event_get_fd(*event) : -1;

	event_drop(event);
}

void cores_watch_stop(struct cores_watch *watch)
{
	drop(&watch->hotplug);
	drop(&watch->changes);
}
