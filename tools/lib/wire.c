// SPDX-License-Identifier: GPL-2.0
/*
 * The client's socket.  The kernel answers a request before send() returns, and
 * queues each part of a dump as the one before it is read.  So nothing here ever
 * waits: a reply that is not in the queue was dropped.
 */
#include <linux/capability.h>
#include <linux/genetlink.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "wire.h"

#define REQUEST_SIZE	(PBOX_MESSAGE_MAX + PBOX_MOUNTS_MAX * (PBOX_PATH_SIZE + 64))
/* The kernel doubles these.  They are limits, and cost nothing while they are empty. */
#define EVENT_BUFFER	(8 << 20)
#define OWNER_BUFFER	(128 << 20)
#define DISPATCH_MAX	256
/* More messages than the receive buffer can hold. */
#define DRAIN_MAX	65536

struct pb_client {
	int fd;
	uint16_t family;
	uint32_t seq;
	pb_event_fn on_event;
	void *event_arg;
	bool owner;		/* so it needs the larger buffer */
	bool lost;		/* pb_client_dispatch() has yet to report a loss */
	bool congested;		/* it has overflowed, and not been empty since */
	char in[PBOX_MESSAGE_MAX] __attribute__((aligned(8)));
	char out[REQUEST_SIZE] __attribute__((aligned(8)));
};

/* The progress of one request or, with no sequence number, of one dispatch. */
struct exchange {
	uint32_t seq;
	pb_reply_fn fn;
	void *arg;
	unsigned int replies, events;
	bool done;
	int result;		/* the first failure */
	struct pb_error *err;
};

static int note_reason(const struct nlattr *attr, void *arg)
{
	if (mnl_attr_get_type(attr) == NLMSGERR_ATTR_MSG &&
	    !mnl_attr_validate(attr, MNL_TYPE_NUL_STRING))
		*(const char **)arg = mnl_attr_get_str(attr);
	return MNL_CB_OK;
}

/* An ACK and the end of a dump both start with an error number. */
static int read_ending(const struct nlmsghdr *msg, struct pb_error *err)
{
	size_t head = msg->nlmsg_type == NLMSG_ERROR ? sizeof(struct nlmsgerr) : sizeof(int);
	const int *code = mnl_nlmsg_get_payload(msg);
	const char *reason;

	if (mnl_nlmsg_get_payload_len(msg) < head)
		return pb_fail(err, EBADMSG, "the kernel's reply is cut short");
	if (*code >= 0)
		return 0;
	reason = strerror(-*code);
	if (msg->nlmsg_flags & NLM_F_ACK_TLVS)
		mnl_attr_parse(msg, head, note_reason, (void *)&reason);
	return pb_fail(err, -*code, "%s", reason);
}

static void handle(struct pb_client *client, const struct nlmsghdr *msg, struct exchange *ex)
{
	struct pb_event event;
	int ret = 0;

	if (!msg->nlmsg_seq) {
		if (!client->on_event || msg->nlmsg_type != client->family ||
		    !pb_decode_event(msg, &event))
			return;
		ex->events++;
		ret = client->on_event(&event, client->event_arg);
	} else if (msg->nlmsg_seq != ex->seq) {
		return;
	} else if (msg->nlmsg_type == NLMSG_ERROR || msg->nlmsg_type == NLMSG_DONE) {
		ex->done = true;
		if (!ex->result)
			ret = read_ending(msg, ex->err);
	} else if (msg->nlmsg_type == client->family && ex->fn && !ex->result) {
		ex->replies++;
		ret = ex->fn(msg, ex->arg);
	}
	if (ret < 0 && !ex->result)
		ex->result = ret;
}

/* Handles one datagram.  Returns 1, or 0 if the queue is empty. */
static int receive(struct pb_client *client, struct exchange *ex)
{
	const struct nlmsghdr *msg = (const struct nlmsghdr *)client->in;
	struct sockaddr_nl from = {};
	socklen_t from_len = sizeof(from);
	int len;

	len = (int)recvfrom(client->fd, client->in, sizeof(client->in), MSG_DONTWAIT | MSG_TRUNC,
			    (struct sockaddr *)&from, &from_len);
	if (len < 0 && errno == EAGAIN) {
		client->congested = false;
		return 0;
	}
	if (len < 0 && errno == ESHUTDOWN)
		return pb_fail(ex->err, ESHUTDOWN, "the pbox module was unloaded");
	if (len < 0 && errno != ENOBUFS)
		return pb_fail_errno(ex->err, "cannot read from the module");
	if (len < 0) {
		client->lost = true;
		client->congested = true;
	} else if (from.nl_pid) {
		/* Any root process can write to this socket, but only the kernel as port 0. */
		return 1;
	} else if (len > (int)sizeof(client->in)) {
		client->lost = true;
	} else {
		for (; mnl_nlmsg_ok(msg, len); msg = mnl_nlmsg_next(msg, &len))
			handle(client, msg, ex);
	}
	return 1;
}

/* A socket that has overflowed would lose the reply too. */
static int make_room(struct pb_client *client, struct exchange *ex)
{
	socklen_t len = sizeof(int);
	int pending = 0, ret = 0;

	if (!getsockopt(client->fd, SOL_SOCKET, SO_ERROR, &pending, &len) && pending == ENOBUFS) {
		client->lost = true;
		client->congested = true;
	}
	for (int i = 0; i < DRAIN_MAX && client->congested && ret >= 0; i++)
		ret = receive(client, ex);
	return ret < 0 ? ret : ex->result;
}

struct nlmsghdr *pb_wire_begin(struct pb_client *client, uint8_t cmd, bool dump)
{
	struct nlmsghdr *msg = mnl_nlmsg_put_header(client->out);
	struct genlmsghdr *genl = mnl_nlmsg_put_extra_header(msg, sizeof(*genl));

	/* 0 marks an event. */
	client->seq = client->seq % UINT32_MAX + 1;
	msg->nlmsg_type = client->family;
	msg->nlmsg_flags = NLM_F_REQUEST | (dump ? NLM_F_DUMP : NLM_F_ACK);
	msg->nlmsg_seq = client->seq;
	genl->cmd = cmd;
	genl->version = PBOX_GENL_VERSION;
	return msg;
}

static void force_buffer(const struct pb_client *client, int forced, int capped, int size)
{
	if (setsockopt(client->fd, SOL_SOCKET, forced, &size, sizeof(size)))
		setsockopt(client->fd, SOL_SOCKET, capped, &size, sizeof(size));
}

int pb_wire_call(struct pb_client *client, pb_reply_fn fn, void *arg, struct pb_error *err)
{
	const struct nlmsghdr *msg = (const struct nlmsghdr *)client->out;
	struct exchange ex = { .seq = msg->nlmsg_seq, .fn = fn, .arg = arg, .err = err };
	int ret;

	ret = client->on_event ? make_room(client, &ex) : 0;
	if (ret)
		return ret;
	if (msg->nlmsg_len > PBOX_MESSAGE_MAX)
		force_buffer(client, SO_SNDBUFFORCE, SO_SNDBUF, REQUEST_SIZE);
	if (send(client->fd, msg, msg->nlmsg_len, 0) < 0)
		return pb_fail_errno(err, "cannot write to the module");
	/* Even after a failure: the socket takes no new dump until this one is read. */
	do {
		ret = receive(client, &ex);
	} while (ret > 0 && !ex.done);
	if (ret < 0)
		return ret;
	if (ex.result)
		return ex.result;
	if (!ex.done || (fn && !ex.replies && (msg->nlmsg_flags & NLM_F_ACK)))
		return pb_fail(err, ENOBUFS, "the module's reply was lost among its events");
	return 0;
}

int pb_client_dispatch(struct pb_client *client, struct pb_error *err)
{
	struct exchange ex = { .err = err };
	int ret = 1;

	for (int i = 0; i < DISPATCH_MAX && ret > 0 && !ex.result; i++)
		ret = receive(client, &ex);
	if (ret < 0)
		return ret;
	if (ex.result)
		return ex.result;
	if (client->lost) {
		client->lost = false;
		return pb_fail(err, ENOBUFS, "events came faster than they were read; some are lost");
	}
	return (int)ex.events;
}

void pb_client_on_event(struct pb_client *client, pb_event_fn fn, void *arg)
{
	client->on_event = fn;
	client->event_arg = arg;
	force_buffer(client, SO_RCVBUFFORCE, SO_RCVBUF, client->owner ? OWNER_BUFFER : EVENT_BUFFER);
}

void pb_wire_become_owner(struct pb_client *client)
{
	client->owner = true;
	force_buffer(client, SO_RCVBUFFORCE, SO_RCVBUF, OWNER_BUFFER);
}

static bool is_admin(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN));
}

struct family {
	uint16_t id;
	uint32_t version;
};

static int read_family(const struct nlmsghdr *reply, void *arg)
{
	struct family *family = arg;
	struct pb_attrs attrs;

	pb_attrs_parse(reply, &attrs);
	family->id = pb_attr_number(attrs.at[CTRL_ATTR_FAMILY_ID]);
	family->version = pb_attr_number(attrs.at[CTRL_ATTR_VERSION]);
	return 0;
}

static int connect_module(struct pb_client *client, struct pb_error *err)
{
	struct family family = {};
	int on = 1, ret;

	client->fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC);
	if (client->fd < 0 ||
	    setsockopt(client->fd, SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on)) ||
	    setsockopt(client->fd, SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on)))
		return pb_fail_errno(err, "cannot open a netlink socket");

	client->family = GENL_ID_CTRL;
	mnl_attr_put_strz(pb_wire_begin(client, CTRL_CMD_GETFAMILY, false), CTRL_ATTR_FAMILY_NAME,
			  PBOX_GENL_NAME);
	ret = pb_wire_call(client, read_family, &family, err);
	if (ret == -ENOENT && !access("/sys/module/" PBOX_GENL_NAME, F_OK))
		return pb_fail(err, ENOENT, "the pbox module answers only in the host's %s",
			       "network namespace; run this there");
	if (ret == -ENOENT)
		return pb_fail(err, ENOENT, "the pbox module is not loaded; run 'modprobe pbox'");
	if (ret)
		return pb_context(err, "cannot look for the pbox module");
	if (family.version != PBOX_GENL_VERSION)
		return pb_fail(err, EPROTO, "the pbox module has ABI %u and this program %u; %s",
			       family.version, PBOX_GENL_VERSION,
			       "install both from one release, and reload the module");
	client->family = family.id;
	return 0;
}

int pb_client_open(struct pb_client **client, struct pb_error *err)
{
	int ret;

	*client = NULL;
	*client = calloc(1, sizeof(**client));
	if (!*client)
		return pb_fail_errno(err, "cannot make a client");
	/* Whoever asks, so that the module learns of an attempt from within a sandbox. */
	ret = connect_module(*client, err);
	if (!is_admin())
		ret = pb_fail(err, EPERM, "the pbox module answers only root (CAP_SYS_ADMIN); %s",
			      "run this with sudo");
	if (ret) {
		pb_client_close(*client);
		*client = NULL;
	}
	return ret;
}

void pb_client_close(struct pb_client *client)
{
	if (!client)
		return;
	pb_close_p(&client->fd);
	free(client);
}

int pb_client_fd(const struct pb_client *client)
{
	return client->fd;
}
