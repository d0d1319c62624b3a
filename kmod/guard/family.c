// SPDX-License-Identifier: GPL-2.0
/*
 * Attempts on the module's netlink family.  In a sandbox's network namespace,
 * generic netlink denies that the family exists, so it never hears of them.
 */
#include "../netlink.h"
#include "internal.h"

static bool names_family(const struct nlattr *attr)
{
	return nla_type(attr) == CTRL_ATTR_FAMILY_NAME && nla_len(attr) >= sizeof(PBOX_GENL_NAME) &&
	       !memcmp(nla_data(attr), PBOX_GENL_NAME, sizeof(PBOX_GENL_NAME));
}

PBOX_CHECK(3, int, genl_rcv_msg, struct sk_buff *, skb, struct nlmsghdr *, header,
	   struct netlink_ext_ack *, extack)
{
	const struct nlattr *attr;
	int left;

	/* From the host's namespace, the family refuses it and gives the reason. */
	if (header->nlmsg_type == pbox_family.id) {
		pbox_guard_report(sb, PBOX_GUARD_NETLINK, NULL, 0);
		return 0;
	}
	if (header->nlmsg_type != GENL_ID_CTRL)
		return 0;

	nlmsg_for_each_attr(attr, header, GENL_HDRLEN, left) {
		if (names_family(attr)) {
			pbox_guard_report(sb, PBOX_GUARD_NETLINK, NULL, 0);
			return -ENOENT;
		}
	}
	return 0;
}

static struct pbox_hook hooks[] = {
	PBOX_CHECKED(genl_rcv_msg),
};

int __init pbox_guard_family_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
