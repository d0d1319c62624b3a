// SPDX-License-Identifier: GPL-2.0
/* Sessions of Tier 0, run again.  Their files are the fixture's. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/io.h"
#include "replay_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"

#define POLL_US		10000
#define LARGE		(1 << 20)
#define OK(call)	assert_return_code(call, errno)

#define run0(...)	pbox("run", "--tier", "0", "--evidence", "ev", __VA_ARGS__)
#define execute(...)	pbox("replay", "ev", "--execute", "--tier", "0", ##__VA_ARGS__)

static void create(void)
{
	assert_int_equal(pbox("create", "--tier", "0", "--name", "s", "--evidence", "ev"), 0);
}

static void stop(void)
{
	assert_int_equal(pbox("stop", "s"), 0);
}

static void await_text(const char *path, const char *text)
{
	for (;; usleep(POLL_US)) {
		__autofree char *all = read_file(AT_FDCWD, path, LARGE);

		if (all && strstr(all, text))
			return;
	}
}

static void expect_same(const char *counts)
{
	int status = execute();

	expect_said("out", counts);
	assert_int_equal(status, 0);
}

static void repeats_a_command_and_says_what_it_is(void **state)
{
	__autofree char *data = must(malloc(LARGE));
	__autoclose int input = -1;
	uint64_t seed = 1;

	for (size_t i = 0; i < LARGE; i++)
		data[i] = (char)seeded_next(&seed);
	folder_put("input", data, LARGE);
	input = open("input", O_RDONLY);
	assert_int_equal(pbox_wait(pbox_start(input, "out",
					      WORDS("run", "--tier", "0", "--evidence", "ev", "--env",
						    "A=\xff", "--", "sh", "-c",
						    "cat; echo $A $0 >&2; exit 3", "\xfe"))), 3);
	assert_int_equal(pbox("replay", "ev", "--raw", "stdout:1"), 0);
	expect_file("out", data, LARGE);

	assert_int_equal(execute("--evidence", "new", "--signing-key", "key.pem"), 0);
	expect_said("out", "same: commands 1,");
	expect_said("out.err", "the signer was not checked");
	expect_said("out.err", "not replayable: Tier 0 has the host's");
	assert_int_equal(pbox("replay", "new", "--key", "key.pem"), 0);
	expect_said("out", "this is a replay of s");
	expect_said("out", "| \\xff \\xfe\n");
	expect_said("new/guarantees.json", "whose answers were recorded ones");
}

static void shows_the_first_difference(void **state)
{
	folder_put_text("file", "same\nbefore\n");
	assert_int_equal(run0("--", "sh", "-c", "cat file; grep -q before file"), 0);
	folder_put_text("file", "same\nbefall\n");
	assert_int_equal(execute(), 1);
	expect_said("out", "different: stdout of command 1, at offset 8 (line 2)\n"
		    "  recorded | before\\n\n  replayed | befall\\n\nalso: exit of command 1\n");
	assert_int_equal(execute("--json"), 1);
	expect_said("out", "{\"status\":\"different\",\"differences\":2,\"first\":[{\"offset\":8,");
}

/* The server ends with its input, and the signal must find the trap set. */
static void keeps_the_order_of_input_signals_and_commands(void **state)
{
	static const char server[] = "echo up >up; read a; echo $a $(cat note); cat; rm up note";
	static const char trapper[] = "sleep .3; trap 'echo got; exit 7' TERM; echo set; "
				      "while :; do sleep .1; done";
	pid_t first, second;
	int ends[2];

	create();
	OK(pipe(ends));
	first = pbox_start(ends[0], "first", WORDS("exec", "s", "--", "sh", "-c", server));
	close(ends[0]);
	await_text("up", "up");
	assert_int_equal(pbox("exec", "s", "--", "sh", "-c", "sleep .2; echo noted >note"), 0);
	OK(io_write(ends[1], "line\n", 5));
	await_text("first", "line noted");
	second = pbox_start(-1, "second", WORDS("exec", "s", "--", "sh", "-c", trapper));
	await_text("second", "set");
	OK(kill(second, SIGTERM));
	assert_int_equal(pbox_wait(second), 7);
	assert_int_equal(pbox("exec", "s", "--", "cat", "up"), 0);
	close(ends[1]);
	assert_int_equal(pbox_wait(first), 0);
	assert_int_equal(pbox("exec", "s", "--timeout", "200ms", "--", "sleep", "999"), 124);
	assert_int_equal(pbox("exec", "s", "--", "nope"), 127);
	first = pbox_start(-1, "first",
			   WORDS("exec", "s", "--", "sh", "-c", "echo on; exec sleep 999"));
	await_text("first", "on");
	stop();
	pbox_wait(first);
	expect_same("same: commands 7,");
}

/* The record of the first's input is complete only after the second, which needs it, has ended. */
static void feeds_a_large_input_while_others_run(void **state)
{
	__autofree char *data = must(calloc(1, LARGE));
	pid_t writer, reader;
	int ends[2];

	OK(mkfifo("fifo", 0600) ?: pipe(ends));
	create();
	writer = pbox_start(ends[0], "writer", WORDS("exec", "s", "--", "sh", "-c", "cat >fifo"));
	close(ends[0]);
	reader = pbox_start(-1, "reader",
			    WORDS("exec", "s", "--", "sh", "-c", "head -c 1M fifo | wc -c"));
	OK(io_write(ends[1], data, LARGE));
	assert_int_equal(pbox_wait(reader), 0);
	close(ends[1]);
	assert_int_equal(pbox_wait(writer), 0);
	stop();
	expect_same("same: commands 2,");
}

static void repeats_a_terminal(void **state)
{
	assert_int_equal(run0("--tty", "--", "sh", "-c", "stty size; cat; echo end"), 0);
	expect_said("ev/events.jsonl", "\"size\":[24,80]");
	expect_same("same: commands 1,");
}

static void repeats_copies_without_the_hosts_files(void **state)
{
	static const char list[] = "find in -printf '%p %y %m %l\\n' | sort; cat in/*/* | cksum";
	__autoclose int sparse = -1;

	folder_put_text("tree/a/file", "text");
	folder_put_text("tree/\xff/b", "");
	sparse = open("tree/a/sparse", O_WRONLY | O_CREAT, 0751);
	OK(pwrite(sparse, "x", 1, LARGE));
	OK(ftruncate(sparse, 2 * LARGE) ?: symlink("a/file", "tree/link") ?:
	   mkfifo("tree/fifo", 0600) ?: mkdir("tree/empty", 0700));
	folder_put_text("kept/file", "before");
	create();
	assert_int_equal(pbox("cp", "tree", "s:in"), 0);
	assert_int_equal(pbox("cp", "--max-size", "1K", "tree/a/sparse", "s:in/a/cut"), 1);
	assert_int_equal(pbox("exec", "s", "--", "sh", "-c", list), 0);
	assert_int_equal(pbox("cp", "s:in", "back"), 0);
	assert_int_equal(pbox("cp", "s:kept", "back"), 0);
	assert_int_equal(pbox("cp", "s:kept/file", "-"), 0);
	stop();

	folder_remove("tree");
	folder_remove("in");
	folder_remove("back");
	expect_same("same: commands 1, copies 5,");
	assert_int_equal(access("back", F_OK), -1);

	folder_remove("in");
	folder_put_text("kept/file", "BEFORE");
	assert_int_equal(execute(), 1);
	expect_said("out", "different: file in copy 4\n  recorded | file, mode 0");
	expect_said("out", "\nalso: copy 5\n");
}

static void a_copy_stays_where_it_was_sent(void **state)
{
	__autofree char *here = getcwd(NULL, 0);
	__autofree char *copy = xasprintf("copy {'copy':1,'direction':'in','path':'%s/in'}", here);

	record_make("ev", "{'tier':0}",
		    WORDS(copy, "copy_entry {'copy':1,'kind':'folder','path':'.','name':'t'}",
			  "copy_entry {'copy':1,'kind':'folder','path':'..'}",
			  "copy_entry {'copy':1,'kind':'file','path':'../escaped'}",
			  "copy_end {'copy':1,'outcome':'copied'}"));
	assert_int_equal(execute(), 1);
	expect_said("out", "different: copy 1\n  recorded | copied\n  replayed | failed");
	assert_int_equal(access("escaped", F_OK), -1);
}

static void gives_up_on_what_hangs_or_cannot_begin(void **state)
{
	OK(mkdir("folder", 0755));
	create();
	assert_int_equal(pbox("exec", "s", "--", "sh", "-c", "test -d folder || sleep 999"), 0);
	assert_int_equal(pbox("exec", "s", "--cwd", "folder", "--", "true"), 0);
	stop();
	OK(rmdir("folder"));
	assert_int_equal(execute("--patience", "100ms"), 1);
	expect_said("out", "replayed | unavailable, status 125: it outlasted");
	expect_said("out", "also: command 2\nstopped early: command 2 could not begin: --cwd");
}

static void seals_a_replay_that_is_interrupted(void **state)
{
	pid_t pid;

	assert_int_equal(run0("--", "sh", "-c", "test -e again || exit 0; echo on >on; sleep 999"),
			 0);
	folder_put_text("again", "");
	pid = pbox_start(-1, "out", WORDS("replay", "ev", "--execute", "--tier", "0", "--patience",
					  "1h", "--evidence", "new"));
	await_text("on", "on");
	OK(kill(pid, SIGTERM));
	assert_int_equal(pbox_wait(pid), 2);
	expect_said("out.err", "the replay was interrupted");
	assert_int_equal(pbox("verify", "new"), 0);
}

static void says_what_output_is_missing(void **state)
{
	create();
	assert_int_equal(pbox("exec", "s", "--", "sh", "-c",
			      "(until test -e go; do sleep .1; done; head -c 2M /dev/zero; echo on >on) &"),
			 0);
	folder_put_text("go", "");
	await_text("on", "on");
	stop();
	assert_int_equal(pbox("replay", "ev"), 0);
	expect_said("out", "not replayable: some background output was discarded\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(repeats_a_command_and_says_what_it_is),
		folder_test(shows_the_first_difference),
		folder_test(keeps_the_order_of_input_signals_and_commands),
		folder_test(feeds_a_large_input_while_others_run),
		folder_test(repeats_a_terminal),
		folder_test(repeats_copies_without_the_hosts_files),
		folder_test(a_copy_stays_where_it_was_sent),
		folder_test(gives_up_on_what_hangs_or_cannot_begin),
		folder_test(seals_a_replay_that_is_interrupted),
		folder_test(says_what_output_is_missing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
