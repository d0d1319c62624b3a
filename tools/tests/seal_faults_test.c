// SPDX-License-Identifier: GPL-2.0
/*
 * Sealing a session and making a bundle, with a crash or a full disk at each call that changes the
 * disk.  This program has its own versions of those calls.
 */
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "bundle_fixture.h"

#define CRASHED		77
#define SAVED_MAX	256

enum fault { NONE, CRASH, FULL_ONCE, FULL };

static enum fault fault;
static int calls_left;
static bool struck, committed;
/* The files and folders that have been synced since they were last written. */
static ino_t saved[SAVED_MAX];
static size_t nr_saved, nr_unsaved;
static struct pb_error err;

static bool is_due(void)
{
	return fault && (calls_left-- == 0 || (struck && fault == FULL));
}

static int strike(void)
{
	if (fault == CRASH)
		_exit(CRASHED + committed);
	struck = true;
	errno = ENOSPC;
	return -1;
}

static void set_saved(int fd, bool is_saved)
{
	struct stat st;

	if (!fault || fstat(fd, &st))
		return;
	for (size_t i = 0; i < nr_saved; i++)
		if (saved[i] == st.st_ino)
			saved[i] = 0;
	if (is_saved && nr_saved < SAVED_MAX)
		saved[nr_saved++] = st.st_ino;
}

static int count_unsaved(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	for (size_t i = 0; i < nr_saved; i++)
		if (saved[i] == st->st_ino)
			return 0;
	nr_unsaved++;
	return 0;
}

ssize_t write(int fd, const void *data, size_t len)
{
	set_saved(fd, false);
	if (fd <= STDERR_FILENO || !is_due())
		return syscall(SYS_write, fd, data, len);
	syscall(SYS_write, fd, data, len / 2);
	return strike();
}

int fsync(int fd)
{
	if (is_due())
		return strike();
	set_saved(fd, true);
	return 0;
}

int mkdirat(int at, const char *path, mode_t mode)
{
	return is_due() ? strike() : (int)syscall(SYS_mkdirat, at, path, mode);
}

int renameat(int from_at, const char *from, int to_at, const char *to)
{
	if (is_due())
		return strike();
	if (fault && !strcmp(to, EVIDENCE_ATTESTATION)) {
		committed = true;
		nftw("out", count_unsaved, 16, FTW_PHYS);
	}
	return (int)syscall(SYS_renameat, from_at, from, to_at, to);
}

/* Results are ignored until the last, as a careless caller might. */
static int seal_session(void)
{
	char hash[SHA256_HEX_SIZE];
	struct evidence *ev;
	int ret = evidence_create("out", &ev, &err);

	if (ret)
		return ret;
	evidence_append(ev, "start", json_object(), &err);
	evidence_flush(ev, &err);
	evidence_put_blob(ev, "abc", 3, hash, &err);
	evidence_write(ev, EVIDENCE_CONFIG, json_object(), &err);
	evidence_append(ev, "stop", json_object(), &err);
	ret = folder_seal(ev, &err);
	evidence_close(ev);
	return ret;
}

static int seal_bundle(void)
{
	return make_bundle("a", &(struct bundle_order){
		.plan = "plan", .claim = "plan", .attachments = (const char *[]){ "plan", NULL },
	}, &err);
}

static int run_with(int (*work)(void), enum fault kind, int at)
{
	int ret;

	if (!access("out", F_OK))
		folder_remove("out");
	struck = false;
	committed = false;
	nr_saved = 0;
	nr_unsaved = 0;
	calls_left = at;
	fault = kind;
	ret = work();
	fault = NONE;
	return ret;
}

static void expect_not_valid(void)
{
	int ret = appraise_folder("out", &err);

	if (ret != -ENOENT)
		expect_error(ret, &err, EBADMSG, "unsealed");
}

static int enter(void **state)
{
	if (folder_enter(state))
		return -1;
	make_session("a", .claim = "a\n");
	folder_put_text("plan", "a\n");
	return 0;
}

static void check_full_disk(int (*work)(void), bool leaves_nothing)
{
	for (enum fault kind = FULL_ONCE; kind <= FULL; kind++) {
		int at = 0, ret;

		while (ret = run_with(work, kind, at++), struck) {
			assert_int_equal(ret, -ENOSPC);
			expect_not_valid();
			assert_true(!leaves_nothing || folder_entries("out") < 0);
		}
		assert_true(at > 15);
		expect_ok(ret ?: appraise_folder("out", &err), &err);
	}
}

/* It is valid once it is whole, and not before. */
static void check_crash(int (*work)(void))
{
	int at = 0, status;

	do {
		pid_t child = fork();

		if (!child)
			_exit(!!run_with(work, CRASH, at));
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_true(WIFEXITED(status));
		if (WEXITSTATUS(status) == CRASHED)
			expect_not_valid();
		else
			expect_ok(appraise_folder("out", &err), &err);
		at++;
	} while (status);
	assert_true(at > 15);
}

static void a_full_disk_never_yields_a_valid_session(void **state)
{
	check_full_disk(seal_session, false);
}

static void a_full_disk_leaves_no_bundle(void **state)
{
	check_full_disk(seal_bundle, true);
}

static void a_crash_leaves_a_session_unsealed_or_whole(void **state)
{
	check_crash(seal_session);
}

static void a_crash_leaves_a_bundle_unsealed_or_whole(void **state)
{
	check_crash(seal_bundle);
}

/* So that the same holds when the power fails. */
static void all_is_on_the_disk_before_the_seal(void **state)
{
	expect_ok(run_with(seal_session, FULL, -1), &err);
	assert_true(committed && !nr_unsaved);
	expect_ok(run_with(seal_bundle, FULL, -1), &err);
	assert_true(committed && !nr_unsaved);
}

#define fault_test(fn)	cmocka_unit_test_setup_teardown(fn, enter, folder_leave)

int main(void)
{
	const struct CMUnitTest tests[] = {
		fault_test(a_full_disk_never_yields_a_valid_session),
		fault_test(a_full_disk_leaves_no_bundle),
		fault_test(a_crash_leaves_a_session_unsealed_or_whole),
		fault_test(a_crash_leaves_a_bundle_unsealed_or_whole),
		fault_test(all_is_on_the_disk_before_the_seal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
