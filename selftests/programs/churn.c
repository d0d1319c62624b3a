// SPDX-License-Identifier: GPL-2.0
/*
 * churn fill SEED COUNT DIR...		makes random files in each folder
 * churn change SEED COUNT DIR...	does random file operations there
 * churn list DIR			prints all that a commit or a layer must keep
 * churn list-git DIR			prints all that a patch must keep
 *
 * The same seed does the same to equal trees.  An operation that fails is no fault.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define PICK(array)	((array)[roll(ARRAY_SIZE(array))])
#define PATHS_MAX	8192
#define ANY_TYPE	0

struct path {
	char *name;
	struct stat st;
};

static const char *const names[] = {
	"a", "b", "c", "d", "a", "b", "two words", "new\nline", "\033[2J", "\xff\xfe", "é",
	"\"quoted\"", "back\\slash", "-dash", "tab\t", "%41", ".hidden",
};
static const char *const xattrs[] = { "user.one", "user.two" };

static struct path paths[PATHS_MAX];
static size_t nr_paths;
static uint64_t state;

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

static unsigned int roll(unsigned int sides)
{
	state = mix(state + 1, 0x5bd1e995);
	return (state >> 16) % sides;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

/* A folder comes before what it holds, and all of that before the next name. */
static void scan(const char *name)
{
	struct path *path = &paths[nr_paths];
	struct dirent **list;
	int count;

	if (nr_paths++ == PATHS_MAX)
		errx(1, "too many files");
	path->name = strdup(name);
	if (lstat(name, &path->st))
		err(1, "%s", name);
	if (!S_ISDIR(path->st.st_mode))
		return;
	count = scandir(name, &list, NULL, by_name);
	if (count < 0)
		err(1, "%s", name);
	for (int i = 0; i < count; free(list[i++])) {
		char below[PATH_MAX];

		snprintf(below, sizeof(below), "%s/%s", name, list[i]->d_name);
		if (strcmp(list[i]->d_name, ".") && strcmp(list[i]->d_name, ".."))
			scan(below);
	}
	free(list);
}

static void rescan(void)
{
	while (nr_paths)
		free(paths[--nr_paths].name);
	scan(".");
}

/* The top folder, if there is nothing of that type. */
static const struct path *existing(mode_t type)
{
	for (int tries = 0; tries < 32; tries++) {
		const struct path *path = &paths[roll(nr_paths)];

		if (type == ANY_TYPE || (path->st.st_mode & S_IFMT) == type)
			return path;
	}
	return paths;
}

/* It may be taken. */
static const char *somewhere(void)
{
	static char name[PATH_MAX];
	const char *folder = existing(S_IFDIR)->name;

	snprintf(name, sizeof(name), "%s/%s", folder, PICK(names));
	return name;
}

/* No two files get the same contents, so a diff can always tell them apart. */
static void put_contents(const char *name, int flags)
{
	static const char *const endings[] = { "\n", "\n", "", "\r\n", "\033[31m\n", "\xff\n" };
	int fd = open(name, O_WRONLY | O_NOFOLLOW | flags, 0644);
	unsigned int form = roll(8), lines = roll(12);

	if (fd < 0)
		return;
	if (!form && (lseek(fd, roll(1 << 17), SEEK_END) < 0 || write(fd, "", 1) < 0))
		err(1, "%s", name);
	while (lines--)
		dprintf(fd, "line %u\n", roll(4));
	dprintf(fd, "%016lx", state);
	dprintf(fd, "%s", PICK(endings));
	if (!form && ftruncate(fd, lseek(fd, roll(1 << 17), SEEK_END)))
		err(1, "%s", name);
	close(fd);
}

static void remove_below(const struct path *top)
{
	const struct path *end = top + 1;
	size_t len = strlen(top->name);

	while (end < paths + nr_paths && !strncmp(end->name, top->name, len) &&
	       end->name[len] == '/')
		end++;
	while (end-- > top)
		remove(end->name);
}

static int make(const char *name, unsigned int type)
{
	static const char *const targets[] = { "a", "..", "../../outside", "/etc", "odd\033\n" };

	if (type < 4)
		return mkdir(name, 0755);
	if (type == 4)
		return symlink(PICK(targets), name);
	if (type == 5 && !roll(3))
		return mkfifo(name, 0644);
	put_contents(name, O_CREAT | O_EXCL);
	return 0;
}

static int create(void)
{
	const char *name = somewhere();

	return make(name, roll(10));
}

static int hard_link(void)
{
	const char *old = existing(S_IFREG)->name;

	return link(old, somewhere());
}

static int change_mode(void)
{
	static const mode_t modes[] = { 0600, 0644, 0700, 0755, 01777, 0 };
	const char *name = existing(roll(2) ? S_IFREG : S_IFDIR)->name;

	return chmod(name, PICK(modes));
}

static int change_owner(void)
{
	const char *name = existing(ANY_TYPE)->name;
	uid_t uid = roll(3) * 1000;

	return lchown(name, uid, roll(2) * 100);
}

static int change_xattr(void)
{
	const char *name = existing(roll(2) ? S_IFREG : S_IFDIR)->name, *xattr = PICK(xattrs);

	return roll(3) ? setxattr(name, xattr, &state, sizeof(state), 0) : removexattr(name, xattr);
}

static int edit(void)
{
	static const int ways[] = { O_APPEND, O_TRUNC, 0 };
	const char *name = existing(S_IFREG)->name;

	put_contents(name, PICK(ways));
	return 0;
}

static int touch(void)
{
	return utimensat(AT_FDCWD, existing(ANY_TYPE)->name, NULL, AT_SYMLINK_NOFOLLOW);
}

static int move(void)
{
	const char *old = existing(roll(2) ? S_IFDIR : ANY_TYPE)->name;

	return rename(old, somewhere());
}

static int exchange(void)
{
	const char *one = existing(S_IFDIR)->name;

	return renameat2(AT_FDCWD, one, AT_FDCWD, existing(ANY_TYPE)->name, RENAME_EXCHANGE);
}

static int delete(void)
{
	const struct path *path = existing(ANY_TYPE);

	if (path != paths)
		remove_below(path);
	return 0;
}

/* As the same type, or another. */
static int remake(void)
{
	const struct path *path = existing(roll(2) ? S_IFDIR : ANY_TYPE);

	if (path == paths)
		return 0;
	remove_below(path);
	return make(path->name, roll(8));
}

static void churn(bool fill, unsigned int count)
{
	static int (*const filling[])(void) = {
		create, create, create, create, create, create, create, create, create, hard_link,
		hard_link, change_mode, change_owner, change_xattr,
	};
	static int (*const changing[])(void) = {
		create, create, create, hard_link, change_mode, change_owner, change_xattr, edit,
		edit, touch, move, move, move, exchange, delete, remake,
	};

	while (count--) {
		rescan();
		(fill ? PICK(filling) : PICK(changing))();
	}
}

static void put_text(const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		printf(*c > ' ' && *c <= '~' && *c != '\\' ? "%c" : "\\x%02x", *c);
	putchar(' ');
}

static void put_hash(const char *name)
{
	static uint64_t words[8192];
	int fd = open(name, O_RDONLY);
	uint64_t hash = 0;
	ssize_t got;

	while ((got = read(fd, words, sizeof(words) - sizeof(*words))) > 0) {
		memset((char *)words + got, 0, sizeof(*words));
		for (size_t i = 0; i * sizeof(*words) < (size_t)got; i++)
			hash = mix(hash + 1, words[i]);
	}
	if (got)
		err(1, "%s", name);
	close(fd);
	printf("%016lx ", hash);
}

/* An overlay may number its folders apart from its files. */
static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_mode == b->st_mode;
}

static void put_details(const struct path *path)
{
	const struct path *first = paths;

	printf("%o %u:%u ", path->st.st_mode, path->st.st_uid, path->st.st_gid);
	for (size_t i = 0; i < ARRAY_SIZE(xattrs); i++) {
		uint64_t value;

		if (lgetxattr(path->name, xattrs[i], &value, sizeof(value)) > 0)
			printf("%s=%lx ", xattrs[i], value);
	}
	while (S_ISREG(path->st.st_mode) && !same_file(&first->st, &path->st))
		first++;
	if (first != paths && first != path)
		put_text(first->name);
}

static void list(bool for_git)
{
	rescan();
	for (const struct path *path = paths; path < paths + nr_paths; path++) {
		char target[PATH_MAX] = "";

		if (for_git && !S_ISREG(path->st.st_mode) && !S_ISLNK(path->st.st_mode))
			continue;
		put_text(path->name);
		if (S_ISREG(path->st.st_mode)) {
			printf("%ld ", path->st.st_size);
			put_hash(path->name);
		} else if (readlink(path->name, target, sizeof(target) - 1) > 0) {
			put_text(target);
		}
		if (for_git)
			printf("%o", path->st.st_mode & (S_IFMT | 0100));
		else
			put_details(path);
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	int top = open(".", O_PATH);

	umask(022);
	if (argc == 3 && !strncmp(argv[1], "list", 4)) {
		if (chdir(argv[2]))
			err(1, "%s", argv[2]);
		list(!strcmp(argv[1], "list-git"));
		return 0;
	}
	if (argc < 5)
		errx(2, "usage: churn fill|change SEED COUNT DIR..., or churn list[-git] DIR");
	for (int i = 4; i < argc; i++) {
		bool fill = !strcmp(argv[1], "fill");

		state = mix(mix(strtoull(argv[2], NULL, 10) + 1, i), fill);
		if (fchdir(top) || chdir(argv[i]))
			err(1, "%s", argv[i]);
		churn(fill, atoi(argv[3]));
	}
	return 0;
}
