// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "cmd/cmd.h"
#include "replay_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"

#define INLINE_MAX	100

json_t *record_json(const char *text)
{
	__autofree char *copy = xstrdup(text);
	json_t *value;

	for (char *quote; (quote = strchr(copy, '\''));)
		*quote = '"';
	value = json_loads(copy, JSON_ALLOW_NUL, NULL);
	if (!value)
		fail_msg("not JSON: %s", copy);
	return value;
}

void record_make(const char *path, const char *values, const char *const *events)
{
	char hash[SHA256_HEX_SIZE];
	struct evidence *ev;
	struct pb_error err;

	expect_ok(evidence_create(path, &ev, &err), &err);
	for (; *events; events++) {
		__autofree char *type = must(strndup(*events, strcspn(*events, " ")));
		json_t *fields = record_json(*events + strlen(type));
		json_t *data = json_object_get(fields, "data");

		if (json_string_length(data) > INLINE_MAX) {
			expect_ok(evidence_put_blob(ev, json_string_value(data),
						    json_string_length(data), hash, &err), &err);
			xjson_set(fields, "blob", json_string(hash));
			json_object_del(fields, "data");
		}
		expect_ok(evidence_append(ev, type, fields, &err), &err);
	}
	expect_ok(evidence_write(ev, EVIDENCE_CONFIG,
				 json_pack("{so}", "settings", record_json(values)), &err) ?:
		  folder_seal(ev, &err), &err);
	evidence_close(ev);
}

static int run(const char *const *words)
{
	static const struct command *const all[] = {
		&cmd_replay, &cmd_run, &cmd_create, &cmd_exec, &cmd_cp, &cmd_stop, &cmd_verify,
	};
	__cleanup(cmd_args_free) struct cmd_args args = {};
	const struct command *const *cmd = all;
	struct pb_error err = {};
	int count = 0, ret;

	while (strcmp((*cmd)->name, *words) != 0)
		cmd++;
	while (words[count + 1])
		count++;
	ret = cmd_parse(*cmd, count, (char **)words + 1, &args, &err) ?: (*cmd)->run(&args, &err);
	if (ret >= 0)
		return ret;
	pb_error_print("pbox", &err, args.json);
	return err.usage ? EXIT_USAGE : (*cmd)->failure_status ?: EXIT_FAILURE;
}

pid_t pbox_start(int input, const char *name, const char *const *words)
{
	__autofree char *errors = xasprintf("%s.err", name);
	const int flags = O_WRONLY | O_CREAT | O_TRUNC;
	__autoclose int null = open("/dev/null", O_RDONLY), out = open(name, flags, 0644);
	__autoclose int other = open(errors, flags, 0644);
	pid_t pid;

	fflush(NULL);
	pid = fork();
	assert_return_code(pid, errno);
	if (pid)
		return pid;
	/* cmocka would catch it, and go on with the tests in this child. */
	signal(SIGSEGV, SIG_DFL);
	dup2(input < 0 ? null : input, STDIN_FILENO);
	dup2(out, STDOUT_FILENO);
	dup2(other, STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	setenv("PBOX_STATE", "state", 1);
	exit(run(words));
}

int pbox_wait(pid_t pid)
{
	int status;

	assert_int_equal(waitpid(pid, &status, 0), pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void expect_said(const char *path, const char *text)
{
	__autofree char *all = folder_get(path, NULL);

	if (!strstr(all, text))
		fail_msg("%s lacks \"%s\": %.2000s", path, text, all);
}

void expect_unsaid(const char *path, const char *text)
{
	__autofree char *all = folder_get(path, NULL);

	if (strstr(all, text))
		fail_msg("%s has \"%s\": %.2000s", path, text, all);
}

void expect_file(const char *path, const void *data, size_t len)
{
	size_t got;
	__autofree char *all = folder_get(path, &got);

	assert_int_equal(got, len);
	assert_memory_equal(all, data, len);
}
