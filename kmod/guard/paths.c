// SPDX-License-Identifier: GPL-2.0
/*
 * Opens of files that lead into the kernel or into a task outside.  The
 * classifier refuses nearly all of them too, but a file that is missing, a
 * read-only mount or a file's mode would keep the attempt from its hooks.  So a
 * file is known by its folder and its name, and failing that by what a refused
 * path leads to.
 */
#include <linux/magic.h>
#include <linux/major.h>
#include <linux/namei.h>
#include <linux/proc_fs.h>
#include <linux/slab.h>
#include <linux/stringhash.h>

#include "../event.h"
#include "internal.h"
#include "sealed.h"

#define NOTHING		PBOX_GUARD_PAD

/* As the kernel's, which is in no header that a module has. */
struct open_flags {
	int open_flag;
	umode_t mode;
	int acc_mode;
	int intent;
	int lookup_flags;
};

PBOX_IMPORT(1, struct filename *, getname_kernel, const char *, name)
PBOX_IMPORT(1, void, putname, struct filename *, name)
PBOX_IMPORT(5, int, filename_lookup, int, dir, struct filename *, name, unsigned int, flags,
	    struct path *, path, struct path *, root)

/* may_name_memory() knows how these end. */
static const char *const memory_devices[] = { "mem", "kmem", "port" };

/* In the kernel's own file systems, these name a program that it runs, or stop it. */
static const struct control_file {
	const char *name;
	enum pbox_guard_kind kind;
} control_files[] = {
	{ "core_pattern", PBOX_GUARD_HELPER },
	{ "hotplug", PBOX_GUARD_HELPER },
	{ "modprobe", PBOX_GUARD_HELPER },
	{ "notify_on_release", PBOX_GUARD_HELPER },
	{ "poweroff_cmd", PBOX_GUARD_HELPER },
	{ "register", PBOX_GUARD_HELPER },
	{ "release_agent", PBOX_GUARD_HELPER },
	{ "uevent_helper", PBOX_GUARD_HELPER },
	{ "sysrq-trigger", PBOX_GUARD_REBOOT },
	{ "kcore", PBOX_GUARD_DEVICE },
};

/* Every open asks this several times. */
static __always_inline bool is_named(const char *leaf, const char *name)
{
	return *leaf == *name && !strcmp(leaf, name);
}

static bool names_device(const char *leaf)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(memory_devices); i++)
		if (is_named(leaf, memory_devices[i]))
			return true;
	return false;
}

static enum pbox_guard_kind control_kind(const char *leaf)
{
	const struct control_file *file;

	for (file = control_files; file < control_files + ARRAY_SIZE(control_files); file++)
		if (is_named(leaf, file->name))
			return file->kind;
	return NOTHING;
}

static bool is_kernel_fs(const struct super_block *super)
{
	switch (super->s_magic) {
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case CGROUP_SUPER_MAGIC:
	case CGROUP2_SUPER_MAGIC:
	case BINFMTFS_MAGIC:
		return true;
	default:
		return false;
	}
}

/* mem, kmem, port, and each CPU's registers. */
static bool is_memory_device(const struct inode *inode)
{
	return S_ISCHR(inode->i_mode) &&
	       (inode->i_rdev == MKDEV(MEM_MAJOR, 1) || inode->i_rdev == MKDEV(MEM_MAJOR, 2) ||
		inode->i_rdev == MKDEV(MEM_MAJOR, 4) || imajor(inode) == MSR_MAJOR);
}

static bool is_dev(const struct path *folder)
{
	char buf[sizeof("/dev")];
	const char *name = d_path(folder, buf, sizeof(buf));

	return !IS_ERR(name) && !strcmp(name, "/dev");
}

/*
 * lscpu falls back on /dev/mem when it finds no hypervisor and cannot read the
 * firmware's tables.  A program that borrows its name is refused all the same.
 */
static enum pbox_guard_kind device_kind(bool writes)
{
	return !writes && !strcmp(current->comm, "lscpu") ? PBOX_GUARD_MEMORY_READ :
							    PBOX_GUARD_DEVICE;
}

/* The process outside whose folder in proc this is, or 0. */
static pid_t outside_process(const struct pbox_sandbox *sb, const struct dentry *folder)
{
	struct task_struct *task = NULL;
	pid_t target = 0;
	int pid;

	rcu_read_lock();
	if (!kstrtoint(folder->d_name.name, 10, &pid))
		task = pid_task(find_pid_ns(pid, proc_pid_ns(folder->d_sb)), PIDTYPE_PID);
	if (task && !pbox_is_inside(sb, task))
		target = task_tgid_nr(task);
	rcu_read_unlock();
	return target;
}

/* Reading is only probing here: a recursive grep opens every file of /proc. */
static enum pbox_guard_kind classify(const struct pbox_sandbox *sb, const struct dentry *folder,
				     const char *leaf, bool writes, pid_t *target)
{
	bool in_proc = folder->d_sb->s_magic == PROC_SUPER_MAGIC;

	if (in_proc && !strcmp(leaf, "mem")) {
		*target = outside_process(sb, folder);
		if (!*target)
			return NOTHING;
		return writes ? PBOX_GUARD_TRACE : PBOX_GUARD_MEMORY_READ;
	}
	if (!writes)
		return in_proc && !strcmp(leaf, "kcore") ? PBOX_GUARD_MEMORY_READ : NOTHING;
	return is_kernel_fs(folder->d_sb) ? control_kind(leaf) : NOTHING;
}

static bool for_writing(const struct open_flags *flags)
{
	return flags->open_flag & (O_ACCMODE | O_TRUNC);
}

static bool is_suspect(const char *leaf, const struct open_flags *flags)
{
	if (flags->open_flag & (O_PATH | O_DIRECTORY))
		return false;
	return names_device(leaf) ||
	       (for_writing(flags) ? control_kind(leaf) != NOTHING : is_named(leaf, "kcore"));
}

static __always_inline bool ends_as(const char *end, const char *name)
{
	return !memcmp(end - 2, name + __builtin_strlen(name) - 2, 2);
}

/* Rules out most paths that are only read, by finding their end a word at a time. */
static bool may_name_memory(const char *path)
{
	size_t len = hashlen_len(hashlen_string(NULL, path));

	return len > 2 && (ends_as(path + len, "mem") || ends_as(path + len, "port") ||
			   ends_as(path + len, "kcore"));
}

/* Out of line, so that most opens save no register for it. */
static noinline bool names_memory(const char *path, const struct open_flags *flags)
{
	return is_suspect(kbasename(path), flags);
}

bool pbox_guard_watches(const struct filename *name, const struct open_flags *flags)
{
	return for_writing(flags) || flags->open_flag & O_CREAT ||
	       (may_name_memory(name->name) && names_memory(name->name, flags));
}

/* openat2() may take a name as relative to another root. */
static unsigned int scope_of(const struct open_flags *flags)
{
	return flags->lookup_flags & LOOKUP_IS_SCOPED;
}

void pbox_put_name(struct filename *name)
{
	if (!IS_ERR(name))
		pbox_real(putname)(name);
}

int pbox_find_path(int dir, struct filename *name, unsigned int flags, struct path *path)
{
	return pbox_real(filename_lookup)(dir, name, flags, path, NULL);
}

int pbox_find_folder(int dir, const char *name, const char *leaf, unsigned int scope,
		     struct path *folder)
{
	char *text = kasprintf(GFP_KERNEL, "%.*s.", (int)(leaf - name), name);
	struct filename *filename;
	int err;

	if (!text)
		return -ENOMEM;
	filename = pbox_real(getname_kernel)(text);
	kfree(text);
	if (IS_ERR(filename))
		return PTR_ERR(filename);
	err = pbox_find_path(dir, filename, LOOKUP_DIRECTORY | scope, folder);
	pbox_put_name(filename);
	return err;
}

int pbox_guard_name(struct pbox_sandbox *sb, int dir, const struct filename *name,
		    const struct open_flags *flags)
{
	const char *leaf = kbasename(name->name);
	bool writes = for_writing(flags);
	enum pbox_guard_kind kind;
	struct path folder;
	pid_t target = 0;
	int err;

	if (!is_suspect(leaf, flags))
		return 0;
	/* The open has the last word on a folder that is not there. */
	err = pbox_find_folder(dir, name->name, leaf, scope_of(flags), &folder);
	if (err)
		return err == -ENOMEM ? err : 0;

	if (names_device(leaf) && is_dev(&folder))
		kind = device_kind(writes);
	else
		kind = classify(sb, folder.dentry, leaf, writes, &target);
	path_put(&folder);
	if (kind == NOTHING)
		return 0;

	pbox_guard_report(sb, kind, name->name, target);
	return writes ? -EROFS : -EACCES;
}

/* Symbolic links, bind mounts and /proc/self/fd give a file other names. */
struct file *pbox_guard_opened(struct pbox_sandbox *sb, int dir, struct filename *name,
			       const struct open_flags *flags, struct file *file)
{
	enum pbox_guard_kind kind = PBOX_GUARD_DEVICE;
	int err = PTR_ERR_OR_ZERO(file);
	struct path path;
	pid_t target = 0;

	if ((err != -EROFS && err != -EACCES && err != -EPERM) ||
	    !(for_writing(flags) || flags->open_flag & O_CREAT))
		return file;
	err = pbox_find_path(dir, name, LOOKUP_FOLLOW | scope_of(flags), &path);
	/* What was refused may have been an attempt, and the record must not say otherwise. */
	if (err == -ENOMEM)
		pbox_event_lost(sb);
	if (err == -ENOENT && flags->open_flag & O_CREAT)
		pbox_sealed_created(sb, dir, name->name, scope_of(flags));
	if (err)
		return file;
	if (!for_writing(flags) || pbox_sealed_changed(sb, &path)) {
		path_put(&path);
		return file;
	}

	rcu_read_lock();
	if (!is_memory_device(d_inode(path.dentry)))
		kind = classify(sb, READ_ONCE(path.dentry->d_parent), path.dentry->d_name.name,
				true, &target);
	rcu_read_unlock();
	path_put(&path);

	if (kind != NOTHING)
		pbox_guard_report(sb, kind, name->name, target);
	return file;
}

static int refuse_read(struct pbox_sandbox *sb, enum pbox_guard_kind kind, const struct file *file,
		       pid_t target)
{
	char buf[PBOX_GUARD_PATH_MAX + 1];
	const char *path = d_path(&file->f_path, buf, sizeof(buf));

	pbox_guard_report(sb, kind, IS_ERR(path) ? NULL : path, target);
	return -EACCES;
}

/* A write is the classifier's to refuse, and pbox_guard_opened()'s to report. */
int pbox_guard_file(struct pbox_sandbox *sb, const struct file *file)
{
	const struct dentry *dentry = file->f_path.dentry;
	enum pbox_guard_kind kind;
	pid_t target = 0;

	if (file->f_mode & FMODE_WRITE)
		return 0;
	if (is_memory_device(file_inode(file)))
		return refuse_read(sb, device_kind(false), file, 0);
	if (!is_kernel_fs(dentry->d_sb))
		return 0;

	kind = classify(sb, READ_ONCE(dentry->d_parent), dentry->d_name.name, false, &target);
	if (kind != NOTHING)
		return refuse_read(sb, kind, file, target);
	pbox_probe_open(sb, file);
	return 0;
}

static struct pbox_hook hooks[] = {
	PBOX_IMPORTED(getname_kernel),
	PBOX_IMPORTED(putname),
	PBOX_IMPORTED(filename_lookup),
};

int __init pbox_guard_paths_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks)) ?: pbox_guard_sealed_init();
}
