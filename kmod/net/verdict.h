/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Verdicts
 *
 * What an operator, the current task, does to holds and rules.  Failures set
 * @extack.
 */
#ifndef _PBOX_NET_VERDICT_H
#define _PBOX_NET_VERDICT_H

#include "hold.h"

/* -ENOENT, with @extack left alone, if @hold is settled. */
int pbox_verdict(struct pbox_hold *hold, enum pbox_action action, enum pbox_scope scope,
		 struct netlink_ext_ack *extack);
/* Takes the destination, host and action of @rule, and sets its id. */
int pbox_rule_add(struct pbox_net *net, struct pbox_rule *rule, struct netlink_ext_ack *extack);
int pbox_rule_del(struct pbox_net *net, u64 id, struct netlink_ext_ack *extack);

#endif /* _PBOX_NET_VERDICT_H */
