// SPDX-License-Identifier: GPL-2.0
/* Requests on holds and rules. */
#include "../compat.h"
#include "../netlink.h"
#include "message.h"
#include "verdict.h"

/* Where a dump goes on, in its netlink_callback's args. */
enum { NEXT_ID, NEXT_SANDBOX_ID };

static int hold_gone(struct genl_info *info)
{
	NL_SET_ERR_MSG_ATTR(info->extack, info->attrs[PBOX_A_HOLD_ID], "no such hold is waiting");
	return -ENOENT;
}

static struct pbox_hold *requested_hold(struct genl_info *info)
{
	return pbox_hold_find(nla_get_u64(info->attrs[PBOX_A_HOLD_ID]));
}

static struct sk_buff *reply_new(struct genl_info *info, size_t size)
{
	struct sk_buff *reply = genlmsg_new(size, GFP_KERNEL);

	if (reply && !genlmsg_put_reply(reply, info, &pbox_family, 0, info->genlhdr->cmd)) {
		nlmsg_free(reply);
		return NULL;
	}
	return reply;
}

/* Consumes @reply.  @err is the result of filling it. */
static int reply_send(struct genl_info *info, struct sk_buff *reply, int err)
{
	if (err) {
		nlmsg_free(reply);
		return err;
	}
	nlmsg_end(reply, nlmsg_hdr(reply));
	return genlmsg_reply(reply, info);
}

static int put_sandbox(struct sk_buff *skb, const struct pbox_net *net)
{
	return nla_put_string(skb, PBOX_A_SANDBOX, net->sb->name);
}

static void *entry_start(struct sk_buff *skb, struct netlink_callback *cb, enum pbox_cmd cmd)
{
	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, &pbox_family,
			   NLM_F_MULTI, cmd);
}

static int entry_end(struct sk_buff *skb, void *header, int err)
{
	if (err)
		genlmsg_cancel(skb, header);
	else
		genlmsg_end(skb, header);
	return err;
}

/* A reference to the sandbox that a dump names, NULL if it names none, or an ERR_PTR(). */
static struct pbox_sandbox *dumped_sandbox(struct netlink_callback *cb)
{
	const struct nlattr *name = pbox_dump_attrs(cb)[PBOX_A_SANDBOX];

	return name ? pbox_nl_sandbox(name, cb->extack) : NULL;
}

int pbox_nl_hold_get(struct sk_buff *skb, struct genl_info *info)
{
	struct pbox_hold *hold = requested_hold(info);
	struct sk_buff *reply;
	int err = -ENOMEM;

	if (!hold)
		return hold_gone(info);
	reply = reply_new(info, pbox_hold_size(hold));
	if (reply) {
		err = put_sandbox(reply, hold->net) ?: pbox_put_hold(reply, hold);
		err = reply_send(info, reply, err);
	}
	pbox_hold_put(hold);
	return err;
}

static int dump_hold(struct sk_buff *skb, struct netlink_callback *cb,
		     const struct pbox_hold *hold)
{
	void *header = entry_start(skb, cb, PBOX_CMD_HOLD_GET);

	if (!header)
		return -EMSGSIZE;
	return entry_end(skb, header, put_sandbox(skb, hold->net) ?: pbox_put_hold(skb, hold));
}

int pbox_nl_hold_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct pbox_sandbox *sb = dumped_sandbox(cb);
	struct pbox_hold *hold;
	int err = 0;

	if (IS_ERR(sb))
		return PTR_ERR(sb);
	while (!err && (hold = pbox_hold_next(sb ? sb->net : NULL, cb->args[NEXT_ID]))) {
		err = dump_hold(skb, cb, hold);
		if (!err)
			cb->args[NEXT_ID] = hold->id + 1;
		pbox_hold_put(hold);
	}
	pbox_sandbox_put(sb);
	return err && skb->len ? skb->len : err;
}

static int put_chunk(struct sk_buff *skb, const struct pbox_hold *hold, u32 offset, u32 size,
		     struct netlink_ext_ack *extack)
{
	struct nlattr *data;

	if (!hold->request)
		return nla_put(skb, PBOX_A_DATA, size, hold->payload + offset);
	data = nla_reserve(skb, PBOX_A_DATA, size);
	return data ? pbox_request_read(hold, offset, nla_data(data), size, extack) : -EMSGSIZE;
}

int pbox_nl_hold_read(struct sk_buff *skb, struct genl_info *info)
{
	const struct nlattr *attr = info->attrs[PBOX_A_OFFSET];
	struct pbox_hold *hold = requested_hold(info);
	u32 size, offset = attr ? nla_get_u32(attr) : 0;
	struct sk_buff *reply;
	int err = -ENOMEM;

	if (!hold)
		return hold_gone(info);
	offset = min(offset, hold->length);
	size = pbox_chunk_size(hold, offset);
	reply = reply_new(info, nla_total_size(size));
	if (reply) {
		err = put_chunk(reply, hold, offset, size, info->extack);
		err = reply_send(info, reply, err);
	}
	pbox_hold_put(hold);
	return err;
}

int pbox_nl_verdict(struct sk_buff *skb, struct genl_info *info)
{
	enum pbox_action action = nla_get_u8(info->attrs[PBOX_A_ACTION]);
	const struct nlattr *scope = info->attrs[PBOX_A_SCOPE];
	struct pbox_hold *hold;
	int err;

	if (action == PBOX_ACTION_HOLD) {
		NL_SET_ERR_MSG_ATTR(info->extack, info->attrs[PBOX_A_ACTION],
				    "a verdict is allow or deny");
		return -EINVAL;
	}
	hold = requested_hold(info);
	if (!hold)
		return hold_gone(info);
	err = pbox_verdict(hold, action, scope ? nla_get_u8(scope) : PBOX_SCOPE_ONCE,
			   info->extack);
	pbox_hold_put(hold);
	return err == -ENOENT ? hold_gone(info) : err;
}

static int parse_host(struct genl_info *info, char host[PBOX_HOST_SIZE], bool pattern)
{
	const struct nlattr *attr = info->attrs[PBOX_A_HOST];

	if (!attr)
		return 0;
	if (!pbox_host_valid(nla_data(attr), pattern)) {
		NL_SET_ERR_MSG_ATTR(info->extack, attr,
				    "a name is labels of a-z, 0-9, _ and -, with a dot between");
		return -EINVAL;
	}
	strscpy(host, nla_data(attr), PBOX_HOST_SIZE);
	return 0;
}

static int parse_question(struct genl_info *info, struct pbox_question *question)
{
	struct pbox_target *target = &question->target;
	struct nlattr **attrs = info->attrs;

	if (!attrs[PBOX_A_ADDR] && (!attrs[PBOX_A_HOST] || attrs[PBOX_A_PREFIX])) {
		GENL_SET_ERR_MSG(info, "a request needs an address, or a name and no prefix");
		return -EINVAL;
	}
	if (!attrs[PBOX_A_PAYLOAD_FD] != !attrs[PBOX_A_METHOD] ||
	    !attrs[PBOX_A_PAYLOAD_FD] != !attrs[PBOX_A_URL]) {
		GENL_SET_ERR_MSG(info, "a payload, a method and a URL go together");
		return -EINVAL;
	}
	target->dest.proto = IPPROTO_TCP;
	target->dest.port = nla_get_u16(attrs[PBOX_A_PORT]);
	if (attrs[PBOX_A_ADDR]) {
		target->dest.addr = nla_get_in6_addr(attrs[PBOX_A_ADDR]);
		target->dest.prefix = PBOX_PREFIX_ALL;
	}
	target->guard = attrs[PBOX_A_PREFIX] ? nla_get_u8(attrs[PBOX_A_PREFIX]) : 0;
	question->source = attrs[PBOX_A_SOURCE_PORT] ? nla_get_u16(attrs[PBOX_A_SOURCE_PORT]) : 0;
	if (attrs[PBOX_A_PAYLOAD_FD]) {
		question->payload_fd = nla_get_u32(attrs[PBOX_A_PAYLOAD_FD]);
		question->method = nla_data(attrs[PBOX_A_METHOD]);
		question->url = nla_data(attrs[PBOX_A_URL]);
		question->truncated = attrs[PBOX_A_TRUNCATED];
	}
	return parse_host(info, target->host, false);
}

int pbox_nl_request(struct sk_buff *skb, struct genl_info *info)
{
	struct pbox_question question = {};
	struct pbox_answer answer = {};
	struct pbox_sandbox *sb;
	struct sk_buff *reply;
	int err;

	err = parse_question(info, &question);
	if (err)
		return err;
	if (info->attrs[PBOX_A_EXE])
		question.exe = nla_data(info->attrs[PBOX_A_EXE]);
	sb = pbox_nl_sandbox(info->attrs[PBOX_A_SANDBOX], info->extack);
	if (IS_ERR(sb))
		return PTR_ERR(sb);
	err = pbox_request_ask(sb->net, NETLINK_CB(skb).sk, &question, &answer, info->extack);
	if (!err) {
		reply = reply_new(info, pbox_record_size(&answer.origin));
		err = reply ? reply_send(info, reply, pbox_put_answer(reply, &answer)) : -ENOMEM;
	}
	if (answer.hold) {
		/* No operator should be asked about a request that its owner saw fail. */
		if (err)
			pbox_hold_cancel(answer.hold);
		pbox_hold_put(answer.hold);
	}
	kfree(answer.origin.exe);
	pbox_sandbox_put(sb);
	return err;
}

int pbox_nl_hold_cancel(struct sk_buff *skb, struct genl_info *info)
{
	struct pbox_hold *hold = requested_hold(info);
	int err;

	if (!hold)
		return hold_gone(info);
	err = pbox_request_cancel(hold, NETLINK_CB(skb).sk, info->extack);
	pbox_hold_put(hold);
	return err == -ENOENT ? hold_gone(info) : err;
}

static int parse_rule(struct genl_info *info, struct pbox_rule *rule)
{
	struct nlattr **attrs = info->attrs;
	struct pbox_dest *dest = &rule->dest;

	if (!attrs[PBOX_A_HOST]) {
		if (GENL_REQ_ATTR_CHECK(info, PBOX_A_ADDR) ||
		    GENL_REQ_ATTR_CHECK(info, PBOX_A_PREFIX)) {
			GENL_SET_ERR_MSG(info, "a required attribute is missing");
			return -EINVAL;
		}
		dest->addr = nla_get_in6_addr(attrs[PBOX_A_ADDR]);
		dest->prefix = nla_get_u8(attrs[PBOX_A_PREFIX]);
	} else if (attrs[PBOX_A_ADDR] || attrs[PBOX_A_PREFIX]) {
		GENL_SET_ERR_MSG(info, "a rule is for a name or for addresses, not both");
		return -EINVAL;
	}
	rule->action = nla_get_u8(attrs[PBOX_A_ACTION]);
	dest->port = attrs[PBOX_A_PORT] ? nla_get_u16(attrs[PBOX_A_PORT]) : 0;
	dest->proto = attrs[PBOX_A_PROTO] ? nla_get_u8(attrs[PBOX_A_PROTO]) : 0;
	if (dest->proto && dest->proto != IPPROTO_TCP && dest->proto != IPPROTO_UDP) {
		NL_SET_ERR_MSG_ATTR(info->extack, attrs[PBOX_A_PROTO],
				    "a rule is for TCP, UDP or both");
		return -EINVAL;
	}
	return parse_host(info, rule->host, true);
}

int pbox_nl_rule_add(struct sk_buff *skb, struct genl_info *info)
{
	struct pbox_rule rule = {};
	struct pbox_sandbox *sb;
	struct sk_buff *reply;
	int err;

	err = parse_rule(info, &rule);
	if (err)
		return err;
	sb = pbox_nl_sandbox(info->attrs[PBOX_A_SANDBOX], info->extack);
	if (IS_ERR(sb))
		return PTR_ERR(sb);
	reply = reply_new(info, PBOX_RULE_SIZE);
	if (reply) {
		err = pbox_rule_add(sb->net, &rule, info->extack) ?:
		      put_sandbox(reply, sb->net) ?:
		      pbox_put_rule(reply, &rule);
		err = reply_send(info, reply, err);
	} else {
		err = -ENOMEM;
	}
	pbox_sandbox_put(sb);
	return err;
}

int pbox_nl_rule_del(struct sk_buff *skb, struct genl_info *info)
{
	struct pbox_sandbox *sb = pbox_nl_sandbox(info->attrs[PBOX_A_SANDBOX], info->extack);
	int err;

	if (IS_ERR(sb))
		return PTR_ERR(sb);
	err = pbox_rule_del(sb->net, nla_get_u64(info->attrs[PBOX_A_RULE_ID]), info->extack);
	pbox_sandbox_put(sb);
	return err;
}

static int dump_rule(struct sk_buff *skb, struct netlink_callback *cb, const struct pbox_net *net,
		     const struct pbox_rule *rule)
{
	void *header = entry_start(skb, cb, PBOX_CMD_RULE_GET);

	if (!header)
		return -EMSGSIZE;
	return entry_end(skb, header, put_sandbox(skb, net) ?: pbox_put_rule(skb, rule));
}

static int dump_rules(struct sk_buff *skb, struct netlink_callback *cb, struct pbox_sandbox *sb)
{
	struct pbox_net *net = sb->net;
	const struct pbox_rule *rule;
	int err = 0;

	if (cb->args[NEXT_SANDBOX_ID] != sb->id) {
		cb->args[NEXT_SANDBOX_ID] = sb->id;
		cb->args[NEXT_ID] = 0;
	}
	mutex_lock(&net->lock);
	list_for_each_entry(rule, &net->rules.list, node) {
		if (rule->id < cb->args[NEXT_ID])
			continue;
		err = dump_rule(skb, cb, net, rule);
		if (err)
			break;
		cb->args[NEXT_ID] = rule->id + 1;
	}
	mutex_unlock(&net->lock);
	return err;
}

int pbox_nl_rule_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct pbox_sandbox *sb = dumped_sandbox(cb);
	u64 id = cb->args[NEXT_SANDBOX_ID];
	int err = 0;

	if (IS_ERR(sb))
		return PTR_ERR(sb);
	if (sb) {
		err = dump_rules(skb, cb, sb);
		pbox_sandbox_put(sb);
	} else {
		while (!err && (sb = pbox_sandbox_next(id))) {
			err = dump_rules(skb, cb, sb);
			id = sb->id + 1;
			pbox_sandbox_put(sb);
		}
	}
	return err && skb->len ? skb->len : err;
}
