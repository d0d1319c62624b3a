// SPDX-License-Identifier: GPL-2.0
#include <elf.h>
#include <limits.h>
#include <string.h>

#include "session/alloc.h"
#include "session/config.h"
#include "session/fs.h"
#include "session/linked.h"
#include "session/program.h"

static bool read_at(int fd, void *buf, size_t len, uint64_t offset)
{
	return offset <= INT64_MAX && pread(fd, buf, len, (off_t)offset) == (ssize_t)len;
}

static int not_a_program(const char *program, struct pb_error *err)
{
	return pb_fail(err, ENOEXEC, "%s is not a 64-bit ELF program; %s", program,
		       "if it is a script, use the program that it starts");
}

int linked_loader(const char *program, char **loader, struct pb_error *err)
{
	__autoclose int fd = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char path[PATH_MAX] = "";
	Elf64_Ehdr head;
	Elf64_Phdr part;

	*loader = NULL;
	if (fd < 0)
		return pb_fail_errno(err, "cannot open %s", program);
	if (!read_at(fd, &head, sizeof(head), 0) || memcmp(head.e_ident, ELFMAG, SELFMAG) != 0 ||
	    head.e_ident[EI_CLASS] != ELFCLASS64 || head.e_phentsize != sizeof(part))
		return not_a_program(program, err);
	for (unsigned int i = 0; i < head.e_phnum; i++) {
		if (!read_at(fd, &part, sizeof(part), head.e_phoff + i * sizeof(part)))
			return not_a_program(program, err);
		if (part.p_type != PT_INTERP)
			continue;
		if (part.p_filesz >= sizeof(path) ||
		    !read_at(fd, path, part.p_filesz, part.p_offset) || *path != '/')
			return not_a_program(program, err);
		*loader = xstrdup(path);
		break;
	}
	return 0;
}

/* With no environment, so that the caller's LD_PRELOAD and the like add nothing. */
static int ask_loader(const char *loader, const char *program, char **list, struct pb_error *err)
{
	const char *const argv[] = { loader, "--list", program, NULL }, *const env[] = { NULL };

	if (!program_output(argv, env, list, err))
		return 0;
	err->code = ELIBACC;
	return pb_context(err, "cannot list the libraries of %s", program);
}

/* A line is "NAME => PATH (ADDRESS)" or "PATH (ADDRESS)".  The vDSO's has no path. */
static const char *path_in(char *line)
{
	char *address = strrchr(line, '('), *arrow = strstr(line, " => ");

	if (*line != '\t' || !address || address[-1] != ' ')
		return NULL;
	address[-1] = '\0';
	line = arrow ? arrow + strlen(" => ") : line + 1;
	return *line == '/' ? line : NULL;
}

static void add_path(char ***paths, size_t *count, const char *path)
{
	for (size_t i = 0; i < *count; i++) {
		if (!strcmp((*paths)[i], path))
			return;
	}
	(*paths)[(*count)++] = xstrdup(path);
	*paths = xgrow(*paths, *count, sizeof(**paths));
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

int linked_files(const char *program, char ***paths, struct pb_error *err)
{
	/* $ORIGIN is the folder of the file itself, as it is when the kernel starts it. */
	__autofree char *real = realpath(program, NULL), *loader = NULL, *list = NULL;
	size_t count = 0;
	char *rest;

	*paths = NULL;
	if (!real)
		return pb_fail_errno(err, "cannot open %s", program);
	if (linked_loader(real, &loader, err) || (loader && ask_loader(loader, real, &list, err)))
		return -err->code;
	*paths = xnew(char *);
	if (loader)
		add_path(paths, &count, loader);
	rest = list;
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *path;

		if (strstr(line, " => not found")) {
			strings_free(*paths);
			*paths = NULL;
			return pb_fail(err, ELIBACC, "%s lacks a library: %s", program, line + 1);
		}
		path = path_in(line);
		if (path)
			add_path(paths, &count, path);
	}
	qsort(*paths, count, sizeof(**paths), compare_paths);
	return 0;
}
