// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: find_words PATH...
 *
 * Prints each place at or below the paths, and in its own vDSO, that says "pbox", "sandbox" or
 * "eval" in any case: in a name, a link's target, the name of a folder's extended attribute, or
 * the contents.  Its last line has how many files it read.
 *
 * Every Linux has "eval" in words of its own, which tell nothing.  So that one counts only where
 * no letter comes before it ("retrieval", "timeval"), and not in the kernel's lists of its symbols
 * (acpi_evaluate_object).  The other two count everywhere.
 */
#define _GNU_SOURCE
#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/xattr.h>
#include <unistd.h>

/* A piece starts with so much of the last, for a word that lies across the two. */
#define OVERLAP		sizeof("sandbox")
#define EXCERPT		60

static const char *const symbol_lists[] = {
	"/proc/kallsyms", "/proc/vmallocinfo", "/proc/dynamic_debug/control", "/sys/kernel/btf/*",
	"/sys/module/*/sections/*", NULL
};

/* Memory, of which there is no end, and files whose reading waits or takes something away. */
static const char *const unread[] = {
	"/proc/*/mem", "/proc/*/pagemap", "/proc/kcore", "/proc/kpage*", "/proc/kmsg",
	"/sys/kernel/mm/page_idle/bitmap", "/sys/power/wakeup_count", "/sys/*/resource[0-9]*", NULL
};

static unsigned long nr_read;

static bool is_among(const char *const *patterns, const char *path)
{
	while (*patterns && fnmatch(*patterns, path, 0))
		patterns++;
	return *patterns;
}

static bool ends_with(const char *text, const char *end, const char *word)
{
	size_t len = strlen(word);

	return (size_t)(end - text) >= len && !strncasecmp(end - len, word, len);
}

/* Each word is known by its rarest letter. */
static const char *find_word(const char *path, const char *text, size_t from, size_t len)
{
	bool symbols = is_among(symbol_lists, path);

	for (const char *at = text + from; at < text + len; at++) {
		char letter = *at | 0x20;

		if (letter == 'x' &&
		    (ends_with(text, at + 1, "pbox") || ends_with(text, at + 1, "sandbox")))
			return at;
		if (letter == 'l' && !symbols && ends_with(text, at + 1, "eval") &&
		    (at - text < 4 || !isalpha((unsigned char)at[-4])))
			return at;
	}
	return NULL;
}

static bool search(const char *path, const char *what, const char *text, size_t from, ssize_t len)
{
	const char *found = len > 0 ? find_word(path, text, from, len) : NULL;

	if (!found)
		return false;
	printf("%s: %s: ", path, what);
	for (const char *at = found - text > EXCERPT ? found - EXCERPT : text; at <= found; at++)
		putchar(isprint((unsigned char)*at) ? *at : '.');
	putchar('\n');
	return true;
}

static void search_contents(const char *path)
{
	static char text[1 << 16];
	int fd = open(path, O_RDONLY | O_NONBLOCK);
	size_t kept = 0;
	ssize_t len;

	if (fd < 0)
		return;
	nr_read++;
	while ((len = read(fd, text + kept, sizeof(text) / 2)) > 0) {
		size_t end = kept + len;

		if (search(path, "contents", text, kept, end))
			break;
		kept = MIN(end, OVERLAP);
		memmove(text, text + end - kept, kept);
	}
	close(fd);
}

static int visit(const char *path, const struct stat *st, int type, struct FTW *place)
{
	char text[PATH_MAX];

	search(path, "name", path + place->base, 0, strlen(path + place->base));
	if (type == FTW_SL)
		search(path, "link", text, 0, readlink(path, text, sizeof(text)));
	else if (type == FTW_D)
		search(path, "attribute", text, 0, llistxattr(path, text, sizeof(text)));
	else if (type == FTW_F && S_ISREG(st->st_mode) && !is_among(unread, path))
		search_contents(path);
	return 0;
}

int main(int argc, char **argv)
{
	const Elf64_Ehdr *vdso = (void *)getauxval(AT_SYSINFO_EHDR);

	for (int i = 1; i < argc; i++) {
		if (nftw(argv[i], visit, 32, FTW_PHYS)) {
			perror(argv[i]);
			return 1;
		}
	}
	/* The table of its sections comes last. */
	search("vDSO", "contents", (const char *)vdso, 0, vdso->e_shoff);
	printf("read %lu\n", nr_read);
	return 0;
}
