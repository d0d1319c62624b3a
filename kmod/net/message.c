// SPDX-License-Identifier: GPL-2.0
/* Holds and rules as netlink attributes and events. */
#include <linux/slab.h>
#include <net/netlink.h>

#include "message.h"

static int put_u64(struct sk_buff *skb, enum pbox_attr type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, PBOX_A_PAD);
}

static int put_dest(struct sk_buff *skb, const struct pbox_dest *dest)
{
	return nla_put_u8(skb, PBOX_A_PROTO, dest->proto) ?:
	       nla_put_in6_addr(skb, PBOX_A_ADDR, &dest->addr) ?:
	       nla_put_u16(skb, PBOX_A_PORT, dest->port);
}

static int put_origin(struct sk_buff *skb, const struct pbox_origin *origin)
{
	return nla_put_u32(skb, PBOX_A_PID, origin->pid) ?:
	       pbox_put_role(skb, origin->role) ?:
	       nla_put_string(skb, PBOX_A_EXE, origin->exe);
}

static int put_host(struct sk_buff *skb, const char *host)
{
	return *host ? nla_put_string(skb, PBOX_A_HOST, host) : 0;
}

static int put_request(struct sk_buff *skb, const struct pbox_request *request)
{
	return nla_put_u8(skb, PBOX_A_PREFIX, request->target.dest.prefix) ?:
	       put_host(skb, request->target.host) ?:
	       nla_put_string(skb, PBOX_A_METHOD, request->method) ?:
	       nla_put_string(skb, PBOX_A_URL, request->url) ?:
	       (request->truncated ? nla_put_flag(skb, PBOX_A_TRUNCATED) : 0);
}

size_t pbox_hold_size(const struct pbox_hold *hold)
{
	size_t size = pbox_record_size(&hold->origin);

	if (hold->request)
		size += nla_total_size(sizeof(u8)) + nla_total_size(PBOX_HOST_SIZE) +
			nla_total_size(PBOX_METHOD_SIZE) +
			nla_total_size(strlen(hold->request->url) + 1) + nla_total_size(0);
	return size;
}

int pbox_put_answer(struct sk_buff *skb, const struct pbox_answer *answer)
{
	return nla_put_u8(skb, PBOX_A_ACTION, answer->action) ?:
	       (answer->rule_id ? put_u64(skb, PBOX_A_RULE_ID, answer->rule_id) : 0) ?:
	       (answer->hold ? put_u64(skb, PBOX_A_HOLD_ID, answer->hold->id) : 0) ?:
	       (answer->origin.pid ? put_origin(skb, &answer->origin) : 0);
}

int pbox_put_hold(struct sk_buff *skb, const struct pbox_hold *hold)
{
	return put_u64(skb, PBOX_A_HOLD_ID, hold->id) ?:
	       nla_put_u8(skb, PBOX_A_HOLD_KIND, hold->kind) ?:
	       put_dest(skb, &hold->dest) ?:
	       nla_put_u32(skb, PBOX_A_LENGTH, hold->length) ?:
	       put_origin(skb, &hold->origin) ?:
	       put_u64(skb, PBOX_A_TIME, hold->time) ?:
	       put_u64(skb, PBOX_A_DEADLINE, hold->time + hold->net->config.hold_timeout) ?:
	       (hold->request ? put_request(skb, hold->request) : 0);
}

int pbox_put_rule(struct sk_buff *skb, const struct pbox_rule *rule)
{
	return put_u64(skb, PBOX_A_RULE_ID, rule->id) ?:
	       nla_put_u8(skb, PBOX_A_ACTION, rule->action) ?:
	       put_dest(skb, &rule->dest) ?:
	       nla_put_u8(skb, PBOX_A_PREFIX, rule->dest.prefix) ?:
	       put_host(skb, rule->host);
}

static void report_chunk(const struct pbox_hold *hold, u32 offset)
{
	struct pbox_sandbox *sb = hold->net->sb;
	u32 size = pbox_chunk_size(hold, offset);
	struct sk_buff *skb;
	int err;

	skb = pbox_event_new(sb, PBOX_EVENT_PAYLOAD, PBOX_RECORD_SIZE + size, GFP_KERNEL);
	if (!skb)
		return;
	err = put_u64(skb, PBOX_A_HOLD_ID, hold->id) ?:
	      nla_put_u32(skb, PBOX_A_OFFSET, offset) ?:
	      nla_put(skb, PBOX_A_DATA, size, hold->payload + offset);
	pbox_event_send(sb, skb, err);
}

/* An owner learns the fate of a request in no other way. */
static void send_hold_event(const struct pbox_hold *hold, struct sk_buff *skb, int err)
{
	if (hold->request)
		pbox_event_send_urgent(hold->net->sb, skb, err);
	else
		pbox_event_send(hold->net->sb, skb, err);
}

void pbox_report_held(const struct pbox_hold *hold)
{
	struct pbox_sandbox *sb = hold->net->sb;
	struct sk_buff *skb;
	u32 offset;

	skb = pbox_event_new(sb, PBOX_EVENT_HELD, pbox_hold_size(hold), GFP_KERNEL);
	if (skb)
		send_hold_event(hold, skb, pbox_put_hold(skb, hold));
	if (hold->request)
		return;
	for (offset = 0; offset < hold->length; offset += PBOX_CHUNK_MAX)
		report_chunk(hold, offset);
}

void pbox_report_settled(const struct pbox_hold *hold, const struct pbox_decision *decision)
{
	struct pbox_sandbox *sb = hold->net->sb;
	struct sk_buff *skb;
	int err;

	skb = pbox_event_new(sb, PBOX_EVENT_SETTLED, pbox_hold_size(hold), GFP_KERNEL);
	if (!skb)
		return;
	err = pbox_put_hold(skb, hold) ?:
	      nla_put_u8(skb, PBOX_A_OUTCOME, decision->outcome) ?:
	      nla_put_u8(skb, PBOX_A_SCOPE, decision->scope);
	if (!err && decision->rule_id)
		err = put_u64(skb, PBOX_A_RULE_ID, decision->rule_id);
	if (!err && decision->by)
		err = pbox_put_operator(skb, decision->by);
	send_hold_event(hold, skb, err);
}

void pbox_report_rule(struct pbox_net *net, enum pbox_cmd event, const struct pbox_rule *rule,
		      const struct pbox_operator *by)
{
	struct sk_buff *skb = pbox_event_new(net->sb, event, PBOX_RULE_SIZE, GFP_KERNEL);

	if (!skb)
		return;
	pbox_event_send(net->sb, skb, pbox_put_rule(skb, rule) ?: pbox_put_operator(skb, by));
}

static int put_decider(struct sk_buff *skb, const struct pbox_net *net, u64 rule_id)
{
	if (rule_id == PBOX_RULE_PRIVATE)
		return nla_put_u32(skb, PBOX_A_PRIVATE_LINK, net->config.private_link);
	return rule_id == PBOX_RULE_UNRECORDED ? 0 : put_u64(skb, PBOX_A_RULE_ID, rule_id);
}

int pbox_report_ruled(struct pbox_net *net, u64 rule_id, enum pbox_action action,
		      const struct pbox_dest *dest)
{
	struct pbox_origin origin;
	struct sk_buff *skb;
	int err;

	err = pbox_event_throttle(net->sb) ?: pbox_origin_current(net->sb, &origin);
	if (err)
		return err;
	skb = pbox_event_new(net->sb, PBOX_EVENT_RULED, pbox_record_size(&origin), GFP_KERNEL);
	if (skb) {
		err = put_decider(skb, net, rule_id) ?:
		      nla_put_u8(skb, PBOX_A_ACTION, action) ?:
		      put_dest(skb, dest) ?:
		      put_origin(skb, &origin);
		pbox_event_send(net->sb, skb, err);
	}
	kfree(origin.exe);
	return 0;
}
