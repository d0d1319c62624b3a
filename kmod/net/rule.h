/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Rules
 *
 * A rule is a standing verdict.  A sandbox has one set of them.  Each sender has
 * another, where verdicts of flow scope are kept as rules with no id.
 */
#ifndef _PBOX_NET_RULE_H
#define _PBOX_NET_RULE_H

#include <linux/list.h>

#include "../event.h"
#include "dest.h"

/**
 * struct pbox_rule - a standing verdict; fixed once it is in a set
 * @node: in its set, oldest first
 * @dest: what it matches
 * @action: what it says
 * @id: unique in the sandbox, or 0 for a verdict of flow scope
 * @by: who made it
 * @rcu: frees it
 * @host: unless it is empty, the names that it matches in the place of addresses
 */
struct pbox_rule {
	struct list_head node;
	struct pbox_dest dest;
	enum pbox_action action;
	u64 id;
	struct pbox_operator by;
	struct rcu_head rcu;
	char host[PBOX_HOST_SIZE];
};

/**
 * struct pbox_rules - a set; the sandbox's queue lock to change, that or RCU to read
 * @list: its rules
 * @count: how many
 */
struct pbox_rules {
	struct list_head list;
	unsigned int count;
};

void pbox_rules_init(struct pbox_rules *rules);
void pbox_rules_clear(struct pbox_rules *rules);
/* Adds a copy of @rule.  Returns that, or an ERR_PTR(). */
struct pbox_rule *pbox_rules_add(struct pbox_rules *rules, const struct pbox_rule *rule);
void pbox_rules_remove(struct pbox_rules *rules, struct pbox_rule *rule);
/* The rule with @action that matches just what @like does. */
struct pbox_rule *pbox_rules_find(const struct pbox_rules *rules, const struct pbox_rule *like,
				  enum pbox_action action);
/* The first rule with at least @id. */
struct pbox_rule *pbox_rules_next(const struct pbox_rules *rules, u64 id);

/*
 * The rule that decides @dest, or NULL if it is to be held.  A denial by the
 * sandbox's @rules comes first, then the sender's @verdicts, which may be NULL.
 */
const struct pbox_rule *pbox_rules_decide(const struct pbox_rules *rules,
					  const struct pbox_rules *verdicts,
					  const struct pbox_dest *dest);
/*
 * The same for a request, under the queue lock.  A name with an address has been
 * allowed already; if no rule has more to say, that gives a rule with no id.
 */
const struct pbox_rule *pbox_rules_decide_request(const struct pbox_rules *rules,
						  const struct pbox_target *target);

#endif /* _PBOX_NET_RULE_H */
