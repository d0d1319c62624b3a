// SPDX-License-Identifier: GPL-2.0
/* Sets of rules, and which rule decides a destination. */
#include <linux/rculist.h>
#include <linux/slab.h>
#include <net/ipv6.h>

#include "rule.h"

#define MAPPED_PREFIX	96

/* Readers have RCU or the queue lock, which a set does not know. */
#define for_each_rule(rule, rules)	list_for_each_entry_lockless(rule, &(rules)->list, node)

void pbox_rules_init(struct pbox_rules *rules)
{
	INIT_LIST_HEAD(&rules->list);
	rules->count = 0;
}

struct pbox_rule *pbox_rules_add(struct pbox_rules *rules, const struct pbox_rule *rule)
{
	struct pbox_rule *copy = kmemdup(rule, sizeof(*rule), GFP_KERNEL);

	if (!copy)
		return ERR_PTR(-ENOMEM);
	list_add_tail_rcu(&copy->node, &rules->list);
	rules->count++;
	return copy;
}

void pbox_rules_remove(struct pbox_rules *rules, struct pbox_rule *rule)
{
	list_del_rcu(&rule->node);
	rules->count--;
	kfree_rcu(rule, rcu);
}

void pbox_rules_clear(struct pbox_rules *rules)
{
	struct pbox_rule *rule, *next;

	list_for_each_entry_safe(rule, next, &rules->list, node)
		pbox_rules_remove(rules, rule);
}

struct pbox_rule *pbox_rules_find(const struct pbox_rules *rules, const struct pbox_dest *dest,
				  enum pbox_action action)
{
	struct pbox_rule *rule;

	for_each_rule(rule, rules)
		if (rule->action == action && pbox_dest_equal(&rule->dest, dest))
			return rule;
	return NULL;
}

struct pbox_rule *pbox_rules_next(const struct pbox_rules *rules, u64 id)
{
	struct pbox_rule *rule;

	for_each_rule(rule, rules)
		if (rule->id >= id)
			return rule;
	return NULL;
}

bool pbox_dest_matches(const struct pbox_dest *pattern, const struct pbox_dest *dest)
{
	if (pattern->port && pattern->port != dest->port)
		return false;
	if (pattern->proto && pattern->proto != dest->proto)
		return false;
	/* [::]/0 is all of IPv6, and none of IPv4. */
	if (pattern->prefix < MAPPED_PREFIX && ipv6_addr_v4mapped(&dest->addr))
		return false;
	return ipv6_prefix_equal(&pattern->addr, &dest->addr, pattern->prefix);
}

static unsigned int rank(const struct pbox_rule *rule)
{
	return rule->dest.prefix << 4 | !!rule->dest.port << 3 | !!rule->dest.proto << 2 |
	       (PBOX_ACTION_ALLOW - rule->action);
}

static const struct pbox_rule *best_match(const struct pbox_rules *rules,
					  const struct pbox_dest *dest)
{
	const struct pbox_rule *rule, *best = NULL;

	for_each_rule(rule, rules)
		if (pbox_dest_matches(&rule->dest, dest) && (!best || rank(rule) > rank(best)))
			best = rule;
	return best;
}

const struct pbox_rule *pbox_rules_decide(const struct pbox_rules *rules,
					  const struct pbox_rules *verdicts,
					  const struct pbox_dest *dest)
{
	const struct pbox_rule *rule = best_match(rules, dest);

	if (verdicts && (!rule || rule->action != PBOX_ACTION_DENY))
		rule = best_match(verdicts, dest) ?: rule;
	return rule && rule->action != PBOX_ACTION_HOLD ? rule : NULL;
}
