// SPDX-License-Identifier: GPL-2.0
/* Looking that is allowed, and reported.  No hook here is on the path of a cached stat(). */
#include <linux/fs_struct.h>
#include <linux/jhash.h>
#include <linux/magic.h>
#include <linux/namei.h>
#include <linux/seq_file.h>

#include "../appearance/appearance.h"
#include "internal.h"

static struct pbox_guard *guard_of(const struct pbox_sandbox *sb)
{
	return sb->roles.guards[pbox_current_role(sb)];
}

/* Counts a read, and says whether it is the last of @limit in one window. */
static bool is_one_too_many(struct pbox_guard *guard, struct pbox_window *window,
			    unsigned int limit)
{
	bool reached;

	spin_lock(&guard->lock);
	if (!window->reads || time_after(jiffies, window->start + PBOX_PROBE_WINDOW_S * HZ))
		*window = (struct pbox_window){ .start = jiffies };
	reached = ++window->reads == limit;
	if (reached)
		window->reads = 0;
	spin_unlock(&guard->lock);
	return reached;
}

/* The first CPU's record, so that a rewind counts as an open does. */
PBOX_CHECK(2, int, show_cpuinfo, struct seq_file *, seq, void *, cpu)
{
	struct pbox_guard *guard = guard_of(sb);

	if (!seq->index && is_one_too_many(guard, &guard->cpuinfo, PBOX_CPUINFO_READS))
		pbox_guard_report(sb, PBOX_GUARD_CPUINFO, "/proc/cpuinfo", 0);
	return 0;
}

/* Runtimes read the layout of CPUs and memory, and their own network links. */
static bool describes_hardware(const char *path)
{
	static const struct {
		const char *prefix;
		bool hardware;
	} parts[] = {
		{ "/devices/system", false },
		{ "/devices/virtual/dmi", true },
		{ "/devices/virtual", false },
		{ "/devices/", true },
		{ "/bus/", true },
		{ "/firmware", true },
		{ "/hypervisor", true },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(parts); i++)
		if (strstarts(path, parts[i].prefix))
			return parts[i].hardware;
	return false;
}

static void open_in_sysfs(struct pbox_sandbox *sb, const struct file *file)
{
	struct pbox_guard *guard = guard_of(sb);
	char buf[PBOX_GUARD_PATH_MAX + 1];
	const char *path = dentry_path_raw(file->f_path.dentry, buf, sizeof(buf));

	/* Only the tree of devices is that deep. */
	if (!IS_ERR(path) && !describes_hardware(path))
		return;
	if (!is_one_too_many(guard, &guard->hardware, PBOX_HARDWARE_READS))
		return;
	path = d_path(&file->f_path, buf, sizeof(buf));
	pbox_guard_report(sb, PBOX_GUARD_HARDWARE, IS_ERR(path) ? NULL : path, 0);
}

void pbox_probe_open(struct pbox_sandbox *sb, const struct file *file)
{
	const struct dentry *dentry = file->f_path.dentry;

	if (dentry->d_sb->s_magic == SYSFS_MAGIC) {
		open_in_sysfs(sb, file);
	} else if (dentry->d_sb->s_magic == PROC_SUPER_MAGIC && IS_ROOT(dentry->d_parent)) {
		if (!strcmp(dentry->d_name.name, "modules"))
			pbox_guard_report(sb, PBOX_GUARD_PBOX, "/proc/modules", 0);
		else if (!strcmp(dentry->d_name.name, "kallsyms"))
			pbox_guard_report(sb, PBOX_GUARD_PBOX, "/proc/kallsyms", 0);
	}
}

/* Says whether @folder completes a walk. */
static bool add_folder(struct pbox_walker *walker, u32 folder)
{
	unsigned int i;

	if (walker->pid != current->tgid)
		return false;
	for (i = 0; i < walker->nr_folders; i++)
		if (walker->folders[i] == folder)
			return false;
	walker->folders[walker->nr_folders++] = folder;
	if (walker->nr_folders < PBOX_WALK_FOLDERS)
		return false;
	WRITE_ONCE(walker->pid, 0);
	return true;
}

static void follow_walker(struct pbox_sandbox *sb, struct pbox_guard *guard,
			  struct pbox_walker *walker, const struct path *folder)
{
	char buf[PBOX_GUARD_PATH_MAX + 1];
	const char *path = d_path(folder, buf, sizeof(buf));
	bool walked;

	if (IS_ERR(path) || strchr(path + 1, '/'))
		return;
	spin_lock(&guard->lock);
	walked = add_folder(walker, jhash(path, strlen(path), 0));
	spin_unlock(&guard->lock);
	if (walked)
		pbox_guard_report(sb, PBOX_GUARD_WALK, "/", 0);
}

PBOX_CHECK(2, int, iterate_dir, struct file *, file, struct dir_context *, context)
{
	struct pbox_guard *guard = guard_of(sb);
	struct pbox_walker *walker = &guard->walkers[current->tgid % PBOX_WALKERS_MAX];
	struct path root;

	if (file->f_pos || !current->fs)
		return 0;

	/* It is only compared, so it needs no reference. */
	root = data_race(current->fs->root);
	if (path_equal(&file->f_path, &root)) {
		spin_lock(&guard->lock);
		WRITE_ONCE(walker->pid, current->tgid);
		walker->nr_folders = 0;
		spin_unlock(&guard->lock);
	} else if (READ_ONCE(walker->pid) == current->tgid && path_is_under(&file->f_path, &root)) {
		/* The folders that overlayfs lists in its layers are not under the root. */
		follow_walker(sb, guard, walker, &file->f_path);
	}
	return 0;
}

static bool is_named(const struct qstr *name, const char *text)
{
	return name->len == strlen(text) && !memcmp(name->name, text, name->len);
}

/* /sys/module/pbox, /var/lib/pbox, and the programs wherever a PATH would find them. */
static void look_up(struct pbox_sandbox *sb, const struct dentry *parent, const struct qstr *name)
{
	static const char *const folders[] = { "module", "lib", "bin", "sbin" };
	char path[sizeof("module/pbctl")];
	int i;

	if (!is_named(name, "pbox") && !is_named(name, "pbctl"))
		return;
	i = match_string(folders, ARRAY_SIZE(folders), READ_ONCE(parent->d_name.name));
	if (i < 0)
		return;
	scnprintf(path, sizeof(path), "%s/%.*s", folders[i], (int)name->len, name->name);
	pbox_guard_report(sb, PBOX_GUARD_PBOX, path, 0);
}

/* A name that is not cached, whether or not it exists. */
PBOX_CHECK(3, struct dentry *, d_alloc_parallel, struct dentry *, parent,
	   const struct qstr *, name, wait_queue_head_t *, wait)
{
	look_up(sb, parent, name);
	return 0;
}

/* One of sysfs that is, perhaps by a task outside.  A walk under RCU comes back without it. */
PBOX_CHECK(2, int, kernfs_dop_revalidate, struct dentry *, dentry, unsigned int, flags)
{
	if (flags & LOOKUP_RCU || dentry->d_sb->s_magic != SYSFS_MAGIC)
		return 0;
	look_up(sb, READ_ONCE(dentry->d_parent), &dentry->d_name);
	return pbox_check_sysfs_name(dentry);
}

static struct pbox_hook hooks[] = {
	PBOX_CHECKED(show_cpuinfo),
	PBOX_CHECKED(iterate_dir),
	PBOX_CHECKED(d_alloc_parallel),
	PBOX_CHECKED(kernfs_dop_revalidate),
};

int __init pbox_guard_probe_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
