// SPDX-License-Identifier: GPL-2.0
/* A Tier 0 Supervisor in this process, and clients that write to its socket by hand. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "control/remote.h"
#include "control/server.h"
#include "evidence/format.h"
#include "evidence_fixture.h"
#include "listing.h"
#include "session/alloc.h"
#include "session/exec.h"
#include "session/fs.h"
#include "session/passing.h"

#define STEP	(10 * MSEC)
/* A test that waits for what never comes is ended after so many seconds. */
#define HANG	600

static struct loop loop;
static struct config config;
static struct session *session;
static struct server *server;
static int null;

static int start(void **state)
{
	struct pb_error err;

	folder_enter(state);
	alarm(HANG);
	setenv("PBOX_STATE", "state", 1);
	null = open("/dev/null", O_RDWR | O_CLOEXEC);
	config_init(&config);
	expect_ok(config_set(&config, setting_find("tier"), "0", &err) ?:
		  config_set(&config, setting_find("name"), "s", &err) ?:
		  config_set(&config, setting_find("key"), "key.pem", &err) ?:
		  config_set(&config, setting_find("cwd"), ".", &err) ?:
		  config_set(&config, setting_find("evidence"), "evidence", &err) ?:
		  loop_init(&loop, &err) ?: session_start(&loop, &config, NULL, &session, &err) ?:
		  server_open(session, &server, &err), &err);
	return 0;
}

static void seal(void)
{
	struct pb_error err;

	if (!session)
		return;
	session_wind_up(session, "stopped");
	server_drain(server);
	expect_ok(session_stop(session, &err), &err);
	server_close(server, NULL);
	session_free(session);
	session = NULL;
	expect_ok(folder_verify("evidence", &err), &err);
}

static int finish(void **state)
{
	seal();
	loop_free(&loop);
	config_free(&config);
	close(null);
	return folder_leave(state);
}

#define served_test(fn)	cmocka_unit_test_setup_teardown(fn, start, finish)

static int dial(void)
{
	int fd = unix_connect(session->record.dir, CONTROL_SOCKET);

	assert_return_code(fd, errno);
	assert_return_code(fcntl(fd, F_SETFL, O_NONBLOCK), errno);
	return fd;
}

static void put(int fd, const char *text, const int *fds, unsigned int nr_fds)
{
	for (size_t left = strlen(text); left; loop_wait(&loop, 0)) {
		ssize_t sent = send_with_fds(fd, text, left, fds, nr_fds);

		if (sent < 0 && errno != EAGAIN)
			return;
		if (sent > 0) {
			text += sent;
			left -= sent;
			nr_fds = 0;
		}
	}
}

/* Closes @fd. */
static void expect_answer(int fd, const char *part)
{
	char line[4096] = "";

	while (recv(fd, line, sizeof(line) - 1, 0) < 0 && errno == EAGAIN)
		loop_wait(&loop, STEP);
	close(fd);
	if (!strstr(line, part))
		fail_msg("%s lacks %s", line, part);
}

static int ask_to_run(json_t *argv, int input, int output)
{
	__autofree char *line = protocol_line(json_pack("{si,ss,so}", "version", CONTROL_VERSION,
							"request", "exec", "argv", argv));
	int fd = dial();

	put(fd, line, (int[]){ input, output, null }, 3);
	return fd;
}

static int run_script(const char *script, int input, int output)
{
	return ask_to_run(json_pack("[sss]", "sh", "-c", script), input, output);
}

static void expect_success(const char *script)
{
	expect_answer(run_script(script, null, null), "\"outcome\":\"exited\",\"status\":0,");
}

static void expect_event(const char *part)
{
	__autofree char *events = folder_get("evidence/events.jsonl", NULL);

	assert_non_null(strstr(events, part));
}

static void bad_requests_are_answered(void **state)
{
	static const struct {
		const char *line;
		unsigned int nr_fds;
		const char *answer;
	} cases[] = {
		{ "\n", 0, "not a JSON object" },
		{ "[1]\n{\"version\":1,\"request\":\"stop\"}\n", 0, "not a JSON object" },
		{ "{\"version\":2,\"request\":\"stop\"}\n", 0, "is run by pbox" },
		{ "{\"version\":1,\"request\":7}\n", 0, "has no ''" },
		{ "{\"version\":1,\"request\":\"frob\"}\n", 1, "has no 'frob'" },
		{ "{\"version\":1,\"request\":\"stop\"}\n", 1, "takes 0 descriptors" },
		{ "{\"version\":1,\"request\":\"exec\"}\n", 2, "takes 3 descriptors" },
		{ "{\"version\":1,\"request\":\"exec\"}\n", 5, "Too many open files" },
		{ "{\"version\":1,\"request\":\"exec\",\"argv\":[]}\n", 3, "no list of words" },
		{ "{\"version\":1,\"request\":\"exec\",\"argv\":[\"a\",1]}\n", 3, "no list of" },
		{ "{\"version\":1,\"request\":\"exec\",\"argv\":[\"true\"],"
		  "\"options\":[[\"net\",\"off\"]]}\n", 3, "takes no --net" },
		{ "{\"version\":1,\"request\":\"exec\",\"argv\":[\"true\"],"
		  "\"options\":[[\"timeout\",\"soon\"]]}\n", 3, "\"usage\":true" },
	};
	__autofree char *endless = must(calloc(2, CONTROL_LINE_MAX));
	const int fds[] = { null, null, null, null, null };
	int before = folder_entries("/proc/self/fd"), fd;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		fd = dial();
		put(fd, cases[i].line, fds, cases[i].nr_fds);
		expect_answer(fd, cases[i].answer);
	}
	memset(endless, ' ', 2 * CONTROL_LINE_MAX - 1);
	fd = dial();
	put(fd, endless, NULL, 0);
	expect_answer(fd, "longer than");

	assert_null(session->reason);
	assert_int_equal(session->commands, 0);
	assert_int_equal(folder_entries("/proc/self/fd"), before);
}

static void a_request_may_come_in_any_pieces(void **state)
{
	static const char text[] = "{\"version\":1,\"request\":\"exec\","
				   "\"argv\":[\"sleep\",\"1000\"]}\n"
				   "{\"message\":{\"size\":[1,2]}}\n{\"message\":{\"signal\":99}}\n"
				   "{\"message\":{\"signal\":9}}\n";
	uint64_t seed = 1;

	for (int round = 0; round < 8; round++) {
		int fd = dial();

		for (const char *rest = text; *rest;) {
			size_t len = 1 + seeded_next(&seed) % (1 << round);
			__autofree char *piece = strndup(rest, len);

			put(fd, piece, (int[]){ null, null, null }, rest == text ? 3 : 0);
			rest += strlen(piece);
		}
		expect_answer(fd, "\"signal\":9,");
	}
}

static void a_command_too_long_to_record_spoils_nothing(void **state)
{
	/* Each takes three bytes of the request, and more than four of the event. */
	size_t count = EVIDENCE_MAX_LINE / 4;
	__autofree char *word = must(calloc(count + 1, 3));

	for (size_t i = 0; i < count; i++)
		memcpy(word + 3 * i, "%FF", sizeof("%FF"));
	expect_answer(ask_to_run(json_pack("[ss]", "true", word), null, null), "too long to");
	expect_success("true");
}

static void commands_at_once_have_a_limit(void **state)
{
	int fds[EXEC_RUNNING_MAX], before = folder_entries("/proc/self/fd");

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = ask_to_run(json_pack("[ss]", "sleep", "1000"), null, null);
	expect_answer(run_script("true", null, null), "is running 128 commands");
	assert_int_equal(session->nr_execs, EXEC_RUNNING_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
	while (session->nr_execs || folder_entries("/proc/self/fd") != before)
		loop_wait(&loop, STEP);
	assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
	expect_success("true");
}

static void clients_beyond_the_limit_wait(void **state)
{
	int idle[CONTROL_CALLS_MAX], fd;
	char byte;

	for (size_t i = 0; i < ARRAY_SIZE(idle); i++) {
		idle[i] = dial();
		loop_wait(&loop, 0);
	}
	fd = dial();
	put(fd, "{\"version\":1,\"request\":\"status\"}\n", NULL, 0);
	for (int i = 0; i < 4; i++)
		loop_wait(&loop, 0);
	assert_int_equal(recv(fd, &byte, 1, 0), -1);
	close(idle[0]);
	expect_answer(fd, "\"state\":\"running\"");
	seal();
	for (size_t i = 1; i < ARRAY_SIZE(idle); i++)
		close(idle[i]);
}

static void two_commands_may_share_their_input(void **state)
{
	int ends[2], first, second;

	assert_return_code(pipe2(ends, O_CLOEXEC), errno);
	first = run_script("cat", ends[0], null);
	second = run_script("cat", ends[0], null);
	while (session->nr_execs < 2)
		loop_wait(&loop, STEP);
	/* Both poll ready, and one finds nothing. */
	assert_int_equal(write(ends[1], "x", 1), 1);
	expect_success("true");
	close(ends[0]);
	close(ends[1]);
	expect_answer(first, "\"status\":0,");
	expect_answer(second, "\"status\":0,");
}

static void input_that_fails_ends_the_command_alone(void **state)
{
	__autoclose int folder = open(".", O_RDONLY | O_CLOEXEC);

	expect_answer(run_script("cat && touch finished", folder, null), "input: Is a dir");
	assert_int_equal(access("finished", F_OK), -1);
	expect_success("true");
}

static void background_output_is_recorded_up_to_a_limit(void **state)
{
	expect_success("mkfifo go; { read -r _ <go; head -c 1048676 /dev/zero; } &");
	assert_int_equal(session->nr_background, 2);
	expect_success("echo >go");
	while (session->nr_background)
		loop_wait(&loop, STEP);
	seal();
	expect_event("{\"command\":1,\"length\":100,");
}

static void a_reader_that_stalls_holds_up_nothing(void **state)
{
	int ends[2], fd;

	assert_return_code(pipe2(ends, O_CLOEXEC | O_NONBLOCK), errno);
	while (write(ends[1], "x", 1) == 1)
		;
	fd = run_script("echo unread", null, ends[1]);
	while (!session->commands || session->nr_execs)
		loop_wait(&loop, STEP);
	expect_success("true");
	seal();
	expect_answer(fd, "\"outcome\":\"unavailable\"");
	expect_event("\"data\":\"unread\\n\"");
	close(ends[0]);
	close(ends[1]);
}

static void a_terminal_that_nobody_reads_hangs_up(void **state)
{
	int ends[2], fd = dial();

	assert_return_code(pipe2(ends, O_CLOEXEC), errno);
	close(ends[0]);
	put(fd, "{\"version\":1,\"request\":\"exec\",\"size\":[24,80],"
	    "\"argv\":[\"sh\",\"-c\",\"echo; exec sleep 1000\"]}\n",
	    (int[]){ null, ends[1], null }, 3);
	expect_answer(fd, "\"signal\":1,");
	close(ends[1]);
}

static void background_streams_have_a_limit(void **state)
{
	expect_success("sleep 1000 &");
	session->nr_background += EXEC_BACKGROUND_MAX - 3;
	expect_success("sleep 1000 2>&- &");
	expect_answer(run_script("true", null, null), "reads 1024 streams");
	session->nr_background -= EXEC_BACKGROUND_MAX - 3;
	expect_success("true");
}

static void await_file(const char *path)
{
	while (access(path, F_OK))
		loop_wait(&loop, STEP);
}

static void a_command_that_stops_its_parent_still_ends(void **state)
{
	int fd = run_script("kill -STOP $PPID; touch first; exec sleep 1000", null, null);

	await_file("first");
	put(fd, "{\"message\":{\"signal\":15}}\n", NULL, 0);
	expect_answer(fd, "\"signal\":15,");

	expect_success("mkfifo go; { cat go; kill -STOP $PPID; touch second; exec sleep 1000; } &");
	expect_success("echo >go");
	await_file("second");
	seal();
}

static void a_callers_signals_are_recorded(void **state)
{
	int fd = run_script("trap 'exit 0' USR1; touch up; sleep 1000 & wait", null, null);

	await_file("up");
	put(fd, "{\"message\":{\"signal\":10}}\n", NULL, 0);
	expect_answer(fd, "\"outcome\":\"exited\",\"status\":0,");
	expect_event("\"signal\":10,");
}

static void forget_cwd(void)
{
	free(config.exec.cwd);
	config.exec.cwd = NULL;
}

static void no_command_starts_in_the_supervisors_folder(void **state)
{
	__autofree char *here = getcwd(NULL, 0), *fixed = realpath(config.exec.cwd, NULL);

	assert_int_equal(*config.exec.cwd, '/');
	assert_string_equal(fixed, here);
	forget_cwd();
	expect_answer(run_script("true", null, null), "the current folder is gone");
	assert_int_equal(session->commands, 0);
}

static void an_id_that_would_change_nothing_is_refused(void **state)
{
	static const char *const names[] = { "user", "group" };
	__autoclose int root = open(".", O_PATH | O_CLOEXEC);
	struct pb_error err;
	struct user user;

	folder_put_text("etc/passwd", "user:x:4294967295:7::/:\ngroup:x:7:4294967295::/:\n");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		expect_ok(user_find(root, names[i], &user, &err), &err);
		expect_error(user_check_ids(&user, &(struct ids){}, &err), &err, EINVAL, "not valid");
		user_free(&user);
	}
}

static void a_forward_that_cannot_be_recorded_is_refused(void **state)
{
	struct rlimit before;
	struct pb_error err;
	int fd = dial();

	expect_success("true");
	assert_return_code(getrlimit(RLIMIT_FSIZE, &before), errno);
	assert_return_code(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, before.rlim_max }), errno);
	put(fd, "{\"version\":1,\"request\":\"forward\",\"host_port\":0,\"port\":1,"
	    "\"remove\":false}\n", NULL, 0);
	while (!session->failed)
		loop_wait(&loop, STEP);
	assert_return_code(setrlimit(RLIMIT_FSIZE, &before), errno);
	expect_answer(fd, "File too large");

	server_drain(server);
	expect_error(session_stop(session, &err), &err, EFBIG, "events.jsonl");
	server_close(server, &err);
	session_free(session);
	session = NULL;
}

static void an_id_names_one_session(void **state)
{
	__cleanup(remote_close) struct remote remote = REMOTE_INIT;
	__autofree char *id = xstrdup(session->record.id);
	struct pb_error err;

	expect_ok(remote_open(id, &remote, &err), &err);
	assert_int_equal(remote.pid, getpid());
	remote_close(&remote);
	expect_error(remote_open("s-0123456789abcdef", &remote, &err), &err, ESTALE, id);
	remote_close(&remote);
	expect_error(remote_open("t-0123456789abcdef", &remote, &err), &err, ENOENT, "no session");
	remote_close(&remote);
	seal();
	expect_error(remote_open(id, &remote, &err), &err, ESHUTDOWN, "has stopped");
	assert_string_equal(remote.record.reason, "stopped");
}

static void a_late_removal_spares_the_names_next_session(void **state)
{
	__cleanup(record_close) struct record first = RECORD_INIT, late = RECORD_INIT;
	struct pb_error err;

	seal();
	expect_ok(record_open("s", &first, &err) ?: record_open("s", &late, &err) ?:
		  record_remove(&first, &err), &err);
	folder_put_text("state/sessions/s/" RECORD_FILE, "{}");
	expect_ok(record_remove(&late, &err), &err);
	assert_int_equal(folder_entries("state/sessions/s"), 1);
}

static void labels_are_checked(void **state)
{
	__cleanup(config_free) struct config given = {};
	static const char *const bad[] = { "key", "=value", "key=\xff" };
	const struct setting *label = setting_find("label");
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(config_set(&given, label, bad[i], &err), -EINVAL);
	expect_ok(config_set(&given, label, "a=1", &err) ?: config_set(&given, label, "a=b=", &err),
		  &err);
	expect_json(label->get(&given), "[\"a=b=\"]");
	for (int i = 1; i <= CONFIG_LABELS_MAX; i++) {
		__autofree char *text = xasprintf("%d=", i);

		assert_int_equal(config_set(&given, label, text, &err),
				 i < CONFIG_LABELS_MAX ? 0 : -EINVAL);
	}
}

static void another_user_is_refused(void **state)
{
	/* Only root can be another user; anyone else is shown to be let in. */
	const char *wanted = geteuid() ? "\"reply\"" : "another user's";
	int fd;

	assert_return_code(fchmod(session->record.dir, 0711), errno);
	assert_return_code(fchmodat(session->record.dir, CONTROL_SOCKET, 0777, 0), errno);
	assert_return_code(seteuid(getuid() ?: 65534), errno);
	fd = dial();
	assert_return_code(seteuid(getuid()), errno);
	put(fd, "{\"version\":1,\"request\":\"status\"}\n", NULL, 0);
	expect_answer(fd, wanted);
}

static void settings_lie_over_the_sessions(void **state)
{
	__cleanup(config_free) struct config given = {};
	struct exec_config merged;
	struct pb_error err;

	forget_cwd();
	expect_ok(config_set(&config, setting_find("timeout"), "5", &err) ?:
		  config_set(&config, setting_find("env"), "A=1", &err) ?:
		  config_set(&given, setting_find("env"), "A=2", &err) ?:
		  config_set(&given, setting_find("cwd"), "below", &err), &err);
	exec_settings(session, &given.exec, "/here", &merged);
	assert_string_equal(merged.cwd, "/here/below");
	assert_string_equal(merged.env[0], "A=2");
	assert_int_equal(merged.timeout, 5 * NSEC_PER_SEC);
	exec_config_free(&merged);

	expect_ok(config_set(&given, setting_find("timeout"), "0", &err), &err);
	exec_settings(session, &given.exec, NULL, &merged);
	assert_int_equal(merged.timeout, 0);
	exec_config_free(&merged);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		served_test(bad_requests_are_answered),
		served_test(a_request_may_come_in_any_pieces),
		served_test(a_command_too_long_to_record_spoils_nothing),
		served_test(commands_at_once_have_a_limit),
		served_test(clients_beyond_the_limit_wait),
		served_test(two_commands_may_share_their_input),
		served_test(input_that_fails_ends_the_command_alone),
		served_test(background_output_is_recorded_up_to_a_limit),
		served_test(a_reader_that_stalls_holds_up_nothing),
		served_test(a_terminal_that_nobody_reads_hangs_up),
		served_test(background_streams_have_a_limit),
		served_test(a_command_that_stops_its_parent_still_ends),
		served_test(a_callers_signals_are_recorded),
		served_test(no_command_starts_in_the_supervisors_folder),
		folder_test(an_id_that_would_change_nothing_is_refused),
		served_test(a_forward_that_cannot_be_recorded_is_refused),
		served_test(an_id_names_one_session),
		served_test(a_late_removal_spares_the_names_next_session),
		cmocka_unit_test(labels_are_checked),
		served_test(another_user_is_refused),
		served_test(settings_lie_over_the_sessions),
	};

	return cmocka_run_group_tests_name("control", tests, NULL, NULL);
}
