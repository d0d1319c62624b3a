/* SPDX-License-Identifier: GPL-2.0 */
/* A sandbox cannot rearrange a network, nor have the host send for it. */
#ifndef _PBOX_NET_ADMIN_H
#define _PBOX_NET_ADMIN_H

#include <linux/types.h>

/* Whether a sandbox may make a netlink socket of @protocol. */
bool pbox_is_netlink_offered(int protocol);

int pbox_admin_init(void);

#endif /* _PBOX_NET_ADMIN_H */
