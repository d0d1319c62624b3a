// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "copy/draft.h"
#include "session/alloc.h"
#include "session/fs.h"

#define ACL_NAME	"system.posix_acl_access"

static int pick_name(char name[DRAFT_NAME_SIZE])
{
	unsigned long long digits;

	if (getrandom(&digits, sizeof(digits), 0) != sizeof(digits))
		return -1;
	snprintf(name, DRAFT_NAME_SIZE, ".pbox-cp-%016llx", digits);
	return 0;
}

static int pin_old(struct draft *draft)
{
	const struct statx *st = &draft->old_st;

	draft->old = openat(draft->dir, draft->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (draft->old < 0)
		return errno == ENOENT ? 0 : -1;
	if (statx(draft->old, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &draft->old_st))
		return -1;

	if (S_ISLNK(st->stx_mode)) {
		close_fd(&draft->old);
		return 0;
	}
	if (S_ISREG(st->stx_mode) && !is_kernel_file(draft->old))
		return faccessat(draft->old, "", W_OK, AT_EMPTY_PATH | AT_EACCESS);
	errno = S_ISDIR(st->stx_mode) ? EISDIR : EINVAL;
	return -1;
}

/* With no name if the file system can do that: then not even SIGKILL leaves it behind. */
static int make_file(struct draft *draft, mode_t mode)
{
	draft->fd = openat(draft->dir, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
	if (draft->fd >= 0)
		return 0;
	if (errno != EOPNOTSUPP || pick_name(draft->temporary))
		return -1;

	draft->fd = openat(draft->dir, draft->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
			   mode);
	if (draft->fd >= 0)
		return 0;
	draft->temporary[0] = '\0';
	return -1;
}

int draft_open(struct draft *draft, const struct side *side, int dir, const char *name,
	       mode_t mode)
{
	*draft = (struct draft){ .side = side, .dir = dir, .name = name, .fd = -1, .old = -1 };
	if (pin_old(draft))
		return -1;
	if (!make_file(draft, draft->old < 0 ? mode & ACCESSPERMS : 0600))
		return 0;

	/* One may write a file in a folder that one may not write. */
	if (draft->old < 0 || side->spool < 0 ||
	    (errno != EACCES && errno != EPERM && errno != EROFS))
		return -1;
	draft->spooled = true;
	draft->fd = fcntl(side->spool, F_DUPFD_CLOEXEC, 0);
	return draft->fd < 0 ? -1 : ftruncate(draft->fd, 0);
}

int draft_write(const struct draft *draft, const char *data, size_t len, off_t offset)
{
	for (size_t done = 0; done < len;) {
		ssize_t put = pwrite(draft->fd, data + done, len - done, offset + done);

		if (put < 0)
			return -1;
		done += put;
	}
	return 0;
}

/* The room is claimed first, so that a full disk fails this before it has changed a byte. */
static int overwrite(const struct draft *draft, off_t size)
{
	char path[FD_PATH_SIZE];
	__autoclose int fd = open(fd_path(draft->old, path), O_WRONLY | O_CLOEXEC);
	off_t at = 0, old_size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);

	if (old_size < 0 || lseek(fd, 0, SEEK_SET))
		return -1;
	if (size && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size) && errno != EOPNOTSUPP) {
		int code = errno;

		/* That gives back the part that it did get. */
		if (!ftruncate(fd, old_size))
			errno = code;
		return -1;
	}
	while (at < size) {
		ssize_t put = sendfile(fd, draft->fd, &at, size - at);

		if (!put)
			errno = EIO;
		if (put <= 0)
			return -1;
	}
	return ftruncate(fd, size);
}

static int adopt_permissions(const struct draft *draft)
{
	__autofree char *acl = must(malloc(XATTR_SIZE_MAX));
	char path[FD_PATH_SIZE];
	ssize_t len = getxattr(fd_path(draft->old, path), ACL_NAME, acl, XATTR_SIZE_MAX);

	if (len > 0)
		return fsetxattr(draft->fd, ACL_NAME, acl, len, 0);
	/* The draft may have one from its folder. */
	fremovexattr(draft->fd, ACL_NAME);
	return fchmod(draft->fd, draft->old_st.stx_mode & ACCESSPERMS);
}

static int take_place(struct draft *draft)
{
	char path[FD_PATH_SIZE];

	if (!draft->temporary[0] &&
	    (pick_name(draft->temporary) || linkat(AT_FDCWD, fd_path(draft->fd, path), draft->dir,
						   draft->temporary, AT_SYMLINK_FOLLOW)))
		return -1;
	/* A network file system may first report a failed write when a descriptor closes. */
	if (close(dup(draft->fd)) ||
	    renameat(draft->dir, draft->temporary, draft->dir, draft->name))
		return -1;
	draft->temporary[0] = '\0';
	return 0;
}

/*
 * In a sandbox the result is that of a program's own write, so a file that no new
 * one can stand for is overwritten.  On the host none is: its other links may lie
 * outside the destination.
 */
int draft_commit(struct draft *draft, off_t size)
{
	const struct statx *old = &draft->old_st;
	bool inside = draft->side->root >= 0;

	if (ftruncate(draft->fd, size))
		return -1;
	if (draft->old < 0)
		return take_place(draft);

	if (draft->spooled ||
	    (inside && (old->stx_nlink > 1 || old->stx_attributes & STATX_ATTR_MOUNT_ROOT)))
		return overwrite(draft, size);
	if (fchown(draft->fd, old->stx_uid, old->stx_gid) && inside)
		return overwrite(draft, size);
	return adopt_permissions(draft) ?: take_place(draft);
}

void draft_close(struct draft *draft)
{
	if (draft->temporary[0])
		unlinkat(draft->dir, draft->temporary, 0);
	draft->temporary[0] = '\0';
	close_fd(&draft->fd);
	close_fd(&draft->old);
}

int draft_symlink(const char *target, int dir, const char *name)
{
	char temporary[DRAFT_NAME_SIZE];
	int code;

	if (pick_name(temporary) || symlinkat(target, dir, temporary))
		return -1;
	if (!renameat(dir, temporary, dir, name))
		return 0;
	code = errno;
	unlinkat(dir, temporary, 0);
	errno = code;
	return -1;
}
