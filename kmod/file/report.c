// SPDX-License-Identifier: GPL-2.0
/* Naming a change as its sandbox sees it, and reporting each path once for each role. */
#include <linux/random.h>
#include <linux/rhashtable.h>
#include <linux/slab.h>

#include "../event.h"
#include "../limits.h"
#include "../sandbox.h"
#include "internal.h"

/* Most paths fit, and a buffer of PATH_MAX bytes is slow to clear. */
#define SHORT_PATH	192

struct reported_path {
	struct rhash_head node;
	u64 hash;
};

static const struct rhashtable_params reported_params = {
	.head_offset = offsetof(struct reported_path, node),
	.key_offset = offsetof(struct reported_path, hash),
	.key_len = sizeof(u64),
};

int pbox_reported_init(struct pbox_reported *reported)
{
	get_random_bytes(&reported->key, sizeof(reported->key));
	return rhashtable_init(&reported->table, &reported_params);
}

static void free_reported_path(void *entry, void *unused)
{
	kfree(entry);
}

void pbox_reported_free(struct pbox_reported *reported)
{
	rhashtable_free_and_destroy(&reported->table, free_reported_path, NULL);
}

/* A path that cannot be remembered is new each time: repeated, never hidden. */
static bool first_change(struct pbox_reported *reported, const char *path, bool truncated)
{
	u64 hash = siphash(path, strlen(path) + truncated, &reported->key);
	struct reported_path *entry;
	int err;

	if (rhashtable_lookup_fast(&reported->table, &hash, reported_params))
		return false;
	if (atomic_read(&reported->table.nelems) >= PBOX_PATHS_MAX)
		return true;

	entry = kmalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!entry)
		return true;
	entry->hash = hash;
	err = rhashtable_lookup_insert_fast(&reported->table, &entry->node, reported_params);
	if (err)
		kfree(entry);
	return err != -EEXIST;
}

/* Takes the path of @root off the front of *@name, or sets that to NULL. */
static int make_relative(char **name, struct dentry *root)
{
	const char *prefix;
	char *buf;
	size_t len;

	if (IS_ROOT(root)) {
		*name += !(*name)[1];
		return 0;
	}

	buf = __getname();
	if (!buf)
		return -ENOMEM;
	prefix = dentry_path_raw(root, buf, PATH_MAX);
	len = IS_ERR(prefix) ? 0 : str_has_prefix(*name, prefix);
	*name = len && (!(*name)[len] || (*name)[len] == '/') ? *name + len : NULL;
	__putname(buf);
	return 0;
}

/*
 * The name comes from the file system's own tree and not from the task's view,
 * which chroot() and bind mounts could disguise.  It is built from the buffer's end.
 */
static int name_within(struct pbox_change *change, struct dentry *dentry, unsigned int size)
{
	size_t len = strlen(change->mount->path);
	char *name;
	int err;

	kfree(change->buf);
	change->buf = kmalloc(size, GFP_KERNEL);
	if (!change->buf)
		return -ENOMEM;
	name = dentry_path_raw(dentry, change->buf, size);
	if (IS_ERR(name))
		return 0;

	err = make_relative(&name, change->mount->root.dentry);
	if (!err && name && name - change->buf >= len)
		change->path = memcpy(name - len, change->mount->path, len);
	return err;
}

static int name_change(struct pbox_change *change, struct dentry *dentry)
{
	int err = name_within(change, dentry, SHORT_PATH);

	return err || change->path ? err : name_within(change, dentry, PATH_MAX);
}

int pbox_change_begin(struct pbox_sandbox *sb, struct pbox_change *change, struct dentry *dentry,
		      enum pbox_file_op op)
{
	*change = (struct pbox_change){ .op = op };

	/* A file that has lost its last name, or has yet to get one, changes no path. */
	if ((op == PBOX_OP_WRITE || op == PBOX_OP_ATTR) && d_unlinked(dentry) &&
	    !d_inode(dentry)->i_nlink)
		return 0;

	change->role = pbox_role_get(sb);
	change->mount = pbox_mount_of(change->role, dentry);
	if (!change->mount || change->mount->class == PBOX_FILE_SCRATCH)
		return 0;
	return name_change(change, dentry);
}

static void report(struct pbox_sandbox *sb, const struct pbox_change *change)
{
	const struct pbox_role *role = change->role;
	enum pbox_file_class class = change->mount->class;
	const char *path = change->path ?: change->mount->path;
	struct sk_buff *skb;

	if (class == PBOX_FILE_SCRATCH) {
		pbox_count(sb, PBOX_COUNTER_FILES_SCRATCH, 1);
		return;
	}

	if (!*path)
		path = "/";
	if (!first_change(&role->files->reported, path, !change->path))
		return;
	pbox_count(sb, class == PBOX_FILE_REDIRECTED ? PBOX_COUNTER_FILES_REDIRECTED :
						       PBOX_COUNTER_FILES_PASSTHROUGH, 1);

	skb = pbox_event_new(sb, PBOX_EVENT_FILE,
			     nla_total_size(strlen(path) + 1) + 5 * nla_total_size(sizeof(u32)),
			     GFP_KERNEL);
	if (skb)
		pbox_event_send(sb, skb,
				nla_put_string(skb, PBOX_A_PATH, path) ||
				nla_put_u32(skb, PBOX_A_PID, task_tgid_nr(current)) ||
				pbox_put_role(skb, role->id) ||
				nla_put_u8(skb, PBOX_A_FILE_CLASS, class) ||
				nla_put_u8(skb, PBOX_A_FILE_OP, change->op) ||
				(!change->path && nla_put_flag(skb, PBOX_A_TRUNCATED)));
}

int pbox_change_end(struct pbox_sandbox *sb, struct pbox_change *change, int err)
{
	if (!err && change->mount)
		report(sb, change);
	kfree(change->buf);
	pbox_role_put(change->role);
	return err;
}

void pbox_changed(struct pbox_sandbox *sb, struct dentry *dentry, enum pbox_file_op op)
{
	struct pbox_change change;

	if (pbox_change_end(sb, &change, pbox_change_begin(sb, &change, dentry, op)))
		pbox_event_lost(sb);
}
