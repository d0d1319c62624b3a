// SPDX-License-Identifier: GPL-2.0
/* Every kind of mutation, by every route to a file. */
#include <fcntl.h>
#include <ftw.h>
#include <linux/fs.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "harness.h"

#include "events.h"
#include "route.h"

#define XATTR		"trusted.pbox"
#define ACL		"system.posix_acl_access"
#define NO_FD		-1
#define FIRST_FD	100

/*
 * Each mutation runs in a folder of its own, which has "file", "other" and
 * "dir".  @fd is "file", opened as its table row says.
 */
#define MUTATION(name)	static int do_##name(int fd)

static int touch(const char *path, int flags)
{
	return open(path, flags, 0644);
}

static int set_acl(const char *path)
{
	static const struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} acl = {
		{ POSIX_ACL_XATTR_VERSION },
		{ { ACL_USER_OBJ, 6 }, { ACL_USER, 4, 7 }, { ACL_GROUP_OBJ, 4 }, { ACL_MASK, 4 },
		  { ACL_OTHER, 0 } },
	};

	return setxattr(path, ACL, &acl, sizeof(acl), 0);
}

MUTATION(create)	{ return touch("new", O_WRONLY | O_CREAT); }
MUTATION(create_rdonly)	{ return touch("new", O_RDONLY | O_CREAT); }
MUTATION(open_trunc)	{ return touch("file", O_RDONLY | O_TRUNC); }
MUTATION(mknod)		{ return mknod("new", S_IFREG | 0644, 0); }
MUTATION(mkfifo)	{ return mkfifo("new", 0644); }
MUTATION(mkdir)		{ return mkdir("new", 0755); }
MUTATION(symlink)	{ return symlink("/etc", "new"); }
MUTATION(link)		{ return link("file", "new"); }
MUTATION(unlink)	{ return unlink("file"); }
MUTATION(rmdir)		{ return rmdir("dir"); }
MUTATION(rename)	{ return rename("file", "new"); }
MUTATION(rename_dir)	{ return rename("dir", "new"); }
MUTATION(exchange)	{ return renameat2(AT_FDCWD, "file", AT_FDCWD, "other", RENAME_EXCHANGE); }
MUTATION(truncate)	{ return truncate("file", 1); }
MUTATION(chmod)		{ return chmod("file", 0600); }
MUTATION(chown)		{ return chown("file", 7, 7); }
MUTATION(utimes)	{ return utimensat(AT_FDCWD, "file", NULL, 0); }
MUTATION(setxattr)	{ return setxattr("file", XATTR, "new", 3, 0); }
MUTATION(removexattr)	{ return removexattr("file", XATTR); }
MUTATION(set_acl)	{ return set_acl("file"); }
MUTATION(remove_acl)	{ return removexattr("other", ACL); }
MUTATION(fchmod)	{ return fchmod(fd, 0600); }
MUTATION(fchown)	{ return fchown(fd, 7, 7); }
MUTATION(futimens)	{ return futimens(fd, NULL); }
MUTATION(fsetxattr)	{ return fsetxattr(fd, XATTR, "new", 3, 0); }
MUTATION(fremovexattr)	{ return fremovexattr(fd, XATTR); }
MUTATION(write)		{ return write(fd, "new", 3); }
MUTATION(ftruncate)	{ return ftruncate(fd, 1); }
MUTATION(fallocate)	{ return fallocate(fd, 0, 0, 8192); }
MUTATION(sendfile)	{ return sendfile(fd, touch("other", O_RDONLY), NULL, 3); }
MUTATION(copy_range)	{ return copy_file_range(fd, NULL, fd, &(off64_t){ 4 }, 3, 0); }

MUTATION(splice)
{
	int ends[2];

	REQUIRE(!pipe(ends) && write(ends[1], "new", 3) == 3);
	return splice(ends[0], NULL, fd, NULL, 3, 0);
}

MUTATION(chattr)
{
	int flags = 0;

	ioctl(fd, FS_IOC_GETFLAGS, &flags);
	flags |= FS_NODUMP_FL;
	return ioctl(fd, FS_IOC_SETFLAGS, &flags);
}

MUTATION(mmap)
{
	char *map = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);

	if (map == MAP_FAILED || mprotect(map, 1, PROT_WRITE))
		return -1;
	*map = '!';
	return munmap(map, 1);
}

MUTATION(reopen)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	fd = touch(path, O_WRONLY);
	return fd < 0 ? fd : write(fd, "new", 3);
}

MUTATION(bind)
{
	struct sockaddr_un name = { AF_UNIX, "new" };

	return bind(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&name, sizeof(name));
}

#define ROW(name, flags, path, op)	{ #name, do_##name, flags, path, PBOX_OP_##op }

static const struct mutation {
	const char *name;
	int (*run)(int fd);
	int open_flags;
	const char *reported_path;
	enum pbox_file_op reported_op;
} mutations[] = {
	ROW(create, NO_FD, "new", CREATE),
	ROW(create_rdonly, NO_FD, "new", CREATE),
	ROW(open_trunc, NO_FD, "file", WRITE),
	ROW(mknod, NO_FD, "new", CREATE),
	ROW(mkfifo, NO_FD, "new", CREATE),
	ROW(mkdir, NO_FD, "new", CREATE),
	ROW(symlink, NO_FD, "new", CREATE),
	ROW(link, NO_FD, "new", CREATE),
	ROW(bind, NO_FD, "new", CREATE),
	ROW(unlink, NO_FD, "file", DELETE),
	ROW(rmdir, NO_FD, "dir", DELETE),
	ROW(rename, NO_FD, "file", RENAME_FROM),
	ROW(rename_dir, NO_FD, "new", RENAME_TO),
	ROW(exchange, NO_FD, "other", RENAME_TO),
	ROW(truncate, NO_FD, "file", WRITE),
	ROW(chmod, NO_FD, "file", ATTR),
	ROW(chown, NO_FD, "file", ATTR),
	ROW(utimes, NO_FD, "file", ATTR),
	ROW(setxattr, NO_FD, "file", ATTR),
	ROW(removexattr, NO_FD, "file", ATTR),
	ROW(set_acl, NO_FD, "file", ATTR),
	ROW(remove_acl, NO_FD, "other", ATTR),
	ROW(fchmod, O_RDONLY, "file", ATTR),
	ROW(fchown, O_RDONLY, "file", ATTR),
	ROW(futimens, O_RDONLY, "file", ATTR),
	ROW(fsetxattr, O_RDONLY, "file", ATTR),
	ROW(fremovexattr, O_RDONLY, "file", ATTR),
	ROW(chattr, O_RDONLY, "file", ATTR),
	ROW(reopen, O_RDONLY, "file", WRITE),
	ROW(write, O_RDWR, "file", WRITE),
	ROW(ftruncate, O_RDWR, "file", WRITE),
	ROW(fallocate, O_RDWR, "file", WRITE),
	ROW(sendfile, O_RDWR, "file", WRITE),
	ROW(copy_range, O_RDWR, "file", WRITE),
	ROW(splice, O_RDWR, "file", WRITE),
	ROW(mmap, O_RDWR, "file", WRITE),
};

#define for_each_mutation(m)	for ((m) = mutations; (m) < mutations + ARRAY_SIZE(mutations); (m)++)

/* Where an inherited folder is; its file comes next. */
static int inherited_fd(const struct mutation *m)
{
	return FIRST_FD + 2 * (m - mutations);
}

static void enter(const char *top, const struct mutation *m)
{
	REQUIRE(!chdir(top) && !chdir(m->name));
}

static void make_file(const char *name)
{
	static const struct timespec long_ago[2] = { { 1000 }, { 1000 } };
	__autoclose int fd = touch(name, O_WRONLY | O_CREAT);

	REQUIRE(write(fd, name, 4) == 4 && !fsetxattr(fd, XATTR, "old", 3, 0));
	REQUIRE(!futimens(fd, long_ago));
}

static void make_tree(const char *top, bool inherit)
{
	const struct mutation *m;

	REQUIRE(!mkdir(top, 0755));
	for_each_mutation(m) {
		REQUIRE(!chdir(top) && !mkdir(m->name, 0755) && !chdir(m->name));
		make_file("file");
		make_file("other");
		REQUIRE(!set_acl("other") && !mkdir("dir", 0755));
		if (inherit) {
			__autoclose int dir = touch(".", O_RDONLY);
			__autoclose int fd = touch("file", m->open_flags == O_RDWR ? O_RDWR : O_RDONLY);

			REQUIRE(dup2(dir, inherited_fd(m)) > 0 && dup2(fd, inherited_fd(m) + 1) > 0);
		}
	}
	REQUIRE(!chdir("/"));
}

/* A digest of all that a mutation can change in the working folder. */
static uint64_t fingerprint(void)
{
	static const char *const names[] = { "file", "other", "dir", "new" };
	uint64_t hash = 0;
	unsigned int i, j;

	for (i = 0; i < ARRAY_SIZE(names); i++) {
		struct {
			struct statx st;
			char content[8], xattr[8], acl[64];
		} state = {};
		__autoclose int fd = touch(names[i], O_RDONLY | O_NOATIME | O_NONBLOCK | O_NOFOLLOW);

		statx(AT_FDCWD, names[i], AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &state.st);
		lgetxattr(names[i], XATTR, state.xattr, sizeof(state.xattr));
		lgetxattr(names[i], ACL, state.acl, sizeof(state.acl));
		if (S_ISREG(state.st.stx_mode))
			REQUIRE(read(fd, state.content, sizeof(state.content)) >= 0);
		for (j = 0; j < sizeof(state); j++)
			hash = hash * 1000003 + ((unsigned char *)&state)[j];
	}
	return hash;
}

/* @arg is the errno that each must give, and the top folder or "-" for descriptors. */
INSIDE(mutate)
{
	const struct mutation *m;
	int wanted, got, fd, wrong = 0;
	char top[PATH_MAX];

	REQUIRE(sscanf(arg, "%d %s", &wanted, top) == 2);
	for_each_mutation(m) {
		if (*top == '-') {
			REQUIRE(!fchdir(inherited_fd(m)));
			fd = inherited_fd(m) + 1;
		} else {
			enter(top, m);
			fd = m->open_flags == NO_FD ? 0 : touch("file", m->open_flags);
		}

		got = fd < 0 || m->run(fd) < 0 ? errno : 0;
		if (got != wanted) {
			fprintf(stderr, "# %s: %s\n", m->name, strerror(got));
			wrong++;
		}
	}
	return wrong;
}

enum place { ON_DISK, ON_ROOT, IN_LOWER, IN_SHARE, IN_SCRATCH };

FIXTURE(route) {
	struct box box;
	struct record record;
	char host[256];		/* the top folder, as the host names it */
	char inside[256];	/* and as the sandbox does */
};

FIXTURE_VARIANT(route) {
	enum place place;
	const char *prefix;	/* before the host's name for it */
	bool inherited, no_sandbox, share_the_root;
	enum pbox_file_class file_class;
};

FIXTURE_VARIANT_ADD(route, descriptors_without_pbox) {
	.inherited = true, .no_sandbox = true, .file_class = PBOX_FILE_PASSTHROUGH,
};

FIXTURE_VARIANT_ADD(route, host_root_without_pbox) {
	.prefix = HOST, .no_sandbox = true, .file_class = PBOX_FILE_PASSTHROUGH,
};

FIXTURE_VARIANT_ADD(route, descriptors) {
	.inherited = true, .file_class = PBOX_FILE_DENIED,
};

FIXTURE_VARIANT_ADD(route, host_root) {
	.prefix = HOST, .file_class = PBOX_FILE_DENIED,
};

FIXTURE_VARIANT_ADD(route, descriptors_of_the_lower_layer) {
	.place = IN_LOWER, .inherited = true, .file_class = PBOX_FILE_DENIED,
};

FIXTURE_VARIANT_ADD(route, overlay) {
	.place = IN_LOWER, .file_class = PBOX_FILE_REDIRECTED,
};

FIXTURE_VARIANT_ADD(route, share) {
	.place = IN_SHARE, .file_class = PBOX_FILE_PASSTHROUGH,
};

/* In the test VM the root is an overlay, whose upper layer has no name. */
FIXTURE_VARIANT_ADD(route, share_of_the_root) {
	.place = ON_ROOT, .prefix = HOST, .share_the_root = true,
	.file_class = PBOX_FILE_PASSTHROUGH,
};

FIXTURE_VARIANT_ADD(route, scratch) {
	.place = IN_SCRATCH, .file_class = PBOX_FILE_SCRATCH,
};

FIXTURE_SETUP(route)
{
	struct box *box = &self->box;

	route_open_host();
	ASSERT_EQ(0, box_prepare(box));
	box->config.owned = true;
	if (variant->share_the_root)
		box->mounts[box->config.nr_mounts++] =
			(struct pb_mount){ open("/", O_PATH), PBOX_FILE_PASSTHROUGH, HOST };
	record_start(&self->record, box->client);
	if (!variant->no_sandbox)
		ASSERT_EQ(0, box_register(box));

	switch (variant->place) {
	case ON_DISK:
		sprintf(self->host, "%s/tree", box->dir);
		break;
	case ON_ROOT:
		sprintf(self->host, "/etc/%s", box->name);
		break;
	case IN_LOWER:
		sprintf(self->host, "%s/lower/tree", box->dir);
		strcpy(self->inside, "/tree");
		break;
	case IN_SHARE:
		sprintf(self->host, "%s/tree", box->share);
		strcpy(self->inside, "/share/tree");
		break;
	case IN_SCRATCH:
		sprintf(self->host, "/proc/%d/root/run/tree", box->keeper);
		strcpy(self->inside, "/run/tree");
		break;
	}
	if (variant->prefix)
		sprintf(self->inside, "%s%.200s", variant->prefix, self->host);
	make_tree(self->host, variant->inherited);
}

FIXTURE_TEARDOWN(route)
{
	EXPECT_EQ(0, chdir("/"));
	EXPECT_EQ(0, box_sh(NULL, "rm -r %s", self->host));
	EXPECT_EQ(0, box_destroy(&self->box));
}

TEST_F(route, mutations)
{
	enum pbox_file_class class = variant->file_class;
	bool lands = class == PBOX_FILE_PASSTHROUGH || class == PBOX_FILE_SCRATCH;
	bool reported = !variant->no_sandbox &&
			(class == PBOX_FILE_PASSTHROUGH || class == PBOX_FILE_REDIRECTED);
	uint64_t before[ARRAY_SIZE(mutations)];
	const struct mutation *m;
	const struct seen *seen;
	char path[PATH_MAX];

	for_each_mutation(m) {
		enter(self->host, m);
		before[m - mutations] = fingerprint();
	}

	ASSERT_EQ(0, chdir("/"));
	EXPECT_EQ(0, box_wait(box_call(&self->box, "mutate", "%d %s",
				       class == PBOX_FILE_DENIED ? EROFS : 0,
				       variant->inherited ? "-" : self->inside)));
	ASSERT_EQ(0, record_drain(&self->record));

	for_each_mutation(m) {
		enter(self->host, m);
		EXPECT_EQ(lands, before[m - mutations] != fingerprint())
			TH_LOG("%s", m->name);
		if (!reported)
			continue;

		snprintf(path, sizeof(path), "%s/%s/%s", self->inside, m->name, m->reported_path);
		seen = record_find(&self->record, PBOX_EVENT_FILE, path);
		EXPECT_TRUE(seen && seen->file_class == class && seen->file_op == m->reported_op)
			TH_LOG("%s", path);
	}

	/* The link and the three renames have two paths each. */
	EXPECT_EQ(reported ? ARRAY_SIZE(mutations) + 4 : 0,
		  record_count(&self->record, PBOX_EVENT_FILE, NULL));
	if (class == PBOX_FILE_SCRATCH)
		EXPECT_LE(ARRAY_SIZE(mutations), box_counter(&self->box, PBOX_COUNTER_FILES_SCRATCH));
	if (class == PBOX_FILE_DENIED)
		EXPECT_LE(ARRAY_SIZE(mutations), box_counter(&self->box, PBOX_COUNTER_FILES_DENIED));
}

TEST_HARNESS_MAIN
