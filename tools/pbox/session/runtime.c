// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/netns.h"
#include "session/role.h"
#include "session/runc.h"
#include "session/runtime.h"
#include "session/state.h"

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
	if (!loop_wait_child(runtime->loop, &child, RUNTIME_CALL_LIMIT) || child.status ||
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

	runtime->program = strchr(program, '/') ? path_absolute(program) : find_program(program);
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
	free(runtime->program);
	free(runtime->version);
}

char *runtime_id(const char *id, unsigned int index)
{
	return index == PBOX_ROLE_SUT ? xstrdup(id) : xasprintf("%s.%u", id, index);
}

void runtime_container_free(struct runtime_container *container)
{
	free(container->root);
	free(container->bundle);
	free(container->id);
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

/*
 * So that no container can write to it by /proc/PID/exe, crun first runs itself again from a
 * read-only mount, unless it is on one.  This is the same mount, and saves loading it twice.
 * Once the tree is closed, the mount is in no namespace, and nobody can make it writable.
 */
static int open_read_only(const char *program)
{
	__autoclose int tree = open_tree(AT_FDCWD, program, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	struct mount_attr attr = { .attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE };
	char path[FD_PATH_SIZE];

	if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attr, sizeof(attr)))
		return -1;
	return open(fd_path(tree, path), O_PATH | O_CLOEXEC);
}

static int spawn(const struct runtime_container *container, const char *const *argv,
		 const int *fds, int nr_fds, struct child *child, struct pb_error *err)
{
	const struct runtime *runtime = container->runtime;
	__autoclose int program = runtime->kind == RUNTIME_CRUN ? open_read_only(argv[0]) : -1;
	int own = container->netns < 0 ? -1 : netns_visit(container->netns), ret;

	if (container->netns >= 0 && own < 0)
		return pb_fail_errno(err, "cannot enter the sandbox's network namespace");
	ret = loop_spawn_file(runtime->loop, child, program, argv, fds, nr_fds, err);
	if (own >= 0)
		netns_return(own);
	return ret;
}

/**
 * struct order - what a call is to do
 * @words: come before the container's name
 * @last: comes after it, or is NULL
 * @stdio: its streams, or NULL
 * @notes: points to a descriptor that it passes on, or is NULL
 */
struct order {
	const char *const *words;
	const char *last;
	const int *stdio;
	const int *notes;
};

static int call_start(const struct runtime_container *container, const struct order *order,
		      struct runtime_call *call, struct pb_error *err)
{
	const struct runtime *runtime = container->runtime;
	int fds[] = { -1, -1, -1, -1, -1 }, log[2], ret;
	int log_fd = ROLE_NOTES_FD + !!order->notes;
	char log_path[FD_PATH_SIZE];
	const char *argv[WORDS_MAX] = {
		runtime->program, "--root", container->root, "--log", fd_path(log_fd, log_path),
		"--log-format", "json",
	};
	size_t count = 0;

	while (argv[count])
		count++;
	if (runtime->kind == RUNTIME_RUNSC) {
		argv[count++] = "--network=none";
		/* The Supervisor reads and writes the overlay too. */
		argv[count++] = "--file-access=shared";
	}
	for (const char *const *word = order->words; *word; word++)
		argv[count++] = *word;
	if (order->notes) {
		argv[count++] = "--preserve-fds=1";
		fds[ROLE_NOTES_FD] = *order->notes;
	}
	argv[count++] = container->id;
	argv[count] = order->last;

	if (open_log(runtime, log))
		return pb_fail_errno(err, "cannot make a log for %s", runtime->program);
	if (order->stdio)
		memcpy(fds, order->stdio, 3 * sizeof(*fds));
	fds[log_fd] = log[1];
	call->log = log[0];
	call->verb = order->words[0];
	ret = spawn(container, argv, fds, log_fd + 1, &call->child, err);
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

int runtime_call_result(const struct runtime_container *container, struct runtime_call *call,
			struct pb_error *err)
{
	if (!call->child.status)
		return 0;
	runtime_call_read(call);
	return pb_fail(err, EIO, "'%s %s' failed: %s; see 'pbox doctor'",
		       container->runtime->program, call->verb, call->error ?: "it gave no reason");
}

static int write_json(const char *path, json_t *doc, struct pb_error *err)
{
	__autofree char *text = must(json_dumps(doc, JSON_COMPACT));

	json_decref(doc);
	return write_file(AT_FDCWD, path, text) ? pb_fail_errno(err, "cannot write %s", path) : 0;
}

int runtime_create(const struct runtime_container *container, json_t *spec,
		   struct runtime_call *call, struct pb_error *err)
{
	__autofree char *path = path_join(container->bundle, "config.json");
	char *pid_file = path_join(container->bundle, "init.pid");
	const char *const words[] = {
		"create", "--bundle", container->bundle, "--pid-file", pid_file, NULL
	};
	const int *fds = container->fds;
	const struct order order = { words, NULL, fds, fds && fds[3] >= 0 ? &fds[3] : NULL };
	int ret;

	call->pid_file = pid_file;
	ret = write_json(path, spec, err) ?:
	      call_start(container, &order, call, err);
	if (!ret)
		loop_expect(container->runtime->loop);
	return ret;
}

int runtime_start(const struct runtime_container *container, struct runtime_call *call,
		  struct pb_error *err)
{
	static const char *const words[] = { "start", NULL };

	return call_start(container, &(struct order){ .words = words }, call, err);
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

int runtime_exec(const struct runtime_container *container, json_t *process, const char *cgroup,
		 const int stdio[3], int notes, struct runtime_call *call, struct pb_error *err)
{
	const struct runtime *runtime = container->runtime;
	char *path = xasprintf("%s/%s.json", container->bundle, cgroup);
	char *pid_file = xasprintf("%s/%s.pid", container->bundle, cgroup);
	char *inner = runtime->kind == RUNTIME_RUNSC ? xasprintf("%s.inner", pid_file) : NULL;
	const char *const words[] = {
		"exec", "--detach", "--process", path, "--pid-file", pid_file,
		inner ? "--internal-pid-file" : "--cgroup", inner ?: cgroup,
		call->console ? "--console-socket" : NULL, call->console, NULL
	};
	const struct order order = { words, NULL, stdio, notes < 0 ? NULL : &notes };
	int ret;

	call->pid_file = pid_file;
	call->inner_pid_file = inner;
	call->process_file = path;
	if (runtime->kind == RUNTIME_RUNC || runtime->kind == RUNTIME_UNKNOWN)
		call->child.prepare = runc_refuse_clone3;
	ret = write_json(path, process, err) ?: give_streams(runtime, stdio, err) ?:
	      call_start(container, &order, call, err);
	if (!ret)
		loop_expect(runtime->loop);
	return ret;
}

/* Nobody waits for it: the command's end is the answer. */
void runtime_signal(const struct runtime_container *container, const struct runtime_call *call,
		    int number)
{
	__cleanup(runtime_call_free) struct runtime_call sender = { .log = -1 };
	__autofree char *pid = read_file(AT_FDCWD, call->inner_pid_file, 32);
	__autofree char *name = xasprintf("%d", number);
	const char *const words[] = { "kill", "--pid", pid, NULL };
	struct pb_error ignored;

	if (pid)
		call_start(container, &(struct order){ .words = words, .last = name }, &sender,
			   &ignored);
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

/* Whether runtime_id() gives @name to a container of the session @id, other than the SUT's. */
static bool is_later_container(const char *name, const char *id)
{
	size_t len = strlen(id);

	if (strncmp(name, id, len) != 0 || name[len] != '.')
		return false;
	name += len + 1;
	return *name && !name[strspn(name, "0123456789")];
}

/* The SUT's goes last, as it is by that name that "pbox gc" finds them. */
int runtime_forget(const char *id, struct pb_error *err)
{
	__autoclosedir DIR *listing = NULL;
	__autofree char *root = NULL;
	struct dirent *entry;

	if (state_path(STATE_RUNTIME, &root, err))
		return -err->code;
	listing = opendir(root);
	if (!listing)
		return errno == ENOENT ? 0 : pb_fail_errno(err, "cannot list %s", root);
	while ((entry = next_entry(listing))) {
		if (is_later_container(entry->d_name, id) && remove_tree(dirfd(listing), entry->d_name))
			return pb_fail_errno(err, "cannot remove %s/%s", root, entry->d_name);
	}
	if (errno || remove_tree(dirfd(listing), id))
		return pb_fail_errno(err, "cannot remove %s/%s", root, id);
	return 0;
}
