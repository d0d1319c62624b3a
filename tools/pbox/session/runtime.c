// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/netns.h"
#include "session/runtime.h"
#include "session/state.h"

#define CALL_LIMIT	(120 * NSEC_PER_SEC)
#define LOG_SIZE_MAX	65536
#define WORDS_MAX	24
#define VERSION_MAX	200

static int ask_version(struct runtime *runtime, struct pb_error *err)
{
	const char *const argv[] = { runtime->program, "--version", NULL };
	__autoclose int output = memfd_create("version", MFD_CLOEXEC);
	char text[VERSION_MAX + 1] = "";
	struct child child = {};

	if (output < 0)
		return pb_fail_errno(err, "cannot make a file in memory");
	if (loop_spawn(runtime->loop, &child, argv, (int[]){ -1, output, -1 }, 3, err))
		return pb_context(err, "--runtime");
	if (!loop_wait_child(runtime->loop, &child, CALL_LIMIT) || child.status ||
	    pread(output, text, VERSION_MAX, 0) < 0)
		return pb_fail(err, ENOEXEC, "--runtime: '%s --version' fails; %s",
			       runtime->program, "name an OCI runtime, such as runc");
	runtime->version = must(strndup(text, strcspn(text, "\n")));
	return 0;
}

int runtime_choose(struct runtime *runtime, const char *program, struct pb_error *err)
{
	static const char *const starts[] = {
		[RUNTIME_CRUN] = "crun version ",
		[RUNTIME_RUNC] = "runc version ",
		[RUNTIME_RUNSC] = "runsc version ",
	};
	__autofree char *cwd = getcwd(NULL, 0);

	if (!strchr(program, '/'))
		runtime->program = find_program(program);
	else if (*program == '/' || cwd)
		runtime->program = path_join(*program == '/' ? "" : cwd, program);
	if (!runtime->program)
		return pb_fail(err, ENOENT, "--runtime: no program '%s'; give its path", program);
	if (ask_version(runtime, err))
		return -err->code;
	for (runtime->kind = 0; runtime->kind < RUNTIME_UNKNOWN; runtime->kind++) {
		const char *start = starts[runtime->kind];

		if (!strncmp(runtime->version, start, strlen(start)))
			break;
	}
	return 0;
}

void runtime_free(struct runtime *runtime)
{
	close_fd(&runtime->netns);
	free(runtime->program);
	free(runtime->version);
	free(runtime->root);
	free(runtime->bundle);
}

/*
 * A pipe, because the module lets a sandboxed task write to no file of the host.  But gVisor
 * would keep a pipe open for as long as the command runs, and a file is at its end at once.
 */
static int open_log(const struct runtime *runtime, int log[2])
{
	char path[FD_PATH_SIZE];

	if (runtime->kind != RUNTIME_RUNSC)
		return pipe2(log, O_CLOEXEC | O_NONBLOCK);
	log[1] = memfd_create("log", MFD_CLOEXEC);
	log[0] = log[1] < 0 ? -1 : open(fd_path(log[1], path), O_RDONLY | O_CLOEXEC);
	if (log[0] < 0)
		close_fd(&log[1]);
	return log[0] < 0 ? -1 : 0;
}

static int spawn(struct runtime *runtime, const char *const *argv, const int fds[4],
		 struct child *child, struct pb_error *err)
{
	int own = runtime->netns < 0 ? -1 : netns_visit(runtime->netns), ret;

	if (runtime->netns >= 0 && own < 0)
		return pb_fail_errno(err, "cannot enter the sandbox's network namespace");
	ret = loop_spawn(runtime->loop, child, argv, fds, 4, err);
	if (own >= 0)
		netns_return(own);
	return ret;
}

/* @words come before the container's name, and @last, which may be NULL, after it. */
static int call_start(struct runtime *runtime, const char *const *words, const char *last,
		      const int stdio[3], struct runtime_call *call, struct pb_error *err)
{
	const char *argv[WORDS_MAX] = {
		runtime->program, "--root", runtime->root, "--log", "/proc/self/fd/3",
		"--log-format", "json",
	};
	int fds[] = { -1, -1, -1, -1 }, log[2], ret;
	size_t count = 0;

	while (argv[count])
		count++;
	if (runtime->kind == RUNTIME_RUNSC) {
		argv[count++] = "--network=none";
		/* The Supervisor reads and writes the overlay too. */
		argv[count++] = "--file-access=shared";
	}
	while (*words)
		argv[count++] = *words++;
	argv[count++] = runtime->id;
	argv[count] = last;

	if (open_log(runtime, log))
		return pb_fail_errno(err, "cannot make a log for %s", runtime->program);
	if (stdio)
		memcpy(fds, stdio, 3 * sizeof(*fds));
	fds[3] = log[1];
	call->log = log[0];
	ret = spawn(runtime, argv, fds, &call->child, err);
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
	drop_file(call->inner_pid_file);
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
	ret = write_json(path, spec, err) ?:
	      call_start(runtime, words, NULL, NULL, &call, err) ?:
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

	return call_start(runtime, words, NULL, NULL, &call, err) ?:
	       call_wait(runtime, "start", &call, err);
}

/* The runtime hands them on to the command's user, but cannot take them from the host's root. */
static int give_streams(const struct runtime *runtime, const int stdio[3], struct pb_error *err)
{
	uid_t root = runtime->ids->first;
	struct stat st;

	for (int i = 0; root && stdio && i < 3; i++) {
		if (!fstat(stdio[i], &st) && S_ISFIFO(st.st_mode) && fchown(stdio[i], root, root))
			return pb_fail_errno(err, "cannot give the command its streams");
	}
	return 0;
}

int runtime_exec(struct runtime *runtime, json_t *process, const char *cgroup, const int stdio[3],
		 struct runtime_call *call, struct pb_error *err)
{
	char *path = xasprintf("%s/%s.json", runtime->bundle, cgroup);
	char *pid_file = xasprintf("%s/%s.pid", runtime->bundle, cgroup);
	char *inner = runtime->kind == RUNTIME_RUNSC ? xasprintf("%s.inner", pid_file) : NULL;
	const char *const words[] = {
		"exec", "--detach", "--process", path, "--pid-file", pid_file,
		inner ? "--internal-pid-file" : "--cgroup", inner ?: cgroup,
		call->console ? "--console-socket" : NULL, call->console, NULL
	};
	int ret;

	call->pid_file = pid_file;
	call->inner_pid_file = inner;
	call->process_file = path;
	ret = write_json(path, process, err) ?: give_streams(runtime, stdio, err) ?:
	      call_start(runtime, words, NULL, stdio, call, err);
	if (!ret)
		loop_expect(runtime->loop);
	return ret;
}

/* Nobody waits for it: the command's end is the answer. */
void runtime_signal(struct runtime *runtime, const struct runtime_call *call, int number)
{
	__cleanup(runtime_call_free) struct runtime_call sender = { .log = -1 };
	__autofree char *pid = read_file(AT_FDCWD, call->inner_pid_file, 32);
	__autofree char *name = xasprintf("%d", number);
	struct pb_error ignored;

	if (pid)
		call_start(runtime, (const char *[]){ "kill", "--pid", pid, NULL }, name, NULL,
			   &sender, &ignored);
}

static int errno_of(const char *text)
{
	if (!strcmp(text, "executable file not found in $PATH"))
		text = strerror(ENOENT);
	for (int code = 1; code <= EHWPOISON; code++) {
		if (!strcasecmp(text, strerror(code)))
			return code;
	}
	return 0;
}

int runtime_exec_errno(const char *error)
{
	static const char *const starts[] = {
		"exec: ", "executable file ", "open executable",		/* crun */
		"exec failed: unable to start container process: exec",		/* runc */
		"failed to load ", "error finding executable ",			/* runsc */
	};
	static const char inner[] = "\" in sandbox: ";
	const char *reason = strrchr(error, ':');

	if (strstr(error, inner))
		error = strstr(error, inner) + sizeof(inner) - 1;
	for (size_t i = 0; reason && reason[1] && i < ARRAY_SIZE(starts); i++) {
		if (!strncmp(error, starts[i], strlen(starts[i])))
			return errno_of(reason + 2);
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
