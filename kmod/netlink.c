// SPDX-License-Identifier: GPL-2.0
/* The family, and the requests on sandboxes. */
#include <linux/cgroup.h>
#include <linux/ctype.h>
#include <linux/in6.h>
#include <linux/module.h>

#include "compat.h"
#include "event.h"
#include "guard/guard.h"
#include "netlink.h"
#include "sandbox.h"

#define NAME_POLICY	{ .type = NLA_NUL_STRING, .len = PBOX_NAME_SIZE - 1 }

static const struct nla_policy mount_policy[] = {
	[PBOX_A_MOUNT_FD] = { .type = NLA_U32 },
	[PBOX_A_PATH] = { .type = NLA_NUL_STRING, .len = PBOX_PATH_SIZE - 1 },
	[PBOX_A_FILE_CLASS] = NLA_POLICY_RANGE(NLA_U8, PBOX_FILE_REDIRECTED, PBOX_FILE_PASSTHROUGH),
};

static const struct nla_policy new_policy[] = {
	[PBOX_A_SANDBOX] = NAME_POLICY,
	[PBOX_A_CGROUP_FD] = { .type = NLA_U32 },
	[PBOX_A_NS_FD] = { .type = NLA_U32 },
	[PBOX_A_MOUNT] = NLA_POLICY_NESTED(mount_policy),
	[PBOX_A_OWNED] = { .type = NLA_FLAG },
	[PBOX_A_CLOCK_RESOLUTION] = { .type = NLA_U64 },
	[PBOX_A_CLOCK_START] = { .type = NLA_U64 },
	[PBOX_A_NET_MODE] = NLA_POLICY_MAX(NLA_U8, PBOX_NET_OFF),
	[PBOX_A_HOLD_TIMEOUT] = { .type = NLA_U64 },
	[PBOX_A_ADDR] = NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr)),
	[PBOX_A_PREFIX] = NLA_POLICY_MAX(NLA_U8, 128),
	[PBOX_A_CLOCK_OF] = { .type = NLA_U64 },
	[PBOX_A_PRIVATE_LINK] = { .type = NLA_U32 },
};

static const struct nla_policy sandbox_policy[] = {
	[PBOX_A_SANDBOX] = NAME_POLICY,
};

static const struct nla_policy listen_policy[] = {
	[PBOX_A_SANDBOX] = NAME_POLICY,
	[PBOX_A_EVENTS] = { .type = NLA_U64 },
};

static const struct nla_policy hold_policy[] = {
	[PBOX_A_SANDBOX] = NAME_POLICY,
	[PBOX_A_HOLD_ID] = { .type = NLA_U64 },
};

static const struct nla_policy read_policy[] = {
	[PBOX_A_HOLD_ID] = { .type = NLA_U64 },
	[PBOX_A_OFFSET] = { .type = NLA_U32 },
};

static const struct nla_policy verdict_policy[] = {
	[PBOX_A_HOLD_ID] = { .type = NLA_U64 },
	[PBOX_A_ACTION] = NLA_POLICY_MAX(NLA_U8, PBOX_ACTION_ALLOW),
	[PBOX_A_SCOPE] = NLA_POLICY_MAX(NLA_U8, PBOX_SCOPE_DESTINATION),
};

static const struct nla_policy rule_add_policy[] = {
	[PBOX_A_SANDBOX] = NAME_POLICY,
	[PBOX_A_PROTO] = { .type = NLA_U8 },
	[PBOX_A_ADDR] = NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr)),
	[PBOX_A_PREFIX] = NLA_POLICY_MAX(NLA_U8, 128),
	[PBOX_A_PORT] = { .type = NLA_U16 },
	[PBOX_A_ACTION] = NLA_POLICY_MAX(NLA_U8, PBOX_ACTION_ALLOW),
};

static const struct nla_policy rule_del_policy[] = {
	[PBOX_A_SANDBOX] = NAME_POLICY,
	[PBOX_A_RULE_ID] = { .type = NLA_U64 },
};

#define A(attr)	BIT_ULL(PBOX_A_##attr)

/* What a request must have, unless it is a dump. */
static const u64 required[__PBOX_CMD_COUNT] = {
	[PBOX_CMD_SANDBOX_NEW] = A(SANDBOX) | A(CGROUP_FD) | A(NS_FD) | A(MOUNT),
	[PBOX_CMD_SANDBOX_DEL] = A(SANDBOX),
	[PBOX_CMD_SANDBOX_GET] = A(SANDBOX),
	[PBOX_CMD_HOLD_GET] = A(HOLD_ID),
	[PBOX_CMD_HOLD_READ] = A(HOLD_ID) | A(OFFSET),
	[PBOX_CMD_VERDICT] = A(HOLD_ID) | A(ACTION),
	[PBOX_CMD_RULE_ADD] = A(SANDBOX) | A(ACTION) | A(ADDR) | A(PREFIX),
	[PBOX_CMD_RULE_DEL] = A(SANDBOX) | A(RULE_ID),
};

static int check_sender(const struct sk_buff *skb, struct netlink_ext_ack *extack)
{
	bool sandboxed;

	rcu_read_lock();
	sandboxed = pbox_sandbox_of(current);
	rcu_read_unlock();
	if (sandboxed) {
		NL_SET_ERR_MSG(extack, "refused to a sandboxed task");
		return -EPERM;
	}
	if (!netlink_capable(skb, CAP_SYS_ADMIN)) {
		NL_SET_ERR_MSG(extack, "it needs CAP_SYS_ADMIN");
		return -EPERM;
	}
	return 0;
}

static int before_request(const struct pbox_genl_ops *op, struct sk_buff *skb,
			  struct genl_info *info)
{
	unsigned long attrs = required[op->cmd];
	unsigned int attr;
	int err;

	err = check_sender(skb, info->extack);
	if (err)
		return err;

	for_each_set_bit(attr, &attrs, BITS_PER_LONG) {
		if (GENL_REQ_ATTR_CHECK(info, attr)) {
			GENL_SET_ERR_MSG(info, "a required attribute is missing");
			return -EINVAL;
		}
	}
	return 0;
}

static int before_dump(struct netlink_callback *cb)
{
	/* One entry with the longest path does not fit the default buffer. */
	cb->min_dump_alloc = 2 * PBOX_PATH_SIZE;
	return check_sender(cb->skb, cb->extack);
}

struct pbox_sandbox *pbox_nl_sandbox(const struct nlattr *name, struct netlink_ext_ack *extack)
{
	struct pbox_sandbox *sb = pbox_sandbox_by_name(nla_data(name));

	if (!sb) {
		NL_SET_ERR_MSG_ATTR(extack, name, "no such sandbox");
		return ERR_PTR(-ENOENT);
	}
	return sb;
}

static int put_counters(struct sk_buff *skb, const struct pbox_sandbox *sb)
{
	struct nlattr *nest = nla_nest_start(skb, PBOX_A_COUNTERS);
	u64 values[__PBOX_COUNTER_COUNT];
	unsigned int i;

	if (!nest)
		return -EMSGSIZE;

	for (i = 0; i < ARRAY_SIZE(values); i++)
		values[i] = atomic64_read(&sb->counters[i]);
	pbox_sandbox_count_tasks(sb, &values[PBOX_COUNTER_TASKS],
				 &values[PBOX_COUNTER_TASKS_BEFORE_EXEC]);

	for (i = PBOX_COUNTER_PAD + 1; i < ARRAY_SIZE(values); i++)
		if (nla_put_u64_64bit(skb, i, values[i], PBOX_COUNTER_PAD))
			return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int put_guard(struct sk_buff *skb, const struct pbox_guard *guard)
{
	struct nlattr *nest = nla_nest_start(skb, PBOX_A_GUARD);
	unsigned int kind;

	if (!nest)
		return -EMSGSIZE;

	for (kind = PBOX_GUARD_PAD + 1; kind < __PBOX_GUARD_COUNT; kind++)
		if (nla_put_u64_64bit(skb, kind, pbox_guard_count(guard, kind), PBOX_GUARD_PAD))
			return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

/* A status must fit the smallest dump buffer, so a very long path is cut. */
#define CGROUP_PATH_SIZE	1024

static int put_cgroup_path(struct sk_buff *skb, struct cgroup *cgroup)
{
	struct nlattr *attr = nla_reserve(skb, PBOX_A_CGROUP_PATH, CGROUP_PATH_SIZE);
	size_t size;

	if (!attr)
		return -EMSGSIZE;

	memset(nla_data(attr), 0, CGROUP_PATH_SIZE);
	cgroup_path(cgroup, nla_data(attr), CGROUP_PATH_SIZE);
	size = strnlen(nla_data(attr), CGROUP_PATH_SIZE - 1) + 1;
	attr->nla_len = nla_attr_size(size);
	nlmsg_trim(skb, (void *)attr + nla_total_size(size));
	return 0;
}

static int put_private(struct sk_buff *skb, const struct pbox_net_config *net)
{
	return nla_put_u32(skb, PBOX_A_PRIVATE_LINK, net->private_link) ?:
	       nla_put_in6_addr(skb, PBOX_A_ADDR, &net->private.addr) ?:
	       nla_put_u8(skb, PBOX_A_PREFIX, net->private.prefix);
}

static int put_status(struct sk_buff *skb, const struct pbox_sandbox *sb, u32 portid, u32 seq,
		      int flags, enum pbox_cmd cmd)
{
	const struct pbox_net_config *net = pbox_net_config(sb->net);
	void *header = genlmsg_put(skb, portid, seq, &pbox_family, flags, cmd);

	if (!header)
		return -EMSGSIZE;

	if (nla_put_string(skb, PBOX_A_SANDBOX, sb->name) ||
	    nla_put_u64_64bit(skb, PBOX_A_SANDBOX_ID, sb->id, PBOX_A_PAD) ||
	    put_cgroup_path(skb, sb->cgroup) ||
	    (sb->owner && nla_put_flag(skb, PBOX_A_OWNED)) ||
	    (READ_ONCE(sb->dying) && nla_put_flag(skb, PBOX_A_DYING)) ||
	    nla_put_u64_64bit(skb, PBOX_A_CLOCK_RESOLUTION, pbox_clock_resolution(sb->clock),
			      PBOX_A_PAD) ||
	    nla_put_s64(skb, PBOX_A_CLOCK_OFFSET, pbox_clock_offset(sb->clock), PBOX_A_PAD) ||
	    nla_put_u8(skb, PBOX_A_NET_MODE, net->mode) ||
	    nla_put_u64_64bit(skb, PBOX_A_HOLD_TIMEOUT, net->hold_timeout, PBOX_A_PAD) ||
	    (net->private_link && put_private(skb, net)) ||
	    put_counters(skb, sb) || put_guard(skb, sb->guard)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

/*
 * Replies with the status of the sandbox that @act returns.  The reply is
 * allocated first, so that no change is reported as a failure for want of it.
 */
static int with_status(struct genl_info *info,
		       struct pbox_sandbox *(*act)(struct sock *sender, struct genl_info *info),
		       struct sk_buff *request)
{
	struct sk_buff *reply = genlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL);
	struct pbox_sandbox *sb;
	int err;

	if (!reply)
		return -ENOMEM;

	sb = act(NETLINK_CB(request).sk, info);
	err = PTR_ERR_OR_ZERO(sb);
	if (!err) {
		err = put_status(reply, sb, info->snd_portid, info->snd_seq, 0, info->genlhdr->cmd);
		pbox_sandbox_put(sb);
	}
	if (err) {
		nlmsg_free(reply);
		return err;
	}
	return genlmsg_reply(reply, info);
}

static bool valid_name(const char *name)
{
	const char *p;

	for (p = name; *p; p++)
		if (!isascii(*p) || !(isalnum(*p) || (p != name && strchr("_.-", *p))))
			return false;
	return p != name;
}

static int parse_mount(const struct nlattr *nest, struct pbox_mount_config *mount,
		       struct netlink_ext_ack *extack)
{
	const struct nlattr *fd = nla_find_nested(nest, PBOX_A_MOUNT_FD);
	const struct nlattr *class = nla_find_nested(nest, PBOX_A_FILE_CLASS);
	const struct nlattr *path = nla_find_nested(nest, PBOX_A_PATH);

	if (!fd || !class || !path) {
		NL_SET_ERR_MSG_ATTR(extack, nest, "a mount needs a descriptor, a class and a path");
		return -EINVAL;
	}
	mount->fd = nla_get_u32(fd);
	mount->class = nla_get_u8(class);
	mount->path = nla_data(path);
	return 0;
}

/* The policy has been applied to every instance, though info->attrs keeps the last. */
static int parse_repeated(struct genl_info *info, struct pbox_sandbox_config *config)
{
	const struct nlattr *attr;
	int left, err;

	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, left) {
		if (nla_type(attr) == PBOX_A_NS_FD) {
			if (config->nr_ns_fds == PBOX_NAMESPACES_MAX) {
				GENL_SET_ERR_MSG(info, "too many namespaces");
				return -E2BIG;
			}
			config->ns_fds[config->nr_ns_fds++] = nla_get_u32(attr);
		} else if (nla_type(attr) == PBOX_A_MOUNT) {
			if (config->nr_mounts == PBOX_MOUNTS_MAX) {
				GENL_SET_ERR_MSG(info, "over " __stringify(PBOX_MOUNTS_MAX) " mounts");
				return -E2BIG;
			}
			err = parse_mount(attr, &config->mounts[config->nr_mounts++], info->extack);
			if (err)
				return err;
		}
	}
	return 0;
}

static u64 get_u64_or(const struct nlattr *attr, u64 otherwise)
{
	return attr ? nla_get_u64(attr) : otherwise;
}

static int parse_settings(struct genl_info *info, struct pbox_sandbox_config *config)
{
	struct nlattr **attrs = info->attrs;

	config->name = nla_data(attrs[PBOX_A_SANDBOX]);
	config->cgroup_fd = nla_get_u32(attrs[PBOX_A_CGROUP_FD]);
	config->clock.resolution = get_u64_or(attrs[PBOX_A_CLOCK_RESOLUTION],
					      PBOX_RESOLUTION_DEFAULT_NS);
	config->clock.has_start = attrs[PBOX_A_CLOCK_START];
	config->clock.start = get_u64_or(attrs[PBOX_A_CLOCK_START], 0);
	config->net.mode = attrs[PBOX_A_NET_MODE] ? nla_get_u8(attrs[PBOX_A_NET_MODE]) :
						    PBOX_NET_HOLD;
	config->net.hold_timeout = get_u64_or(attrs[PBOX_A_HOLD_TIMEOUT],
					      PBOX_HOLD_TIMEOUT_DEFAULT_NS);

	if (!valid_name(config->name)) {
		GENL_SET_ERR_MSG(info, "a name is a letter or digit, then those and _.-");
		return -EINVAL;
	}
	if (config->clock.resolution < PBOX_RESOLUTION_MIN_NS ||
	    config->clock.resolution > PBOX_RESOLUTION_MAX_NS) {
		GENL_SET_ERR_MSG(info, "the clock's resolution is not from 100us to 1s");
		return -ERANGE;
	}
	if (config->clock.start > PBOX_CLOCK_START_MAX_NS) {
		GENL_SET_ERR_MSG(info, "the clock starts after the year 2200");
		return -ERANGE;
	}
	if (config->net.hold_timeout > PBOX_HOLD_TIMEOUT_MAX_NS) {
		GENL_SET_ERR_MSG(info, "the hold time-out is over 30 days");
		return -ERANGE;
	}
	return 0;
}

static int parse_private(struct genl_info *info, struct pbox_net_config *net)
{
	const struct nlattr *link = info->attrs[PBOX_A_PRIVATE_LINK];
	const struct nlattr *prefix = info->attrs[PBOX_A_PREFIX];
	const struct nlattr *addr = info->attrs[PBOX_A_ADDR];

	if (!link && !addr && !prefix)
		return 0;
	if (!link || !addr || !prefix || nla_get_s32(link) <= LOOPBACK_IFINDEX) {
		GENL_SET_ERR_MSG(info, "a private network needs a link, an address and a prefix");
		return -EINVAL;
	}
	net->private_link = nla_get_s32(link);
	net->private.addr = nla_get_in6_addr(addr);
	net->private.prefix = nla_get_u8(prefix);
	return 0;
}

/* A reference to the sandbox of CLOCK_OF, NULL if there is no such attribute, or an ERR_PTR(). */
static struct pbox_sandbox *find_model(struct genl_info *info)
{
	const struct nlattr *id = info->attrs[PBOX_A_CLOCK_OF];
	struct pbox_sandbox *model;

	if (!id)
		return NULL;
	if (info->attrs[PBOX_A_CLOCK_RESOLUTION] || info->attrs[PBOX_A_CLOCK_START]) {
		GENL_SET_ERR_MSG(info, "another sandbox's clock has its own resolution and start");
		return ERR_PTR(-EINVAL);
	}
	model = pbox_sandbox_next(nla_get_u64(id));
	if (model && model->id == nla_get_u64(id))
		return model;
	pbox_sandbox_put(model);
	NL_SET_ERR_MSG_ATTR(info->extack, id, "no such sandbox to share a clock with");
	return ERR_PTR(-ENOENT);
}

static struct pbox_sandbox *create(struct sock *sender, struct genl_info *info)
{
	struct pbox_sandbox_config config = { .owner = info->attrs[PBOX_A_OWNED] ? sender : NULL };
	struct pbox_sandbox *sb, *model = find_model(info);
	int err = -ENOMEM;

	if (IS_ERR(model))
		return model;
	config.clock.model = model ? model->clock : NULL;

	config.mounts = kcalloc(PBOX_MOUNTS_MAX, sizeof(*config.mounts), GFP_KERNEL);
	if (config.mounts)
		err = parse_settings(info, &config) ?: parse_private(info, &config.net) ?:
		      parse_repeated(info, &config);
	sb = err ? ERR_PTR(err) : pbox_sandbox_create(&config, info->extack);
	kfree(config.mounts);
	pbox_sandbox_put(model);
	return sb;
}

static struct pbox_sandbox *find(struct sock *sender, struct genl_info *info)
{
	return pbox_nl_sandbox(info->attrs[PBOX_A_SANDBOX], info->extack);
}

static struct pbox_sandbox *delete(struct sock *sender, struct genl_info *info)
{
	struct pbox_sandbox *sb = find(sender, info);
	int err;

	if (IS_ERR(sb))
		return sb;

	err = pbox_sandbox_delete(sb, sender, info->extack);
	if (err) {
		pbox_sandbox_put(sb);
		return ERR_PTR(err);
	}
	return sb;
}

static int sandbox_new(struct sk_buff *skb, struct genl_info *info)
{
	return with_status(info, create, skb);
}

static int sandbox_del(struct sk_buff *skb, struct genl_info *info)
{
	return with_status(info, delete, skb);
}

static int sandbox_get(struct sk_buff *skb, struct genl_info *info)
{
	return with_status(info, find, skb);
}

/* cb->args[0] is the lowest id that has not been sent. */
static int sandbox_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct pbox_sandbox *sb;
	int err = 0;

	while (!err && (sb = pbox_sandbox_next(cb->args[0]))) {
		err = put_status(skb, sb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
				 NLM_F_MULTI, PBOX_CMD_SANDBOX_GET);
		if (!err)
			cb->args[0] = sb->id + 1;
		pbox_sandbox_put(sb);
	}
	return skb->len ?: err;
}

static int listen(struct sk_buff *skb, struct genl_info *info)
{
	struct pbox_sandbox *sb;
	u64 id = 0;
	int err;

	if (info->attrs[PBOX_A_SANDBOX]) {
		sb = pbox_nl_sandbox(info->attrs[PBOX_A_SANDBOX], info->extack);
		if (IS_ERR(sb))
			return PTR_ERR(sb);
		id = sb->id;
		pbox_sandbox_put(sb);
	}

	err = pbox_event_listen(NETLINK_CB(skb).sk, id,
				get_u64_or(info->attrs[PBOX_A_EVENTS], U64_MAX));
	if (err == -ENOSPC)
		GENL_SET_ERR_MSG(info, "too many listeners");
	return err;
}

#define OP(command, attrs, ...) \
	{ .cmd = (command), .policy = (attrs), .maxattr = ARRAY_SIZE(attrs) - 1, __VA_ARGS__ }
#define DUMP(fn)	.start = before_dump, .dumpit = (fn)

static const struct genl_ops ops[] = {
	OP(PBOX_CMD_SANDBOX_NEW, new_policy, .doit = sandbox_new),
	OP(PBOX_CMD_SANDBOX_DEL, sandbox_policy, .doit = sandbox_del),
	OP(PBOX_CMD_SANDBOX_GET, sandbox_policy, .doit = sandbox_get, DUMP(sandbox_dump)),
	OP(PBOX_CMD_LISTEN, listen_policy, .doit = listen),
	OP(PBOX_CMD_HOLD_GET, hold_policy, .doit = pbox_nl_hold_get, DUMP(pbox_nl_hold_dump)),
	OP(PBOX_CMD_HOLD_READ, read_policy, .doit = pbox_nl_hold_read),
	OP(PBOX_CMD_VERDICT, verdict_policy, .doit = pbox_nl_verdict),
	OP(PBOX_CMD_RULE_ADD, rule_add_policy, .doit = pbox_nl_rule_add),
	OP(PBOX_CMD_RULE_DEL, rule_del_policy, .doit = pbox_nl_rule_del),
	OP(PBOX_CMD_RULE_GET, sandbox_policy, DUMP(pbox_nl_rule_dump)),
};

struct genl_family pbox_family __ro_after_init = {
	.name = PBOX_GENL_NAME,
	.version = PBOX_GENL_VERSION,
	.module = THIS_MODULE,
	.parallel_ops = true,
	.pre_doit = before_request,
	.ops = ops,
	.n_ops = ARRAY_SIZE(ops),
};

/* The socket is marked dead by now, which is how its sandboxes are found. */
static int on_release(struct notifier_block *block, unsigned long event, void *data)
{
	const struct netlink_notify *notice = data;

	if (event == NETLINK_URELEASE && notice->protocol == NETLINK_GENERIC &&
	    net_eq(notice->net, &init_net)) {
		pbox_sandbox_end_orphans();
		pbox_event_prune();
	}
	return NOTIFY_DONE;
}

static struct notifier_block release_notifier = { .notifier_call = on_release };

int __init pbox_netlink_init(void)
{
	int err;

	err = netlink_register_notifier(&release_notifier);
	if (err)
		return err;
	err = genl_register_family(&pbox_family);
	if (err)
		netlink_unregister_notifier(&release_notifier);
	return err;
}

void pbox_netlink_exit(void)
{
	genl_unregister_family(&pbox_family);
	netlink_unregister_notifier(&release_notifier);
}
