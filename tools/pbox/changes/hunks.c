// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "changes/patch.h"
#include "evidence/io.h"
#include "image/libarchive.h"
#include "session/alloc.h"
#include "session/exit.h"
#include "session/fs.h"

#define DIFF_PROGRAM	"diff"
#define NOBODY		65534
/* Each line of both files may be a newline alone, and gains a sign. */
#define HUNKS_MAX	(5UL * PATCH_FILE_MAX)
#define LITERAL_LINE	52

enum { BEFORE, NOW, OUTPUT, FILES };

/* One side is empty, so there is nothing to compare. */
static void whole_hunk(const struct bytes *text, char sign, struct bytes *hunks)
{
	FILE *out = must(open_memstream(&hunks->data, &hunks->len));
	bool ended = text->data[text->len - 1] == '\n';
	size_t lines = !ended;

	for (size_t i = 0; i < text->len; i++)
		lines += text->data[i] == '\n';
	if (sign == '+')
		fprintf(out, "@@ -0,0 +1,%zu @@\n", lines);
	else
		fprintf(out, "@@ -1,%zu +0,0 @@\n", lines);
	for (size_t i = 0; i < text->len; i++) {
		if (!i || text->data[i - 1] == '\n')
			putc_unlocked(sign, out);
		putc_unlocked(text->data[i], out);
	}
	if (!ended)
		fputs("\n\\ No newline at end of file\n", out);
	must(fclose(out) ? NULL : hunks);
}

/* It reads a sandbox's bytes, so it has no privilege and no other descriptor. */
static _Noreturn void become_diff(const char *program, const int files[FILES])
{
	const struct rlimit cpu = { PATCH_CPU_SECONDS, PATCH_CPU_SECONDS };
	char paths[2][FD_PATH_SIZE];

	if (dup2(files[OUTPUT], STDOUT_FILENO) < 0 || dup2(files[OUTPUT], STDERR_FILENO) < 0 ||
	    dup2(files[BEFORE], STDIN_FILENO) < 0 || dup2(files[NOW], STDERR_FILENO + 1) < 0 ||
	    fcntl(STDERR_FILENO + 1, F_SETFD, 0) || close_range(STDERR_FILENO + 2, ~0U, 0) ||
	    setsid() < 0 || setrlimit(RLIMIT_CPU, &cpu) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    (!geteuid() && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY))))
		_exit(EXIT_SUPERVISOR);
	execle(program, DIFF_PROGRAM, "--text", "--unified", fd_path(STDIN_FILENO, paths[0]),
	       fd_path(STDERR_FILENO + 1, paths[1]), NULL, (char *[]){ NULL });
	_exit(EXIT_CANNOT_RUN);
}

static int run_diff(const int files[FILES], struct bytes *hunks, struct pb_error *err)
{
	__autofree char *program = find_program(DIFF_PROGRAM), *text = NULL;
	const char *start;
	size_t len;
	int status;
	pid_t pid;

	if (!program)
		return pb_fail(err, ENOENT, "cannot find %s; install diffutils", DIFF_PROGRAM);
	/* A caller that ignores it would have the child reaped unseen. */
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (!pid)
		become_diff(program, files);
	if (pid < 0 || waitpid(pid, &status, 0) < 0 || lseek(files[OUTPUT], 0, SEEK_SET))
		return pb_fail_errno(err, "cannot run %s", program);
	if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGXCPU))
		return pb_fail(err, ETIME, "%s was killed", program);
	text = read_all(files[OUTPUT], HUNKS_MAX, &len);
	start = text ? strstr(text, "\n@@ ") : NULL;
	if (!WIFEXITED(status) || WEXITSTATUS(status) != 1 || !start)
		return pb_fail(err, EIO, "%s failed with wait status %d: %.200s", program, status,
			       text ?: "");
	hunks->len = text + len - ++start;
	hunks->data = memmove(text, start, hunks->len);
	text = NULL;
	return 0;
}

int hunks_of_text(const struct bytes *before, const struct bytes *now, struct bytes *hunks,
		  struct pb_error *err)
{
	int files[FILES], ret;

	if (!before->len || !now->len) {
		whole_hunk(now->len ? now : before, now->len ? '+' : '-', hunks);
		return 0;
	}
	for (int i = 0; i < FILES; i++)
		files[i] = memfd_create("pbox-diff", MFD_CLOEXEC);
	if (files[OUTPUT] < 0 || io_write(files[BEFORE], before->data, before->len) ||
	    io_write(files[NOW], now->data, now->len))
		ret = pb_fail_errno(err, "cannot hold the two texts in memory");
	else
		ret = run_diff(files, hunks, err);
	for (int i = 0; i < FILES; i++)
		close_fd(&files[i]);
	return ret;
}

/* A letter for the length, then base 85 with the digits of RFC 1924. */
static void put_literal_line(FILE *out, const uint8_t *data, size_t len)
{
	static const char digits[] =
		"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		"!#$%&()*+-;<=>?@^_`{|}~";

	fputc((int)(len <= 26 ? 'A' + len - 1 : 'a' + len - 27), out);
	for (size_t at = 0; at < len; at += 4) {
		uint32_t word = 0;
		char group[5];

		for (size_t i = at; i < at + 4; i++)
			word = word << 8 | (i < len ? data[i] : 0);
		for (size_t i = sizeof(group); i--; word /= 85)
			group[i] = digits[word % 85];
		fwrite(group, 1, sizeof(group), out);
	}
	fputc('\n', out);
}

int hunk_put_literal(FILE *out, const struct bytes *contents, struct pb_error *err)
{
	__autofree uint8_t *packed = NULL;
	uLongf len;

	if (libarchive_load(err))
		return -err->code;
	len = la.compressBound(contents->len);
	packed = must(malloc(len));
	if (la.compress(packed, &len, (const Bytef *)contents->data, contents->len) != Z_OK)
		return pb_fail(err, ENOMEM, "cannot compress a file: out of memory");
	fprintf(out, "literal %zu\n", contents->len);
	for (size_t at = 0; at < len; at += LITERAL_LINE)
		put_literal_line(out, packed + at, MIN(len - at, LITERAL_LINE));
	fputc('\n', out);
	return 0;
}
