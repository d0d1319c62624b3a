// SPDX-License-Identifier: GPL-2.0
/* A sandbox's network settings. */
#include <linux/slab.h>

#include "../netlink.h"
#include "../sandbox.h"

struct pbox_net {
	struct pbox_net_config config;
};

struct pbox_net *pbox_net_create(struct pbox_sandbox *sb, const struct pbox_net_config *config)
{
	return kmemdup(config, sizeof(*config), GFP_KERNEL) ?: ERR_PTR(-ENOMEM);
}

void pbox_net_stop(struct pbox_net *net) { }
void pbox_net_release(struct pbox_net *net) { }
void pbox_net_free(struct pbox_net *net) { kfree(net); }
const struct pbox_net_config *pbox_net_config(const struct pbox_net *net) { return &net->config; }
int pbox_net_init(void) { return 0; }
void pbox_net_exit(void) { }
int pbox_nl_hold_get(struct sk_buff *skb, struct genl_info *info) { return -EOPNOTSUPP; }
int pbox_nl_hold_dump(struct sk_buff *skb, struct netlink_callback *cb) { return -EOPNOTSUPP; }
int pbox_nl_hold_read(struct sk_buff *skb, struct genl_info *info) { return -EOPNOTSUPP; }
int pbox_nl_verdict(struct sk_buff *skb, struct genl_info *info) { return -EOPNOTSUPP; }
int pbox_nl_rule_add(struct sk_buff *skb, struct genl_info *info) { return -EOPNOTSUPP; }
int pbox_nl_rule_del(struct sk_buff *skb, struct genl_info *info) { return -EOPNOTSUPP; }
int pbox_nl_rule_dump(struct sk_buff *skb, struct netlink_callback *cb) { return -EOPNOTSUPP; }
