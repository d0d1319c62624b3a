// SPDX-License-Identifier: GPL-2.0
/* The family refuses what is malformed, and whoever may not use it. */
#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <sched.h>

#include "harness.h"

#include "box.h"

struct link {
	struct mnl_socket *socket;
	uint16_t family;
	char buf[PBOX_MESSAGE_MAX];
	char why[256];		/* the extended ACK's text */
};

static struct nlmsghdr *start(struct link *link, uint16_t family, uint8_t cmd, uint16_t flags)
{
	struct nlmsghdr *nlh = mnl_nlmsg_put_header(memset(link->buf, 0, sizeof(link->buf)));
	struct genlmsghdr *genl = mnl_nlmsg_put_extra_header(nlh, sizeof(*genl));

	nlh->nlmsg_type = family;
	nlh->nlmsg_flags = NLM_F_REQUEST | flags;
	genl->cmd = cmd;
	return nlh;
}

/* Sends the request, and returns the errno of the first message that answers it. */
static int ask(struct link *link)
{
	struct nlmsghdr *nlh = (void *)link->buf;
	struct nlmsgerr *error = mnl_nlmsg_get_payload(nlh);
	struct nlattr *attr;

	REQUIRE(mnl_socket_sendto(link->socket, nlh, nlh->nlmsg_len) > 0);
	REQUIRE(mnl_socket_recvfrom(link->socket, link->buf, sizeof(link->buf)) > 0);
	link->why[0] = 0;
	if (nlh->nlmsg_type != NLMSG_ERROR)
		return 0;

	mnl_attr_for_each(attr, nlh, sizeof(*error))
		if (mnl_attr_get_type(attr) == NLMSGERR_ATTR_MSG)
			snprintf(link->why, sizeof(link->why), "%s", mnl_attr_get_str(attr));
	return -error->error;
}

static struct link *connect_link(void)
{
	struct link *link = calloc(1, sizeof(*link));
	struct nlmsghdr *nlh = (void *)link->buf;
	struct nlattr *attr;
	int on = 1;

	link->socket = mnl_socket_open(NETLINK_GENERIC);
	REQUIRE(link->socket && !mnl_socket_bind(link->socket, 0, MNL_SOCKET_AUTOPID));
	REQUIRE(!mnl_socket_setsockopt(link->socket, NETLINK_EXT_ACK, &on, sizeof(on)));
	REQUIRE(!mnl_socket_setsockopt(link->socket, NETLINK_CAP_ACK, &on, sizeof(on)));

	mnl_attr_put_strz(start(link, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0), CTRL_ATTR_FAMILY_NAME,
			  PBOX_GENL_NAME);
	REQUIRE(!ask(link));
	mnl_attr_for_each(attr, nlh, GENL_HDRLEN)
		if (mnl_attr_get_type(attr) == CTRL_ATTR_FAMILY_ID)
			link->family = mnl_attr_get_u16(attr);
	return link;
}

struct attr {
	uint16_t type, len;
	const void *data;
};

#define BYTES(type, text)	{ PBOX_A_##type, sizeof(text) - 1, text }
#define NAME			BYTES(SANDBOX, "none\0")
#define ID			BYTES(HOLD_ID, "\1\0\0\0\0\0\0\0")
#define ADDR			BYTES(ADDR, "0123456789abcdef")
#define X16			"xxxxxxxxxxxxxxxx"

static const struct request {
	const char *what;
	uint8_t cmd;
	int err;
	struct attr attrs[5];
} malformed[] = {
	{ "an unknown command", 200, EOPNOTSUPP },
	{ "an event as a request", PBOX_EVENT_HELD, EOPNOTSUPP },
	{ "a sandbox with nothing", PBOX_CMD_SANDBOX_NEW, EINVAL },
	{ "a sandbox with a name alone", PBOX_CMD_SANDBOX_NEW, EINVAL, { NAME } },
	{ "a mount that is no nest", PBOX_CMD_SANDBOX_NEW, EINVAL, { BYTES(MOUNT, "abcd") } },
	{ "no name", PBOX_CMD_SANDBOX_DEL, EINVAL },
	{ "an unknown name", PBOX_CMD_SANDBOX_DEL, ENOENT, { NAME } },
	{ "a name with no NUL", PBOX_CMD_SANDBOX_GET, EINVAL, { BYTES(SANDBOX, "abcd") } },
	{ "a long name", PBOX_CMD_SANDBOX_GET, EINVAL, { BYTES(SANDBOX, X16 X16 X16 X16 "\0") } },
	{ "an unknown attribute", PBOX_CMD_SANDBOX_GET, EINVAL, { NAME, { 999, 1, "" } } },
	{ "another command's attribute", PBOX_CMD_VERDICT, EINVAL, { ID, NAME } },
	{ "listening to an unknown name", PBOX_CMD_LISTEN, ENOENT, { NAME } },
	{ "a short id", PBOX_CMD_HOLD_GET, EINVAL, { BYTES(HOLD_ID, "abcd") } },
	{ "a long id", PBOX_CMD_HOLD_GET, EINVAL, { BYTES(HOLD_ID, "123456789") } },
	{ "an unknown hold", PBOX_CMD_HOLD_GET, ENOENT, { ID } },
	{ "no offset", PBOX_CMD_HOLD_READ, EINVAL, { ID } },
	{ "no action", PBOX_CMD_VERDICT, EINVAL, { ID } },
	{ "an unknown action", PBOX_CMD_VERDICT, ERANGE, { ID, BYTES(ACTION, "\3") } },
	{ "hold as a verdict", PBOX_CMD_VERDICT, EINVAL, { ID, BYTES(ACTION, "\1") } },
	{ "an unknown scope", PBOX_CMD_VERDICT, ERANGE,
	  { ID, BYTES(ACTION, "\2"), BYTES(SCOPE, "\3") } },
	{ "a short address", PBOX_CMD_RULE_ADD, ERANGE,
	  { NAME, BYTES(ACTION, "\2"), BYTES(ADDR, "abcd"), BYTES(PREFIX, "\0") } },
	{ "a long prefix", PBOX_CMD_RULE_ADD, ERANGE,
	  { NAME, BYTES(ACTION, "\2"), ADDR, BYTES(PREFIX, "\201") } },
	{ "no rule id", PBOX_CMD_RULE_DEL, EINVAL, { NAME } },
};

TEST(malformed_requests_are_refused_with_a_reason)
{
	struct link *link = connect_link();
	const struct request *request;
	const struct attr *attr;

	for (request = malformed; request < malformed + ARRAY_SIZE(malformed); request++) {
		struct nlmsghdr *nlh = start(link, link->family, request->cmd, NLM_F_ACK);

		for (attr = request->attrs; attr->type; attr++)
			mnl_attr_put(nlh, attr->type, attr->len, attr->data);
		EXPECT_EQ(request->err, ask(link))
			TH_LOG("%s: %s", request->what, link->why);
		/* Generic netlink itself refuses unknown commands, with no text. */
		EXPECT_TRUE(link->why[0] || request->err == EOPNOTSUPP)
			TH_LOG("%s", request->what);
	}
}

TEST(a_message_that_is_cut_short_is_refused)
{
	struct link *link = connect_link();
	struct nlmsghdr *nlh = start(link, link->family, PBOX_CMD_SANDBOX_GET, 0);

	mnl_attr_put_strz(nlh, PBOX_A_SANDBOX, "a-name-that-is-cut");
	nlh->nlmsg_len -= 8;
	EXPECT_EQ(EINVAL, ask(link));

	start(link, link->family, PBOX_CMD_SANDBOX_GET, 0)->nlmsg_len = MNL_NLMSG_HDRLEN;
	EXPECT_EQ(EINVAL, ask(link));
}

/* How many of the commands, as requests and as dumps, are refused with EPERM. */
static int count_refusals(struct link *link)
{
	static const uint8_t dumps[] = { PBOX_CMD_SANDBOX_GET, PBOX_CMD_HOLD_GET, PBOX_CMD_RULE_GET };
	unsigned int i, count = 0;

	for (i = PBOX_CMD_SANDBOX_NEW; i <= PBOX_CMD_RULE_DEL; i++) {
		start(link, link->family, i, NLM_F_ACK);
		count += ask(link) == EPERM;
	}
	for (i = 0; i < ARRAY_SIZE(dumps); i++) {
		start(link, link->family, dumps[i], NLM_F_DUMP);
		count += ask(link) == EPERM;
	}
	return count;
}

#define EVERY_COMMAND	(PBOX_CMD_RULE_DEL + 3)

TEST(root_is_refused_nothing)
{
	EXPECT_EQ(0, count_refusals(connect_link()));
}

TEST(another_user_is_refused_everything)
{
	ASSERT_EQ(0, setuid(7));
	EXPECT_EQ(EVERY_COMMAND, count_refusals(connect_link()));
}

TEST(root_of_a_user_namespace_is_refused_everything)
{
	struct link *link = connect_link();

	ASSERT_EQ(0, unshare(CLONE_NEWUSER));
	EXPECT_EQ(EVERY_COMMAND, count_refusals(link));
}

TEST(a_sandboxed_task_is_refused_everything_on_the_host_s_socket)
{
	struct link *link = connect_link();
	struct box box;
	pid_t pid;

	ASSERT_EQ(0, box_start(&box));
	pid = fork();
	if (!pid)
		_exit(box_join(&box) ? 0 : count_refusals(link));
	EXPECT_EQ(EVERY_COMMAND, box_wait(pid));
	EXPECT_EQ(0, box_destroy(&box));
}

TEST_HARNESS_MAIN
