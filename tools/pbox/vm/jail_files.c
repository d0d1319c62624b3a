// SPDX-License-Identifier: GPL-2.0
/* The VMM's files: an empty read-only overlay, on which the runtime binds what a VMM needs. */
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/linked.h"
#include "vm/jail.h"

/* In the stage.  Without an upper layer, overlayfs wants two lower ones. */
#define SKELETON	"skeleton"
#define FLOOR		"floor"
/* Beside the folder of a program that is not the system's: what QEMU loads by dlopen(). */
#define MODULES		"lib/qemu"

static const char *const system_paths[] = {
	"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache",
};

/**
 * struct root - one in the making
 * @skeleton: has the mount points
 * @mounts: for the runtime
 */
struct root {
	int skeleton;
	json_t *mounts;
};

ino_t jail_mount_namespace(void)
{
	struct stat st;

	return stat("/proc/self/ns/mnt", &st) ? 0 : st.st_ino;
}

static int make_folder(int dir, const char *name)
{
	return mkdirat(dir, name, 0) && errno != EEXIST ? -1 : fchmodat(dir, name, 0755, 0);
}

static int make_point(const struct root *root, const char *path, bool folder)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		__autofree char *parent = must(strndup(path + 1, slash - path - 1));

		if (make_folder(root->skeleton, parent))
			return -1;
	}
	return folder ? make_folder(root->skeleton, path + 1) :
			write_file(root->skeleton, path + 1, "");
}

static int add_bind(struct root *root, const char *source, const char *path, bool writable,
		    struct pb_error *err)
{
	struct stat st;

	if (stat(source, &st) || make_point(root, path, S_ISDIR(st.st_mode)))
		return pb_fail_errno(err, "cannot show %s to the VMM", source);
	if (json_array_append_new(root->mounts,
				  json_pack("{ss,ss,ss,s[ssss]}", "destination", path,
					    "type", "bind", "source", source,
					    "options", "rbind", "nosuid", "nodev",
					    writable ? "noexec" : "ro")))
		return pb_fail(err, EILSEQ, "the path %s is not UTF-8", source);
	return 0;
}

static bool is_system(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(system_paths); i++) {
		if (path_below(path, system_paths[i]))
			return true;
	}
	return false;
}

static int add_system(struct root *root, struct pb_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(system_paths); i++) {
		const char *path = system_paths[i];
		__autofree char *source = realpath(path, NULL);

		if (!source)
			continue;
		if (i && path_below(source, "/usr") && !strchr(path + 1, '/')) {
			if (symlinkat(source, root->skeleton, path + 1))
				return pb_fail_errno(err, "cannot show %s to the VMM", path);
		} else if (add_bind(root, source, path, false, err)) {
			return -err->code;
		}
	}
	return 0;
}

/* The folder of @path, resolved.  Free it. */
static char *folder_of(const char *path)
{
	__autofree char *folder = must(strndup(path, strrchr(path, '/') - path + 1));

	return realpath(folder, NULL);
}

/* The loader names a library from the program's own folder, as in /opt/vmm/bin/../lib. */
static int add_library(struct root *root, const char *named, struct pb_error *err)
{
	__autofree char *folder = folder_of(named), *path = NULL;

	if (!folder)
		return pb_fail_errno(err, "cannot show %s to the VMM", named);
	path = path_join(folder, strrchr(named, '/') + 1);
	if (is_system(path) || !faccessat(root->skeleton, path + 1, F_OK, 0))
		return 0;
	return add_bind(root, path, path, false, err);
}

static int add_program(struct root *root, const char *program, struct pb_error *err)
{
	__autofree char *folder = folder_of(program), *prefix = folder ? folder_of(folder) : NULL;
	__autofree char *modules = prefix ? path_join(prefix, MODULES) : NULL;
	struct pb_error ignored;
	char **libraries = NULL;
	int ret;

	if (is_system(program))
		return 0;
	ret = add_bind(root, program, program, false, err);
	if (!ret && modules && !is_system(modules) && !access(modules, F_OK))
		ret = add_bind(root, modules, modules, false, err);
	/* A script has none.  If one is missing, the loader inside says which. */
	if (ret || linked_files(program, &libraries, &ignored))
		return ret;
	for (char **library = libraries; !ret && *library; library++)
		ret = add_library(root, *library, err);
	strings_free(libraries);
	return ret;
}

/* The session's folder keeps other users away from these, and from the cache that they share. */
static int open_to_read(int dir)
{
	__autoclosedir DIR *listing = open_listing(dir, ".");
	struct dirent *entry;
	struct stat st;

	while (listing && (entry = next_entry(listing))) {
		if (fstatat(dir, entry->d_name, &st, AT_SYMLINK_NOFOLLOW))
			return -1;
		if (S_ISREG(st.st_mode) && (st.st_mode & 0007) != 0004 &&
		    fchmodat(dir, entry->d_name, (st.st_mode & 0770) | 0004, 0))
			return -1;
	}
	return listing ? fchmod(dir, 0755) : -1;
}

static int set_owner(int dir, const char *name, uid_t id)
{
	return fchownat(dir, name, id, id, AT_SYMLINK_NOFOLLOW) ?: fchmodat(dir, name, 0600, 0);
}

/* Of VM_FOLDER, the VMM can write only what it owns. */
static int give_writable(const struct vm *vm, uid_t id)
{
	int ret = 0;

	for (unsigned int i = 0; i < vm->machine.nr_disks; i++) {
		if (vm->machine.disks[i].writable)
			ret |= set_owner(vm->dir, vm->machine.disks[i].file, id);
	}
	return ret;
}

static int lend_folder(const struct vm_jail *jail, struct root *root, struct pb_error *err)
{
	const struct vm *vm = jail->vm;

	if (open_to_read(vm->dir) || give_writable(vm, jail->ids.first))
		return pb_fail_errno(err, "cannot lend %s to the VMM", vm->path);
	return add_bind(root, vm->path, VM_FOLDER_INSIDE, true, err);
}

/* A second namespace would cut off the mounts that another part has made in the first. */
static int mount_stage(struct vm_jail *jail, struct pb_error *err)
{
	const char *path = jail->oci.bundle;

	if (jail_mount_namespace() == jail->first_mounts &&
	    (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL)))
		return pb_fail_errno(err, "cannot make a mount namespace");
	if (mkdir(path, 0700) || mount("tmpfs", path, "tmpfs", MS_NODEV | MS_NOSUID, "mode=700"))
		return pb_fail_errno(err, "cannot mount a tmpfs at %s", path);
	jail->stage = open(path, FOLDER_FLAGS);
	if (jail->stage < 0 || make_folder(jail->stage, SKELETON) ||
	    make_folder(jail->stage, FLOOR) || make_folder(jail->stage, JAIL_ROOT))
		return pb_fail_errno(err, "cannot set up %s", path);
	return 0;
}

static int mount_root(const struct vm_jail *jail, const struct root *root, struct pb_error *err)
{
	char link[FD_PATH_SIZE];
	const char *stage = fd_path(jail->stage, link);
	__autofree char *options = xasprintf("lowerdir=%1$s/" SKELETON ":%1$s/" FLOOR, stage);
	__autofree char *point = path_join(stage, JAIL_ROOT);

	if (make_point(root, "/dev", true) || make_point(root, "/proc", true) ||
	    make_point(root, "/sys", true) ||
	    mount("overlay", point, "overlay", MS_RDONLY | MS_NODEV | MS_NOSUID, options))
		return pb_fail_errno(err, "cannot mount the VMM's root");
	return 0;
}

int jail_files_make(struct vm_jail *jail, const char *program, json_t *mounts,
		    struct pb_error *err)
{
	struct root root = { .mounts = mounts };
	int ret = mount_stage(jail, err);

	if (ret)
		return ret;
	root.skeleton = open_beneath(jail->stage, SKELETON, FOLDER_FLAGS);
	if (root.skeleton < 0)
		return pb_fail_errno(err, "cannot set up %s", jail->oci.bundle);
	ret = add_system(&root, err) ?: add_program(&root, program, err) ?:
	      lend_folder(jail, &root, err) ?: mount_root(jail, &root, err);
	close_fd(&root.skeleton);
	return ret;
}

void jail_files_release(struct vm_jail *jail)
{
	char link[FD_PATH_SIZE];

	if (jail->stage < 0)
		return;
	give_writable(jail->vm, 0);
	umount2(fd_path(jail->stage, link), MNT_DETACH);
	close_fd(&jail->stage);
	rmdir(jail->oci.bundle);
}
