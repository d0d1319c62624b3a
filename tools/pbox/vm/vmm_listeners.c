// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel lets a guest connect to any vsock listener of the host, in whichever network
 * namespace.  But it lists the sockets of one namespace at a time.
 */
#include <libmnl/libmnl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/stat.h>

#include <linux/sock_diag.h>
#include <linux/vm_sockets_diag.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/netns.h"
#include "vm/vmm.h"

#define REPLY_SIZE	32768

/**
 * struct look - one search
 * @cid: the guest, or 0
 * @port: the host's end of its rightful connection
 * @seen: the namespaces that have been searched
 * @nr_seen: how many
 */
struct look {
	uint32_t cid;
	uint32_t port;
	ino_t *seen;
	size_t nr_seen;
};

static int judge(const struct look *look, const struct vsock_diag_msg *sock, struct pb_error *err)
{
	if (sock->vdiag_state == TCP_LISTEN)
		return pb_fail(err, EADDRINUSE, "%s %u, %s; stop it (see 'ss --vsock -lp'), or %s",
			       "a program of the host listens on vsock port", sock->vdiag_src_port,
			       "which QEMU's guest could reach past the proxy",
			       "give another --vmm");
	if (look->cid && sock->vdiag_dst_cid == look->cid && sock->vdiag_src_port != look->port)
		return pb_fail(err, EADDRINUSE, "%s %u of the host, past the proxy",
			       "the guest had a connection to vsock port", sock->vdiag_src_port);
	return 0;
}

static int cannot_list(int code, struct pb_error *err)
{
	return pb_fail(err, code, "cannot list the host's vsock listeners: %s; %s", strerror(code),
		       "run 'modprobe vsock_diag'");
}

/* Returns 1 if more is to come.  The last message of a dump has its status too. */
static int read_reply(const struct look *look, int diag, struct pb_error *err)
{
	char reply[REPLY_SIZE] __attribute__((__aligned__(MNL_ALIGNTO)));
	int len = (int)recv(diag, reply, sizeof(reply), 0);

	if (len <= 0)
		return cannot_list(len ? errno : EPROTO, err);
	for (struct nlmsghdr *msg = (void *)reply; mnl_nlmsg_ok(msg, len);
	     msg = mnl_nlmsg_next(msg, &len)) {
		const int *status = mnl_nlmsg_get_payload(msg);

		if (msg->nlmsg_type == NLMSG_DONE || msg->nlmsg_type == NLMSG_ERROR)
			return *status < 0 ? cannot_list(-*status, err) : 0;
		if (judge(look, mnl_nlmsg_get_payload(msg), err))
			return -err->code;
	}
	return 1;
}

static int search_here(const struct look *look, struct pb_error *err)
{
	__autoclose int diag = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	struct {
		struct nlmsghdr head;
		struct vsock_diag_req body;
	} request = {
		.head = { sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0 },
		.body = {
			.sdiag_family = AF_VSOCK,
			.vdiag_states = 1 << TCP_LISTEN | 1 << TCP_ESTABLISHED | 1 << TCP_CLOSING,
		},
	};
	int ret;

	if (diag < 0 || send(diag, &request, sizeof(request), 0) < 0)
		return cannot_list(errno, err);
	while ((ret = read_reply(look, diag, err)) > 0)
		;
	return ret;
}

static bool is_new(struct look *look, int proc, const char *path)
{
	struct stat st;

	if (fstatat(proc, path, &st, 0))
		return false;
	for (size_t i = 0; i < look->nr_seen; i++) {
		if (look->seen[i] == st.st_ino)
			return false;
	}
	look->seen = xgrow(look->seen, look->nr_seen, sizeof(*look->seen));
	look->seen[look->nr_seen++] = st.st_ino;
	return true;
}

static int search_process(struct look *look, int proc, const char *pid, struct pb_error *err)
{
	__autofree char *path = path_join(pid, "ns/net");
	__autoclose int netns = -1;
	int own, ret;

	if (!is_new(look, proc, path))
		return 0;
	netns = openat(proc, path, O_RDONLY | O_CLOEXEC);
	if (netns < 0) {
		/* It has ended, and another process may still be in there. */
		look->nr_seen--;
		return 0;
	}
	own = netns_visit(netns);
	if (own < 0)
		return pb_fail_errno(err, "cannot look for vsock listeners beside process %s", pid);
	ret = search_here(look, err);
	netns_return(own);
	return ret;
}

int listeners_check(uint32_t cid, uint32_t port, bool everywhere, struct pb_error *err)
{
	struct look look = { .cid = cid, .port = port };
	__autoclosedir DIR *proc = NULL;
	int ret = search_here(&look, err);

	if (ret || !everywhere)
		return ret;
	proc = open_listing(AT_FDCWD, "/proc");
	if (!proc)
		return pb_fail_errno(err, "cannot list /proc");
	is_new(&look, dirfd(proc), "self/ns/net");
	for (struct dirent *entry; !ret && (entry = next_entry(proc));) {
		if (!entry->d_name[strspn(entry->d_name, "0123456789")])
			ret = search_process(&look, dirfd(proc), entry->d_name, err);
	}
	free(look.seen);
	return ret;
}
