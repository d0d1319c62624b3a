// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/runtime.h"
#include "session/state.h"

#define CALL_LIMIT	(120 * NSEC_PER_SEC)
#define LOG_SIZE_MAX	65536
#define WORDS_MAX	24

void runtime_free(struct runtime *runtime)
{
	free(runtime->program);
	free(runtime->root);
	free(runtime->bundle);
}

/* The log is a pipe because the module lets a sandboxed task write to no file of the host. */
static int call_start(struct runtime *runtime, const char *const *words, const int stdio[3],
		      struct runtime_call *call, struct pb_error *err)
{
	const char *argv[WORDS_MAX] = {
		runtime->program, "--root", runtime->root, "--log", "/proc/self/fd/3",
		"--log-format", "json",
	};
	int fds[] = { -1, -1, -1, -1 }, log[2], ret;
	size_t count = 0;

	while (argv[count])
		count++;
	while (*words)
		argv[count++] = *words++;
	argv[count] = runtime->id;

	if (pipe2(log, O_CLOEXEC | O_NONBLOCK))
		return pb_fail_errno(err, "cannot make a pipe");
	if (stdio)
		memcpy(fds, stdio, 3 * sizeof(*fds));
	fds[3] = log[1];
	call->log = log[0];
	ret = loop_spawn(runtime->loop, &call->child, argv, fds, ARRAY_SIZE(fds), err);
	close(log[1]);
	return ret;
}

bool runtime_call_read(struct runtime_call *call)
{
	char log[LOG_SIZE_MAX];
	ssize_t len;

	while ((len = read(call->log, log, sizeof(log) - 1)) > 0) {
		char *rest = log;

		log[len] = '\0';
		for (const char *line; !call->error && (line = strsep(&rest, "\n"));) {
			__autojson json_t *entry = json_loads(line, 0, NULL);
			const char *level, *text;

			if (!json_unpack(entry, "{ss,ss}", "level", &level, "msg", &text) &&
			    !strcmp(level, "error"))
				call->error = xstrdup(text);
		}
	}
	return !len;
}

pid_t runtime_call_pid(const struct runtime_call *call)
{
	__autofree char *text = read_file(AT_FDCWD, call->pid_file, 32);
	long pid = text ? strtol(text, NULL, 10) : 0;

	return pid > 0 ? (pid_t)pid : 0;
}

static void drop_file(char *path)
{
	if (path)
		unlink(path);
	free(path);
}

void runtime_call_free(struct runtime_call *call)
{
	loop_unwatch(&call->child);
	close_fd(&call->log);
	drop_file(call->pid_file);
	drop_file(call->process_file);
	free(call->error);
}

static int call_wait(struct runtime *runtime, const char *verb, struct runtime_call *call,
		     struct pb_error *err)
{
	if (!loop_wait_child(runtime->loop, &call->child, CALL_LIMIT))
		return pb_fail(err, ETIMEDOUT, "'%s %s' does not end", runtime->program, verb);
	if (!call->child.status)
		return 0;
	runtime_call_read(call);
	return pb_fail(err, EIO, "'%s %s' failed: %s; see 'pbox doctor'", runtime->program, verb,
		       call->error ?: "it gave no reason");
}

static int write_json(const char *path, json_t *doc, struct pb_error *err)
{
	__autofree char *text = must(json_dumps(doc, JSON_COMPACT));

	json_decref(doc);
	return write_file(AT_FDCWD, path, text) ? pb_fail_errno(err, "cannot write %s", path) : 0;
}

int runtime_create(struct runtime *runtime, json_t *spec, struct child *init, struct pb_error *err)
{
	__cleanup(runtime_call_free) struct runtime_call call = {
		.log = -1,
		.pid_file = path_join(runtime->bundle, "init.pid"),
	};
	__autofree char *path = path_join(runtime->bundle, "config.json");
	const char *const words[] = {
		"create", "--bundle", runtime->bundle, "--pid-file", call.pid_file, NULL
	};
	int ret;

	loop_expect(runtime->loop);
	ret = write_json(path, spec, err) ?: call_start(runtime, words, NULL, &call, err) ?:
	      call_wait(runtime, "create", &call, err);
	loop_adopt(runtime->loop, init, runtime_call_pid(&call));
	if (!ret && !init->running)
		return pb_fail(err, ESRCH, "the sandbox ended as it was made; try more --memory");
	return ret;
}

int runtime_start(struct runtime *runtime, struct pb_error *err)
{
	__cleanup(runtime_call_free) struct runtime_call call = { .log = -1 };
	static const char *const words[] = { "start", NULL };

	return call_start(runtime, words, NULL, &call, err) ?:
	       call_wait(runtime, "start", &call, err);
}

int runtime_exec(struct runtime *runtime, json_t *process, const char *cgroup, const int stdio[3],
		 struct runtime_call *call, struct pb_error *err)
{
	char *path = xasprintf("%s/%s.json", runtime->bundle, cgroup);
	char *pid_file = xasprintf("%s/%s.pid", runtime->bundle, cgroup);
	const char *const words[] = {
		"exec", "--detach", "--process", path, "--cgroup", cgroup, "--pid-file", pid_file,
		call->console ? "--console-socket" : NULL, call->console, NULL
	};
	int ret;

	call->pid_file = pid_file;
	call->process_file = path;
	ret = write_json(path, process, err) ?: call_start(runtime, words, stdio, call, err);
	if (!ret)
		loop_expect(runtime->loop);
	return ret;
}

int runtime_exec_errno(const char *error)
{
	static const char *const starts[] = { "exec: ", "executable file ", "open executable" };
	const char *reason = strrchr(error, ':');

	for (size_t i = 0; reason && i < ARRAY_SIZE(starts); i++) {
		if (strncmp(error, starts[i], strlen(starts[i])) != 0)
			continue;
		for (int code = 1; code <= EHWPOISON; code++) {
			if (reason[1] && !strcmp(reason + 2, strerror(code)))
				return code;
		}
	}
	return 0;
}

int runtime_forget(const char *id, struct pb_error *err)
{
	__autofree char *root = NULL, *path = NULL;
	int ret = state_path(STATE_RUNTIME, &root, err);

	if (ret)
		return ret;
	path = path_join(root, id);
	return remove_tree(AT_FDCWD, path) ? pb_fail_errno(err, "cannot remove %s", path) : 0;
}
