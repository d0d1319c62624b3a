/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Messages
 *
 * Holds and rules as netlink attributes, and the events that carry them.
 */
#ifndef _PBOX_NET_MESSAGE_H
#define _PBOX_NET_MESSAGE_H

#include "request.h"

/* Room for a rule or a hold less its strings, with SANDBOX and a decision. */
#define PBOX_RECORD_SIZE	(256 + PBOX_NAME_SIZE + PBOX_OPERATOR_SIZE)
#define PBOX_RULE_SIZE		(PBOX_RECORD_SIZE + PBOX_HOST_SIZE)

static inline size_t pbox_record_size(const struct pbox_origin *origin)
{
	return PBOX_RECORD_SIZE + strlen(origin->exe);
}

size_t pbox_hold_size(const struct pbox_hold *hold);

/* These leave out SANDBOX, which an event has already. */
int pbox_put_answer(struct sk_buff *skb, const struct pbox_answer *answer);
int pbox_put_hold(struct sk_buff *skb, const struct pbox_hold *hold);
int pbox_put_rule(struct sk_buff *skb, const struct pbox_rule *rule);

/* How much of the payload goes in the chunk at @offset. */
static inline u32 pbox_chunk_size(const struct pbox_hold *hold, u32 offset)
{
	return min_t(u32, hold->length - offset, PBOX_CHUNK_MAX);
}

/* These may sleep.  The queue lock keeps the events of holds and rules in order. */
void pbox_report_held(const struct pbox_hold *hold);
void pbox_report_settled(const struct pbox_hold *hold, const struct pbox_decision *decision);
void pbox_report_rule(struct pbox_net *net, enum pbox_cmd event, const struct pbox_rule *rule,
		      const struct pbox_operator *by);
/* For a send of the current task.  Waits for the owner to read its events. */
int pbox_report_ruled(struct pbox_net *net, u64 rule_id, enum pbox_action action,
		      const struct pbox_dest *dest);

#endif /* _PBOX_NET_MESSAGE_H */
