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

struct pbox_rule *pbox_rules_find(const struct pbox_rules *rules, const struct pbox_rule *like,
				  enum pbox_action action)
{
	struct pbox_rule *rule;

	for_each_rule(rule, rules)
		if (rule->action == action && pbox_dest_equal(&rule->dest, &like->dest) &&
		    !strcmp(rule->host, like->host))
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

static bool service_matches(const struct pbox_dest *pattern, const struct pbox_dest *dest)
{
	return (!pattern->port || pattern->port == dest->port) &&
	       (!pattern->proto || pattern->proto == dest->proto);
}

bool pbox_dest_matches(const struct pbox_dest *pattern, const struct pbox_dest *dest)
{
	if (!service_matches(pattern, dest))
		return false;
	/* [::]/0 is all of IPv6, and none of IPv4. */
	if (pattern->prefix < MAPPED_PREFIX && ipv6_addr_v4mapped(&dest->addr))
		return false;
	return ipv6_prefix_equal(&pattern->addr, &dest->addr, pattern->prefix);
}

bool pbox_host_valid(const char *host, bool pattern)
{
	size_t label;

	if (pattern && str_has_prefix(host, "*."))
		host += 2;
	for (;; host += label + 1) {
		label = strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789_-");
		if (!label || host[label] != '.')
			return label && !host[label];
	}
}

/* @fit says how closely the rule's address or name matches. */
static unsigned int rank(const struct pbox_rule *rule, unsigned int fit)
{
	return fit << 4 | !!rule->dest.port << 3 | !!rule->dest.proto << 2 |
	       (PBOX_ACTION_ALLOW - rule->action);
}

static const struct pbox_rule *best_match(const struct pbox_rules *rules,
					  const struct pbox_dest *dest)
{
	const struct pbox_rule *rule, *best = NULL;

	for_each_rule(rule, rules)
		if (!*rule->host && pbox_dest_matches(&rule->dest, dest) &&
		    (!best || rank(rule, rule->dest.prefix) > rank(best, best->dest.prefix)))
			best = rule;
	return best;
}

static const struct pbox_rule *unless_hold(const struct pbox_rule *rule)
{
	return rule && rule->action != PBOX_ACTION_HOLD ? rule : NULL;
}

const struct pbox_rule *pbox_rules_decide(const struct pbox_rules *rules,
					  const struct pbox_rules *verdicts,
					  const struct pbox_dest *dest)
{
	const struct pbox_rule *rule = best_match(rules, dest);

	if (verdicts && (!rule || rule->action != PBOX_ACTION_DENY))
		rule = best_match(verdicts, dest) ?: rule;
	return unless_hold(rule);
}

/* For all of IPv4, or all of IPv6. */
static bool is_blanket(const struct pbox_rule *rule)
{
	const struct pbox_dest *dest = &rule->dest;

	return !*rule->host && dest->prefix == (ipv6_addr_v4mapped(&dest->addr) ? MAPPED_PREFIX : 0);
}

/* More for a closer match, and 0 for none. */
static unsigned int name_fit(const struct pbox_rule *rule, const char *host)
{
	size_t length, suffix;

	if (!*rule->host)
		return is_blanket(rule);
	if (*rule->host != '*')
		return strcmp(rule->host, host) ? 0 : PBOX_HOST_SIZE;
	length = strlen(host);
	suffix = strlen(rule->host + 1);
	return length > suffix && !strcmp(host + length - suffix, rule->host + 1) ? suffix : 0;
}

static const struct pbox_rule *best_for_name(const struct pbox_rules *rules,
					     const struct pbox_target *target)
{
	const struct pbox_rule *rule, *best = NULL;
	unsigned int fit, highest = 0;

	for_each_rule(rule, rules) {
		fit = service_matches(&rule->dest, &target->dest) ? name_fit(rule, target->host) : 0;
		if (fit && rank(rule, fit) > highest) {
			highest = rank(rule, fit);
			best = rule;
		}
	}
	return best;
}

const struct pbox_rule *pbox_rules_decide_request(const struct pbox_rules *rules,
						  const struct pbox_target *target)
{
	static const struct pbox_rule unopposed = { .action = PBOX_ACTION_ALLOW };
	const struct pbox_rule *name = *target->host ? best_for_name(rules, target) : NULL;
	const struct pbox_rule *addr;

	if (!target->dest.prefix || (name && name->action == PBOX_ACTION_DENY))
		return unless_hold(name);

	addr = best_match(rules, &target->dest);
	if (addr && addr->action == PBOX_ACTION_ALLOW && addr->dest.prefix < target->guard)
		return NULL;
	if (target->guard || !*target->host || (addr && !is_blanket(addr)))
		return unless_hold(addr);
	/* The blanket rule that spoke for the name may be the other family's. */
	if (addr && name && is_blanket(name) && addr->action != name->action)
		return unless_hold(addr);
	return unless_hold(name) ?: &unopposed;
}
