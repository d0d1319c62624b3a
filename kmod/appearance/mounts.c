// SPDX-License-Identifier: GPL-2.0
/*
 * The mount table.  Each overlay and share is shown as a volume of its own, with
 * nothing of where it lies on the host, and the runtime's set-up is left out.  Ids
 * and device numbers stay, since programs match them with what stat() gives.  What
 * the sandbox mounts is never left out: bubblewrap looks there for each of its mounts.
 */
#include <linux/ctype.h>
#include <linux/glob.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "../file/internal.h"
#include "../hook.h"
#include "../sandbox.h"
#include "appearance.h"

enum look { AS_IT_IS, AS_VOLUME, LEFT_OUT };

/* No server has a volume at these, so they pass as part of the one above. */
static const char *const plain_folders[] = {
	"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/etc/*",
	"/var/cache/debconf", "/var/lib/apt", "/var/lib/dpkg",
};

static enum look look_of(const struct pbox_sandbox *sb, const struct vfsmount *mnt, bool wanted)
{
	const struct super_block *super = mnt->mnt_sb;

	switch (super->s_magic) {
	case CGROUP_SUPER_MAGIC:
	case CGROUP2_SUPER_MAGIC:
		return AS_IT_IS;
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
		return wanted || mnt->mnt_root == super->s_root ? AS_IT_IS : LEFT_OUT;
	}
	if (!wanted && !d_is_dir(mnt->mnt_root))
		return LEFT_OUT;

	switch (pbox_classify(sb, mnt)) {
	case PBOX_FILE_SCRATCH:
		return AS_IT_IS;
	case PBOX_FILE_DENIED:
		return wanted ? AS_VOLUME : LEFT_OUT;
	default:
		return AS_VOLUME;
	}
}

static bool is_plain_folder(const char *point)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(plain_folders); i++)
		if (glob_match(plain_folders[i], point))
			return true;
	return false;
}

/* A volume is named after its mount point. */
static void show_device(struct seq_file *m, const char *point)
{
	seq_puts(m, PBOX_VOLUMES);
	if (!point[1])
		seq_puts(m, "root");
	while (*++point)
		seq_putc(m, isascii(*point) && isalnum(*point) ? *point : '_');
}

/* A remount that drops one of these is refused. */
static void show_flags(struct seq_file *m, struct vfsmount *mnt)
{
	int flags = READ_ONCE(mnt->mnt_flags);

	seq_printf(m, "%s%s%s%s%s%s%s", __mnt_is_readonly(mnt) ? "ro" : "rw",
		   flags & MNT_NOSUID ? ",nosuid" : "", flags & MNT_NODEV ? ",nodev" : "",
		   flags & MNT_NOEXEC ? ",noexec" : "", flags & MNT_NOATIME ? ",noatime" : "",
		   flags & MNT_NODIRATIME ? ",nodiratime" : "",
		   flags & MNT_RELATIME ? ",relatime" : "");
}

/**
 * struct table - one of the two formats
 * @point_field: how many fields come before the mount point
 * @show: writes a volume's line; @fields are the kernel's, up to the mount point
 */
struct table {
	unsigned int point_field;
	void (*show)(struct seq_file *m, struct vfsmount *mnt, char *const *fields);
};

enum { INFO_ID, INFO_PARENT, INFO_DEVICE, INFO_ROOT, INFO_POINT, FIELDS_MAX };
enum { MOUNTS_SOURCE, MOUNTS_POINT };

static void show_in_mountinfo(struct seq_file *m, struct vfsmount *mnt, char *const *fields)
{
	seq_printf(m, "%s %s %s / %s ", fields[INFO_ID], fields[INFO_PARENT], fields[INFO_DEVICE],
		   fields[INFO_POINT]);
	show_flags(m, mnt);
	seq_puts(m, " - ext4 ");
	show_device(m, fields[INFO_POINT]);
	seq_puts(m, " rw\n");
}

static void show_in_mounts(struct seq_file *m, struct vfsmount *mnt, char *const *fields)
{
	show_device(m, fields[MOUNTS_POINT]);
	seq_printf(m, " %s ext4 ", fields[MOUNTS_POINT]);
	show_flags(m, mnt);
	seq_puts(m, " 0 0\n");
}

static const struct table mountinfo = { INFO_POINT, show_in_mountinfo };
static const struct table mounts = { MOUNTS_POINT, show_in_mounts };

/* The kernel's line begins at @start.  It has escaped the spaces within each field. */
static int edit_line(const struct pbox_sandbox *sb, struct seq_file *m, size_t start,
		     struct vfsmount *mnt, const struct table *table)
{
	bool wanted = pbox_was_mounted_inside(sb, mnt);
	enum look look = look_of(sb, mnt, wanted);
	char *fields[FIELDS_MAX], *line, *rest;
	const char *point;
	unsigned int i;
	int ret = SEQ_SKIP;

	if (look == LEFT_OUT)
		return SEQ_SKIP;
	if (look == AS_IT_IS || seq_has_overflowed(m))
		return 0;

	line = kmemdup_nul(m->buf + start, m->count - start, GFP_KERNEL_ACCOUNT);
	if (!line)
		return -ENOMEM;
	for (i = 0, rest = line; i <= table->point_field; i++)
		fields[i] = strsep(&rest, " ");
	point = fields[table->point_field];
	if (point && point[0] == '/' && (wanted || !is_plain_folder(point))) {
		m->count = start;
		table->show(m, mnt, fields);
		ret = 0;
	}
	kfree(line);
	return ret;
}

PBOX_WRAP(2, int, show_mountinfo, struct seq_file *, m, struct vfsmount *, mnt)
{
	size_t start = m->count;

	return pbox_real(show_mountinfo)(m, mnt) ?: edit_line(sb, m, start, mnt, &mountinfo);
}

PBOX_WRAP(2, int, show_vfsmnt, struct seq_file *, m, struct vfsmount *, mnt)
{
	size_t start = m->count;

	return pbox_real(show_vfsmnt)(m, mnt) ?: edit_line(sb, m, start, mnt, &mounts);
}

static struct pbox_hook hooks[] = {
	PBOX_WRAPPED(show_mountinfo, .after_exec = true),
	PBOX_WRAPPED(show_vfsmnt, .after_exec = true),
};

int __init pbox_mount_table_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
