/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Netlink
 *
 * netlink.c has the family, every policy and the permission check.  netlink_sandbox.c
 * handles the requests on sandboxes, netlink_role.c those on roles, and net/netlink.c
 * those on holds and rules.  They parse and reply, and decide nothing.  Requests run
 * in parallel.
 */
#ifndef _PBOX_NETLINK_H
#define _PBOX_NETLINK_H

#include <net/genetlink.h>

#include "../uapi/pbox.h"

struct pbox_role_config;
struct pbox_sandbox;

extern struct genl_family pbox_family;

/* A reference to the sandbox that @name names, or an ERR_PTR() with @extack set. */
struct pbox_sandbox *pbox_nl_sandbox(const struct nlattr *name, struct netlink_ext_ack *extack);

int pbox_nl_sandbox_new(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_sandbox_del(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_sandbox_get(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_sandbox_dump(struct sk_buff *skb, struct netlink_callback *cb);
int pbox_nl_pause(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_listen(struct sk_buff *skb, struct genl_info *info);

/* Reads NS_FD and MOUNT.  The caller frees @config->mounts, even after a failure. */
int pbox_nl_parse_role(struct genl_info *info, struct pbox_role_config *config);
int pbox_nl_role_reserve(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_role_start(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_role_end(struct sk_buff *skb, struct genl_info *info);

int pbox_nl_hold_get(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_hold_dump(struct sk_buff *skb, struct netlink_callback *cb);
int pbox_nl_hold_read(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_verdict(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_request(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_hold_cancel(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_rule_add(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_rule_del(struct sk_buff *skb, struct genl_info *info);
int pbox_nl_rule_dump(struct sk_buff *skb, struct netlink_callback *cb);

int pbox_netlink_init(void);
void pbox_netlink_exit(void);

#endif /* _PBOX_NETLINK_H */
