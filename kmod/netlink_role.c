// SPDX-License-Identifier: GPL-2.0
/* The requests on roles. */
#include <linux/nospec.h>

#include "netlink.h"
#include "sandbox.h"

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
int pbox_nl_parse_role(struct genl_info *info, struct pbox_role_config *config)
{
	const struct nlattr *attr;
	int left, err;

	config->mounts = kcalloc(PBOX_MOUNTS_MAX, sizeof(*config->mounts), GFP_KERNEL);
	if (!config->mounts)
		return -ENOMEM;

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

/* @cgroup is NULL if the request names none. */
typedef int role_act(struct pbox_sandbox *sb, struct cgroup *cgroup, struct genl_info *info);

static int act_on_cgroup(struct pbox_sandbox *sb, struct genl_info *info, role_act *act)
{
	const struct nlattr *fd = info->attrs[PBOX_A_CGROUP_FD];
	struct cgroup *cgroup = fd ? cgroup_get_from_fd(nla_get_u32(fd)) : NULL;
	int err;

	if (IS_ERR(cgroup)) {
		GENL_SET_ERR_MSG(info, "the descriptor is not of a cgroup v2 folder");
		return PTR_ERR(cgroup);
	}
	err = act(sb, cgroup, info);
	if (cgroup)
		cgroup_put(cgroup);
	return err;
}

static int change_role(struct sk_buff *request, struct genl_info *info, role_act *act)
{
	struct pbox_sandbox *sb = pbox_nl_sandbox(info->attrs[PBOX_A_SANDBOX], info->extack);
	int err = -EPERM;

	if (IS_ERR(sb))
		return PTR_ERR(sb);

	if (sb->owner && sb->owner != NETLINK_CB(request).sk)
		GENL_SET_ERR_MSG(info, "a Supervisor owns the sandbox");
	else
		err = act_on_cgroup(sb, info, act);
	pbox_sandbox_put(sb);
	return err;
}

static enum pbox_role_id role_in(const struct genl_info *info)
{
	return array_index_nospec(nla_get_u8(info->attrs[PBOX_A_ROLE]), __PBOX_ROLE_COUNT);
}

static int reserve(struct pbox_sandbox *sb, struct cgroup *cgroup, struct genl_info *info)
{
	return pbox_role_reserve(sb, role_in(info), cgroup, info->extack);
}

static int start(struct pbox_sandbox *sb, struct cgroup *cgroup, struct genl_info *info)
{
	struct pbox_role_config config = {};
	int err = pbox_nl_parse_role(info, &config) ?:
		  pbox_role_start(sb, role_in(info), cgroup, &config, info->extack);

	kfree(config.mounts);
	return err;
}

static int end(struct pbox_sandbox *sb, struct cgroup *cgroup, struct genl_info *info)
{
	return pbox_role_end(sb, cgroup, info->extack);
}

int pbox_nl_role_reserve(struct sk_buff *skb, struct genl_info *info)
{
	return change_role(skb, info, reserve);
}

int pbox_nl_role_start(struct sk_buff *skb, struct genl_info *info)
{
	return change_role(skb, info, start);
}

int pbox_nl_role_end(struct sk_buff *skb, struct genl_info *info)
{
	return change_role(skb, info, end);
}
