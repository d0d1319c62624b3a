// SPDX-License-Identifier: GPL-2.0
#include <linux/genetlink.h>
#include <string.h>
#include <sys/param.h>

#include "client.h"
#include "fuzz.h"
#include "util.h"

#define HEADERS		(NLMSG_HDRLEN + GENL_HDRLEN)

/* One attribute of a request, and the nest that it is in, if any. */
struct target {
	struct dice *dice;
	struct nlmsghdr *msg;
	struct nlattr *attr, *nest;
	unsigned int nr_fds;
};

static char *end_of(struct nlmsghdr *msg)
{
	return (char *)msg + msg->nlmsg_len;
}

/* Among those that still parse. */
static struct nlattr *pick_attr(struct dice *dice, void *start, int left)
{
	struct nlattr *attr = start, *chosen = NULL;
	unsigned int seen = 0;

	for (; mnl_attr_ok(attr, left); attr = mnl_attr_next(attr)) {
		if (one_in(dice, ++seen))
			chosen = attr;
		left -= NLA_ALIGN(attr->nla_len);
	}
	return chosen;
}

/* Makes the attribute take up @size bytes, and moves what follows it. */
static bool make_room(struct target *t, size_t size)
{
	char *next = (char *)mnl_attr_next(t->attr);
	long growth = (long)NLA_ALIGN(size) - NLA_ALIGN(t->attr->nla_len);

	if (next > end_of(t->msg) || t->msg->nlmsg_len + growth > FUZZ_REQUEST_MAX - NLA_ALIGNTO)
		return false;
	memmove(next + growth, next, end_of(t->msg) - next);
	t->msg->nlmsg_len += growth;
	if (t->nest)
		t->nest->nla_len += growth;
	return true;
}

static void drop(struct target *t)
{
	make_room(t, 0);
}

static void repeat(struct target *t)
{
	static const unsigned int counts[] = { 2, 2, 3, 8, PBOX_MOUNTS_MAX, PBOX_MOUNTS_MAX + 1 };
	size_t size = NLA_ALIGN(t->attr->nla_len), count = PICK(t->dice, counts);

	if (make_room(t, count * size))
		while (--count)
			memcpy((char *)t->attr + count * size, t->attr, size);
}

/* A string stays one, mostly. */
static void resize(struct target *t)
{
	static const unsigned int sizes[] = {
		0, 1, 2, 3, 4, 7, 8, 9, 15, 17, PBOX_NAME_SIZE - 1, PBOX_NAME_SIZE,
		PBOX_NAME_SIZE + 1, PBOX_PATH_SIZE, PBOX_PATH_SIZE + 1, PBOX_METHOD_SIZE,
		PBOX_METHOD_SIZE + 1, PBOX_HOST_SIZE, PBOX_HOST_SIZE + 1, PBOX_URL_SIZE,
		PBOX_URL_SIZE + 1,
	};
	size_t old = mnl_attr_get_payload_len(t->attr), size = PICK(t->dice, sizes);
	char *payload = mnl_attr_get_payload(t->attr);

	if (!make_room(t, NLA_HDRLEN + size))
		return;
	t->attr->nla_len = NLA_HDRLEN + size;
	if (old && old < size)
		memset(payload + old - 1, 'a', size - old + 1);
	if (size && !one_in(t->dice, 4))
		payload[size - 1] = 0;
}

static void misstate_length(struct target *t)
{
	t->attr->nla_len = one_in(t->dice, 2) ? t->attr->nla_len + roll(t->dice, 17) - 8 :
						dice_next(t->dice);
}

static void change_type(struct target *t)
{
	if (one_in(t->dice, 4))
		t->attr->nla_type ^= one_in(t->dice, 2) ? NLA_F_NESTED : NLA_F_NET_BYTEORDER;
	else
		t->attr->nla_type = roll(t->dice, __PBOX_A_COUNT + 2);
}

static void wrap_in_nest(struct target *t)
{
	size_t size = NLA_ALIGN(t->attr->nla_len);

	if (!make_room(t, NLA_HDRLEN + size))
		return;
	memmove(mnl_attr_get_payload(t->attr), t->attr, size);
	*t->attr = (struct nlattr){ NLA_HDRLEN + size, PBOX_A_MOUNT | NLA_F_NESTED };
}

static void change_value(struct target *t)
{
	static const uint64_t limits[] = {
		0, 2, 128, UINT16_MAX, INT32_MAX, UINT32_MAX, INT64_MAX, PBOX_RESOLUTION_MIN_NS,
		PBOX_RESOLUTION_MAX_NS, PBOX_CLOCK_START_MAX_NS, PBOX_HOLD_TIMEOUT_MAX_NS,
	};
	size_t size = mnl_attr_get_payload_len(t->attr);
	uint64_t value = PICK(t->dice, limits) + roll(t->dice, 3) - 1;
	int type = mnl_attr_get_type(t->attr);

	if ((type == PBOX_A_CGROUP_FD || type == PBOX_A_NS_FD || type == PBOX_A_MOUNT_FD ||
	     type == PBOX_A_PAYLOAD_FD) && !one_in(t->dice, 4))
		value = roll(t->dice, t->nr_fds);
	memcpy(mnl_attr_get_payload(t->attr), &value, MIN(size, sizeof(value)));
}

static void flip_bit(struct target *t)
{
	((char *)t->attr)[roll(t->dice, t->attr->nla_len)] ^= 1 << roll(t->dice, 8);
}

static void mutate_headers(struct dice *dice, struct nlmsghdr *msg)
{
	struct genlmsghdr *genl = mnl_nlmsg_get_payload(msg);

	switch (roll(dice, 5)) {
	case 0:
		genl->cmd = roll(dice, __PBOX_CMD_COUNT + 2);
		break;
	case 1:
		genl->version = dice_next(dice);
		genl->reserved = roll(dice, 2);
		break;
	case 2:
		msg->nlmsg_flags ^= NLM_F_DUMP;
		break;
	case 3:
		msg->nlmsg_flags = dice_next(dice) | NLM_F_REQUEST | NLM_F_ACK;
		break;
	default:
		msg->nlmsg_len -= roll(dice, msg->nlmsg_len - NLMSG_HDRLEN + 1);
	}
}

void fuzz_mutate(struct dice *dice, struct nlmsghdr *msg, unsigned int nr_fds)
{
	static void (*const mutations[])(struct target *) = {
		drop, drop, repeat, resize, misstate_length, change_type, wrap_in_nest,
		change_value, change_value, change_value, change_value, flip_bit,
	};
	struct target t = { .dice = dice, .msg = msg, .nr_fds = nr_fds };
	struct nlattr *inner = NULL;

	t.attr = pick_attr(dice, (char *)msg + HEADERS, (int)msg->nlmsg_len - (int)HEADERS);
	if (!t.attr || one_in(dice, 6)) {
		mutate_headers(dice, msg);
		return;
	}
	if (t.attr->nla_type & NLA_F_NESTED && !one_in(dice, 4))
		inner = pick_attr(dice, mnl_attr_get_payload(t.attr),
				  mnl_attr_get_payload_len(t.attr));
	if (inner) {
		t.nest = t.attr;
		t.attr = inner;
	}
	PICK(dice, mutations)(&t);
}
